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
from footfall_env_backends.engines.lockstep.kernel.coupling import couple_self_contacts
from footfall_env_backends.engines.lockstep.kernel.rows import (
    is_wrong,
    linear_force,
    linearise,
    mark_changed,
    relinearise,
    row_force,
    tolerance,
)
from footfall_env_backends.engines.lockstep.kernel.spatial import TINY, at_point, dot, zeros
from footfall_env_backends.engines.lockstep.layout import EDGES, Job, Row
from footfall_env_core.lanes import (
    Index,
    Lanes,
    Mask,
    Variable,
    Vector,
    constant,
    each,
    either,
    loop,
    maximum,
    repeat,
    vector,
    when,
    where,
)
from footfall_env_core.lanes.calls import stage

# Full steps converge soonest, but can cycle. After this many, a line search ensures progress.
_FULL_STEPS = 6
_SEARCH_ITERATIONS = 8


@stage
def solve_constraints(job: Job) -> None:
    """Find every link's acceleration."""
    _mark_chains(job)
    passes, unsettled = Variable(Index(0)), Variable(Mask.full(True))
    with repeat() as only_while:
        _accelerate_root(job)
        _accelerate_chains(job, has_rows=1)
        with either(passes.value < _FULL_STEPS) as (early, late):
            with early:
                unsettled.value = _full_step(job)
            with late:
                unsettled.value &= _measure_rows(job)
                with when(unsettled.value.any()):
                    _step_with_search(job, unsettled.value, passes.value.equals(_FULL_STEPS))
        passes.value += 1
        only_while(unsettled.value.any() & (passes.value < job.most_passes))
    _accelerate_chains(job, has_rows=0)


@stage
def solve_linear(job: Job) -> None:
    """Find the accelerations, and each row's `trial`, with every row's force as linear as it is."""
    with each(job.subtrees) as subtree:
        subtree.has_changed = 1
    _accelerate_root(job)
    with loop(1, job.chains.length) as c:
        accelerate_chain(job, c)
    measure_trials(job)


@stage
def measure_trials(job: Job) -> None:
    """Set the `trial` of the ground's rows and the joints', from the accelerations."""
    with loop(0, job.workspace.ground_contacts) as c:
        for row, trial in edge_trials(job, c, job.dynamics[job.contacts[c].link].acceleration):
            row.trial = trial
    _measure_joint_rows(job)


def _accelerate_root(job: Job) -> None:
    eliminate_with_constraints(job)
    with when(job.workspace.self_contacts > 0):
        couple_self_contacts(job)
    job.dynamics[0].acceleration = accelerate_root(job)


def _mark_chains(job: Job) -> None:
    with each(job.subtrees) as subtree:
        subtree.has_changed, subtree.has_rows = 1, 0
    with loop(1, job.links.length) as i:
        (first, stop), (first_row, stop_row) = job.dynamics[i].contacts, job.dynamics[i].rows
        subtree = job.subtrees[job.links[i].chain]
        has_rows = (first < stop) | (first_row < stop_row)
        subtree.has_rows = where(has_rows, Index(1), subtree.has_rows)
    with loop(1, job.chains.length, backwards=True) as c, when(job.subtrees[c].has_rows > 0):
        job.subtrees[job.chains[c].parent].has_rows = 1


def _accelerate_chains(job: Job, has_rows: int) -> None:
    with loop(1, job.chains.length) as c, when(job.subtrees[c].has_rows.equals(has_rows)):
        accelerate_chain(job, c)


def _full_step(job: Job) -> Mask:
    """Switch the rows whose linear force was wrong, and say which lanes had any."""
    workspace, allowed, unsettled = job.workspace, tolerance(job), Variable(Mask.full(False))
    # Most rows are contact edges. They only push, so each is either on or off.
    with loop(0, workspace.ground_contacts) as c:
        switched = Mask.full(False)
        for row, trial in edge_trials(job, c, job.dynamics[job.contacts[c].link].acceleration):
            weight, stiffness = row.weight, row.stiffness
            wrong = (where(stiffness > 0, trial, -trial) > allowed) & (weight > 0)
            row.trial, row.stiffness = trial, where(wrong, weight - stiffness, stiffness)
            switched |= wrong
        mark_changed(job, job.contacts[c].link, switched)
        unsettled.value |= switched
    _measure_joint_rows(job)
    with each(job.rows, (workspace.ground_contacts * EDGES, workspace.rows)) as row:
        wrong = is_wrong(job, row)
        # Friction that would jump from one bound to the other most likely sticks in between.
        reverses = row.held * row.trial > 0
        relinearise(job, row, row.trial, wrong)
        row.copy_where(wrong & reverses, stiffness=row.weight, held=0.0)
        unsettled.value |= wrong
    return unsettled.value


def _step_with_search(job: Job, lanes: Mask, is_first: Mask) -> None:
    """Take a Newton step that lowers the cost. The first is a full one, to give a starting point.

    The search needs only the rows, whose forces explain the acceleration at both ends of a step.
    """
    share = _best_share(job)
    with each(job.rows, (0, job.workspace.rows)) as row:
        start, end = vector(row.residual, row.force), vector(row.trial, linear_force(row))
        row.residual, row.force = where(is_first, end, start + share * (end - start))
        relinearise(job, row, row.residual, lanes)


def _best_share(job: Job) -> Lanes:
    """The share of the step that minimises the cost, by Newton's method within a bracket."""
    share, bracket = Variable(constant(1.0)), Variable(vector(0.0, 1.0))
    with loop(0, _SEARCH_ITERATIONS):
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


def _measure_rows(job: Job) -> Mask:
    """Set every row's `trial`, and say in which lanes a linear force was wrong."""
    measure_trials(job)
    unsettled = Variable(Mask.full(False))
    with each(job.rows, (0, job.workspace.rows)) as row:
        unsettled.value |= is_wrong(job, row)
    return unsettled.value


def edge_trials(job: Job, c: Index, acceleration: Vector) -> list[tuple[Row, Lanes]]:
    """A contact's rows, each with its residual if one side accelerates so against the other."""
    contact = job.contacts[c]
    at_contact = at_point(acceleration, contact.point)
    pairs = zip(job.edge_rows(c), contact.edges, strict=True)
    return [(row, dot(edge, at_contact) - row.reference) for row, edge in pairs]


def _measure_joint_rows(job: Job) -> None:
    first = (job.workspace.ground_contacts + job.workspace.self_contacts) * EDGES
    with each(job.rows, (first, job.workspace.rows)) as row:
        row.trial = row.side * job.dynamics[row.link].joint_acceleration - row.reference
