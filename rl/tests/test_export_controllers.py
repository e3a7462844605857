import copy
import inspect
import json
import math
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import footfall_rl
from footfall_console.cli import main
from footfall_env_core import make, registry
from footfall_env_core.errors import InputError, RunError, UnsupportedError
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.system.outputs import write_output_folder
from footfall_env_core.task import Gains
from footfall_env_core.term import Event, Hook, Observation, role
from footfall_env_core.terms import curricula, observations, velocity
from footfall_rl.runs.included import INCLUDED
from footfall_rl.runs.policy import TrainedPolicy

pytestmark = pytest.mark.extras
RECURRENT = Path(__file__).parents[2] / "examples" / "recurrent_a2c.py"
WITHOUT_THE_ENV = """
import importlib.util, sys
(folder,) = importlib.util.find_spec("footfall_rl").submodule_search_locations
package = importlib.util.spec_from_loader("footfall_rl", None, is_package=True)
package.submodule_search_locations.append(folder)
sys.modules["footfall_rl"] = importlib.util.module_from_spec(package)
sys.modules["footfall_env_core"] = sys.modules["footfall_rl.deploy.export"] = None
import footfall_rl.deploy.readers.beyondmimic, footfall_rl.deploy.readers.unitree
"""


@pytest.fixture(autouse=True)
def without_robust_rows(request, monkeypatch):
    """The rows take up to minutes. `go2_folder` has them, as do the tests that ask for them."""
    if "robust_rows" not in request.fixturenames:
        verdict = {"fit_for_hardware": None, "untested": ["no row was run"]}
        monkeypatch.setattr(
            "footfall_rl.deploy.export.controllers.score_required_rows", lambda *_: verdict
        )


@pytest.fixture
def robust_rows(monkeypatch):
    """Gives the task of each row that an export scores, and cuts those to two short episodes."""
    from footfall_rl.runs.robustness import rows

    tasks, make_env = [], rows.make_scoring_env

    def shortened(task, *others):
        task.evaluation.num_envs, task.episode_s = 2, min(task.episode_s, 3.0)
        tasks.append(task)
        return make_env(task, *others)

    monkeypatch.setattr(rows, "make_scoring_env", shortened)
    return tasks


def export(*words):
    return main(["export", *map(str, words)])


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def random_policy(task, gain=1.0):
    """Unlike a barely trained actor, it responds to every observation."""

    def actor(spec):
        torch.manual_seed(0)
        layer = torch.nn.Linear(spec.width("actor"), spec.num_actions).requires_grad_(False)
        layer.weight *= gain
        return layer

    make_env = partial(make, backend="mujoco", num_envs=1, threads=1)
    config = SimpleNamespace(env=task, task="random", make_env=make_env)
    facts = {"checkpoint": Path("run/checkpoints/0.pt"), "env_steps": 0, "reached": {}}
    return SimpleNamespace(config=config, task=task, actor=actor, **facts)


def export_task(task, form, path, clip=None, gain=1.0, **options):
    from footfall_rl.deploy.export.controllers import export_for_controller

    return export_for_controller(random_policy(task, gain), form, path, clip, True, **options)


@contextmanager
def built(policy, form, clip=None):
    """An export's content, and its check."""
    from footfall_rl.deploy.export.check import run_trial
    from footfall_rl.deploy.export.interface import Interface
    from footfall_rl.deploy.export.replay import Replay
    from footfall_rl.deploy.export.stick import choose_stick

    replay = Replay(policy.config, policy.config.env)
    with replay.env:
        interface = Interface(policy, replay.env)

        stick = choose_stick(interface, None)

        def check(path, rules=0, trial=lambda *parts: run_trial(*parts, clip)):
            return trial(interface, replay, list(form.readers(path, clip).values())[rules], stick)

        yield (form.build(interface, [clip]) if clip else form.build(interface, [], stick)), check


