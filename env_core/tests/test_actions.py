"""From an action to the servos: its scale, the joints' limits, and its delay."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from footfall_env_core import load_task
from footfall_env_core.env.actions import action_scale
from footfall_env_core.migrations import first_release
from footfall_env_core.migrations.tasks import upgrade_description
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.task.description import describe, rebuild
from footfall_env_core.term import Event
from footfall_env_core.terms import motors


def arrivals(env, monkeypatch):
    """The targets that the engine is given, step by step."""
    given, step = [], env.backend.step
    monkeypatch.setattr(env.backend, "step", lambda t: (given.append(t.copy()), step(t)))
    return given


def quiet(name):
    task = load_task(name)
    task.noise_scale, task.terminations = 0.0, {}
    for event in task.randomisation.values():
        event.enabled = False
    if task.motion:
        task.motion.files = ("squat",)
    return task


@pytest.mark.parametrize("name", ["go2-walk", "g1-mimic"])
def test_the_whole_target_is_late_and_the_last_action_is_not(name, make_env, monkeypatch, column):
    env = make_env(quiet(name), 16, overrides={"actions.max_delay_steps": 2})
    delay, given = env.records["delay_steps"].copy(), arrivals(env, monkeypatch)
    assert set(delay) == {0, 1, 2}
    sent = [env.records["qpos"][:, 7:].copy()] * 2  # It holds its pose until a target arrives.
    for step in range(9):
        obs = env.step(np.full((16, env.num_actions), 0.02 * step)).obs
        sent.append(env.records["target"].copy())
        assert_array_equal(given[-1], np.array(sent)[-1 - delay, np.arange(16)])
        shown = sent[-1] - env.scene.default_pose if env.motion else 0.02 * step
        assert_allclose(column(env, obs, "last_action", "actor"), shown, atol=1e-6)


def test_a_drawn_delay_and_a_latency_are_one_delay(make_env, roll, monkeypatch):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")

    def poses(steps, latency_s):
        task = quiet("go2-walk")
        task.events["latency"] = Event(motors.latency, on="startup", bounds_s=(latency_s,) * 2)
        env = make_env(task, 1)
        env.records["delay_steps"][:] = steps
        roll(env, 12)
        return env.records["qpos"].copy()

    assert_allclose(poses(2, 0.0), poses(0, 0.04), atol=1e-4)
    assert_allclose(poses(3, 0.025), poses(2, 0.045), atol=1e-4)
    assert np.abs(poses(3, 0.06) - poses(0, 0.06)).max() > 0.01


def test_a_state_with_actions_on_their_way_resumes_as_it_would_have(make_env, monkeypatch):
    env, other = (
        make_env(quiet("go2-walk"), 16, overrides={"actions.max_delay_steps": 3}) for _ in "ab"
    )
    queue = np.zeros((16, 4, 12), np.float32)
    for step in range(6):
        env.step(np.full((16, 12), 0.1 * step))
        queue[:, step % 4] = 0.1 * step  # as 0.2 kept them
    state = env.state_dict() | {"version": 2}
    del state["fields"]["sent_targets"]
    state["fields"]["action_queue"] = queue
    other.load_state_dict(state)
    ours, theirs = arrivals(env, monkeypatch), arrivals(other, monkeypatch)
    for _ in range(4):
        env.step(np.zeros((16, 12)))
        other.step(np.zeros((16, 12)))
    assert_allclose(theirs, ours, atol=1e-6)


@pytest.mark.parametrize("name", ["g1-walk", "g1-mimic"])
@pytest.mark.parametrize("sign", [-1, 1])
def test_no_target_passes_a_joints_limit(name, sign, make_env, monkeypatch):
    env = make_env(name, overrides={"actions.max_delay_steps": 0})
    given = arrivals(env, monkeypatch)
    env.step(np.full((4, 29), sign * 100.0))
    low, high = env.scene.model.jnt_range[1:].T
    assert_allclose(given[0], given[0].clip(low, high), atol=1e-6)
    assert np.isclose(given[0], low if sign < 0 else high).mean() > 0.5


def test_a_task_stored_before_targets_were_clipped_stays_unclipped(make_env):
    description, _ = describe(load_task("go2-walk"))
    assert rebuild(description).actions.clip_targets
    del description["fields"]["actions"]["fields"]["clip_targets"]
    env = make_env(rebuild(upgrade_description(description)))
    env.step(np.full((4, 12), -100.0))
    assert env.records["target"][0, 1] < env.scene.model.jnt_range[2, 0] - 0.05


def test_g1_has_unitrees_limits_and_its_released_action_scales():
    scene = build_scene(load_robot("g1"), Physics(torque_speed_limit=True))
    linked = [i for i, n in enumerate(scene.joint_names) if "ankle" in n or "waist" in n]
    linked.remove(scene.joint_names.index("waist_yaw_joint"))
    assert scene.model.actuator_forcerange[linked, 1].tolist() == [35] * 6
    assert scene.no_load_speed[linked].tolist() == [30] * 6
    released = build_scene(load_robot(str(first_release.robot_file("g1"))), Physics())
    assert released.model.actuator_forcerange[linked, 1].tolist() == [50] * 6
    for task in map(load_task, ("g1-walk", "g1-track", "g1-mimic")):
        assert_allclose(action_scale(task, scene), action_scale(task, released))
