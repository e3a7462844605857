"""What a GPU would be asked to do, seen on torch's meta device."""

import functools
import runpy
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from torch.utils._pytree import tree_leaves

import footfall_rl
from footfall_env_core import InputError, registry
from footfall_env_core.env.plan import Plan
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_rl.algorithms import load_algorithm
from footfall_rl.algorithms.base import Problem
from footfall_rl.algorithms.ppo.learner import PpoLearner
from footfall_rl.distributed import ProcessGroup
from footfall_rl.doctor.exercise import Exercise
from footfall_rl.resolve import Request, resolve
from footfall_rl.training.trainer import Trainer

script = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "scripts/count_launches.py"))
META = torch.device("meta")
# Of a card's memory: what CUDA's context and a desktop take, and the allocator's slack on the rest.
UNAVAILABLE_BYTES, SLACK = 1.5e9, 1.5


def recorded_updates(algo, preset, **changes):
    """For each graph, its third update, which is the one captured, and its fourth."""
    is_on_policy = algo in ("ppo", "distill")
    changes |= {"epochs": 1, "minibatches": 2, "rollout_steps": 2} if is_on_policy else {}
    with script.simulated_card(80e9) as device:
        exercise = Exercise(algo, preset, META, **changes)
        exercise.run(8 if is_on_policy else 4 * exercise.learner.settings.actor_interval)
    assert device.updates
    return [updates[2:4] for updates in device.updates.values()]


@pytest.mark.parametrize("preset", ["cpu", pytest.param("gpu", marks=pytest.mark.slow)])
def test_a_replayed_update_would_do_what_python_does(algo, preset):
    assert_replayable(recorded_updates(algo, preset))


@pytest.mark.parametrize("preset", ["cpu", pytest.param("gpu", marks=pytest.mark.slow)])
@pytest.mark.parametrize("algo", ["ppo", "distill"])
def test_so_would_that_of_an_actor_with_memory(algo, preset):
    assert_replayable(recorded_updates(algo, preset, memory_size=8))


def assert_replayable(updates):
    for captured, following in updates:
        assert len(captured) > 100
        assert captured == following
        assert torch.ops.aten._local_scalar_dense.default not in {func for func, _ in captured}


def test_a_value_that_a_graph_would_freeze_is_noticed(monkeypatch):
    losses = PpoLearner.critic_losses

    def annealed(self, batch):
        return {name: loss / (1 + self.updates) for name, loss in losses(self, batch).items()}

    monkeypatch.setattr(PpoLearner, "critic_losses", annealed)
    ((captured, following),) = recorded_updates("ppo", "cpu")
    assert captured != following


@pytest.mark.slow
def test_a_step_has_one_copy_each_way_and_waits_only_for_its_actions(algo):
    counts = script.counts_per_step("go2-walk", algo, "gpu")
    assert (counts["copies up"], counts["copies down"], counts["waits"]) == (1, 1, 1)
    assert counts["launches"] < 100 < counts["kernels"]


@pytest.mark.slow
def test_in_async_mode_rows_go_up_once_and_weights_come_down_once():
    counts = script.counts_per_step("go2-walk", "fast_td3", "gpu", "async")
    assert counts["copies up"] == 1
    assert 0 < counts["copies down"] == counts["waits"] < 1.1


working_bytes = {}  # Many tasks share their sizes, and an update on the meta device is slow.


@functools.cache
def spec_of(name):
    task = registry.load_task(name)
    scene = build_scene(load_robot(task.robot), task.physics, task.terrain, task.gains)
    return Plan(task, scene, bodies_are_published=True).spec


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["auto", "gpu"])
@pytest.mark.parametrize("task", registry.names(registry.TASKS))
def test_every_default_fits_cards_of_8_12_and_24_gb(task, algo, preset, monkeypatch):
    monkeypatch.setattr("footfall_env_core.system.threads.available_cpus", lambda: 64)
    spec, group = spec_of(task), ProcessGroup()
    for card in (8e9, 12e9, 24e9):
        request = Request(task, {"algo": algo, "preset": preset, "backend": "lockstep"})
        with script.simulated_card(card - UNAVAILABLE_BYTES) as device, resolve(request) as config:
            problem = Problem(spec, config.num_envs, META, group)
            learner = load_algorithm(algo).Learner(config.learner, problem)
            stored = device.live_bytes
            case = repr((config.num_envs, vars(config.learner) | {"replay_steps": None}))
            if (case, learner.layout.width) not in working_bytes:
                update_once(learner)
                working_bytes[case, learner.layout.width] = device.peak_bytes - stored
        assert stored + SLACK * working_bytes[case, learner.layout.width] < card - UNAVAILABLE_BYTES


def update_once(learner):
    rows = torch.empty(learner.problem.num_envs, learner.layout.width, device=META)
    if isinstance(learner, PpoLearner):
        learner.settings.epochs = 1
    else:
        learner.settings.warmup_steps = learner.settings.updates_per_step = 1
    while not learner.updates:
        learner.ingest(rows)
        learner.learn(0.0)


def test_ranks_send_their_checkpoints_from_the_cpu(tmp_path, monkeypatch):
    sent, save = [], Trainer._save
    monkeypatch.setattr(ProcessGroup, "gather", lambda _, own: sent.append(own))
    monkeypatch.setattr(Trainer, "_write", lambda *_: True)
    with script.simulated_card(8e9), mock.patch.object(Trainer, "_save", save):
        footfall_rl.train(
            "go2-walk",
            algo="ppo",
            num_envs=8,
            steps=16,
            run_dir=tmp_path,
            overrides={"runner.evaluate": False},
        )
    assert sent[-1]["experience"]["rollout"].shape[:2] == (2, 8)
    assert all(each.is_cpu for each in tree_leaves(sent) if isinstance(each, torch.Tensor))


def test_the_choice_of_preset_is_printed_with_its_reason(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("footfall_rl.machine.ranks.threads_each", lambda _: 16)
    with script.simulated_card(8e9):
        footfall_rl.train(
            "go2-walk",
            algo="ppo",
            minutes=1e-4,
            run_dir=tmp_path,
            overrides={"runner.evaluate": False},
        )
    said = " ".join(capsys.readouterr().out.split())
    assert "workstation preset, sync, 512 envs" in said
    assert "For 16 threads, it has 2 times the cpu preset's envs, batch and budget" in said
    assert "pass --preset gpu" in said


def test_a_presets_replay_shrinks_and_says_so_and_a_users_is_refused(tmp_path, capsys):
    def train(name, **overrides):
        sizes = {"algo": "flash_sac", "preset": "gpu", "num_envs": 16, "steps": 16}
        overrides["runner.evaluate"] = False
        with script.simulated_card(50e6):
            return footfall_rl.train(
                "go2-walk", run_dir=tmp_path / name, overrides=overrides, **sizes
            )

    config = (train("preset").path / "config.toml").read_text()
    said = " ".join(capsys.readouterr().out.split())
    kept = int(said.partition("Replay keeps ")[2].split()[0].replace(",", ""))
    assert 1000 < kept < 9766
    assert "and not 9,766" in said
    assert f"replay_steps = {kept}\n" in config
    with pytest.raises(InputError, match=r"replay needs .* Lower --learner\.replay-steps"):
        train("own", **{"learner.replay-steps": 9766})
