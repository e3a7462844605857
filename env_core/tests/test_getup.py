from types import SimpleNamespace

import mujoco
import numpy as np
import pytest

from footfall_env_core import load_task, make
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.term import Metric
from footfall_env_core.terms import recovery


@pytest.fixture(scope="module")
def scene():
    return build_scene(load_robot("go2"), load_task("go2-getup").physics)


def test_fallen_poses_lie_on_the_ground_every_way_up(scene):
    poses, data, tilts = recovery.fallen_poses(48, 0)(scene), mujoco.MjData(scene.model), []
    for pose in poses:
        data.qpos[:] = pose
        mujoco.mj_forward(scene.model, data)
        tilts.append(np.degrees(np.arccos(data.xmat[1, 8])))
        assert data.contact.dist.min(initial=0) > -0.02
        assert pose[2] < 0.35
        assert tilts[-1] > 30 or pose[2] < 0.6 * scene.standing_qpos[2]
    assert np.histogram(tilts, [0, 45, 135, 181])[0].min() >= 5


def test_evaluation_starts_from_other_poses_than_training(scene):
    task = load_task("go2-getup")
    trained, scored = (
        each.events["start"].parameters["poses"](scene) for each in (task, task.for_evaluation())
    )
    assert np.abs(trained[:, None, 7:] - scored[:, 7:]).max(axis=2).min() > 0.1


@pytest.mark.parametrize(
    ("change", "down", "trembles"),
    [
        ({}, False, False),
        ({"base_height": 0.23}, True, False),
        ({"base_height": 0.37}, True, False),
        ({"gravity_b": np.array([0.28, 0, -0.96])}, True, False),
        ({"foot_height": np.array([0, 0, 0.02, 0])}, True, False),
        ({"lin_vel_b": np.array([0, 0.35, 0])}, True, False),
        ({"joint_vel": np.array([0.0, -1.5])}, False, True),
        ({"base_height": 0.1, "step": 149}, False, False),
    ],
)
def test_what_counts_as_having_got_up(change, down, trembles):
    still = {"lin_vel_b": np.zeros(3), "foot_height": np.zeros(4), "joint_vel": np.zeros(2)}
    upright = {"step": 151, "base_height": 0.3, "gravity_b": np.array([0, 0, -1.0])}
    env, robot = SimpleNamespace(**still | upright | change), SimpleNamespace(standing_height=0.3)
    assert recovery.is_down(env, robot, 0.02, 3.0) == down
    assert recovery.trembles(env, robot, 0.02, 3.0) == trembles


def test_a_bipeds_crouches_go_down_on_flat_feet():
    scene = build_scene(load_robot("g1"), load_task("g1-getup").physics)
    poses = recovery.fallen_and_crouched_poses(1, 5, 0)(scene)[1:]
    assert poses[0, 2] - scene.standing_qpos[2] == pytest.approx(0.001, abs=1e-6)
    np.testing.assert_allclose(poses[0, 3:], scene.standing_qpos[3:], atol=1e-6)
    assert (np.diff(poses[:, 2]) < 0).all()
    assert poses[-1, 2] < 0.5 * poses[0, 2]
    data = mujoco.MjData(scene.model)
    for pose in poses:
        data.qpos[:] = pose
        mujoco.mj_kinematics(scene.model, data)
        assert data.body("left_ankle_roll_link").xmat[8] > 0.999
        assert data.body("left_ankle_roll_link").xpos[2] == pytest.approx(0.035, abs=0.005)


def test_a_standing_biped_has_its_head_up_and_its_weight_over_its_soles(monkeypatch):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")
    task = load_task("g1-getup")
    task.events["start"].parameters["poses"] = lambda scene: scene.standing_qpos[None]
    task.metrics = {
        name: Metric(task.rewards[name].function, **task.rewards[name].parameters)
        for name in ("head", "off_feet", "soles", "base_speed")
    }
    with make(task, num_envs=1, threads=1) as env:
        env.reset()
        log = env.step(np.zeros((1, 29))).log
    found = [log[f"metric/{name}"] for name in task.metrics]
    assert found == pytest.approx([1, 0.12, 0, 0], abs=0.01)
