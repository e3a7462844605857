"""Self-contacts in Newton's step, as a low-rank correction to the tree (the Woodbury identity).

With J their rows, T the tree's Hessian and S² their stiffnesses, their forces are S y, where
(I + S J T⁻¹ J' S) y = S (reference - J a), and a is the acceleration without them.
"""

import numpy as np

from footfall_env_backends.engines.lockstep.kernel.articulated import forward_substitute
from footfall_env_backends.engines.lockstep.kernel.spatial import dot, wrench_of, zeros
from footfall_env_backends.engines.lockstep.layout import (
    EDGES,
    ROOT_DOFS,
    Job,
    Response,
    Row,
    contact_sign,
)
from footfall_env_core.lanes import (
    Index,
    Variable,
    Vector,
    constant,
    each,
    loop,
    sqrt,
    vector,
    where,
)
from footfall_env_core.lanes.calls import stage
from footfall_env_core.lanes.records import Cell


@stage
def couple_self_contacts(job: Job) -> None:
    """Set each pivot's `coupled` acceleration, and the `trial` of the self-contacts' rows."""
    count = job.workspace.self_contacts
    size = count * EDGES
    with loop(0, count) as s:
        _respond(job, s)
        with loop(0, s + 1) as t:
            _fill_block(job, s, t)
        with_signs = -_scales(job, s) * _residuals(job, s, is_coupled=False)
        for k in range(EDGES):
            _entry(job, size, s * EDGES + k).value = with_signs[k]
    _solve(job, size)
    with each(job.pivots) as pivot:
        pivot.coupled = 0.0
    with loop(0, count) as s:
        solution = vector(*(_entry(job, size, s * EDGES + k).value for k in range(EDGES)))
        forces = _scales(job, s) * solution
        with loop(0, job.pivots.length) as d:
            pivot = job.pivots[d]
            pivot.coupled += pivot.inverse * dot(forces, _response(job, s, d).edges)
    with loop(0, count) as s:
        for row, residual in zip(_rows(job, s), _residuals(job, s, is_coupled=True), strict=True):
            row.trial = residual


def _respond(job: Job, s: Index) -> None:
    """Carry a unit force along each of a contact's edges in to the root."""
    contact = job.contacts[job.workspace.ground_contacts + s]
    ends = job.self_contacts[s].links
    lines = np.array([wrench_of(edge, contact.point) for edge in contact.edges])

    def from_children(c: Index) -> Variable[Vector]:
        wrenches = Variable(zeros(EDGES * 6).reshape(EDGES, 6))
        with each(job.subtrees, job.chains[c].children) as child:
            wrenches.value += child.responses
        return wrenches

    with loop(1, job.chains.length, backwards=True) as c:
        wrenches = from_children(c)
        with loop(*job.chains[c].links, backwards=True) as i:
            dynamics, total = job.dynamics[i], wrenches.value + contact_sign(ends, i) * lines
            _response(job, s, i + (ROOT_DOFS - 1)).edges = forces = total @ dynamics.axis
            wrenches.value = total - np.outer(forces, dynamics.gain)
        job.subtrees[c].responses = wrenches.value
    on_root = from_children(Index(0)).value + contact_sign(ends, Index(0)) * lines
    for d, forces in enumerate(np.array([forward_substitute(job, edge) for edge in on_root]).T):
        _response(job, s, d).edges = forces


def _fill_block(job: Job, s: Index, t: Index) -> None:
    block = Variable(zeros(EDGES * EDGES).reshape(EDGES, EDGES))
    with loop(0, job.pivots.length) as d:
        scaled = job.pivots[d].inverse * _response(job, s, d).edges
        block.value += np.outer(scaled, _response(job, t, d).edges)
    entries = block.value * np.outer(_scales(job, s), _scales(job, t))
    one = where(s.equals(t), constant(1.0), constant(0.0))
    for (row, column), entry in np.ndenumerate(entries):
        value = entry + one if row == column else entry
        _entry(job, s * EDGES + row, t * EDGES + column).value = value


def _solve(job: Job, size: Index) -> None:
    """Solve `job.matrix`, a lower triangle, by L D L'. An extra row holds b, and then x."""
    with loop(0, size) as k:
        _entry(job, k, k).value = inverse = 1 / _entry(job, k, k).value
        with loop(k + 1, size + 1) as row:
            factor = _entry(job, row, k).value * inverse
            with loop(k + 1, where(row < size, row + 1, size)) as column:
                _entry(job, row, column).value -= factor * _entry(job, column, k).value
    with loop(0, size, backwards=True) as k:
        rest = Variable(_entry(job, size, k).value)
        with loop(k + 1, size) as row:
            rest.value -= _entry(job, row, k).value * _entry(job, size, row).value
        _entry(job, size, k).value = rest.value * _entry(job, k, k).value


def _residuals(job: Job, s: Index, *, is_coupled: bool) -> Vector:
    residuals = Variable(vector(*(-row.reference for row in _rows(job, s))))
    with loop(0, job.pivots.length) as d:
        pivot = job.pivots[d]
        acceleration = pivot.free + pivot.coupled if is_coupled else pivot.free
        residuals.value += acceleration * _response(job, s, d).edges
    return residuals.value


def _rows(job: Job, s: Index) -> list[Row]:
    return job.edge_rows(job.workspace.ground_contacts + s)


def _scales(job: Job, s: Index) -> Vector:
    return vector(*(sqrt(row.stiffness) for row in _rows(job, s)))


def _response(job: Job, s: Index, pivot: Index | int) -> Response:
    return job.responses[s * job.pivots.length + pivot]


def _entry(job: Job, row: Index, column: Index) -> Cell:
    return job.matrix[row * (job.workspace.self_contacts * EDGES) + column]
