"""The env steps at which a run is logged or scored, which are the same for every seed."""

from typing import NamedTuple


class Milestones(NamedTuple):
    """`number` evenly spaced milestones, of which the last is at `horizon` env steps.

    If they `thin_out`, each doubling of the steps after that has as many again. So a run that is
    bound only by time does not spend ever more of it on them.
    """

    horizon: int
    number: int = 1
    thin_out: bool = False

    def passed(self, env_steps: int) -> int:
        """How many lie at or before this step."""
        doublings = max(0, (env_steps // self.horizon).bit_length() - 1) if self.thin_out else 0
        return self.number * doublings + env_steps * self.number // (self.horizon << doublings)
