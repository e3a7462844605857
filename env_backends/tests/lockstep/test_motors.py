"""Every motor feature at once, on a G1 that falls about and touches itself."""

import dataclasses

import numpy as np
import pytest

from footfall_env_backends.engines.lockstep.backend import LockstepBackend
from footfall_env_backends.engines.mujoco import MujocoBackend
from footfall_env_core.backend import ContactForces, MotorParameters


@pytest.fixture(scope="module")
def step(slippery_g1):
    """Takes one late step of some envs. Every third has nominal motors and no latency."""
    physics = dataclasses.replace(slippery_g1.scene.physics, torque_speed_limit=True)
    scene = dataclasses.replace(slippery_g1.scene, physics=physics)
    batch, rng = dataclasses.replace(slippery_g1, scene=scene), np.random.default_rng(0)
    varied = np.arange(len(batch.qpos)) % 3 > 0
    motors = MotorParameters.nominal(scene, len(varied))
    for values, bounds in zip(motors, [(0, 1), (0, 0.5), (0.5, 2), (0.1, 1.2)], strict=True):
        values[varied] = rng.uniform(*bounds, values[varied].shape)
    earlier = np.float32(batch.targets + rng.uniform(-2, 2, batch.targets.shape))
    delay_s = np.float32(varied * rng.uniform(0, physics.control_dt, len(varied)))

    def run(engine, ids=slice(None)):
        some = batch[ids]
        backend = some.start(engine)
        backend.set_motors(np.arange(len(some.qpos)), MotorParameters(*(m[ids] for m in motors)))
        # MuJoCo moves to another model when sensing starts, and must bring its motors.
        backend.read_contacts(forces := ContactForces.zeros(scene, len(some.qpos)))
        backend.step_late(some.targets, earlier[ids], delay_s[ids])
        backend.read_contacts(forces)
        return some.advance(backend, steps=0)._asdict() | forces._asdict()

    return run


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [("qvel", 0.01), ("joint_torque", 0.05), ("contact_force_w", 1), ("ground_force_w", 1)],
)
def test_it_agrees_with_mujoco(step, name, tolerance):
    ours, theirs = step(LockstepBackend)[name], step(MujocoBackend)[name]
    errors = np.abs(ours - theirs).reshape(len(ours), -1).max(axis=1)
    assert np.abs(theirs).max() > 100 * tolerance
    assert np.median(errors) < tolerance / 10
    assert np.quantile(errors, 0.99) < tolerance


@pytest.mark.parametrize("ids", [np.arange(0, 60, 3), np.arange(100, 1, -7)], ids=["plain", "any"])
def test_an_envs_result_does_not_depend_on_its_neighbours_motors(step, ids):
    among_all = step(LockstepBackend)
    for name, values in step(LockstepBackend, ids).items():
        np.testing.assert_array_equal(values, among_all[name][ids])