@pytest.fixture(scope="module")
def clip_file(tmp_path_factory):
    """It starts off the origin, facing aside, and with its waist twisted."""
    task = registry.load_task("g1-track")
    task.motion.files, task.motion.end = ("squat",), 1.5
    with make(task, num_envs=1, threads=1) as env:
        (clip,) = env.motion.clips
    qpos = clip.qpos.copy()
    qpos[:, :2] += (1.0, -2.0)
    qpos[:, 3:7] = (math.cos(0.3), 0, 0, math.sin(0.3))
    qpos[:, 7 + 12 : 7 + 15] += (0.3, 0.1, 0.15)
    path = tmp_path_factory.mktemp("clips") / "a bow.npz"
    path.write_bytes(replace(clip, qpos=qpos).to_npz())
    return path


def tracking_task(name, *files):
    task = registry.load_task(name)
    task.motion.files, task.motion.repair = tuple(map(str, files)), False
    return task


@pytest.fixture(scope="module")
def g1_walk():
    from footfall_rl.deploy.export import unitree

    with built(TrainedPolicy.of_run(INCLUDED / "g1-walk"), unitree) as pair:
        yield pair


@pytest.fixture(scope="module")
def g1_mimic(clip_file):
    from footfall_rl.deploy.export import beyondmimic

    policy = random_policy(tracking_task("g1-mimic", clip_file))
    with built(policy, beyondmimic, "a_bow") as pair:
        yield pair


@pytest.fixture(scope="module")
def go2_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports") / "go2"
    assert export("go2-walk", "--format", "unitree", "--output", folder) == 0
    return folder


def write_edited(files, folder, edit):
    import yaml

    config = yaml.safe_load(files["params/deploy.yaml"])
    edit(config)
    edited = yaml.safe_dump(config, sort_keys=False).encode()
    write_output_folder(folder, files | {"params/deploy.yaml": edited})
    return folder


def swap(values, first, second):
    values[first], values[second] = values[second], values[first]


def test_the_readers_import_neither_the_env_nor_the_exporters():
    subprocess.run([sys.executable, "-c", WITHOUT_THE_ENV], check=True)


def test_go2s_folder_is_as_the_controller_expects(go2_folder):
    import onnx
    import yaml

    config = yaml.safe_load((go2_folder / "params" / "deploy.yaml").read_text())
    assert config["joint_ids_map"] == [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8]
    assert config["footfall_policy"] == "go2-walk, from the run go2-walk at step 1843200"
    verdict = config["footfall_robustness"]
    assert (verdict["fit_for_hardware"], len(verdict["conditions"])) == (True, 10)
    assert verdict["conditions"]["together"]["episodes"] == 256
    assert config["default_joint_pos"][:3] == [0.1, 0.9, -1.8]
    assert config["observations"]["velocity_commands"]["scale"] == [1, 1, 1]
    assert config["commands"]["base_velocity"]["ranges"]["lin_vel_x"] == [-1, 1]
    assert config["commands"]["base_velocity"]["ranges"]["lin_vel_y"] == [-0.5, 0.5]
    model = onnx.load(go2_folder / "exported" / "policy.onnx")
    onnx.checker.check_model(model, full_check=True)
    (obs,) = model.graph.input
    assert (obs.name, [d.dim_value for d in obs.type.tensor_type.shape.dim]) == ("obs", [1, 47])
    assert (model.ir_version, [opset.version for opset in model.opset_import]) == (8, [18])


@pytest.mark.parametrize("rules", [0, 1], ids=["blanking clock", "running clock"])
def test_g1_walks_and_stops_under_each_controllers_rules(g1_walk, tmp_path, rules):
    from footfall_rl.deploy.export.check import release_stick

    files, check = g1_walk
    trial = check(folder := write_edited(files, tmp_path / "g1", lambda config: None), rules)
    assert trial.fell_at_s is None
    assert trial.metrics["velocity_error"] < 0.3
    assert check(folder, rules, release_stick) == (24, 24, 0)


def test_the_check_fails_for_a_g1_that_expects_a_clock_which_never_rests(tmp_path, monkeypatch):
    """That is the model which 0.2 exported."""
    from footfall_rl.deploy.export import graph, unitree

    monkeypatch.setattr(graph, "refill_blanks", lambda phases, _: phases)
    with built(TrainedPolicy.of_run(INCLUDED / "g1-walk"), unitree) as (files, check):
        folder = write_edited(files, tmp_path / "g1", lambda config: None)
        with pytest.raises(RunError, match=r"after 2\.5\d s, the target of"):
            check(folder, 0)
        assert check(folder, 1).fell_at_s is None


