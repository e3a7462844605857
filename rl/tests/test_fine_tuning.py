import dataclasses
import math
import re
import warnings

import numpy as np
import pytest
import torch

from footfall_console.cli import main
from footfall_env_core import load_task, settings
from footfall_env_core.errors import InputError
from footfall_rl import load_policy
from footfall_rl.algorithms import load_algorithm
from footfall_rl.algorithms.base import Problem
from footfall_rl.distributed import ProcessGroup
from footfall_rl.resolve import Request, read_settings, resolve
from footfall_rl.runs.policy import TrainedPolicy
from footfall_rl.training.fine_tuning import initialise_from

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def train(run, algo="ppo"):
    assert run.train("--steps", 96, algo=algo) == 0
    return TrainedPolicy.of_run(run.folder)


def start_from(source, changes=(), spec=None, config=None):
    run = source.checkpoint.parents[1]
    config, spec = config or TrainedPolicy.of_run(run).config, spec or source.spec
    settings.override(config, dict(changes))
    problem = Problem(spec, 8, torch.device("cpu"), ProcessGroup())
    learner = load_algorithm(config.algo).Learner(config.learner, problem)
    initialise_from(learner, config, spec, run)
    return learner


def copied(learner, source):
    """The top-level parts whose every tensor is the source's."""
    state = {name: value for name, value in learner.state_dict().items() if torch.is_tensor(value)}
    differing = {
        name.partition(".")[0]
        for name, value in state.items()
        if not torch.equal(value, source.learner_state[name])
    }
    return {name.partition(".")[0] for name in state} - differing


def with_terms(spec, group, terms):
    return dataclasses.replace(spec, observations=spec.observations | {group: terms}, mirrors={})


def test_weights_and_normalisers_come_along_and_optimisers_do_not(algo, run):
    source = train(run, algo)
    learner = start_from(source, {"env.rewards.gait.weight": 9, "learner.gamma": 0.5})
    parts = {name.partition(".")[0] for name in source.learner_state} - {"_extra_state"}
    assert copied(learner, source) == {name for name in parts if "optimiser" not in name}
    assert learner.updates == learner.actor_optimiser.steps == 0


def test_flash_sac_warms_up_with_the_loaded_policy(run):
    source = train(run, "flash_sac")
    learner, obs = start_from(source), torch.randn(8, 47)
    explorer = learner.Explorer(learner.settings, source.spec, 8)
    explorer.steps_left.fill_(1)  # Its noise, which is still zero, is held.
    assert torch.equal(explorer.act(learner.actor, obs, None, step=0).action, learner.actor(obs))


def test_an_actor_that_does_not_fit_is_refused_by_name(run):
    source = train(run)
    spec, plain = source.spec, {"learner.symmetry": False}
    terms = spec.observations["actor"]
    renamed = {name.replace("clock", "scan"): width for name, width in terms.items()}
    joints = (spec.joint_names[1], spec.joint_names[0], *spec.joint_names[2:])
    cases = {
        "actor observations differ: only that run has clock; only this run has scan": (
            plain,
            with_terms(spec, "actor", renamed),
        ),
        "gravity is 3 wide there and 9 here": (
            plain,
            with_terms(spec, "actor", terms | {"gravity": 9}),
        ),
        "the order is ang_vel, gravity there and gravity, ang_vel here": (
            plain,
            with_terms(spec, "actor", {"gravity": 3} | terms),
        ),
        "joints differ: the order is FL_hip_joint, FL_thigh_joint there": (
            {},
            dataclasses.replace(spec, joint_names=joints),
        ),
        "actor_hidden is 16 there and 8,8 here. To match, pass --learner.actor-hidden 16": (
            {"learner.actor_hidden": "8,8"},
        ),
        "learner.activation is relu there and elu here": ({"learner.activation": "elu"},),
        "trained with ppo, whose actor is not that of fast_td3": (
            {"learner.replay_steps": 16},
            spec,
            read_settings(Request(flags={"task": "go2-walk", "algo": "fast_td3"})),
        ),
    }
    for message, arguments in cases.items():
        with pytest.raises(InputError, match=message):
            start_from(source, *arguments)


def test_what_cannot_be_kept_as_it_was_is_said(run):
    source = train(run)
    observations = source.spec.observations
    wider = observations | {"critic": observations["critic"] | {"scan": 4}}
    with pytest.warns(UserWarning, match="critic starts afresh.*only this run has scan"):
        learner = start_from(source, spec=dataclasses.replace(source.spec, observations=wider))
    assert copied(learner, source) == {"actor"}
    with pytest.warns(UserWarning, match="critic starts afresh.*critic_hidden is 16 there and 8"):
        start_from(source, {"learner.critic_hidden": "8"})
    with pytest.warns(UserWarning, match="initial_std differs.*place of the trained actor.log_std"):
        learner = start_from(source, {"learner.initial_std": 0.1})
    assert learner.actor.log_std.tolist() == pytest.approx([math.log(0.1)] * 12)
    assert torch.equal(learner.actor.network[0].weight, source.weights["network.0.weight"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--env.actions.scale 0.5", "env.actions.scale is 0.35 there and 0.5 here"),
        ("--env.physics.control-dt 0.04", "control_dt is 0.02 there and 0.04 here"),
        (
            "--env.gains.all.joints .* --env.gains.all.kp 30",
            "kp of FL_hip_joint is 35 there and 30",
        ),
    ],
)
def test_actions_that_mean_something_else_are_refused_unless_asked_for(flags, message, capsys):
    warnings.filterwarnings("ignore", "gains.all replaces")
    words = ["train", "go2-walk", "--init", "go2-walk", *flags.split(), "--print-config"]
    assert main(words) == 2
    assert re.search(f"{message}.*--allow-mismatch", capsys.readouterr().err)
    assert main([*words, "--allow-mismatch"]) == 0


def resolved(request):
    with resolve(request) as config:
        return config


def test_an_observation_may_be_later_and_noisier_but_not_another():
    task = load_task("go2-walk")
    task.observations["ang_vel"].delay, task.observations["ang_vel"].noise = 1, 0.5
    resolved(Request(task, {"init": "go2-walk"}))
    task.observations["ang_vel"] = task.observations["gravity"]
    with pytest.raises(InputError, match="the observation ang_vel differs in function"):
        resolved(Request(task, {"init": "go2-walk"}))


def test_the_included_g1_starts_todays_task():
    assert resolved(Request("g1-walk", {"init": "g1-walk"})).env.actions.clip_targets


def test_an_included_policy_can_be_loaded_and_fine_tuned_by_its_name(tmp_path, capsys):
    warnings.simplefilter("default")
    flags = ["--init", "go2-walk", "--num-envs", "4", "--steps", "48", "--runner.evaluate", "false"]
    flags += ["--learner.learning-rate", "1e-9", "--learner.final-learning-rate", "0"]
    assert main(["train", "go2-walk", *flags, "--run-dir", str(tmp_path / "tuned")]) == 0
    assert "the critic starts afresh" in capsys.readouterr().out
    included, tuned = load_policy("go2-walk"), load_policy(tmp_path / "tuned")
    obs = np.full(included.spec.width("actor"), 0.1)
    assert np.abs(included(obs)).max() > 0.1
    np.testing.assert_allclose(tuned(obs), included(obs), atol=0.02)
    # A refusal's advice can be pasted into a shell.
    flags += ["--learner.joints", ".*_calf_joint", "--run-dir", str(tmp_path / "other")]
    assert main(["train", "go2-walk", *flags]) == 2
    assert capsys.readouterr().err.strip().endswith("pass --learner.joints '.*'")
