"""The records that the kernel works on.

A *link* is the root, or all that one hinge moves rigidly. Its frame sits on the hinge, with z
along the axis. A *chain* is a run of links without a branch. A *group* is the envs of one register.

Positions are in world axes, from the root's origin. Spatial vectors are (angular, linear) about
that origin, so inertias and wrenches add with no transform, and float32 is enough.

The solver's fields, as Featherstone (Rigid Body Dynamics Algorithms, ch. 7) and MuJoCo write them:

    Dynamics.axis     S
    Dynamics.gain     U / D, where U = Iᴬ S and D = S' U + armature
    Pivot.inverse     1 / D
    Pivot.free        u / D, where u = τ - S' pᴬ
    Pivot.coupled     what self-contacts add to u / D, so that q̈ = free + coupled - gain · a_parent
    Subtree           Iᵃ as `inertia`, and -pᵃ as `wrench`
    Row.weight        efc_D, which is 1 / R
    Row.reference     efc_aref
    Row.trial         J qacc - aref, which MuJoCo calls jar
    Row.stiffness     efc_D while the row is in its quadratic zone, and otherwise 0
    Row.held          efc_force outside that zone (0 or ±frictionloss), and otherwise 0
"""

import enum
from typing import ClassVar

from footfall_env_core.lanes import Index, Lanes, Vector, where
from footfall_env_core.lanes.calls import Call, Matrix, PerEnv, PerGroup, PerThread, Shared
from footfall_env_core.lanes.records import Array, Cell, Constants, Integer, Record, Scalar, Span

ROOT_DOFS = 6
EDGES = 4  # of a contact's friction pyramid, each of them a constraint row


class Kind(enum.IntEnum):
    """Shapes. The first two are a point or a segment with a radius, and the rest are *solids*."""

    SPHERE, CAPSULE, BOX, CYLINDER, ELLIPSOID, MESH = range(6)


# The model, which all envs share.


class Link(Constants):
    parent, chain = Integer(), Integer()
    position, quat = Array(3), Array(4)  # in the parent's frame, at the reference angle
    reference_angle, armature = Scalar(), Scalar()
    kp, kd = Scalar(), Scalar()
    motor_range, joint_force_range = Array(2), Array(2)
    inverse_speed = Scalar()  # of the motor with no load
    is_passive = Integer()  # whether it has a spring or damping
    spring_angle, stiffness, damping = Scalar(), Array(3), Array(3)  # polynomials, linear first
    limits, limit_softness = Array(2), Integer()
    friction, friction_softness = Scalar(), Integer()
    bodies, shapes = Span(), Span()  # of the shapes, those that meet the ground


class Chain(Constants):
    links, children = Span(), Span()
    parent = Integer()


class Body(Constants):
    index, link = Integer(), Integer()  # `index` is the body's place in the scene
    position, quat = Array(3), Array(4)  # in its link's frame, as are the next three
    rotation, com, inertia = Array(3, 3), Array(3), Array(3, 3)
    mass = Scalar()


class Shape(Constants):
    kind, link, body, softness = Integer(), Integer(), Integer(), Integer()
    position, rotation = Array(3), Array(3, 3)  # in its link's frame
    size = Array(3)  # as in MuJoCo
    reach, bounds = Scalar(), Array(3)  # the half sizes of a bounding sphere and box
    vertices, faces = Span(), Span()


class Vertex(Constants):
    position = Array(3)


class Face(Constants):
    normal, distance = Array(3), Scalar()


class Pair(Constants):
    """Two shapes that can touch. If only one is a solid, it is the second."""

    first, second, softness = Integer(), Integer(), Integer()
    reach = Scalar()  # the sum of their bounding radii


class FootShape(Constants):
    foot, shape = Integer(), Integer()


class Softness(Constants):
    """MuJoCo's `solref`, as a stiffness and a damping, and its `solimp`."""

    stiffness, damping = Scalar(), Scalar()
    impedances, inverse_width, midpoint, power = Array(2), Scalar(), Scalar(), Scalar()


# The state and parameters of a group.


class RootState(Record):
    qpos, qvel = Array(7), Array(6)
    friction = Scalar()
    is_stale = Integer()  # whether parameters have changed since `derive_constants`

    @property
    def position(self) -> Vector:
        return self.qpos[:3]


class LinkState(Record):
    angle, rate, torque = Scalar(), Scalar(), Scalar()
    kp_scale, kd_scale = Scalar(), Scalar()
    armature, friction, damping, motor_range = Scalar(), Scalar(), Scalar(), Array(2)  # this env's
    mass, com, inertia = Scalar(), Array(3), Array(6)
    inverse_weight = Scalar()  # the joint's acceleration under a unit torque


class BodyState(Record):
    force = Array(3)
    mass_scale, com_offset = Scalar(), Array(3)
    inverse_weight = Scalar()  # its mean acceleration under a unit force


# A thread's working memory.


class Frame(Record):
    quat, rotation, position, velocity = Array(4), Array(3, 3), Array(3), Array(6)
    bias = Array(6)  # its acceleration when no joint accelerates, less gravity
    target = Scalar()
    late_targets = Array(2)  # the one that is on its way, and the one before it


class Dynamics(Record):
    """A link, in the equations of motion."""

    axis = Array(6)
    inertia = Array(10)  # rotational (packed), mass times centre of mass, and mass
    wrench, joint_force = Array(6), Scalar()
    damping = Scalar()  # what the integrator takes implicitly, times the time step
    gain = Array(6)  # how the parent's acceleration takes from the joint's
    acceleration, joint_acceleration = Array(6), Scalar()
    contacts, rows = Span(), Span()  # with the ground, and of the joint


