"""Newton's method on MuJoCo's convex constraint problem.

A pass solves the equations of motion with each row's force taken as linear. If that was true of
every row at the solution, it is exact. A lane that has converged keeps its rows as they are, so
further passes, which its neighbours need, give it the same bits again.
"""

from footfall_env_backends.engines.lockstep.kernel.articulated import (
    accelerate_chain,
    accelerate_root,
    eliminate_with_constraints,
)
from footfall_env_backends.engines.lockstep.kernel.constraints import linearise
from footfall_env_backends.engines.lockstep.kernel.coupling import couple_self_contacts
from footfall_env_backends.engines.lockstep.kernel.spatial import TINY, at_point, dot, zeros
from footfall_env_backends.engines.lockstep.kernel.stage import stage
from footfall_env_backends.engines.lockstep.layout import EDGES, Job, Row
from footfall_env_backends.engines.lockstep.simd import (
    Index,
    Lanes,
    Mask,
    Variable,
    clip,
    constant,
    each,
    loop,
    maximum,
    repeat,
    vector,
    when,
    where,
)

_TOLERANCE = 1e-3  # in a row's acceleration
# Full steps converge soonest, but can cycle. After this many, a line search ensures progress.
_FULL_STEPS = 4
_LINE_SEARCH_STEPS = 4


@stage
def solve_constraints(job: Job) -> None:
    """Find every link's acceleration."""
    _mark_chains(job)
    live, passes = Variable(Mask.full(True)), Variable(Index(1))
    with repeat() as only_while:
        eliminate_with_constraints(job)
        with when(job.tally.self_contacts > 0):
            couple_self_contacts(job)
        job.dynamics[0].acceleration = accelerate_root(job)
        _accelerate_chains(job, has_rows=1)
        live.value &= _try_step(job)
        only_while(live.value.any() & (passes.value < job.most_passes))
        step = Variable(constant(1.0))
        with when(passes.value > _FULL_STEPS):
            step.value = _line_search(job)
        _take_step(job, live.value, step.value, passes.value > _FULL_STEPS)
        passes.value += 1
    _accelerate_chains(job, has_rows=0)


def row_force(row: Row, residual: Lanes) -> Lanes:
    return clip(-row.weight * residual, *row.bounds)


def _mark_chains(job: Job) -> None:
    with each(job.subtrees) as subtree:
        subtree.has_changed, subtree.has_rows = 1, 0
    with each(job.rows, (0, job.tally.rows)) as row:
        job.subtrees[job.links[row.link].chain].has_rows = 1
    with loop(1, job.chains.length, backwards=True) as c, when(job.subtrees[c].has_rows > 0):
        job.subtrees[job.chains[c].parent].has_rows = 1


def _accelerate_chains(job: Job, has_rows: int) -> None:
    with loop(1, job.chains.length) as c, when(job.subtrees[c].has_rows.equals(has_rows)):
        accelerate_chain(job, c)


def _try_step(job: Job) -> Mask:
    """Measure the rows at the new accelerations, and say where the linear forces were wrong."""
    tally, wrong = job.tally, Variable(Mask.full(False))
    with loop(0, tally.ground_contacts) as c:
        contact, rows = job.contacts[c], [job.rows[c * EDGES + k] for k in range(EDGES)]
        acceleration = at_point(job.dynamics[rows[0].link].acceleration, contact.point)
        for row, edge in zip(rows, contact.edges, strict=True):
            row.trial = dot(edge, acceleration) - row.reference
    with each(job.rows, ((tally.ground_contacts + tally.self_contacts) * EDGES, tally.rows)) as row:
        row.trial = row.side * job.dynamics[row.link].joint_acceleration - row.reference
    with each(job.rows, (0, tally.rows)) as row:
        wrong.value |= abs(row_force(row, row.trial) - _linear_force(row)) > row.weight * _TOLERANCE
    return wrong.value


def _take_step(job: Job, live: Mask, step: Lanes, is_partial: Mask) -> None:
    with each(job.rows, (0, job.tally.rows)) as row:
        moved = Variable(vector(row.trial, _linear_force(row)))
        with when(is_partial):
            start = vector(row.residual, row.force)
            moved.value = start + step * (moved.value - start)
        residual, force = moved.value
        stiffness, held = linearise(row, residual)
        changes = live & (stiffness.differs(row.stiffness) | held.differs(row.held))
        row.copy_where(live, stiffness=stiffness, held=held)
        row.residual, row.force = residual, force
        subtree = job.subtrees[job.links[row.link].chain]
        subtree.has_changed = where(changes.any(), Index(1), subtree.has_changed)


def _line_search(job: Job) -> Lanes:
    """The share of the step that minimises the cost, by Newton's method within a bracket.

    It needs only the rows, since at both ends of the step their forces explain the acceleration.
    """
    step, bracket = Variable(constant(1.0)), Variable(vector(0.0, 1.0))
    with loop(0, _LINE_SEARCH_STEPS):
        derivatives = Variable(zeros(2))
        with each(job.rows, (0, job.tally.rows)) as row:
            move, gain = row.trial - row.residual, _linear_force(row) - row.force
            residual = row.residual + step.value * move
            excess = row.force + step.value * gain - row_force(row, residual)
            terms = move * vector(excess, gain + linearise(row, residual)[0] * move)
            derivatives.value += where(row.weight > 0, terms, 0.0)
        slope, curvature = derivatives.value
        low, high = bracket.value
        low, high = where(slope < 0, step.value, low), where(slope < 0, high, step.value)
        guess = step.value - slope / maximum(curvature, TINY)
        step.value = where((guess >= low) & (guess <= high), guess, (low + high) * 0.5)
        bracket.value = vector(low, high)
    return step.value


def _linear_force(row: Row) -> Lanes:
    return row.held - row.stiffness * row.trial