def test_a_robot_that_topples_counts_as_fallen_in_every_release(g1_walk, tmp_path):
    from footfall_rl.deploy.export.check import release_stick

    def ignore_the_policy(config):
        config["actions"]["JointPositionAction"]["scale"] = [0.0] * 29

    files, check = g1_walk
    folder = write_edited(files, tmp_path / "g1", ignore_the_policy)
    assert check(folder, 0, release_stick) == (24, 0, 24)


def test_a_policy_that_does_not_stop_is_refused(tmp_path, monkeypatch, capsys):
    from footfall_rl.deploy.export import check

    monkeypatch.setattr(check, "_BRAKE_S", 0.1)  # too short for it to stop
    assert export("--format", "unitree", "--output", tmp_path / "go2") == 1
    assert "of 24 releases of the stick" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_a_run_that_does_not_clip_is_told_how_far_its_targets_pass_the_limits(tmp_path):
    task = registry.load_task("go2-walk")
    task.actions.clip_targets = False
    _, checks, notes, _ = export_task(task, "unitree", tmp_path / "go2", gain=3.0)
    limits = build_scene(load_robot("go2"), Physics()).model.jnt_range[1:].T
    targets = np.concatenate([check.trial.targets for check in checks])
    past = np.abs(targets - targets.clip(*limits)).max()
    assert past > 0.1
    assert f"at most by {past:.2f} rad" in notes[-1]


def test_full_stick_is_what_training_reached_and_at_most_1(run):
    def ranges(policy):
        import yaml

        from footfall_rl.deploy.export import unitree

        with built(policy, unitree) as (files, _):
            config = yaml.safe_load(files["params/deploy.yaml"])
        assert config["observations"]["velocity_commands"]["scale"] == [1, 1, 1]
        highs = [high for _, high in config["commands"]["base_velocity"]["ranges"].values()]
        return highs, config["footfall_notes"][0]

    assert ranges(random_policy(registry.load_task("go2-walk-robust")))[0] == [1, 0.8, 1]
    task = registry.load_task("go2-walk")
    task.events["command"].parameters["limits"] = (2.5, 1.0, 1.5)
    task.hooks["commands"] = Hook(curricula.widen_commands, first_share=0.2)
    quiet = {"runner.evaluate": False}
    footfall_rl.train(task, num_envs=8, steps=16, run_dir=run.folder, overrides=quiet)
    highs, note = ranges(TrainedPolicy.of_run(run.folder))
    assert highs == pytest.approx([0.5, 0.2, 0.3])
    assert re.search(r"asked for 0\.5 m/s forward.*its curriculum", note)


def test_a_copy_that_keeps_a_role_and_changes_its_meaning_fails_by_name(tmp_path):
    @role("ang_vel")
    def scaled(env, out):
        out[:] = 0.25 * env.ang_vel_b

    task = registry.load_task("go2-walk")
    task.observations["ang_vel"] = Observation(scaled, width=3)
    with pytest.raises(RunError, match="Your own ang_vel must compute"):
        export_task(task, "unitree", tmp_path / "go2")


def test_a_changed_copy_of_the_command_exports(tmp_path):
    source = inspect.getsource(velocity.draw_command).replace("else 0.0", "else 0.01")
    exec(source, names := dict(vars(velocity)))
    task = registry.load_task("go2-walk")
    task.events["command"] = Event(names["draw_command"], "step", limits=(0.7, 0, 1), hold_s=(1, 2))
    assert "asked for 0.7 m/s" in export_task(task, "unitree", tmp_path / "go2").notes[1]


