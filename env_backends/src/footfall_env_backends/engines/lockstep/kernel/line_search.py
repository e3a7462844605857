"""Newton steps that always lower the cost, for when full ones have not settled.

The search needs only the rows, since at both ends of a step their forces explain the acceleration.
"""

from footfall_env_backends.engines.lockstep.kernel.rows import (
    linear_force,
    linearise,
    relinearise,
    row_force,
)
from footfall_env_backends.engines.lockstep.kernel.spatial import TINY, zeros
from footfall_env_backends.engines.lockstep.layout import Job
from footfall_env_core.lanes import (
    Lanes,
    Mask,
    Variable,
    constant,
    each,
    loop,
    maximum,
    vector,
    where,
)

_ITERATIONS = 8


def step_with_search(job: Job, lanes: Mask, is_first: Mask) -> None:
    """Take a Newton step with a line search. The first is a full one, to give a starting point."""
    share = _best_share(job)
    with each(job.rows, (0, job.workspace.rows)) as row:
        start, end = vector(row.residual, row.force), vector(row.trial, linear_force(row))
        row.residual, row.force = where(is_first, end, start + share * (end - start))
        relinearise(job, row, row.residual, lanes)


def _best_share(job: Job) -> Lanes:
    """The share of the step that minimises the cost, by Newton's method within a bracket."""
    share, bracket = Variable(constant(1.0)), Variable(vector(0.0, 1.0))
    with loop(0, _ITERATIONS):
        derivatives = Variable(zeros(2))
        with each(job.rows, (0, job.workspace.rows)) as row:
            move, rise = row.trial - row.residual, linear_force(row) - row.force
            residual = row.residual + share.value * move
            excess = row.force + share.value * rise - row_force(row, residual)
            terms = move * vector(excess, rise + linearise(row, residual)[0] * move)
            derivatives.value += where(row.weight > 0, terms, 0.0)
        slope, curvature = derivatives.value
        low, high = bracket.value
        low, high = where(slope < 0, share.value, low), where(slope < 0, high, share.value)
        # The slope has kinks, over which long steps would hop back and forth.
        step, half = -slope / maximum(curvature, TINY), (high - low) * 0.5
        share.value = where(abs(step) < half, share.value + step, low + half)
        bracket.value = vector(low, high)
    return constant(share.value)
