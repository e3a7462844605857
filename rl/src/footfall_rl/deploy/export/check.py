"""Lets a controller's reader drive the robot from exported files, and compares it with training."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from footfall_env_core import rotations
from footfall_env_core.clips.from_standing import standing_under
from footfall_env_core.errors import RunError, listed
from footfall_env_core.scene.motors import without_limp_servos
from footfall_env_core.state import Values
from footfall_env_core.task.description import describe
from footfall_rl.deploy.export.clocks import PHASE_OFFSET
from footfall_rl.deploy.export.interface import Interface
from footfall_rl.deploy.export.replay import Moment, Replay
from footfall_rl.deploy.export.stick import Stick
from footfall_rl.deploy.readers.robot import Controller, Reader, Robot
from footfall_rl.runs.policy import Policy

_LARGEST_ERROR = 1e-3  # rad, in a joint's target
# Seconds, and where the stick is held.
_STICK = (
    (0.5, (0.0, 0.0, 0.0)),
    (2.0, (0.5, 0.0, 0.0)),
    (2.0, (0.0, 0.0, 0.0)),  # long enough to brake and come to rest
    (0.5, (0.0, 0.09, 0.0)),  # just within the dead zone
    (0.5, (0.0, 0.0, 0.11)),  # just outside it
    (2.0, (0.0, 1.0, -0.5)),
    (0.3, (0.0, 0.0, 0.0)),  # too short to come to rest
    (1.0, (-0.4, -0.2, 0.3)),
    (1.0, (0.4, 0.0, 0.0)),
    (2.0, (1.0, 0.0, 0.0)),
    (2.2, (0.0, 0.0, 0.0)),
)
# The stick is released from each of these, at as many points of the gait's cycle.
_HELD = ((1.0, 0, 0), (0.5, 0, 0), (-0.6, 0, 0), (0, 1.0, 0), (0, 0, 1.0), (0.7, -0.3, -0.5))
_PHASES = 4
_HOLD_S, _BRAKE_S, _STILL_S = 1.5, 2.0, 0.5
_STILL_SPEED = 0.1  # m/s, over the last `_STILL_S`
_JUDGED_EVERY = 10  # steps. A robot that has fallen stays down for longer.
_STEPS_PAST_CLIP = 5
_TURN = 1.0  # rad: a real robot does not face the way that its clip does


class Trial(NamedTuple):
    clip: str | None
    seconds: float
    error: float  # the largest in a joint's target, in rad
    fell_at_s: float | None
    metrics: dict[str, float]  # the means of the evaluation's
    targets: Values  # one row for each step


class Releases(NamedTuple):
    """How often the stick was let go, and what followed."""

    tried: int
    stopped: int
    fell: int


def run_trial(
    interface: Interface, replay: Replay, read: Reader, stick: Stick | None, clip: str | None
) -> Trial:
    """Play a clip, or else follow the stick. Raise unless the files are the trained policy."""
    dt, frames = interface.spec.control_dt, interface.clips[clip] if clip else None
    robot = _robot(interface, *_start(interface, replay, frames))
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
    if frames is None:
        positions = _positions(_STICK, dt)
    else:
        positions = np.zeros((len(frames) + _STEPS_PAST_CLIP, 3))
    moments = _drive(controller, positions, stick, frames)
    asked, fallen, metrics = replay.run(Policy(interface.actor, interface.spec), moments)
    targets = np.array([moment.target for moment in moments[:-1]])
    errors = np.abs(asked - targets)
    if (misses := np.argwhere(~(errors <= _LARGEST_ERROR))).size:
        step, joint = misses[0]
        terms = (*interface.observations.items(), *interface.events.items())
        own = [name for name, term in terms if term.role and describe(term.function)[1]]
        hint = f". Your own {listed(own)} must compute what its role's built-in term does"
        raise _failure(
            f"after {step * dt:.2f} s, the target of {robot.joint_names[joint]} is "
            f"{errors[step, joint]:.2g} rad from the trained policy's{hint if own else ''}"
        )
    if robot.diverged:
        raise _failure("the simulation diverged")
    fell_at_s = round((fallen.index(True) + 1) * dt, 6) if any(fallen) else None
    seconds = round(len(errors) * dt, 6)
    return Trial(clip, seconds, float(errors.max()), fell_at_s, metrics, targets)


def release_stick(interface: Interface, replay: Replay, read: Reader, stick: Stick) -> Releases:
    """Walk from standing and let go, in each direction and at each point of the gait's cycle."""
    dt, clock = interface.spec.control_dt, interface.clock
    cycle_s = 1 / clock.frequency_hz if clock else 0.5
    wait_s = _BRAKE_S + (clock.braking_cycles * cycle_s if clock else 0.0)
    tried, stopped, fell = len(_HELD) * _PHASES, 0, 0
    for index in range(tried):
        held_s = _HOLD_S + cycle_s * index / tried
        positions = _positions(((held_s, _HELD[index % len(_HELD)]), (wait_s, (0, 0, 0))), dt)
        qpos = interface.scene.standing_qpos
        robot = _robot(interface, qpos, np.zeros(len(qpos) - 1))
        moments = _drive(read(robot), positions, stick, None)
        drift = moments[-1].qpos[:2] - moments[-1 - round(_STILL_S / dt)].qpos[:2]
        if robot.diverged or replay.has_fallen(moments[::-_JUDGED_EVERY]):
            fell += 1
        elif np.linalg.norm(drift) < _STILL_SPEED * _STILL_S:
            stopped += 1
    return Releases(tried, stopped, fell)


