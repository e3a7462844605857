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
from footfall_env_backends.engines.lockstep.kernel.line_search import step_with_search
from footfall_env_backends.engines.lockstep.kernel.rows import (
    is_wrong,
    mark_changed,
    relinearise,
    tolerance,
)
from footfall_env_backends.engines.lockstep.kernel.spatial import at_point, dot
from footfall_env_backends.engines.lockstep.layout import EDGES, Job, Row
from footfall_env_core.lanes import (
    Index,
    Lanes,
    Mask,
    Variable,
    each,
    either,
    loop,
    repeat,
    when,
    where,
)
from footfall_env_core.lanes.calls import stage

# Full steps converge soonest, but can cycle. After this many, a line search ensures progress.
_FULL_STEPS = 6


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
                    step_with_search(job, unsettled.value, passes.value.equals(_FULL_STEPS))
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
        for row, trial in _ground_trials(job, c):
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
        subtree.has_rows = where(
            (first < stop) | (first_row < stop_row), Index(1), subtree.has_rows
        )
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
        for row, trial in _ground_trials(job, c):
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


def _measure_rows(job: Job) -> Mask:
    """Set every row's `trial`, and say in which lanes a linear force was wrong."""
    measure_trials(job)
    unsettled = Variable(Mask.full(False))
    with each(job.rows, (0, job.workspace.rows)) as row:
        unsettled.value |= is_wrong(job, row)
    return unsettled.value


def _ground_trials(job: Job, c: Index) -> list[tuple[Row, Lanes]]:
    contact, rows = job.contacts[c], [job.rows[c * EDGES + k] for k in range(EDGES)]
    acceleration = at_point(job.dynamics[contact.link].acceleration, contact.point)
    pairs = zip(rows, contact.edges, strict=True)
    return [(row, dot(edge, acceleration) - row.reference) for row, edge in pairs]


def _measure_joint_rows(job: Job) -> None:
    workspace = job.workspace
    with each(
        job.rows, ((workspace.ground_contacts + workspace.self_contacts) * EDGES, workspace.rows)
    ) as row:
        row.trial = row.side * job.dynamics[row.link].joint_acceleration - row.reference
