"""A constraint row's force, and the linear model of it that a Newton pass uses."""

from footfall_env_backends.engines.lockstep.layout import Job, Row
from footfall_env_core.lanes import Index, Lanes, Mask, clip, where

_TOLERANCE = 1e-3  # in a row's acceleration


def tolerance(job: Job) -> Lanes:
    """Tighter on slippery ground, where a pyramid's edges are stiffer and differ less."""
    return _TOLERANCE * clip(job.root.friction, 0.01, 1.0)


def row_force(row: Row, residual: Lanes) -> Lanes:
    return clip(-row.weight * residual, *row.bounds)


def linear_force(row: Row) -> Lanes:
    """The row's force under the linear model that the last pass used."""
    return row.held - row.stiffness * row.trial


def is_wrong(job: Job, row: Row) -> Mask:
    return abs(row_force(row, row.trial) - linear_force(row)) > row.weight * tolerance(job)


def linearise(row: Row, residual: Lanes) -> tuple[Lanes, Lanes]:
    """A row's linear model near this residual: the force is held - stiffness * residual."""
    low, high = row.bounds
    force = -row.weight * residual
    inside = (force > low) & (force < high)
    return where(inside, row.weight, 0.0), where(inside, 0.0, clip(force, low, high))


def relinearise(job: Job, row: Row, residual: Lanes, lanes: Mask) -> None:
    stiffness, held = linearise(row, residual)
    mark_changed(job, row.link, lanes & (stiffness.differs(row.stiffness) | held.differs(row.held)))
    row.copy_where(lanes, stiffness=stiffness, held=held)


def mark_changed(job: Job, link: Index, lanes: Mask) -> None:
    """Mark a link's chain to be eliminated again, if its row has changed in any lane."""
    subtree = job.subtrees[job.links[link].chain]
    subtree.has_changed = where(lanes.any(), Index(1), subtree.has_changed)
