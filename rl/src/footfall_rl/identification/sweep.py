"""Plans targets that show a robot's joints well, and that a replay finds safe."""

import csv
import io
from typing import NamedTuple

import numpy as np

from footfall_env_core import mirror
from footfall_env_core.clips.clip import Doubles
from footfall_env_core.errors import InputError, listed
from footfall_env_core.scene import Scene
from footfall_env_core.scene.joint_tree import joint_moving, joint_ranges, path_to
from footfall_rl.identification.log import Log
from footfall_rl.identification.rig import Rig, Variant

RATE_HZ = 200
_CHIRPS, _CHIRP_S, _FADE_S = 3, 10.0, 1.0  # so that the held-out part has every frequency too
_SLOWEST_HZ, _FASTEST_HZ = 0.2, 8.0
_REACH = 0.4  # rad either way
_CLEARANCE = 0.1  # rad, from a joint's limits
_TOP_SPEED = 3.0  # rad/s, of a target
_MOST_TORQUE = 0.5  # of a motor's limit
_SHRINK, _TRIES = 0.75, 10


class Sweep(NamedTuple):
    log: Log  # whose angles are its targets
    peak_torque_share: float


def plan_sweep(scene: Scene, *, is_upside_down: bool = False) -> Sweep:
    """Chirps from and to the default pose, each joint's as wide as is safe. The scene collides."""
    rig = Rig(scene, "mujoco", is_upside_down=is_upside_down)
    model, motors = scene.model, scene.motor_joints
    time = np.arange(round(_CHIRPS * _CHIRP_S * RATE_HZ) + 1) / RATE_HZ
    pose = scene.default_pose[motors]
    low, high = joint_ranges(model)[motors].T
    low, high = np.minimum(low + _CLEARANCE, pose), np.maximum(high - _CLEARANCE, pose)
    reach = np.minimum(_REACH, (high - low) / 2)
    # A robot that is lighter or less damped than its description would overshoot further.
    described = Variant.of(scene)
    lively = described._replace(
        friction=0 * described.friction, damping=described.damping / 2, latency_s=0.0
    )
    heavy = described._replace(armature=2 * described.armature)
    for _ in range(_TRIES):
        fade, wave = _chirps(scene, time, reach)
        targets = pose + fade * (pose.clip(low + reach, high - reach) - pose + wave)
        log = Log(time, targets, targets, scene.motor_names, is_named=True)
        replay = rig.replay(log, [lively, heavy], time[-1])
        torque = (replay.peak_torque.max(axis=0) / model.actuator_forcerange[:, 1])[motors]
        angles = replay.angles[:, :, motors]
        past = np.maximum(low - angles, angles - high).max(axis=(0, 1))
        touching = np.flatnonzero(replay.peak_force.max(axis=0) > 0) + 1
        is_unsafe = ~((torque < _MOST_TORQUE) & (past < 0.8 * _CLEARANCE)) | _moves(scene, touching)
        if not is_unsafe.any():
            return Sweep(log, float(torque.max()))
        if scene.robot.mirror:
            is_unsafe |= is_unsafe[list(mirror.motors(scene).source)]
        reach = np.where(is_unsafe, _SHRINK * reach, reach)
    names = listed(np.array(scene.motor_names)[is_unsafe].tolist(), 4)
    cause = f"{listed(model.body(body).name for body in touching)} touch" if touching.size else ""
    raise InputError(
        f"no sweep is safe for {names}: even in a small one, "
        f"{cause or 'a motor passes half its torque, or nears a stop'}. Check the gains, and give "
        "the description a `default_pose` that hangs freely."
    )


def to_csv(sweep: Sweep) -> bytes:
    log, text = sweep.log, io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(["time", *(f"{j}_target" for j in log.joints)])
    np.savetxt(text, np.column_stack([log.time, log.targets]), "%.6f", ",")
    return text.getvalue().encode()


def _chirps(scene: Scene, time: Doubles, reach: Doubles) -> tuple[Doubles, Doubles]:
    """A fade from and to rest, and each motor's wave. The two sides mirror, to spare the stand."""
    rise = 1 - np.abs(1 - time / _CHIRP_S % 2)  # up, down, and up again
    frequency = _SLOWEST_HZ * (_FASTEST_HZ / _SLOWEST_HZ) ** rise
    phase = 2 * np.pi * np.cumsum(frequency) / RATE_HZ
    leaders, signs = np.arange(len(reach)), np.ones(len(reach))
    if scene.robot.mirror:
        rule = mirror.motors(scene)
        signs = np.where(np.array(rule.source) < leaders, rule.sign, 1.0)
        leaders = np.minimum(leaders, rule.source)
    size = np.minimum(1.0, _TOP_SPEED / (2 * np.pi * frequency * _REACH))[:, None] * reach
    edge = (np.minimum(time, time[-1] - time) / _FADE_S).clip(max=1)
    fade = np.sin(np.pi / 2 * edge)[:, None] ** 2
    # Neighbours are out of step, so that the log tells them apart.
    return fade, signs * size * np.sin(phase[:, None] + 2.0 * leaders)


def _moves(scene: Scene, bodies: np.ndarray) -> np.ndarray:
    """Which motors carry any of these bodies. With a linkage, any may."""
    joints = {j for body in bodies for j in path_to(scene.model, joint_moving(scene.model, body))}
    return np.isin(1 + scene.motor_joints, list(joints)) | bool(scene.linkages and joints)