def _robot(interface: Interface, qpos: Values, qvel: Values) -> Robot:
    scene = interface.scene
    xml = without_limp_servos(scene.xml)
    return Robot(xml, qpos, qvel, interface.encoder_offset, scene.robot.latency_s or 0.0)


def _start(interface: Interface, replay: Replay, frames: range | None) -> tuple[Values, Values]:
    """The first qpos and qvel. A controller takes over a standing robot, whatever its clip."""
    if frames is None or interface.motion is None:
        replay.env.reset()
        return replay.env.records["qpos"][0], replay.env.records["qvel"][0]
    qpos = standing_under(interface.motion.reference.qpos[frames[0]], interface.scene)
    return _turned(qpos, np.zeros(len(qpos) - 1), _TURN)


def _positions(script: Sequence[tuple[float, Sequence[float]]], dt: float) -> Values:
    """The stick's position at each step, from how long it is held in each."""
    seconds, positions = zip(*script, strict=True)
    return np.repeat(np.array(positions, float), np.round(np.divide(seconds, dt)).astype(int), 0)


def _drive(
    controller: Controller, positions: Values, stick: Stick | None, frames: range | None
) -> list[Moment]:
    robot, moments = controller.robot, []
    for position in positions:
        controller.step(position)
        qpos = robot.qpos.copy()
        qpos[:3] -= controller.shift
        state = _turned(qpos, robot.qvel, -controller.turn)  # into the clip's world
        command = np.zeros(3) if stick is None else stick.command(position)
        phase = controller.phase + PHASE_OFFSET
        frame = 0 if frames is None else frames[min(controller.frame, len(frames) - 1)]
        moments.append(Moment(*state, command, phase, frame, robot.target.copy()))
        robot.run(controller.dt)
    return moments


def _turned(qpos: Values, qvel: Values, angle: float) -> tuple[Values, Values]:
    """A copy of the state, turned about the world's vertical axis."""
    qpos, qvel = qpos.astype(float), qvel.astype(float)
    turn = rotations.from_rotation_vector(np.array((0, 0, angle)))
    qpos[:3], qvel[:3] = rotations.rotate(turn, (qpos[:3], qvel[:3]))
    qpos[3:7] = rotations.multiply(turn, qpos[3:7])
    return qpos, qvel


def _failure(cause: str) -> RunError:
    return RunError(
        f"the export failed its check. Under the controller's rules, {cause}. Nothing was written."
    )
