"""From a log to a robot's figures, scored on MuJoCo over the part that was not fitted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from footfall_env_core.clips.clip import Doubles
from footfall_env_core.errors import InputError
from footfall_env_core.physics import Physics
from footfall_env_core.robots import Motor, Robot, pattern_of
from footfall_env_core.scene import Scene
from footfall_env_core.scene.building import build_quietly
from footfall_env_core.system.progress import phase
from footfall_rl.identification import doubts
from footfall_rl.identification.fitting import Unknown, fit, unknowns_of
from footfall_rl.identification.log import Log
from footfall_rl.identification.rig import Rig, Variant, readings

_SHORTEST_DT = 0.001
# Left free, these soak up the errors of a model's masses. So they need a log that settles them.
_KEPT_IF_UNSETTLED = ("armature", "encoder_offset")
_UNEXPLAINED = 0.3  # of the angles' own spread


class Finding(NamedTuple):
    unknown: Unknown
    value: float
    margin: float  # twice its standard error
    doubt: str | None  # why the log does not settle it
    is_kept: bool  # If so, `value` is the description's.

    @property
    def tidy_value(self) -> float:
        """The value, or zero if it is far too small to matter."""
        return self.value if abs(self.value) > 1e-3 * self.unknown.size else 0.0


class Identification(NamedTuple):
    findings: list[Finding]
    before: Doubles  # (rows, joints): what the description's robot would have logged
    after: Doubles


def stand_scene(
    robot: Robot, dt: float, gains: dict[str, dict[str, float]], *, collides: bool = False
) -> Scene:
    """A scene that steps once for each target. `gains` are by joint."""
    entries = [
        Motor(pattern_of([joint]), kp=own.get("kp"), kd=own.get("kd"))
        for joint, own in gains.items()
    ]
    plain = build_quietly(robot, Physics())
    has_speeds = not np.isnan(plain.stated("speed")[plain.motor_joints]).any()
    physics = Physics(
        dt, dt, collisions="all" if collides else "feet", torque_speed_limit=has_speeds
    )
    return build_quietly(replace(robot, motors=[*robot.motors, *entries]), physics)


def step_for(log: Log) -> float:
    """Training's physics step, or the log's own interval if that is shorter."""
    return round(min(max(log.interval, _SHORTEST_DT), Physics().standard_dt), 4)


def gains_by_joint(
    joints: Sequence[str], **given: Sequence[float] | None
) -> dict[str, dict[str, float]]:
    """Spread `kp` and `kd`, each one value or one for each of these joints."""
    gains: dict[str, dict[str, float]] = {joint: {} for joint in joints}
    for key, values in given.items():
        if values is None:
            continue
        if len(values) not in (1, len(joints)):
            raise InputError(f"--{key} needs one value, or {len(joints)}, for: {' '.join(joints)}.")
        if not all(0 < value < np.inf or (key == "kd" and value == 0) for value in values):
            raise InputError(f"--{key} must be finite and positive.")
        for joint, value in zip(joints, np.broadcast_to(values, len(joints)), strict=True):
            gains[joint][key] = float(value)
    return gains


def identify(log: Log, scene: Scene, *, is_upside_down: bool = False) -> Identification:
    """Fit the log twice, on Lockstep or, for a closed chain, on MuJoCo.

    The first fit may also scale kp and lower kd, which tests the gains and finds what the log
    leaves unsettled. The second holds the gains, and those unsettled figures that are kept.
    """
    rig, judge = (
        Rig(scene, name, is_upside_down=is_upside_down) for name in ("lockstep", "mujoco")
    )
    doubts.check_following(log)
    doubts.check_order(log, judge)
    described, unknowns = Variant.of(scene), unknowns_of(scene, log.columns(scene))
    scale, kd = Unknown("kp_scale", None, 0.1, 0.05, 20.0), -scene.model.actuator_biasprm[:, 2]
    loosened = [u._replace(lowest=-kd[u.joint]) if u.figure == "damping" else u for u in unknowns]
    with phase("Checking the gains"):
        free = fit(rig, log, [*loosened, scale], described)
    is_still = dict(zip(log.columns(scene), log.targets.std(axis=0) < doubts.STILL, strict=True))
    kept = [
        u
        for u, loose in zip(unknowns, loosened, strict=True)
        if free.doubt(loose)
        and (u.figure in _KEPT_IF_UNSETTLED or is_still.get(u.joint) or _is_stated(u, scene))
    ]
    start = free.variant._replace(kp_scale=1.0, damping=free.variant.damping.clip(min=0))
    for unknown in kept:
        if unknown.joint is None:
            start = start._replace(latency_s=described.latency_s)
        else:
            getattr(start, unknown.figure)[unknown.joint] = unknown.value_in(described)
    if not (left := [u for u in unknowns if u not in kept]):
        raise InputError("the log settles nothing that the description does not state already.")
    with phase("Fitting"):
        fixed = fit(rig, log, left, start)
    doubts.check_gains(free, fixed, scene, scale)
    findings = []
    for unknown, loose in zip(unknowns, loosened, strict=True):
        source, key = (free, loose) if unknown in kept else (fixed, unknown)
        value = unknown.value_in(fixed.variant)
        findings.append(
            Finding(unknown, value, source.margins[key], source.doubt(key), unknown in kept)
        )
    before, after = readings(judge, log, [described, fixed.variant])
    spread = float(np.sqrt(log.angles[log.split :].var(axis=0).mean()))
    if not (error := held_out_rms(log, after)) < max(_UNEXPLAINED * spread, doubts.STILL):
        raise InputError(
            f"no figures explain the log: the best miss its held-out part by {1000 * error:.0f} "
            f"mrad, where its angles vary by {1000 * spread:.0f}. Check that it is this robot's, "
            "with its base fixed and its feet clear, and check --kp, --kd and --joints."
        )
    return Identification(findings, before, after)


def _is_stated(unknown: Unknown, scene: Scene) -> bool:
    """Whether the description has the figure, which a better log may have given it."""
    if unknown.joint is None:
        return scene.robot.latency_s is not None
    return not np.isnan(scene.stated(unknown.figure)[unknown.joint])


def held_out_rms(log: Log, simulated: Doubles) -> float:
    return float(np.sqrt(np.mean((simulated - log.angles)[log.split :] ** 2)))
