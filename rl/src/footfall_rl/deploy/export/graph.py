"""The actor, wrapped in whatever a controller lacks, so that all of it goes into the model."""

import math
import warnings
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from footfall_env_core.errors import UnsupportedError, listed
from footfall_env_core.state import Values
from footfall_env_core.term import Observation, with_role
from footfall_rl.deploy.export import body_errors
from footfall_rl.deploy.export.clocks import refill_blanks, resting_clock
from footfall_rl.deploy.export.interface import Interface
from footfall_rl.deploy.export.stick import Stick
from footfall_rl.nn.memory import memory_size

# For each role of an observation, the controller's signals from which it is made, unless that is
# one of the same name. "output" is the model's last.
_SIGNALS = {
    "last_action": ("output",),
    "last_target": ("output",),
    "clock": ("phase",),
    "reference_joint_pos": ("reference",),
    "reference_joint_vel": ("reference",),
    "joint_pos_errors": ("reference", "joint_offsets"),
    "joint_vel_errors": ("reference", "joint_vel"),
    "servo_errors": ("output", "joint_offsets"),
    "from_clip": (),
    **dict.fromkeys(body_errors.ROLES, body_errors.SIGNALS),
}


class Input(NamedTuple):
    term: str  # the controller's name for it
    history: int
    width: int  # of one reading


class ControllerGraph(nn.Module):
    """Maps a controller's observation to an output: target = default pose + scale * output.

    `terms` has the controller's name for each signal that it offers, in the order to take them.
    `clip` has the frames of the one clip, for a controller that tells the model its frame.
    """

    def __init__(
        self,
        interface: Interface,
        terms: Mapping[str, str],
        stick: Stick | None = None,
        clip: range | None = None,
    ) -> None:
        super().__init__()
        if reasons := _obstacles(interface, terms, knows_frame=clip is not None):
            raise UnsupportedError("; ".join(reasons))
        _warn_of_delays(interface)
        self.actor, self._clock, self._lead_s = interface.actor, interface.clock, interface.lead_s
        self._stick, self._dt = stick, interface.spec.control_dt
        self._observations = interface.observations
        tables = interface.clip_observations(clip) if clip else {}
        self._tables = {name: _tensor(table) for name, table in tables.items()}
        sees_bodies = any(term.role in body_errors.ROLES for term in self._observations.values())
        self._bodies = body_errors.BodyErrors(interface, clip) if clip and sees_bodies else None
        scale, default_pose = interface.action_scale, interface.default_pose
        self._scale, self._default_pose = _tensor(scale), _tensor(default_pose)
        self._action_bounds = _tensor(interface.action_bounds.T)
        self._output_bounds = None
        if interface.clips_targets:
            self._output_bounds = _tensor((interface.joint_limits.T - default_pose) / scale)
        histories, joints = _histories(interface), interface.spec.num_actions
        widths = dict.fromkeys(("joint_offsets", "joint_vel", "output"), joints)
        widths |= {"reference": 2 * joints, "anchor_orientation": 6, "phase": 2}
        self.inputs = {
            signal: Input(term, histories[signal], widths.get(signal, 3))
            for signal, term in terms.items()
            if signal in histories
        }
        self._sizes = [part.history * part.width for part in self.inputs.values()]
        self.width = sum(self._sizes)

    def forward(self, obs: Tensor, frame: Tensor | None = None) -> Tensor:
        parts = zip(self.inputs.items(), torch.split(obs, self._sizes, dim=1), strict=True)
        signals = {name: flat.reshape(part.history, part.width) for (name, part), flat in parts}
        if "command" in signals and self._stick is not None:
            signals["command"] = self._stick.outside_dead_zone(signals["command"])
        known = {name: table[frame] for name, table in self._tables.items()}
        if self._bodies is not None and frame is not None:
            known |= self._bodies(signals, frame)
        readings = (
            known[name] if name in known else self._readings(term, signals)
            for name, term in self._observations.items()
        )
        seen = torch.cat([rows.reshape(1, -1) for rows in readings], dim=1)
        # The env clips before it shows the last action. A controller shows the raw output.
        output = torch.clamp(self.actor(seen), *self._action_bounds)
        if self._lead_s is not None:
            pose, speed = torch.chunk(signals["reference"][-1], 2)
            output = output + (pose + self._lead_s * speed - self._default_pose) / self._scale
        return output if self._output_bounds is None else torch.clamp(output, *self._output_bounds)

    def _readings(self, term: Observation, signals: Mapping[str, Tensor]) -> Tensor:
        """An observation's values, with one row for each step, oldest first."""
        first, *others = (signals[name][-term.history :] for name in _signals(term))
        joints = len(self._scale)
        match term.role:
            case "clock":
                assert self._clock is not None
                phases = refill_blanks(signals["phase"], self._clock.frequency_hz * self._dt)
                commands = signals["command"][-len(phases) :]
                return resting_clock(self._clock, phases, commands)[-term.history :]
            case "last_target":
                return first * self._scale
            case "reference_joint_pos":
                return first[:, :joints]
            case "reference_joint_vel":
                return first[:, joints:]
            case "joint_pos_errors":
                return first[:, :joints] - self._default_pose - others[0]
            case "joint_vel_errors":
                return first[:, joints:] - others[0]
            case "servo_errors":
                return first * self._scale - others[0]
        return first


