"""Conventions, free flight, motors and pushes."""

import math

import numpy as np

from footfall_env_backends.conformance import scenes
from footfall_env_backends.conformance.rig import ONE_SECOND, Subject, assert_near
from footfall_env_core.rotations import to_matrix

_YAWED_LEFT = (math.sqrt(0.5), 0, 0, math.sqrt(0.5))


def check_a_written_state_reads_back(subject: Subject) -> None:
    rig = subject.rig(scenes.flat("go2")).tumble()
    state = rig.start().run(0)
    assert_near(state.qpos, rig.qpos, 1e-6, "qpos")
    assert_near(state.qvel, rig.qvel, 1e-6, "qvel")


def check_velocity_frames(subject: Subject) -> None:
    """Facing +y, a spin of (0, -2, 0) in the body's frame is about the world's x axis."""
    rig = subject.rig(scenes.flat("go2")).stand(height=2.0)
    rig.qpos[:, 3:7], rig.qvel[:, :6] = _YAWED_LEFT, (1, 0, 0, 0, -2, 0)
    state = rig.assert_flies_as_expected(steps=1)
    nose_w = to_matrix(state.qpos[0, 3:7])[:, 0]
    assert_near(nose_w, (0, math.cos(0.04), math.sin(0.04)), 1e-3, "heading")
    assert_near(state.qpos[0, :2], (0.02, 0), 1e-3, "travel")


def check_free_fall(subject: Subject) -> None:
    """Every joint has a target of its own, so a mix-up in their order shows too."""
    for robot in ("go2", "g1"):
        state = subject.rig(scenes.flat(robot)).tumble().assert_flies_as_expected(ONE_SECOND)
        assert not state.contact_force_w.any(), "a contact force in mid-air"


def check_saturated_torques(subject: Subject) -> None:
    rig = subject.rig(scenes.flat("go2")).stand(height=2.0)
    signs = np.random.default_rng(0).choice((-1, 1), rig.targets.shape)
    rig.targets += 50 * signs
    rig.parameters.mass_scale[:] = 10  # so that no joint reaches its limit
    state = rig.assert_flies_as_expected(steps=1)
    limits = rig.scene.model.actuator_forcerange[:, 1]
    assert_near(state.joint_torque, signs * limits, 1e-4, "torque")


def check_a_push_adds_world_velocity(subject: Subject) -> None:
    rig = subject.rig(scenes.flat("go2")).stand(height=2.0)
    rig.qpos[:, 3:7], rig.qvel[:, 0] = _YAWED_LEFT, 0.25
    before = rig.start().run(1)
    pushed = np.array([1, 3])
    rig.backend.push(pushed, np.array([(1, 0, 0, 2, 0, 0), (0, -1, 0, 0, 0, 1)], np.float32))
    rig.qpos, rig.qvel = before.qpos, before.qvel
    rig.qvel[pushed, :6] += np.array([(1, 0, 0, 0, -2, 0), (0, -1, 0, 0, 0, 1)])
    assert_near(rig.run(0).qvel, rig.qvel, 1e-4, "qvel right after the push")
    assert_near(rig.run(10).qpos, rig.expected(10).qpos, 1e-4, "qpos")