@pytest.mark.parametrize("form", ["unitree", "beyondmimic"])
def test_a_clip_far_from_standing_is_blended_and_checked_from_standing(tmp_path, monkeypatch, form):
    from footfall_rl.deploy.export import check

    starts, start = [], check._start
    monkeypatch.setattr(check, "_start", lambda *parts: starts.append(start(*parts)) or starts[-1])
    task = tracking_task("g1-mimic", "squat")
    task.motion.start, task.motion.end = 1.4, 1.6
    _, (result,), notes, _ = export_task(task, form, tmp_path / "out", gain=0.0)
    assert re.fullmatch(r"To squat, .* s from standing, and added .* back to standing\.", notes[1])
    default_pose = build_scene(load_robot("g1"), Physics()).default_pose
    np.testing.assert_allclose(starts[0][0][7:], default_pose, atol=1e-6)
    targets = np.vstack([default_pose, result.trial.targets, default_pose])
    assert np.abs(targets - default_pose).max() > 0.5
    assert np.abs(np.diff(targets, axis=0)).max() < 0.15


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda c: swap(c["stiffness"], 0, 1), "left_hip_pitch_joint gets a kp of 99"),
        (lambda c: swap(c["damping"], 3, 4), "left_knee_joint gets a kd"),
        (lambda c: c.update(stiffness=c["damping"], damping=c["stiffness"]), "gets a kp"),
        (lambda c: swap(c["joint_ids_map"], 0, 6), "the target of"),
        (lambda c: swap(c["joint_ids_map"], 16, 23), "the target of"),
        (lambda c: c["actions"]["JointPositionAction"].update(scale=None), "the target of"),
        (lambda c: c["actions"]["JointPositionAction"].update(offset=None), "the target of"),
        (lambda c: c["observations"]["velocity_commands"].update(scale=[1.1] * 3), "0.50 s"),
        (lambda c: c["observations"]["gait_phase"]["params"].update(period=0.59), "the target of"),
        (lambda c: c.update(step_dt=0.01), "steps every 0.01 s"),
    ],
)
def test_the_check_fails_for_a_wrong_deploy_yaml(g1_walk, tmp_path, edit, message):
    files, check = g1_walk
    with pytest.raises(RunError, match=message):
        check(write_edited(files, tmp_path / "g1", edit))


def test_a_diverged_check_fails_and_leaves_no_log(g1_walk, tmp_path, monkeypatch):
    from footfall_rl.deploy.export import check

    def spinning(*arguments, start=check._start):
        qpos, qvel = start(*arguments)
        return qpos, qvel + 500

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(check, "_start", spinning)
    monkeypatch.setattr(check, "_LARGEST_ERROR", np.inf)
    with pytest.raises(RunError, match="diverged"):
        g1_walk[1](write_edited(g1_walk[0], tmp_path / "g1", lambda config: None))
    assert [path.name for path in tmp_path.iterdir()] == ["g1"]


def test_history_clipping_uneven_gains_and_a_braking_clock_reach_the_controller(tmp_path):
    import yaml

    task = registry.load_task("go2-walk-robust")
    task.gains = {"one_leg": Gains("FL_.*", 20.0, 0.5)}
    task.observations["clock"].history, task.observations["command"].history = 2, 4
    # Cycles of exactly 25 steps end right on a step.
    task.events["clock"].parameters |= {"frequency_hz": 2.0, "braking_cycles": 1}
    full = (2.0, 0.8, 1.2)
    with pytest.warns(UserWarning, match="one_leg"):
        _, checks, *_ = export_task(task, "unitree", tmp_path / "go2", None, 3.0, full_stick=full)
    assert [check.trial.error < 1e-3 for check in checks] == [True, True]
    config = yaml.safe_load((tmp_path / "go2" / "params" / "deploy.yaml").read_text())
    assert config["stiffness"] == [35] * 3 + [20] * 3 + [35] * 6
    assert config["observations"]["last_action"]["history_length"] == 4
    assert config["observations"]["velocity_commands"]["scale"] == [2, 1, 1.2]
    limits = np.array(config["actions"]["JointPositionAction"]["clip"])
    np.testing.assert_allclose(limits[0], (-1.0472, 1.0472), atol=1e-3)
    # The policy is wild enough to reach them.
    assert np.abs(checks[0].trial.targets - limits[:, 1]).min() < 1e-6
    assert "asked for 2 m/s forward, 0.8 m/s sideways" in config["footfall_notes"][0]


