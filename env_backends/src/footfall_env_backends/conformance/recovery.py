"""Resets, divergence, and saving and restoring."""

import numpy as np

from footfall_env_backends.conformance import scenes
from footfall_env_backends.conformance.rig import ALL, Subject, assert_near, assert_unchanged

_THIRD, _OTHERS = np.array([2]), np.array([0, 1, 3])


def check_a_reset_into_mid_air_is_published_at_once(subject: Subject) -> None:
    rig = subject.rig(scenes.flat("go2"))
    rig.qpos[:, 2:7] = (0.06, 0, 1, 0, 0)
    fallen = rig.start().run(10)
    assert fallen.contact_force_w[2].any(), "a fallen robot feels no force"
    state = rig.tumble().reset(_THIRD).run(0)
    assert_near(state.qpos[2], rig.qpos[2], 1e-6, "qpos")
    assert_near(state.qvel[2], rig.qvel[2], 1e-6, "qvel")
    assert not state.contact_force_w[2].any(), "a stale contact force"
    assert not state.joint_torque[2].any(), "a stale torque"
    for after, before in zip(state, fallen, strict=True):
        assert_near(after[_OTHERS], before[_OTHERS], 0, "the other envs")
    state = rig.run(1)
    assert not state.contact_force_w[2].any(), "a stale contact force, a step later"
    assert_near(state.qpos[2], rig.expected(1).qpos[2], 1e-4, "qpos, a step later")


def check_a_reset_is_complete_and_leaves_the_others_alone(subject: Subject) -> None:
    rig = subject.rig(scenes.flat("go2"))
    halfway, undisturbed = rig.start().run(10), rig.run(10)
    rig.start().run(10)
    state = rig.reset(_THIRD).run(10)
    assert_unchanged(rig, state, undisturbed, _OTHERS)
    assert_unchanged(rig, state, halfway, _THIRD)


def check_recovery_from_divergence(subject: Subject) -> None:
    rig = subject.rig(scenes.flat("go2"))
    undisturbed, fresh = rig.start().run(28), rig.start().run(20)
    # The finite push overflows inside the engine, however an adapter screens its input.
    for poison in (np.nan, np.inf, 9e5):
        rig.start().run(2)
        rig.backend.push(_THIRD, np.full((1, 6), poison, np.float32))
        for _ in range(2):
            finite = np.isfinite(rig.run(3).qpos).all(axis=1)
            assert finite.tolist() == [True, True, False, True], f"after {poison}: {finite}"
        state = rig.reset(_THIRD).run(20)
        assert all(np.isfinite(array).all() for array in state), f"no recovery from {poison}"
        assert_unchanged(rig, state, undisturbed, _OTHERS)
        assert_unchanged(rig, state, fresh, _THIRD)


def check_a_saved_state_continues_alike(subject: Subject) -> None:
    rig = subject.rig(scenes.flat("go2"))
    rig.qvel[:, :2] = np.random.default_rng(0).uniform(-0.5, 0.5, (len(ALL), 2))
    rig.start().run(10)
    saved = rig.backend.state_dict()
    continued = rig.run(10)
    rig.backend.reset(ALL, rig.qpos, -rig.qvel)
    rig.run(3)
    rig.backend.load_state_dict(saved)
    assert_unchanged(rig, rig.run(10), continued, ALL)


def check_the_backend_describes_itself(subject: Subject) -> None:
    backend = subject.rig(scenes.flat("go2")).backend
    assert backend.execution().mode in ("native", "graph", "eager"), backend.execution()
    assert backend.capabilities().features == subject.capabilities.features
