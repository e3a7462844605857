"""Checks at a training run's size, where GPU engines take other kernels and fill their buffers.

The robot is G1: MuJoCo Warp changes solver kernels with the env count only above 32 degrees of
freedom.

Where an engine's contacts should be exact, a few envs may still meet only the loose tolerance: in a
few in a thousand, rounding decides the substep at which a contact starts.
"""

import dataclasses
import math
from contextlib import closing
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from footfall_env_backends.conformance import reference, scenes
from footfall_env_backends.conformance.rig import (
    NUM_ENVS,
    Rig,
    Subject,
    assert_near,
    assert_same_stance,
)
from footfall_env_core import registry
from footfall_env_core.backend import (
    EngineOptions,
    Execution,
    Floats,
    Ids,
    Parameters,
    PhysicsState,
)
from footfall_env_core.system.threads import thread_budget

_STEPS = 3  # before the subset's reset, and again after it
_SPREAD = 128  # envs compared with MuJoCo, besides the first and last few
# In a few envs in a thousand, rounding decides the substep at which a contact starts or ends.
_MOST_APART = 0.05
_Arrays = TypeVar("_Arrays", Parameters, PhysicsState)


class Rollout(NamedTuple):
    rig: Rig  # holds each env's latest start
    state: PhysicsState
    touched: NDArray[np.bool_]  # whether each env felt a contact after the subset's reset
    execution: Execution


class ManyEnvs:
    """Every other env lands on its feet while the rest tumble. A third restart halfway."""

    def __init__(self, subject: Subject, num_envs: int) -> None:
        self._subject, self._num_envs = subject, num_envs
        # Counted from the end, so that the last env is in contact: a full buffer drops it first.
        from_end = np.arange(num_envs)[::-1]
        self._flying, self._restarted = from_end % 2 == 1, from_end % 3 == 0

    def check_many_envs(self) -> str:
        rig, state, touched, _ = self._rollout
        assert all(np.isfinite(array).all() for array in state), "some envs diverged"
        wrong = np.flatnonzero(touched == self._flying)
        assert not wrong.size, f"{wrong.size} envs lost or gained contact, from env {wrong[0]}"

        every = np.arange(self._num_envs)
        spread = np.random.default_rng(0).permutation(every)[:_SPREAD]
        envs = np.unique([*every[:NUM_ENVS], *spread, *every[-NUM_ENVS:]])
        expected = PhysicsState.zeros(rig.scene, self._num_envs)
        for restarted, steps in ((False, 2 * _STEPS), (True, _STEPS)):
            ids = envs[self._restarted[envs] == restarted]
            start = (rig.qpos[ids], rig.qvel[ids], rig.targets[ids])
            result = reference.simulate(rig.scene, *start, steps, _rows(rig.parameters, ids))
            expected.qpos[ids], expected.qvel[ids] = result.qpos, result.qvel
        return self._compare(state, expected, envs, self._subject.mujoco_contacts)

    def check_graph_equals_eager(self) -> str:
        graph = self._rollout
        eager = self._run(dataclasses.replace(self._subject.options, graph="off"))
        modes = (graph.execution.mode, eager.execution.mode)
        assert modes == ("graph", "eager"), f"the two runs' modes are {modes}"
        if graph.execution.device == "cpu":  # A GPU sums in no fixed order.
            for name, ours in graph.state._asdict().items():
                assert_near(ours, getattr(eager.state, name), 0, name)
        return self._compare(graph.state, eager.state, np.arange(self._num_envs), exact=True)

    def _compare(self, state: PhysicsState, expected: PhysicsState, envs: Ids, exact: bool) -> str:
        flying, standing = envs[self._flying[envs]], envs[~self._flying[envs]]
        assert_near(state.qpos[flying], expected.qpos[flying], 1e-4, "qpos in flight")
        assert_near(state.qvel[flying], expected.qvel[flying], 1e-3, "qvel in flight")
        assert_same_stance(_rows(state, standing), _rows(expected, standing))
        error = np.abs(state.qpos - expected.qpos).max(axis=1)
        apart = np.count_nonzero(error[standing] > 1e-4)
        contact = f"{apart} of {len(standing)} envs in contact are off by more than 1e-4"
        assert not exact or apart <= math.ceil(_MOST_APART * len(standing)), contact
        return f"{len(flying)} envs in flight are within {error[flying].max():.1e}; {contact}"

    @cached_property
    def _rollout(self) -> Rollout:
        return self._run(self._subject.options)

    def _run(self, options: EngineOptions) -> Rollout:
        scene, build = scenes.flat("g1"), registry.load_backend(self._subject.name, options)
        with closing(build(scene, self._num_envs, thread_budget(), options)) as backend:
            rig, random = Rig(scene, backend, self._num_envs), np.random.default_rng(0)
            self._draw_starts(rig, np.arange(self._num_envs), random)
            rig.start().run(_STEPS)
            ids = np.flatnonzero(self._restarted)
            self._draw_starts(rig, ids, random)
            backend.set_parameters(ids, _rows(rig.parameters, ids))
            rig.reset(ids)
            states = [rig.run(1) for _ in range(_STEPS)]
            # At any one step, a robot that has just landed may be bouncing.
            touched = np.any([s.contact_force_w.any(axis=(1, 2)) for s in states], axis=0)
            return Rollout(rig, states[-1], touched, backend.execution())

    def _draw_starts(self, rig: Rig, ids: Ids, random: np.random.Generator) -> None:
        def draw(array: Floats, low: float, high: float) -> None:
            array[ids] = random.uniform(low, high, array[ids].shape)

        flying = self._flying[ids]
        rig.qpos[ids] = rig.scene.standing_qpos
        rig.qpos[ids, 2] += np.where(flying, 8.0, 0.002)
        draw(rig.qpos[:, :2], -1, 1)
        turn = random.uniform(-1, 1, (len(ids), 4))
        turn[~flying, 1:3] = 0  # upright, facing any way
        rig.qpos[ids, 3:7] = turn / np.linalg.norm(turn, axis=1, keepdims=True)
        draw(rig.qvel, -1, 1)
        rig.qvel[ids[~flying], :2] *= 0.1
        rig.qvel[ids[~flying], 2:] = 0
        draw(rig.targets, -0.02, 0.02)
        rig.targets[ids] += rig.scene.default_pose
        draw(rig.parameters.friction, 0.4, 1.2)
        draw(rig.parameters.mass_scale, 0.8, 1.2)
        draw(rig.parameters.com_offset, -0.01, 0.01)
        draw(rig.parameters.kp_scale, 0.8, 1.2)
        draw(rig.parameters.kd_scale, 0.8, 1.2)


def _rows(arrays: _Arrays, ids: Ids) -> _Arrays:
    return type(arrays)(*(array[ids] for array in arrays))