def test_each_clip_gets_its_file_and_stale_ones_go(clip_file, tmp_path):
    task, folder = tracking_task("g1-mimic", clip_file, clip_file), tmp_path / "g1"
    _, checks, notes, _ = export_task(task, "unitree", folder)
    assert notes[:2] == [
        "This is random, from the run run at step 0.",
        "To 0-a_bow, the export added 1.2 s back to standing.",
    ]
    assert [check.trial.clip for check in checks] == ["0-a_bow", "1-a_bow"]
    clip = np.load(folder / "params" / "1-a_bow.npz")
    trained = np.load(clip_file)["joint_pos"]
    np.testing.assert_allclose(clip["joint_pos"][: len(trained)], trained, atol=1e-6)
    assert export_task(task, "unitree", folder, "0-a_bow").notes[2:] == [
        "It replaced an earlier export.",
        f"Removed {folder / 'params' / '1-a_bow.npz'}, which was part of that.",
    ]
    assert [path.name for path in folder.glob("params/*.npz")] == ["0-a_bow.npz"]
    with pytest.raises(InputError, match="--clip from: 0-a_bow, 1-a_bow"):
        export_task(task, "beyondmimic", tmp_path / "g1.onnx")
    with pytest.raises(InputError, match="unknown clip 'bow'"):
        export_task(task, "unitree", folder, "bow")


def test_a_policy_for_any_clip_exports_with_what_robojudo_supplies(clip_file, tmp_path):
    import onnxruntime

    task = tracking_task("g1-mimic-any", "stepping", clip_file)
    task.motion.end = 1.0
    (check,) = export_task(task, "beyondmimic", tmp_path / "g1.onnx", "a_bow").checks
    assert check.trial.error < 1e-4
    session = onnxruntime.InferenceSession(tmp_path / "g1.onnx")
    feed = {"obs": np.zeros((1, 154), np.float32), "time_step": np.float32([[0]])}
    assert not session.run(["actions"], feed)[0].any()
    with pytest.raises(UnsupportedError, match="need the clip's frame, which only --format beyond"):
        export_task(task, "unitree", tmp_path / "g1")


def test_beyondmimics_model_holds_its_clip_and_robojudos_order(g1_mimic, clip_file, tmp_path):
    import onnxruntime

    model, check = g1_mimic
    (tmp_path / "g1.onnx").write_bytes(model)
    assert check(tmp_path / "g1.onnx").error < 1e-4
    session = onnxruntime.InferenceSession(model)
    assert [(i.name, i.shape) for i in session.get_inputs()] == [
        ("obs", [1, 154]),
        ("time_step", [1, 1]),
    ]
    names = session.get_modelmeta().custom_metadata_map["observation_names"]
    assert names == "command,motion_anchor_ori_b,base_ang_vel,joint_pos,joint_vel,actions"
    assert "from the run run at step 0" in session.get_modelmeta().custom_metadata_map["run_path"]
    feed = {"obs": np.zeros((1, 154), np.float32), "time_step": np.float32([[1e6]])}
    actions, pose, bodies = session.run(["actions", "joint_pos", "body_quat_w"], feed)
    assert not actions.any()
    assert bodies.shape == (1, 14, 4)
    np.testing.assert_allclose(pose[0], np.load(clip_file)["joint_pos"][-1], atol=1e-6)


@pytest.mark.parametrize(
    ("key", "edit", "message"),
    [
        ("joint_stiffness", lambda values: swap(values, 0, 1), "gets a kp"),
        ("joint_names", lambda values: swap(values, 0, 6), "the target of"),
        ("action_scale", lambda values: values.__setitem__(slice(None), ["1"] * 29), "the target"),
        ("observation_names", lambda values: swap(values, 3, 4), "the target of"),
        ("body_names", lambda values: swap(values, 0, 1), "the target of"),
    ],
)
def test_the_check_fails_for_wrong_metadata(g1_mimic, tmp_path, key, edit, message):
    import onnx

    model = onnx.load_from_string(g1_mimic[0])
    (entry,) = (entry for entry in model.metadata_props if entry.key == key)
    edit(values := entry.value.split(","))
    entry.value = ",".join(values)
    onnx.save(model, tmp_path / "g1.onnx")
    with pytest.raises(RunError, match=message):
        g1_mimic[1](tmp_path / "g1.onnx")