def _signals(term: Observation) -> tuple[str, ...]:
    return _SIGNALS.get(role := term.role or "", (role,))


def _tensor(values: Values) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)


def _histories(interface: Interface) -> dict[str, int]:
    """How many readings of each signal the graph needs."""
    needs = [] if interface.lead_s is None else [("reference", 1)]
    for term in interface.observations.values():
        if term.role == "clock" and (clock := interface.clock):
            cycle_steps = 1 / (clock.frequency_hz * interface.spec.control_dt)
            history = term.history + math.ceil(clock.braking_cycles * cycle_steps)
            needs += [("phase", history), ("command", history)]
        else:
            needs += [(signal, term.history) for signal in _signals(term)]
    return dict(sorted(needs))  # The longest of each signal comes last.


def _obstacles(interface: Interface, terms: Mapping[str, str], *, knows_frame: bool) -> list[str]:
    reasons = []
    if memory_size(interface.actor):
        reasons.append(
            f"its actor, {type(interface.actor).__name__}, has a memory, and the controller keeps "
            "no state for a model (train with a history of observations in its place)"
        )
    if interface.motion is not None and not with_role(interface.events, "advances_clip"):
        reasons.append("its clips are not played by the event `advance`, a frame at each step")
    by_frame = ("from_clip", *body_errors.ROLES)
    timed = [name for name, term in interface.observations.items() if term.role in by_frame]
    if timed and not knows_frame:
        reasons.append(
            f"its observations {listed(timed, 3)} need the clip's frame, which only --format "
            "beyondmimic tells the model"
        )
    for name, term in interface.observations.items():
        signals = set(_signals(term))
        if not signals <= terms.keys():
            reasons.append(f"the format has nothing from which to make the observation {name!r}")
        elif "phase" in signals and interface.clock is None:
            reasons.append(f"the observation {name!r} has no event in the role `advances_clock`")
        elif signals & {"phase", "command"} and interface.command_ranges is None:
            reasons.append(f"the observation {name!r} has no `draws_command` event with 3 limits")
        elif term.role == "last_action" and interface.lead_s is not None:
            reasons.append(
                f"the observation {name!r} is a residual, and the controller knows only the whole "
                "target (train with `last_target` in its place)"
            )
    return reasons + [
        f"the event {name!r} changes the joint targets"
        for name, event in interface.events.items()
        if event.on == "action" and event.role != "aims_at_reference"
    ]


def _warn_of_delays(interface: Interface) -> None:
    for name, term in interface.observations.items():
        if shortest := term.delay_range[0]:
            warnings.warn(
                f"in training, {name!r} was always at least {shortest} steps late. The export "
                "adds no delay to the robot's own.",
                stacklevel=2,
            )
