"""The records that the backward pass adds to those of `lockstep.layout`."""

from typing import Any, Self

from footfall_env_backends.engines.lockstep.layout import BodyState, Job, LinkState, RootState
from footfall_env_core.lanes import Index, Vector, vector
from footfall_env_core.lanes.calls import Item, PerEnv, PerGroup, PerThread, Shared
from footfall_env_core.lanes.records import Array, Cell, Integer, Record, Scalar
from footfall_env_core.lanes.tables import Table

# The rows of a subtree's adjoints, each a wrench. The first six are those of its links' motions.
VIRTUAL, INERTIAL, ACTUAL, VELOCITY, DAMPED, CORRECTION, POSE = range(7)
ADJOINTS = 7


class StepSample(Record):
    slot = Integer()  # the row of the saved parameters that this step ran with
    pushed_spin = Array(3)


class RootSample(Record):
    qpos, qvel, acceleration = Array(7), Array(6), Array(6)
    late_share = Scalar()


class LinkSample(Record):
    angle, rate, target, acceleration = Scalar(), Scalar(), Scalar(), Scalar()


class RootAdjoint(Record):
    """The root's adjoints in world axes. `rotation` is for a small turn that keeps the velocity."""

    position, rotation, velocity = Array(3), Array(3), Array(6)


class LinkAdjoint(Record):
    angle, rate, torque, target = Scalar(), Scalar(), Scalar(), Scalar()
    pose, velocity = Array(6), Array(6)  # from the bodies that it publishes


class Motions(Record):
    """A link's spatial accelerations and multipliers, beside the virtual one in `Dynamics`."""

    actual, correction, damped = Array(6), Array(6), Array(6)  # from a, t - a and mu
    joint_taken, joint_damped = Scalar(), Scalar()
    unbalanced = Array(6)  # the wrench that is left for its joints and contacts to carry


class SubtreeAdjoint(Record):
    sums = Array(ADJOINTS, 6)


class ContactAdjoint(Record):
    force = Array(3)
    # Within the robot, what the second link gets. The first gets the opposite of `motions`.
    motions, poses = Array(3, 6), Array(2, 6)


class PerSlot(Shared[Item]):
    def __get__(self, job: Any, owner: type[Record]) -> Table[Item]:
        return Table(self.item, self.unpack(job), job.slot)


class TapedJob(Job):
    """A `Job` with a tape. Going backwards, the states are a saved copy, which `slot` picks."""

    keeps_slopes = True

    roots, link_states = PerSlot(RootState), PerSlot(LinkState)
    body_states = PerSlot(BodyState)

    groups = Integer()
    saved_roots = PerGroup(RootState, by_step=True)
    saved_links = PerGroup(LinkState, by_step=True)
    saved_bodies = PerGroup(BodyState, by_step=True)
    step_tape = PerGroup(StepSample, by_step=True)
    # These two have a sample before each substep, and one after the last.
    root_tape, link_tape = PerGroup(RootSample, by_step=True), PerGroup(LinkSample, by_step=True)

    root_adjoints, link_adjoints = PerThread(RootAdjoint), PerThread(LinkAdjoint)
    motions, subtree_adjoints = PerThread(Motions), PerThread(SubtreeAdjoint)
    contact_adjoints = PerThread(ContactAdjoint)

    friction, mass_scale, com_offset = PerEnv(), PerEnv(), PerEnv()
    kp_scale, kd_scale, joint_friction, joint_damping = PerEnv(), PerEnv(), PerEnv(), PerEnv()
    armature_scale, torque_scale = PerEnv(), PerEnv()

    # The env's adjoints of what a step reads and publishes.
    d_targets, d_earlier_targets, d_push_w = PerGroup(Cell), PerGroup(Cell), PerGroup(Cell)
    d_state = PerGroup(Cell)
    d_qpos, d_qvel, d_joint_torque = PerGroup(Cell), PerGroup(Cell), PerGroup(Cell)
    d_body_pos_w, d_body_quat_w = PerGroup(Cell), PerGroup(Cell)
    d_body_lin_vel_w, d_body_ang_vel_w = PerGroup(Cell), PerGroup(Cell)
    d_contact_force_w, d_ground_force_w = PerGroup(Cell), PerGroup(Cell)
    d_foot_ground_force_w = PerGroup(Cell)

    def __init__(self, pointer: Any, *place: Index) -> None:
        super().__init__(pointer, *place[:4])
        self.slot = place[4] if place[4:] else self.group

    @property
    def place(self) -> tuple[Index, ...]:
        return *super().place, self.slot

    def replaying(self) -> Self:
        return type(self)(self.pointer, *super().place, self.step_tape[0].slot)

    @property
    def root_adjoint(self) -> RootAdjoint:
        return self.root_adjoints[0]

    def link_sample(self, substep: Index, link: Index) -> LinkSample:
        return self.link_tape[substep * self.links.length + link]


def read(cells: Table[Cell], start: Index | int, size: int) -> Vector:
    return vector(*(cells[start + item].value for item in range(size)))


def write(cells: Table[Cell], start: Index | int, numbers: Vector) -> None:
    for item, number in enumerate(numbers):
        cells[start + item].value = number
