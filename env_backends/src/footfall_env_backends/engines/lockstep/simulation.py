"""A batch of envs: the memory that the kernel works on, and the call that steps it."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall_env_backends.catalogue import LOCKSTEP, LOCKSTEP_STEP
from footfall_env_backends.common import capacity
from footfall_env_backends.common.devices import check_options
from footfall_env_backends.engines.lockstep.ground import (
    box_fields,
    heightfield_fields,
    most_contacts,
)
from footfall_env_backends.engines.lockstep.layout import EDGES, ROOT_DOFS, Job, Queue
from footfall_env_backends.engines.lockstep.shapes import shape_tables
from footfall_env_backends.engines.lockstep.softness import Softnesses
from footfall_env_backends.engines.lockstep.tree import Tree
from footfall_env_backends.features import has_frictionless_self_contacts, refuse
from footfall_env_core import perf
from footfall_env_core.backend import EngineOptions, Floats, Ids, MotorParameters, Parameters
from footfall_env_core.compiler.launcher import Launcher
from footfall_env_core.lanes import build
from footfall_env_core.lanes.calls import Arguments
from footfall_env_core.lanes.target import Target
from footfall_env_core.scene import Scene

_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_SELF_CONTACTS = 64  # in one env, unless `contact_capacity` says otherwise
# A pass costs a fraction of one of MuJoCo's iterations, and gains less.
_PASSES_PER_ITERATION = 3
_GROUPS_PER_THREAD = 2  # With fewer, waking a thread costs more than it saves.


class Simulation:
    """All envs. Each field of `roots`, `joints` and `bodies` has the axes (groups, ..., lanes)."""

    def __init__(self, scene: Scene, num_envs: int, threads: int, options: EngineOptions) -> None:
        check_options(options, LOCKSTEP)
        refuse(LOCKSTEP.refuses(scene), LOCKSTEP)
        self.num_envs, self._capacity = num_envs, options.contact_capacity or _SELF_CONTACTS
        self.job = Arguments(Job)
        self._arrays = self.job.values
        with perf.scope("load"):
            self.target = target = Target.host()
            self.lanes, library = target.lanes, build.load(LOCKSTEP_STEP, target)
            self._kernel, self._push_all = library["run_thread"], _FUNCTION(library["push_all"])
            self.groups = -(-num_envs // self.lanes)
            self._launcher = Launcher(min(threads, max(1, self.groups // _GROUPS_PER_THREAD)))
            self._describe(scene)
        with perf.scope("allocate"):
            self._allocate(len(scene.foot_geoms))
            everyone = np.arange(num_envs)
            self.set_parameters(everyone, Parameters.nominal(scene, num_envs))
            self.set_motors(everyone, MotorParameters.nominal(scene, num_envs))
            self.reset(everyone, scene.model.qpos0[None], np.zeros((1, scene.model.nv)))

    def step(self) -> None:
        self._arrays["queues"]["next_group"] = self._first_groups
        self._launcher.run(self._kernel, self.job.address)
        self.check_overflows(self.job)

    def push(self, ids: Ids, velocity_w: Floats) -> None:
        pushes = self._arrays["push_w"]
        pushes[:], pushes[ids] = 0, velocity_w
        self._push_all(self.job.address)

    def check_overflows(self, job: Arguments) -> None:
        """Raise an error if an env has had more contacts than there is room for."""
        if (overflows := job.values["workspaces"]["has_overflowed"]).any():
            overflows[:] = 0
            raise capacity.overflow_error("Lockstep", self._capacity)

    def reset(self, ids: Ids, qpos: NDArray[Any], qvel: NDArray[Any]) -> None:
        group, lane = np.divmod(ids, self.lanes)
        roots, joints = self.roots, self.joints
        roots["qpos"][group, :, lane], joints["angle"][group, :, lane] = qpos[:, :7], qpos[:, 7:]
        roots["qvel"][group, :, lane], joints["rate"][group, :, lane] = qvel[:, :6], qvel[:, 6:]
        joints["torque"][group, :, lane] = self.bodies["force"][group, :, :, lane] = 0

    def set_parameters(self, ids: Ids, parameters: Parameters) -> None:
        group, lane = np.divmod(ids, self.lanes)
        self.roots["friction"][group, lane] = parameters.friction
        self.bodies["mass_scale"][group, :, lane] = parameters.mass_scale
        self.bodies["com_offset"][group, :, :, lane] = parameters.com_offset
        self.joints["kp_scale"][group, :, lane] = parameters.kp_scale
        self.joints["kd_scale"][group, :, lane] = parameters.kd_scale
        self.roots["is_stale"][group] = 1

    def set_motors(self, ids: Ids, motors: MotorParameters) -> None:
        group, lane = np.divmod(ids, self.lanes)
        joints, hinges = self.joints, self._arrays["links"][1:]
        joints["friction"][group, :, lane] = hinges["friction"] + motors.joint_friction
        joints["damping"][group, :, lane] = hinges["damping"][:, 0] + motors.joint_damping
        joints["armature"][group, :, lane] = hinges["armature"] * motors.armature_scale
        limits = hinges["motor_range"] * motors.torque_scale[..., None]
        joints["motor_range"][group, :, :, lane] = limits
        hinges["is_passive"] |= motors.joint_damping.any(axis=0)
        self.roots["is_stale"][group] = 1

    def by_env(self, *fields: Floats) -> Floats:
        """A copy of these fields, side by side, with a row for each env."""
        joined = np.moveaxis(np.concatenate(fields, axis=1), -1, 1)
        return joined.reshape(self.groups * self.lanes, *joined.shape[2:])[: self.num_envs]

    def _describe(self, scene: Scene) -> None:
        model = scene.model
        tree, softnesses = Tree(model), Softnesses(model)
        links = tree.links(softnesses)
        tables = shape_tables(tree, links, softnesses, scene.foot_geoms)
        if scene.no_load_speed is not None:
            links["inverse_speed"][1:] = 1 / scene.no_load_speed
        reach = tables["shapes"]["reach"].max(initial=0)
        angular_first = [3, 4, 5, 0, 1, 2]
        self.job.set(
            links=links,
            chains=tree.chains(),
            bodies=tree.bodies(),
            softnesses=softnesses.table(),
            envs=self.num_envs,
            substeps=scene.physics.substeps,
            most_passes=_PASSES_PER_ITERATION * model.opt.iterations,
            limits_speed=scene.physics.torque_speed_limit,
            timestep=model.opt.timestep,
            gravity=model.opt.gravity,
            self_grip=not has_frictionless_self_contacts(model),
            root_armature=model.dof_armature[angular_first],
            root_damping=model.dof_damping[angular_first],
            **tables,
            **heightfield_fields(model, reach),
            **box_fields(model, reach),
        )

    def _allocate(self, feet: int) -> None:
        tables = ("links", "chains", "bodies", "shapes", "pairs")
        links, chains, bodies, shapes, pairs = (len(self._arrays[name]) for name in tables)
        self_contacts, pivots = min(pairs, self._capacity), ROOT_DOFS + links - 1
        contacts = most_contacts(self._arrays) + self_contacts
        # The length of each table that a thread needs.
        self.working_memory = {
            **dict.fromkeys(("frames", "dynamics", "mobilities"), links),
            "pivots": pivots,
            "subtrees": chains,
            "workspaces": 1,
            "contacts": contacts,
            "rows": EDGES * contacts + 2 * links,
            "placed_shapes": shapes,
            "self_contacts": self_contacts,
            "ground_forces": bodies + feet,
            "responses": self_contacts * pivots,
            "matrix": (EDGES * self_contacts + 1) ** 2,
        }
        self.job.allocate(self.lanes, self._launcher.threads, **self.working_memory)
        self.job.allocate(self.lanes, self.groups, roots=1, link_states=links, body_states=bodies)
        self.roots, self.bodies = self._arrays["roots"][:, 0], self._arrays["body_states"]
        self.joints = self._arrays["link_states"][:, 1:]
        self.roots["qpos"] = np.nan  # Unused lanes stay NaN, so they touch nothing.
        self.targets = np.zeros((self.num_envs, links - 1), np.float32)
        earlier, delays = np.zeros_like(self.targets), np.zeros((self.num_envs, 1), np.float32)
        queues = Queue.zeros(threads := self._launcher.threads)
        edges = np.arange(threads + 1) * self.groups // threads
        self._first_groups, queues["stop"] = edges[:-1], edges[1:]
        self.job.set(push_w=np.zeros((self.num_envs, ROOT_DOFS), np.float32))
        self.job.set(targets=self.targets, earlier_targets=earlier, delays=delays, queues=queues)
