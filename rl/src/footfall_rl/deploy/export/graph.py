"""The actor, wrapped in whatever a controller lacks, so that all of it goes into the model."""

import math
import warnings
from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from footfall_env_core.errors import UnsupportedError
from footfall_env_core.terms import gait, observations, tracking, velocity
from footfall_rl.deploy.export.interface import Clock, Interface
from footfall_rl.nn.memory import memory_size

# A gait may start at any phase. From this one, no cycle ends right on a step, where rounding
# would decide when the robot comes to rest.
PHASE_OFFSET = 0.0005

# The signal of a controller from which each observation is made. "output" is the model's last.
_SIGNALS: dict[Callable[..., None], str] = {
    observations.lin_vel: "lin_vel",
    observations.ang_vel: "ang_vel",
    observations.gravity: "gravity",
    observations.joint_offsets: "joint_offsets",
    observations.joint_vel: "joint_vel",
    observations.last_action: "output",
    observations.last_target: "output",
    velocity.command: "command",
    gait.clock: "phase",
    tracking.reference_joint_pos: "reference",
    tracking.reference_joint_vel: "reference",
    tracking.anchor_position: "anchor_position",
    tracking.anchor_orientation: "anchor_orientation",
}


class Input(NamedTuple):
    term: str  # the controller's name for it
    history: int
    width: int  # of one reading


class ControllerGraph(nn.Module):
    """From a controller's observation to an output: target = default pose + scale * output.

    `terms` has the controller's name for each signal that it offers, in the order to take them.
    """

    def __init__(self, interface: Interface, terms: Mapping[str, str], format_name: str) -> None:
        super().__init__()
        if reasons := _obstacles(interface, terms):
            raise refusal(format_name, *reasons)
        _warn_of_delays(interface)
        self.actor, self._clock, self._lead_s = interface.actor, interface.clock, interface.lead_s
        self._observations = [(t.function, t.history) for t in interface.observations.values()]
        self._scale, self._limit, self._default_pose = (
            torch.tensor(values, dtype=torch.float32)
            for values in (
                interface.action_scale,
                interface.spec.action_limit,
                interface.scene.default_pose,
            )
        )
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

    def forward(self, obs: Tensor) -> Tensor:
        signals = {
            signal: columns.reshape(part.history, part.width)
            for (signal, part), columns in zip(
                self.inputs.items(), torch.split(obs, self._sizes, dim=1), strict=True
            )
        }
        seen = [
            self._readings(function, signals)[-history:].reshape(1, -1)
            for function, history in self._observations
        ]
        # The env clips before it shows the last action. A controller shows the raw output.
        output = torch.clamp(self.actor(torch.cat(seen, dim=1)), -self._limit, self._limit)
        if self._lead_s is None:
            return output
        pose, speed = torch.chunk(signals["reference"][-1], 2)
        base: Tensor = pose + self._lead_s * speed
        return output + (base - self._default_pose) / self._scale

    def _readings(self, function: Callable[..., None], signals: Mapping[str, Tensor]) -> Tensor:
        """One row for each step, oldest first."""
        readings = signals[_SIGNALS[function]]
        if function is gait.clock:
            assert self._clock is not None
            return resting_clock(self._clock, readings, signals["command"][-len(readings) :])
        if function is observations.last_target:
            return readings * self._scale
        if function is tracking.reference_joint_pos:
            return readings[:, : len(self._scale)]
        if function is tracking.reference_joint_vel:
            return readings[:, len(self._scale) :]
        return readings


def resting_clock(rule: Clock, phases: Tensor, commands: Tensor) -> Tensor:
    """`gait.clock` at each step, from a sine and cosine that never rest, and the commands.

    A model has no state, so it looks back over these histories for the last command to move.
    """
    sin, cos = math.sin(2 * math.pi * PHASE_OFFSET), math.cos(2 * math.pi * PHASE_OFFSET)
    clock = phases @ torch.tensor([[cos, -sin], [sin, cos]])
    running = commands.square().sum(dim=1) >= rule.rest_below**2
    if rule.braking_cycles:
        wraps = (clock[:-1, 0] < 0) & (clock[1:, 0] >= 0)
        cycles = torch.cat([torch.zeros(1), wraps.float().cumsum(0)])
        # Row i says which earlier steps are so recent that a command there keeps step i going.
        recent = (cycles[:, None] - cycles < rule.braking_cycles).float().tril()
        running = (recent * running).sum(dim=1) > 0
    return clock * running[:, None]


def refusal(format_name: str, *reasons: str) -> UnsupportedError:
    return UnsupportedError(
        f"--format {format_name} cannot carry this policy: {'; '.join(reasons)}. "
        "--format onnx takes any policy, for a controller of your own."
    )


def _histories(interface: Interface) -> dict[str, int]:
    """How many readings of each signal the graph needs."""
    needs = [] if interface.lead_s is None else [("reference", 1)]
    for term in interface.observations.values():
        if term.function is gait.clock and (clock := interface.clock):
            cycle_steps = 1 / (clock.frequency_hz * interface.spec.control_dt)
            history = term.history + math.ceil(clock.braking_cycles * cycle_steps)
            needs += [("phase", history), ("command", history)]
        else:
            needs.append((_SIGNALS[term.function], term.history))
    return dict(sorted(needs))  # The longest of each signal comes last.


def _obstacles(interface: Interface, terms: Mapping[str, str]) -> list[str]:
    reasons = []
    if memory_size(interface.actor):
        reasons.append(
            f"its actor, {type(interface.actor).__name__}, has a memory, and the controller keeps "
            "no state for a model (train with a history of observations in its place)"
        )
    functions = [event.function for event in interface.events.values()]
    if interface.motion is not None and tracking.advance not in functions:
        reasons.append("its clips are not played by the event `advance`, a frame at each step")
    for name, term in interface.observations.items():
        signal = _SIGNALS.get(term.function)
        if signal not in terms:
            reasons.append(f"the format has nothing from which to make the observation {name!r}")
        elif signal == "phase" and interface.clock is None:
            reasons.append(f"the observation {name!r} is not driven by `advance_clock`")
        elif signal in ("phase", "command") and interface.command_limits is None:
            reasons.append(f"the observation {name!r} has no `draw_command` to give its limits")
        elif term.function is observations.last_action and interface.lead_s is not None:
            reasons.append(
                f"the observation {name!r} is a residual, and the controller knows only the whole "
                "target (train with `last_target` in its place)"
            )
    return reasons + [
        f"the event {name!r} changes the joint targets"
        for name, event in interface.events.items()
        if event.on == "action" and event.function is not tracking.aim_at_reference
    ]


def _warn_of_delays(interface: Interface) -> None:
    for name, term in interface.observations.items():
        if shortest := term.delay_range[0]:
            warnings.warn(
                f"in training, {name!r} was always at least {shortest} steps late. The export "
                "adds no delay to the robot's own.",
                stacklevel=2,
            )
