"""Two clips for G1 that need no download: a squat with arm swings, and stepping in place.

Each plans the feet and a centre of mass that keeps the zero-moment point under them, and then
solves for the legs. So both can really be performed.
"""

import numpy as np

from footfall_env_core import vectors
from footfall_env_core.motion.clip import Clip, Doubles
from footfall_env_core.motion.poser import Poser
from footfall_env_core.robots import match_names

_FPS = 50.0
_REST_S = 0.6
_STEP_S, _SWING_S, _STEPS, _LIFT = 0.6, 0.48, 10, 0.10
_SQUAT_S, _SQUATS, _SQUAT_DEPTH = 2.4, 2, 0.18


def squat(poser: Poser) -> Clip:
    time, qpos = _standing(poser, _SQUATS * _SQUAT_S)
    depth = np.sin(np.pi * np.clip(time / _SQUAT_S, 0, _SQUATS)) ** 2
    qpos[:, 2] -= _SQUAT_DEPTH * depth
    lean = 0.3 * depth
    qpos[:, 3], qpos[:, 5] = np.cos(lean / 2), np.sin(lean / 2)
    qpos[:, _columns(poser, ".*_shoulder_pitch_joint")] -= 1.4 * depth[:, None]
    qpos[:, _columns(poser, ".*_elbow_joint")] += 0.5 * depth[:, None]
    return _solve_legs("squat", poser, qpos, np.zeros((len(time), 2)), np.zeros(len(time)))


def stepping(poser: Poser) -> Clip:
    time, qpos = _standing(poser, _STEPS * _STEP_S)
    lift, support = np.zeros((len(time), 2)), np.zeros(len(time))
    for step in range(_STEPS):
        swing = (time - (step + 0.5) * _STEP_S) / _SWING_S + 0.5
        in_air = (swing > 0) & (swing < 1)
        lift[in_air, step % 2] = _LIFT * np.sin(np.pi * swing[in_air]) ** 2
        # The weight moves over a little early, and short of the foot's centre: the swinging leg
        # carries it the rest of the way.
        support[np.abs(swing - 0.5) < 0.56] = 0.88 if step % 2 else -0.88
    under_way = np.clip(np.minimum(time, _STEPS * _STEP_S - time) / _STEP_S, 0, 1)
    arms = 0.6 * np.sin(np.pi * under_way / 2) ** 2 * np.sin(np.pi * time / _STEP_S)
    qpos[:, _columns(poser, ".*_shoulder_pitch_joint")] += arms[:, None] * (1, -1)
    qpos[:, 2] -= 0.02 * np.sin(np.pi * np.clip(under_way + 0.5, 0, 1) / 2) ** 2
    return _solve_legs("stepping", poser, qpos, lift, support)


def _standing(poser: Poser, duration_s: float) -> tuple[Doubles, Doubles]:
    """Times, with a rest before 0 and after `duration_s`, and the default pose at each."""
    time = np.arange(round((duration_s + 2 * _REST_S) * _FPS) + 1) / _FPS - _REST_S
    return time, np.tile(poser.scene.standing.qpos, (len(time), 1))


def _columns(poser: Poser, joints: str) -> list[int]:
    return [7 + joint for joint in match_names(joints, poser.scene.joint_names, "joint")]


def _balance(poser: Poser, qpos: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    """The feet's positions and small rotations, and the centre of mass."""
    model, feet = poser.scene.model, poser.robot[0]["foot_body"]
    pos, quat = poser.derive(["body_pos_w", "body_quat_w"], qpos)
    centres = pos + np.transpose(vectors.rotate(quat.T, model.body_ipos[1:].T[..., None]))
    centre = np.average(centres, axis=1, weights=model.body_mass[1:])
    return pos[:, feet].astype(float), quat[:, feet, 1:].astype(float), centre


def _solve_legs(name: str, poser: Poser, qpos: Doubles, lift: Doubles, support: Doubles) -> Clip:
    """`support` is the share of the way to a foot at which the weight rests: +1 on the left."""
    feet, _, centre = _balance(poser, poser.scene.standing.qpos[None])
    # An inverted pendulum's mass follows its zero-moment point, smoothed by this kernel.
    lags = np.abs(np.arange(-100, 101)) / _FPS
    kernel = np.exp(-np.sqrt(9.81 / centre[0, 2]) * lags)
    sway = np.convolve(support * feet[0, 0, 1], kernel / kernel.sum(), "same")
    wanted_feet = feet + lift[..., None] * (0, 0, 1)
    wanted_centre = np.stack([np.full_like(sway, centre[0, 0]), sway], axis=1)

    def miss(candidate: Doubles) -> Doubles:
        positions, tilts, mass = _balance(poser, candidate)
        parts = (positions - wanted_feet, tilts, mass[:, :2] - wanted_centre)
        return np.concatenate([part.reshape(len(qpos), -1) for part in parts], axis=1)

    unknowns = [0, 1, *_columns(poser, ".*_(hip|knee|ankle)_.*")]
    nudges = 1e-3 * np.eye(qpos.shape[1])[unknowns]
    for _ in range(8):  # Newton's method, on all frames at once
        error = miss(qpos)
        jacobian = np.stack([(miss(qpos + nudge) - error) / 1e-3 for nudge in nudges], axis=-1)
        qpos[:, unknowns] -= np.linalg.solve(jacobian, error[..., None])[..., 0].clip(-0.3, 0.3)
    return Clip(name, "generated", _FPS, poser.scene.joint_names, qpos)