class Pivot(Record):
    """A degree of freedom, once those below it are eliminated."""

    inverse = Scalar()
    free = Scalar()  # its acceleration if its parent had none
    coupled = Scalar()  # what self-contacts add to that


class Subtree(Record):
    """What a chain hands to its parent."""

    inertia, wrench = Array(21), Array(6)
    has_rows, has_changed = Integer(), Integer()
    responses = Array(EDGES, 6)


class Contact(Record):
    link, point, edges = Integer(), Array(3), Array(EDGES, 3)
    shape, normal, tangent, gap = Integer(), Array(3), Array(3), Scalar()
    slopes = Array(3)  # as in `constraints.Law`
    # For the backward pass: whether it is with a box, that box, and 1 for a capsule's second.
    is_on_box, box, is_second = Integer(), Array(8), Scalar()


class SelfContact(Record):
    """What a contact within the robot adds to its `Contact`. Each lane may hold another pair."""

    links, bodies = Array(2), Array(2)
    weight, spring, damper = Scalar(), Scalar(), Array(3)
    cores, radii = Array(2, 2, 3), Array(2)  # as `between_rounded` takes them


class Row(Record):
    """A constraint, whose force is `clip(-weight * residual, *bounds)`."""

    weight = Scalar()
    trial = Scalar()  # the residual after a full Newton step
    reference = Scalar()  # the residual is its acceleration less this
    stiffness, held = Scalar(), Scalar()  # Newton's model of the force: held - stiffness * residual
    bounds = Array(2)
    residual, force = Scalar(), Scalar()  # where a line search starts from
    side = Scalar()  # for a joint, the row's direction
    link = Integer()
    slopes = Array(3)  # for a joint, as in `constraints.Law`


class PlacedShape(Record):
    centre, half_axis = Array(3), Array(3)


class GroundForce(Record):
    """The ground's force on one body or one foot."""

    force = Array(3)


class Response(Record):
    """The force on one pivot, for a unit force along each edge of a self-contact."""

    edges = Array(EDGES)


class Mobility(Record):
    inverse_inertia = Array(21)


class Workspace(Record):
    """The substep's counts of contacts and rows, and the root's factorisation."""

    ground_contacts, self_contacts, rows = Integer(), Integer(), Integer()
    root_factor, root_damping = Array(21), Array(6)
    has_overflowed = Integer()
    shape = Integer()  # the one that is being tested against boxes


class Queue(Constants):
    """The groups that one thread steps, unless another gets to them first."""

    next_group, stop = Integer(), Integer()
    padding = Array(14)  # to a cache line of its own


class Job(Call):
    """All that the kernel is given, as one thread sees it while it steps one group."""

    keeps_slopes: ClassVar[bool] = False  # whether to store what only the backward pass reads

    links, chains, bodies = Shared(Link), Shared(Chain), Shared(Body)
    shapes, vertices, faces = Shared(Shape), Shared(Vertex), Shared(Face)
    pairs, softnesses, foot_shapes = Shared(Pair), Shared(Softness), Shared(FootShape)
    heights = Matrix()  # [y, x]
    ceilings = Matrix()  # the highest ground that a shape above each point can reach
    boxes, box_cells = Matrix(), Matrix()  # as in `BoxGrid`, with a row for each cell

    roots, link_states, body_states = PerGroup(RootState), PerGroup(LinkState), PerGroup(BodyState)

    frames, dynamics, pivots = PerThread(Frame), PerThread(Dynamics), PerThread(Pivot)
    subtrees, mobilities, workspaces = PerThread(Subtree), PerThread(Mobility), PerThread(Workspace)
    contacts, rows = PerThread(Contact), PerThread(Row)
    placed_shapes, self_contacts = PerThread(PlacedShape), PerThread(SelfContact)
    responses, matrix = PerThread(Response), PerThread(Cell)
    ground_forces = PerThread(GroundForce)  # the bodies', then the feet's

    targets, earlier_targets, delays = PerEnv(), PerEnv(), PerEnv()
    qpos, qvel, joint_torque, contact_force_w = PerEnv(), PerEnv(), PerEnv(), PerEnv()
    body_pos_w, body_quat_w = PerEnv(), PerEnv()
    body_lin_vel_w, body_ang_vel_w = PerEnv(), PerEnv()
    ground_force_w, foot_ground_force_w = PerEnv(), PerEnv()
    push_w, queues = PerEnv(), Shared(Queue)

    substeps, most_passes = Integer(), Integer()
    publishes, senses_ground, is_rough = Integer(), Integer(), Integer()
    is_late, limits_speed, has_boxes = Integer(), Integer(), Integer()
    timestep, gravity = Scalar(), Array(3)
    self_grip = Scalar()  # 1 if the robot's contacts with itself have friction, or else 0
    root_armature, root_damping = Array(6), Array(6)
    grid_corner, cell_size, cell_counts = Array(2), Array(2), Array(2)
    box_cell_size, box_cell_counts = Scalar(), Array(2)

    @property
    def root(self) -> RootState:
        return self.roots[0]

    @property
    def workspace(self) -> Workspace:
        return self.workspaces[0]

    def pivot(self, link: Index) -> Pivot:
        return self.pivots[link + (ROOT_DOFS - 1)]

    def edge_rows(self, contact: Index) -> list[Row]:
        return [self.rows[contact * EDGES + k] for k in range(EDGES)]


def contact_sign(ends: Vector, index: Index) -> Lanes:
    """The sign of a self-contact's force on a link or a body, given the two that it joins."""
    (first, second), own = ends, index.in_lanes()
    return where(second.equals(own), 1.0, 0.0) - where(first.equals(own), 1.0, 0.0)
