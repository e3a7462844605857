"""Two clips for a biped that need no download: a squat with arm swings, and stepping in place.

Each plans the feet and a centre of mass that keeps the zero-moment point under them, and then
solves for the legs. So both can really be performed.
"""

import numpy as np

from footfall_env_core import rotations, vectors
from footfall_env_core.clips.clip import Clip, Doubles
from footfall_env_core.clips.poser import Poser
from footfall_env_core.errors import InputError
from footfall_env_core.scene.anatomy import Anatomy

_FPS = 50.0
_REST_S = 0.6
_STEP_S, _SWING_S, _STEPS = 0.6, 0.48, 10
_SQUAT_S, _SQUATS = 2.4, 2
_LIFT, _CROUCH, _SQUAT_DEPTH = 0.157, 0.0314, 0.2826  # shares of the leg's length
_MOST_MISS = 0.02  # likewise


def squat(poser: Poser) -> Clip:
    anatomy = _biped(poser)
    time, qpos = _standing(poser, _SQUATS * _SQUAT_S)
    depth = np.sin(np.pi * np.clip(time / _SQUAT_S, 0, _SQUATS)) ** 2
    qpos[:, 2] -= _SQUAT_DEPTH * anatomy.leg_length * depth
    lean = 0.3 * depth
    qpos[:, 3], qpos[:, 5] = np.cos(lean / 2), np.sin(lean / 2)
    for shoulder, sign in anatomy.shoulders.items():
        qpos[:, _column(poser, shoulder)] -= sign * 1.4 * depth
    for elbow, sign in anatomy.elbows.items():
        qpos[:, _column(poser, elbow)] += sign * 0.5 * depth
    return _solve_legs("squat", poser, anatomy, qpos, np.zeros((len(time), 2)), np.zeros(len(time)))


def stepping(poser: Poser) -> Clip:
    anatomy = _biped(poser)
    time, qpos = _standing(poser, _STEPS * _STEP_S)
    lift, support = np.zeros((len(time), 2)), np.zeros(len(time))
    for step in range(_STEPS):
        swing = (time - (step + 0.5) * _STEP_S) / _SWING_S + 0.5
        in_air = (swing > 0) & (swing < 1)
        lift[in_air, step % 2] = _LIFT * anatomy.leg_length * np.sin(np.pi * swing[in_air]) ** 2
        # The weight moves over a little early, and short of the foot's centre: the swinging leg
        # carries it the rest of the way.
        support[np.abs(swing - 0.5) < 0.56] = 0.88 if step % 2 else -0.88
    under_way = np.clip(np.minimum(time, _STEPS * _STEP_S - time) / _STEP_S, 0, 1)
    arms = 0.6 * np.sin(np.pi * under_way / 2) ** 2 * np.sin(np.pi * time / _STEP_S)
    first_side = np.sign(poser.scene.standing.body(anatomy.feet[0]).xpos[1])
    for side, (shoulder, sign) in zip((1, -1), anatomy.shoulders.items(), strict=False):
        qpos[:, _column(poser, shoulder)] += first_side * side * sign * arms
    crouch = np.sin(np.pi * np.clip(under_way + 0.5, 0, 1) / 2) ** 2
    qpos[:, 2] -= _CROUCH * anatomy.leg_length * crouch
    return _solve_legs("stepping", poser, anatomy, qpos, lift, support)


def _standing(poser: Poser, duration_s: float) -> tuple[Doubles, Doubles]:
    """Times, with a rest before 0 and after `duration_s`, and the default pose at each."""
    time = np.arange(round((duration_s + 2 * _REST_S) * _FPS) + 1) / _FPS - _REST_S
    return time, np.tile(poser.scene.standing.qpos, (len(time), 1))


def _biped(poser: Poser) -> Anatomy:
    anatomy = Anatomy(poser.scene)
    if not anatomy.is_biped or len(anatomy.knees) != 2:
        raise InputError(
            "the built-in clips are for two legs with knees, so give a clip of this robot's own."
        )
    return anatomy


def _column(poser: Poser, joint: str) -> int:
    return 7 + poser.scene.joint_names.index(joint)


def _balance(poser: Poser, qpos: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    """The feet's positions and rotations, and the centre of mass."""
    model, feet = poser.scene.model, poser.feet
    pos, quat = poser.derive(["body_pos_w", "body_quat_w"], qpos)
    centres = pos + rotations.rotate(quat, model.body_ipos[1:])
    centre = np.average(centres, axis=1, weights=model.body_mass[1:]).astype(float)
    return pos[:, feet].astype(float), quat[:, feet].astype(float), centre


def _solve_legs(
    name: str, poser: Poser, anatomy: Anatomy, qpos: Doubles, lift: Doubles, support: Doubles
) -> Clip:
    """`support` is the share of the way to a foot at which the weight rests: +1 on the first."""
    length = anatomy.leg_length
    feet, level, centre = _balance(poser, poser.scene.standing.qpos[None])
    if anatomy.has_level_feet:  # The default pose's angles are rounded, so it tilts them a little.
        level = np.array([[vectors.yaw_part(foot) for foot in level[0]]])
    # An inverted pendulum's mass follows its zero-moment point, smoothed by this kernel.
    lags = np.abs(np.arange(-100, 101)) / _FPS
    kernel = np.exp(-np.sqrt(9.81 / centre[0, 2]) * lags)
    sway = np.convolve(support * feet[0, 0, 1], kernel / kernel.sum(), "same")
    wanted_feet = feet + lift[..., None] * (0, 0, 1)
    wanted_centre = np.stack([np.full_like(sway, centre[0, 0]), sway], axis=1)

    def miss(candidate: Doubles) -> Doubles:
        positions, turns, mass = _balance(poser, candidate)
        tilts = rotations.multiply(turns, level * (1, -1, -1, -1))[..., 1:]
        parts = (positions - wanted_feet, 0.1 * length * tilts, mass[:, :2] - wanted_centre)
        return np.concatenate([part.reshape(len(qpos), -1) for part in parts], axis=1)

    unknowns = [0, 1, *(_column(poser, joint) for joint in anatomy.leg_joints)]
    nudges = 1e-3 * np.eye(qpos.shape[1])[unknowns]
    damping = (0.01 * length) ** 2 * np.eye(len(unknowns))
    # Damped least squares on all frames at once, since a leg may have too few joints or too many.
    for _ in range(16):
        error = miss(qpos)[:, None]
        slopes = np.stack([miss(qpos + nudge) for nudge in nudges], axis=1) - error
        slopes /= 1e-3
        damped = slopes @ slopes.swapaxes(1, 2) + damping
        step = np.linalg.solve(damped, slopes @ error.swapaxes(1, 2))
        qpos[:, unknowns] -= step[..., 0].clip(-0.3, 0.3)
        qpos[:, 7:] = poser.within_limits(qpos[:, 7:])
    if np.abs(_balance(poser, qpos)[0] - wanted_feet).max() > _MOST_MISS * length:
        raise InputError(
            f"this robot's legs cannot do the built-in clip {name!r} within their joints' ranges. "
            "Name another clip."
        )
    return Clip(name, "generated", _FPS, poser.scene.joint_names, qpos)
