"""Replays a log's targets on many variants of a robot at once, each with its base fixed."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from footfall_env_core import registry
from footfall_env_core.backend import (
    BodyMotion,
    EngineOptions,
    Floats,
    MotorParameters,
    Parameters,
    PhysicsState,
    Publisher,
)
from footfall_env_core.clips.clip import Doubles
from footfall_env_core.scene import Scene
from footfall_env_core.scene.fixed_base import with_fixed_base
from footfall_rl.identification.log import Log

FIGURES = ("armature", "friction", "damping", "encoder_offset")  # of each joint
_HEIGHT = 10.0  # m


class Variant(NamedTuple):
    """One candidate for the real robot. Each array has a value for each of the scene's joints."""

    armature: Doubles
    friction: Doubles
    damping: Doubles  # Below zero, it takes from the servo's kd.
    encoder_offset: Doubles
    latency_s: float
    kp_scale: float = 1.0

    @classmethod
    def of(cls, scene: Scene) -> "Variant":
        """The robot as it is described."""
        model, offset = scene.model, scene.stated("encoder_offset", 0.0)
        own = (model.dof_armature[6:], model.dof_frictionloss[6:], model.dof_damping[6:])
        return cls(own[0], own[1], own[2], offset, scene.robot.latency_s or 0.0)


class Replay(NamedTuple):
    time: Doubles
    angles: Floats  # (steps + 1, variants, joints), as the encoders read them
    peak_torque: Floats  # (variants, joints)
    peak_force: Floats  # (variants, bodies)


class Rig:
    """The scene's control step must be its physics step."""

    def __init__(self, scene: Scene, backend: str, *, is_upside_down: bool = False) -> None:
        self.scene, self._fixed = scene, with_fixed_base(scene)
        is_refused = registry.backend_capabilities(backend).refuses(self._fixed)
        self._backend = "mujoco" if is_refused else backend
        self._base = (0, 0, _HEIGHT, *((0, 1, 0, 0) if is_upside_down else (1, 0, 0, 0)))

    def replay(self, log: Log, variants: Sequence[Variant], until_s: float) -> Replay:
        """Each variant starts at rest, at the log's first angles."""
        scene, count, dt = self.scene, len(variants), self.scene.physics.dt
        time = np.arange(np.ceil(until_s / dt) + 1, dtype=np.float64) * dt
        latencies, late = np.unique([each.latency_s for each in variants], return_inverse=True)
        targets = np.tile(scene.default_pose.astype(np.float32), (len(time) - 1, len(latencies), 1))
        for index, latency_s in enumerate(latencies):
            targets[:, index, log.columns(scene)] = log.mean_targets(time - latency_s)
        offsets = np.array([each.encoder_offset for each in variants], np.float32)
        start = scene.default_pose.copy()
        start[log.columns(scene)] = log.angles[0]
        angles = np.empty((len(time), count, len(start)), np.float32)
        angles[0], state = start - offsets, PhysicsState.zeros(scene, count)
        if scene.linkages:
            angles[0] = [scene.linkages.close(each) for each in angles[0]]
        peak_torque, peak_force = np.zeros_like(offsets), np.zeros_like(state.contact_force_w)
        engine: Any = registry.load_backend(self._backend, EngineOptions())(
            self._fixed, count, 1, EngineOptions()
        )
        with closing(engine):
            self._set_variants(engine, variants)
            if is_published := isinstance(engine, Publisher):
                shapes = ((count, len(scene.body_names), size) for size in (3, 4, 3, 3))
                bodies = BodyMotion(*(np.zeros(shape, np.float32) for shape in shapes))
                engine.publish_to(state, bodies)
            qpos = np.hstack([np.tile(self._base, (count, 1)), angles[0]]).astype(np.float32)
            engine.reset(np.arange(count), qpos, state.qvel)
            for step, sent in enumerate(targets, start=1):
                engine.step(sent[late] - offsets)
                if not is_published:
                    engine.read(state)
                angles[step] = state.qpos[:, 7:]
                np.maximum(peak_torque, np.abs(state.joint_torque), out=peak_torque)
                np.maximum(peak_force, np.abs(state.contact_force_w), out=peak_force)
        angles += offsets
        return Replay(time, angles, peak_torque, peak_force.max(axis=2))

    def _set_variants(self, engine: Any, variants: Sequence[Variant]) -> None:
        own, ids = Variant.of(self.scene), np.arange(len(variants))
        armature, friction, damping, _, _, kp_scale = map(np.array, zip(*variants, strict=True))
        kd = -self.scene.model.actuator_biasprm[:, 2]
        parameters = Parameters.nominal(self.scene, len(ids))
        parameters.kp_scale[:] = kp_scale[:, None]
        parameters.kd_scale[:] = (1 + damping.clip(max=0) / kd.clip(min=1e-9)).clip(min=0)
        engine.set_parameters(ids, parameters)
        motors = MotorParameters.nominal(self.scene, len(ids))
        motors.joint_friction[:] = friction - own.friction
        motors.joint_damping[:] = damping.clip(min=0) - own.damping
        motors.armature_scale[:] = armature / own.armature.clip(min=1e-12)
        engine.set_motors(ids, motors)


def at_times(replay: Replay, time: Doubles) -> csr_array:
    """The matrix that interpolates a replay's steps at these times."""
    place = (time / replay.time[1]).clip(max=len(replay.time) - 1.000001)
    rows, before, share = np.arange(len(time)), place.astype(int), place % 1
    cells = np.tile(rows, 2), np.concatenate([before, before + 1])
    return csr_array((np.concatenate([1 - share, share]), cells), (len(time), len(replay.time)))


def readings(rig: Rig, log: Log, variants: Sequence[Variant]) -> Doubles:
    """(variants, rows, joints): what each would have logged."""
    replay = rig.replay(log, variants, log.time[-1])
    sampling, angles = at_times(replay, log.time), replay.angles[:, :, log.columns(rig.scene)]
    return np.array([sampling @ angles[:, index] for index in range(len(variants))])
