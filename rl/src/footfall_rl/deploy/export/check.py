"""Lets a controller's reader drive the robot from exported files, and compares it with training."""

import math
from collections.abc import Callable
from typing import NamedTuple

import mujoco
import numpy as np

from footfall_env_core.errors import RunError
from footfall_env_core.state import Values
from footfall_rl.deploy.export.graph import PHASE_OFFSET
from footfall_rl.deploy.export.interface import Interface
from footfall_rl.deploy.export.replay import Moment, Replay
from footfall_rl.deploy.export.unitree import full_stick
from footfall_rl.deploy.readers.robot import Controller, Robot, about
from footfall_rl.runs.policy import Policy

_LARGEST_ERROR = 1e-3  # rad, in a joint's target
# Seconds, and where the stick is held.
_STICK = (
    (0.5, (0.0, 0.0, 0.0)),
    (2.0, (0.5, 0.0, 0.0)),
    (2.0, (0.0, 0.0, 0.0)),  # long enough to brake and come to rest
    (0.5, (0.0, 0.04, 0.0)),  # just within the command to stand
    (0.5, (0.0, 0.0, 0.06)),  # just outside it
    (2.0, (0.0, 1.0, -0.5)),
    (0.3, (0.0, 0.0, 0.0)),  # too short to come to rest
    (1.0, (-0.4, -0.2, 0.3)),
    (1.0, (0.4, 0.0, 0.0)),
    (2.0, (1.0, 0.0, 0.0)),
    (2.2, (0.0, 0.0, 0.0)),
)
_STEPS_PAST_CLIP = 5
_TURN = 1.0  # rad: a real robot does not face the way that its clip does


class Trial(NamedTuple):
    clip: str | None
    seconds: float
    error: float  # the largest in a joint's target, in rad
    fell_at_s: float | None
    metrics: dict[str, float]  # the means of the evaluation's


def run_trial(
    interface: Interface, replay: Replay, read: Callable[[Robot], Controller], clip: str | None
) -> Trial:
    """Play a clip, or else follow the stick. It raises if the files are not the trained policy."""
    dt, frames = interface.spec.control_dt, interface.clips[clip] if clip else None
    robot = Robot(interface.scene.xml, *_start(interface, replay, frames))
    controller = read(robot)
    if not math.isclose(controller.dt, dt):
        raise _failure(f"it steps every {controller.dt:g} s, and the policy every {dt:g}")
    for name, found, trained in (("kp", robot.kp, interface.kp), ("kd", robot.kd, interface.kd)):
        if (wrong := np.flatnonzero(~np.isclose(found, trained, rtol=1e-6, atol=0))).size:
            joint = wrong[0]
            raise _failure(
                f"{robot.joint_names[joint]} gets a {name} of {found[joint]:g}, and was trained "
                f"with {trained[joint]:g}"
            )
    moments = _drive(interface, robot, controller, frames)
    replayed = replay.run(Policy(interface.actor, interface.spec), moments)
    errors = np.abs(replayed.targets - [moment.target for moment in moments[:-1]])
    if (misses := np.argwhere(~(errors <= _LARGEST_ERROR))).size:
        step, joint = misses[0]
        raise _failure(
            f"after {step * dt:.2f} s, the target of {robot.joint_names[joint]} is "
            f"{errors[step, joint]:.2g} rad from the trained policy's"
        )
    if robot.diverged:
        raise _failure("the simulation diverged")
    fell_at_s = (
        round(float(replayed.fallen.argmax() + 1) * dt, 6) if replayed.fallen.any() else None
    )
    metrics = {name: float(values.mean()) for name, values in replayed.metrics.items()}
    return Trial(clip, round(len(errors) * dt, 6), float(errors.max()), fell_at_s, metrics)


def _start(interface: Interface, replay: Replay, frames: range | None) -> tuple[Values, Values]:
    if frames is None or interface.motion is None:
        replay.env.reset()
        return replay.env.records["qpos"][0], replay.env.records["qvel"][0]
    reference = interface.motion.reference
    return _turned(reference.qpos[frames[0]], reference.qvel[frames[0]], _TURN)


def _drive(
    interface: Interface, robot: Robot, controller: Controller, frames: range | None
) -> list[Moment]:
    if frames is None:
        seconds, positions = zip(*_STICK, strict=True)
        sticks = np.repeat(positions, np.round(np.divide(seconds, controller.dt)).astype(int), 0)
    else:
        sticks = np.zeros((len(frames) + _STEPS_PAST_CLIP, 3))
    limits = np.zeros(3) if interface.command_limits is None else interface.command_limits
    moments = []
    for stick in sticks:
        controller.step(stick)
        qpos = robot.qpos.copy()
        qpos[:3] -= controller.shift
        moments.append(
            Moment(
                *_turned(qpos, robot.qvel, -controller.turn),  # into the clip's world
                command=np.clip(stick * full_stick(limits), -limits, limits),
                phase=controller.phase + PHASE_OFFSET,
                frame=0 if frames is None else frames[min(controller.frame, len(frames) - 1)],
                target=robot.target.copy(),
            )
        )
        robot.run(controller.dt)
    return moments


def _turned(qpos: Values, qvel: Values, angle: float) -> tuple[Values, Values]:
    """A copy of the state, turned about the world's vertical axis."""
    qpos, qvel, turn = qpos.astype(float), qvel.astype(float), about("z", angle)
    qpos[:3], qvel[:3] = turn @ qpos[:3], turn @ qvel[:3]
    quat = np.array([math.cos(angle / 2), 0, 0, math.sin(angle / 2)])
    mujoco.mju_mulQuat(qpos[3:7], quat, qpos[3:7].copy())
    return qpos, qvel


def _failure(cause: str) -> RunError:
    return RunError(
        f"the export failed its check. Under the controller's rules, {cause}. Nothing was written."
    )
