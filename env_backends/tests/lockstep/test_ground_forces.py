import numpy as np
import pytest

from footfall_env_backends.conformance import scenes
from footfall_env_backends.engines.lockstep.backend import LockstepBackend
from footfall_env_backends.engines.mujoco import MujocoBackend
from footfall_env_core.backend import ContactForces

both_engines = pytest.mark.parametrize("engine", [LockstepBackend, MujocoBackend])


def sense(batch, engine):
    backend, forces = batch.start(engine), ContactForces.zeros(batch.scene, len(batch.qpos))
    backend.read_contacts(forces)
    state = batch.advance(backend)
    backend.read_contacts(forces)
    return backend, state, forces


def assert_engines_agree(batch):
    (*_, ours), (*_, theirs) = sense(batch, LockstepBackend), sense(batch, MujocoBackend)
    for actual, expected in zip(ours, theirs, strict=True):
        touching = expected.any(axis=(1, 2))
        assert touching.mean() > 0.3
        errors = np.abs(actual - expected).max(axis=(1, 2))
        assert np.quantile(errors[touching], 0.9) < 0.5


def test_the_engines_agree_on_a_falling_humanoid_that_touches_itself(tumbling_g1):
    _, state, forces = sense(tumbling_g1, LockstepBackend)
    on_itself = np.abs(state.contact_force_w - forces.ground_force_w).max(axis=(1, 2)) > 1
    assert (on_itself & forces.ground_force_w.any(axis=(1, 2))).mean() > 0.05
    assert_engines_agree(tumbling_g1)


def test_the_engines_agree_on_a_heightfield(rollout):
    assert_engines_agree(rollout(scenes.rough(), envs=7, steps=40, flail=1.0))


@both_engines
def test_sensing_changes_neither_the_step_nor_the_checkpoint(tumbling_g1, engine):
    batch = tumbling_g1[::5]
    plain, (sensing, state, _) = batch.start(engine), sense(batch, engine)
    np.testing.assert_equal(state, batch.advance(plain))
    np.testing.assert_equal(sensing.state_dict(), plain.state_dict())


@both_engines
def test_unnamed_bodies_are_sensed_and_those_without_shapes_read_zero(scene_of, at_rest, engine):
    scene = scene_of(
        """<worldbody><body><freejoint/><geom name="foot" size=".05" pos="-.2 0 0"/>
        <body><inertial pos="0 0 0" mass=".1" diaginertia=".01 .01 .01"/><joint name="a"/>
        <body pos=".2 0 0"><geom size=".05"/></body></body></body></worldbody>"""
    )
    *_, (ground, feet) = sense(at_rest(scene, [(0, 0, 0.0499, 1, 0, 0, 0)]), engine)
    assert (ground[0, :, 2] > 1).tolist() == [True, False, True]
    np.testing.assert_array_equal(feet[0, 0], ground[0, 0])
