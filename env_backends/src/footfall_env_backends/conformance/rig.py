"""A backend under test. Scenes are built once and shared, since engines compile for each."""

import dataclasses
from typing import Any, Self

import numpy as np
from numpy.testing import assert_allclose
from numpy.typing import ArrayLike

from footfall_env_backends.conformance import reference
from footfall_env_core import registry
from footfall_env_core.backend import Backend, EngineOptions, Floats, Ids, Parameters, PhysicsState
from footfall_env_core.scene import Scene

NUM_ENVS = 4
ALL = np.arange(NUM_ENVS)
LEGS = ("FL", "FR", "RL", "RR")  # Go2's
ONE_SECOND = 50  # control steps
_MUJOCO_CONTACTS = ("mujoco", "lockstep", "mjwarp", "newton")


class Rig:
    """Keeps the last start, so that `run` and `expected` describe the same experiment."""

    def __init__(self, scene: Scene, backend: Backend, num_envs: int = NUM_ENVS) -> None:
        self.scene, self.backend, self.num_envs = scene, backend, num_envs
        self.stand()

    def stand(self, height: float = 0.0) -> Self:
        """Set up every env at rest in the default pose. Edit the arrays, then call `start`."""
        self.qpos = np.tile(self.scene.standing_qpos, (self.num_envs, 1))
        self.qpos[:, 2] += height
        self.qvel = np.zeros((self.num_envs, self.scene.model.nv), np.float32)
        self.targets = self.qpos[:, 7:].copy()
        self.parameters = Parameters.nominal(self.scene, self.num_envs)
        return self

    def tumble(self) -> Self:
        """Set up every env high in the air, turned, moving and aiming in its own way."""
        self.stand(height=8.0)
        draw = np.random.default_rng(0).uniform
        turn = draw(-1, 1, (self.num_envs, 4))
        self.qpos[:, 3:7] = turn / np.linalg.norm(turn, axis=1, keepdims=True)
        self.qpos[:, :2] = draw(-1, 1, (self.num_envs, 2))
        self.qvel[:] = draw(-1, 1, self.qvel.shape)
        self.targets += draw(-0.1, 0.1, self.targets.shape)
        return self

    def start(self) -> Self:
        envs = np.arange(self.num_envs)
        self.backend.set_parameters(envs, self.parameters)
        return self.reset(envs)

    def reset(self, ids: Ids) -> Self:
        self.backend.reset(ids, self.qpos[ids], self.qvel[ids])
        return self

    def run(self, steps: int) -> PhysicsState:
        for _ in range(steps):
            self.backend.step(self.targets)
        state = PhysicsState.zeros(self.scene, self.num_envs)
        self.backend.read(state)
        return state

    def expected(self, steps: int, scene: Scene | None = None, **optional: Any) -> PhysicsState:
        """MuJoCo's result, from the last start. `reference.simulate` takes the other keywords."""
        start = (scene or self.scene, self.qpos, self.qvel, self.targets)
        return reference.simulate(*start, steps, self.parameters, **optional)

    def assert_flies_as_expected(self, steps: int) -> PhysicsState:
        """Run, and compare with MuJoCo. Without contact, engines differ only by rounding."""
        state, expected = self.start().run(steps), self.expected(steps)
        assert_near(state.qpos, expected.qpos, 1e-4, "qpos")
        assert_near(state.qvel, expected.qvel, 1e-3, "qvel")
        return state


class Subject:
    """A registered backend. Set `mujoco_contacts` if its contacts should match MuJoCo's exactly."""

    def __init__(
        self, backend: str, options: EngineOptions | None = None, mujoco_contacts: bool = False
    ) -> None:
        self.name, self.mujoco_contacts = backend, mujoco_contacts
        self.options = options or EngineOptions()
        self.capabilities = registry.backend_capabilities(backend)
        self._rigs: dict[tuple[str, bool, int | None], Rig] = {}

    def rig(self, scene: Scene, contact_capacity: int | None = None) -> Rig:
        key = (scene.xml, scene.physics.torque_speed_limit, contact_capacity)
        if key not in self._rigs:
            options = dataclasses.replace(self.options, contact_capacity=contact_capacity)
            build = registry.load_backend(self.name, options)
            self._rigs[key] = Rig(scene, build(scene, NUM_ENVS, 1, options))
        return self._rigs[key].stand()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for rig in self._rigs.values():
            rig.backend.close()


def strict_subject(backend: str, options: EngineOptions) -> Subject:
    """Holds each of Footfall's engines to the contact tolerance that it is known to meet."""
    return Subject(backend, options, backend in _MUJOCO_CONTACTS)


def assert_near(actual: ArrayLike, expected: ArrayLike, tolerance: float, what: str) -> None:
    ours, theirs = np.asarray(actual), np.asarray(expected)
    assert_allclose(ours, theirs, 0, tolerance, equal_nan=False, err_msg=what)


def assert_same_stance(state: PhysicsState, expected: PhysicsState, exact: bool = False) -> None:
    """Contact models differ, so all that can be asked of most engines is a like posture."""
    assert_near(state.qpos[:, :3], expected.qpos[:, :3], 1e-4 if exact else 0.03, "base position")
    assert_near(state.qpos[:, 7:], expected.qpos[:, 7:], 1e-4 if exact else 0.15, "joint angles")


def assert_unchanged(rig: Rig, state: PhysicsState, before: PhysicsState, envs: ArrayLike) -> None:
    # A GPU sums in no fixed order, and a warm start that is out of reach outlives a reset.
    exact = rig.backend.execution().device == "cpu" and rig.backend.capabilities().exact_restore
    tolerance = 0 if exact else 1e-4
    rows = np.asarray(envs)
    assert_near(state.qpos[rows], before.qpos[rows], tolerance, "qpos")
    assert_near(state.qvel[rows], before.qvel[rows], 10 * tolerance, "qvel")


def weight(rig: Rig) -> Floats:
    masses = rig.scene.model.body_mass[1:] * rig.parameters.mass_scale
    newtons: Floats = masses.sum(axis=1) * -rig.scene.model.opt.gravity[2]
    return newtons
