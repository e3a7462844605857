"""The gait clock's rule, as tensor operations that go into an exported model."""

import math

import torch
from torch import Tensor, nn

from footfall_env_core.errors import UnsupportedError
from footfall_env_core.term import with_role
from footfall_rl.deploy.export.interface import Clock, Interface
from footfall_rl.nn.memory import memory_size

# A gait may start at any phase. From this one, no cycle ends right on a step, where rounding
# would decide when the robot comes to rest.
PHASE_OFFSET = 0.0005


def refill_blanks(phases: Tensor, cycles_per_step: float) -> Tensor:
    """A history of (sin, cos), with each reading of (0, 0) worked out from the newest other one.

    A controller may blank its clock while the stick rests, though its phase runs on underneath.
    """
    is_live = (phases.square().sum(dim=1) > 0.5).float()
    steps = torch.arange(len(phases), dtype=torch.float32)
    is_newest = is_live * (steps == (is_live * steps).amax(dim=0))
    sin, cos = is_newest @ phases
    turn = 2 * math.pi * cycles_per_step * (steps - is_newest @ steps)
    turned = [sin * turn.cos() + cos * turn.sin(), cos * turn.cos() - sin * turn.sin()]
    return phases + (1 - is_live)[:, None] * torch.stack(turned, dim=1)


def resting_clock(rule: Clock, phases: Tensor, commands: Tensor) -> Tensor:
    """`gait.clock` at each step, from a sine and cosine that never rest, and the commands.

    A controller keeps no state for its model, so this looks back for the last command to move.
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


class WithOwnClock(nn.Module):
    """An actor that keeps a braking clock in its memory, and ignores the clock that it is given.

    The memory is the actor's own, then the phase, whether it has started, and the last readings.
    """

    def __init__(self, actor: nn.Module, interface: Interface) -> None:
        super().__init__()
        assert interface.clock is not None
        self.actor, self._rule, self._own_size = actor, interface.clock, memory_size(actor)
        self._gain = self._rule.frequency_hz * interface.spec.control_dt
        self._columns, command = (_columns(interface, role) for role in ("clock", "command"))
        self._command = slice(command.stop - 3, command.stop)
        (clock,) = with_role(interface.observations, "clock").values()
        self._shown = 2 * clock.history
        self._frames = clock.history + clock.delay_range[0]
        self.memory_size = self._own_size + 2 + 2 * self._frames

    def forward(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        first = self._own_size
        phase, has_started = memory[:, first : first + 1], memory[:, first + 1 : first + 2]
        rule, phase = self._rule, phase + self._gain
        moves = obs[:, self._command].square().sum(dim=1, keepdim=True) >= rule.rest_below**2
        is_running = moves | (phase < 0)
        within = phase - phase.floor()
        phase = torch.where(moves, within - rule.braking_cycles, torch.minimum(phase, within))
        angle = 2 * math.pi * phase
        reading = torch.cat([angle.sin(), angle.cos()], dim=1) * is_running
        shifted = torch.cat([memory[:, first + 4 :], reading], dim=1)
        frames = torch.where(has_started > 0, shifted, reading.repeat(1, self._frames))
        before, after = obs[:, : self._columns.start], obs[:, self._columns.stop :]
        seen = torch.cat([before, frames[:, : self._shown], after], dim=1)
        kept = [phase, torch.ones_like(phase), frames]
        if not first:
            return self.actor(seen), torch.cat(kept, dim=1)
        actions, own = self.actor(seen, memory[:, :first])
        return actions, torch.cat([own, *kept], dim=1)


def own_clock_refusal(cause: str) -> UnsupportedError:
    return UnsupportedError(
        f"the model cannot keep this policy's gait clock, since {cause}. Pass --external-clock, "
        "and have your controller supply it."
    )


def _columns(interface: Interface, role: str) -> slice:
    """Where the one observation in this role stands among the actor's."""
    found, start = [], 0
    for name, width in interface.spec.observations["actor"].items():
        if interface.observations[name].role == role:
            found.append(slice(start, start + width))
            if role == "command" and interface.observations[name].delay_range[0]:
                raise own_clock_refusal("the actor always sees the command late")
        start += width
    if len(found) != 1:
        raise own_clock_refusal(f"the actor has {len(found)} observations of the {role}")
    return found[0]