def test_only_beyondmimic_has_a_state_estimator(clip_file, tmp_path):
    task = tracking_task("g1-track", clip_file)
    with pytest.raises(UnsupportedError, match=r"'anchor_position'.*'lin_vel'"):
        export_task(task, "unitree", tmp_path / "g1")
    _, (check,), _, _ = export_task(task, "beyondmimic", tmp_path / "g1.onnx", gain=3.0)
    assert check.trial.error < 1e-4
    # This controller clips nothing, so the model must.
    low, high = build_scene(load_robot("g1"), Physics()).model.jnt_range[1:].T
    assert np.abs(check.trial.targets - check.trial.targets.clip(low, high)).max() < 1e-5
    assert np.abs(check.trial.targets - high).min() < 1e-5
    assert [path.name for path in tmp_path.iterdir()] == ["g1.onnx"]


def halve_targets(env):
    for joint in range(len(env.target)):
        env.target[joint] *= 0.5


def see_height(task):
    task.observations["base_height"].privileged = False


def see_residual(task):
    task.observations["last_action"] = Observation(observations.last_action)


@pytest.mark.parametrize(
    ("name", "form", "edit", "message"),
    [
        ("go2-walk", "unitree", see_height, "the observation 'base_height'"),
        (
            "go2-walk",
            "unitree",
            lambda task: task.events.update(soften=Event(halve_targets, on="action")),
            "the event 'soften'",
        ),
        ("go2-walk", "beyondmimic", copy.copy, "tracks no clip"),
        ("go1-walk", "unitree", copy.copy, "Go1"),
        ("g1-mimic", "unitree", see_residual, "'last_action' is a residual"),
        ("g1-mimic", "unitree", lambda t: setattr(t.motion, "anchor", "pelvis"), "'pelvis'"),
        ("g1-mimic", "unitree", lambda t: setattr(t.physics, "control_dt", 0.04), "0.04 s"),
        ("g1-mimic", "beyondmimic", lambda t: setattr(t.physics, "control_dt", 0.04), "0.04 s"),
        ("g1-mimic", "beyondmimic", lambda t: t.events.pop("advance"), "`advance`"),
        (
            "g1-mimic",
            "beyondmimic",
            lambda task: setattr(task.observations["ang_vel"], "history", 2),
            "'ang_vel' has a history",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:the reference stays at one frame")
def test_what_a_controller_cannot_carry_is_refused(clip_file, tmp_path, name, form, edit, message):
    task = tracking_task(name, clip_file) if "mimic" in name else registry.load_task(name)
    edit(task)
    with pytest.raises(UnsupportedError, match=message):
        export_task(task, form, tmp_path / "out")
    assert not any(tmp_path.iterdir())


def test_every_algorithm_passes_the_check(algo, run):
    assert run.train("--steps", 192, algo=algo) == 0
    assert export(run.folder, "--format", "unitree", "--allow-falls") == 0


def test_a_policy_with_memory_is_refused(run, capsys):
    assert run.train("--steps", 64, algo=f"{RECURRENT}:recurrent_a2c") == 0
    assert export(run.folder, "--format", "unitree") == 2
    assert "has a memory, and" in capsys.readouterr().err
    assert not (run.folder / "unitree").exists()


def test_a_fall_keeps_nothing_unless_it_is_allowed(run, capsys):
    assert run.train("--steps", 48, task="g1-walk") == 0
    assert export(run.folder, "--format", "unitree") == 1
    assert "the robot fell after" in capsys.readouterr().err
    assert not (run.folder / "unitree").exists()
    assert export(run.folder, "--format", "unitree", "--allow-falls", "--json") == 0
    report = json.loads(capsys.readouterr().out)
    assert report["checks"][0]["fell_at_s"] > 0
    assert all(Path(file).is_file() for file in report["files"])


def test_a_policy_that_falls_in_a_required_row_is_refused(
    robust_rows, tmp_path, monkeypatch, capsys
):
    import yaml

    from footfall_rl.runs.robustness import conditions

    rows = (conditions.NOMINAL, conditions.Condition("a kick", True, push=9.0))
    monkeypatch.setattr(conditions, "CONDITIONS", (*rows, conditions.Condition("only shown")))
    words = ("go2-walk", "--format", "unitree", "--output", tmp_path / "go2")
    assert export(*words) == 1
    assert "100.0% of robots fell under the condition 'a kick'" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())
    assert export(*words, "--allow-falls", "--full-stick", 0.6, 0.5, 0) == 0
    assert "not fit for hardware. It fails: a kick (" in capsys.readouterr().out
    kept = yaml.safe_load((tmp_path / "go2/params/deploy.yaml").read_text())["footfall_robustness"]
    assert (kept["failed"], list(kept["conditions"])) == (["a kick"], ["nominal", "a kick"])
    assert robust_rows[-1].events["command"].parameters["limits"] == (0.6, 0.4, 0)


def test_a_model_keeps_the_verdict_on_the_clip_that_it_holds(robust_rows, tmp_path, monkeypatch):
    import onnx

    from footfall_rl.runs.robustness import conditions

    monkeypatch.setattr(conditions, "CONDITIONS", conditions.CONDITIONS[:1])
    path = tmp_path / "squat.onnx"
    assert (
        export("g1-mimic-any", "--format", "beyondmimic", "--clip", "squat", "--output", path) == 0
    )
    metadata = {entry.key: entry.value for entry in onnx.load(path).metadata_props}
    assert json.loads(metadata["footfall_robustness"])["conditions"]["nominal"]["passes"]
    (task,) = robust_rows
    assert Path(task.motion.files[0]).name == "exported"


def test_a_runners_stick_stops_at_its_backward_limit(tmp_path):
    import yaml

    export_task(
        registry.load_task("go2-run"), "unitree", tmp_path / "go2", full_stick=(3.5, 0.4, 0.8)
    )
    config = yaml.safe_load((tmp_path / "go2" / "params" / "deploy.yaml").read_text())
    reach = np.array(config["commands"]["base_velocity"]["ranges"]["lin_vel_x"])
    scale = config["observations"]["velocity_commands"]["scale"][0]
    assert reach * scale == pytest.approx((-1.1, 3.5), abs=0.01)
    assert "Backwards it stops at 1.1 m/s" in config["footfall_notes"][0]


def test_a_failed_export_leaves_the_earlier_one(go2_folder, monkeypatch, capsys):
    from footfall_rl.deploy.export import unitree

    before = contents(go2_folder.parent)
    monkeypatch.setattr(unitree, "_GO2", sorted(unitree._GO2))
    assert export("go2-walk", "--format", "unitree", "--output", go2_folder) == 1
    assert "failed its check" in capsys.readouterr().err
    assert contents(go2_folder.parent) == before


def test_an_interrupted_swap_puts_the_earlier_folder_back(go2_folder, monkeypatch):
    def rename(source, target, real=Path.rename):
        if source.name == "new":
            raise KeyboardInterrupt
        return real(source, target)

    before = contents(go2_folder.parent)
    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(KeyboardInterrupt):
        write_output_folder(go2_folder, {"params/deploy.yaml": b"newer"})
    assert contents(go2_folder.parent) == before


def test_files_that_are_not_an_exports_are_kept(go2_folder, tmp_path, capsys):
    added, foreign = (shutil.copytree(go2_folder, tmp_path / name) for name in ("added", "foreign"))
    (added / "params" / "dance.npz").write_text("mine")
    (foreign / "params" / "deploy.yaml").write_text("step_dt: 0.02")
    (tmp_path / "theirs.onnx").write_text("another model")
    before = contents(tmp_path)
    outputs = [("unitree", added), ("unitree", foreign), ("beyondmimic", tmp_path / "theirs.onnx")]
    for form, output in outputs:
        assert export("--format", form, "--output", output) == 2
        assert "would replace" in capsys.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--format unitree --output policy.onnx", "writes a folder"),
        ("--format unitree --output .", "the current one"),
        (f"--format unitree --output {os.devnull}/b", "not a writable folder"),
        ("--format unitree --clip squat", "tracks no clip"),
        ("--format beyondmimic --output policy", "ends in .onnx"),
        ("--clip squat", "need --format"),
        ("--full-stick 1 0 0", "needs --format unitree"),
        ("--format unitree --full-stick 1.2 0.5 1", "what training reached: 1.1 m/s"),
        ("--format unitree --full-stick nan 0 0", "must lie between"),
        ("--format unitree --external-clock", "needs --format onnx"),
    ],
)
def test_bad_flags_are_named(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    assert export(*words.split()) == 2
    assert message in capsys.readouterr().err
    assert not any(tmp_path.iterdir())
