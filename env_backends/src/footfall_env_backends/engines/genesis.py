"""Genesis, on CUDA or the CPU.

Genesis can throw thin, parallel capsules apart, as when G1's feet knock together. The adapter
leaves that. It writes its cache of kernels only when the process exits normally.
"""

import importlib.util
import inspect
import logging
import tempfile
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import genesis as gs
import mujoco
import numpy as np
import torch
from genesis.utils.misc import qd_to_torch
from numpy.typing import NDArray

from footfall_env_backends.catalogue import GENESIS
from footfall_env_backends.common import capacity, devices
from footfall_env_backends.common.mjcf import body_labels, physical_spec, tip_capsules_with_spheres
from footfall_env_backends.common.model_fields import motor_fields, randomised_fields
from footfall_env_backends.common.motors import SpeedLimit, late_targets, limit_speed
from footfall_env_backends.common.quiet import captured_output
from footfall_env_backends.features import has_self_collision, refuse_unsupported
from footfall_env_backends.staging import PacketLayout, StagedBackend
from footfall_env_core import perf
from footfall_env_core.backend import (
    Capabilities,
    EngineOptions,
    Execution,
    Floats,
    Ids,
    MotorParameters,
    Parameters,
)
from footfall_env_core.errors import InputError, UnsupportedError
from footfall_env_core.registry import package_versions
from footfall_env_core.scene import GROUND, Scene
from footfall_env_core.system.progress import phase

# A scene loads Mesa's LLVM, after which importing triton, as torch's optimisers do, crashes.
if importlib.util.find_spec("triton"):
    importlib.import_module("triton")

_LEAST_FRICTION = 0.01  # that Genesis allows
_NO_LIMIT = ((-np.inf,), (np.inf,))


class _Worlds:
    """What the adapter and the bare step share. On the CPU, Genesis steps on one thread."""

    def __init__(self, scene: Scene, num_envs: int, threads: int, options: EngineOptions) -> None:
        devices.check_options(options, GENESIS)
        refuse_unsupported(scene, GENESIS)
        self.device = _start(devices.choose_device(options.device, devices.genesis_devices()))
        self.scene = scene
        with perf.scope("load"):
            self._world = _empty_world(scene, options)
            self.robot = _populate(self._world, scene)
        with perf.scope("allocate"):
            self._world.build(n_envs=num_envs)
        self.solver = self._world.rigid_solver
        # Older versions would update the written envs' poses, and then take all as current.
        eager = "skip_forward" in inspect.signature(self.solver.set_qpos).parameters
        self._defer_kinematics = {"skip_forward": True} if eager else {}

    @cached_property
    def links(self) -> list[int]:
        """The solver's index of each of our bodies. It orders them breadth first."""
        return [self.robot.get_link(name).idx for name in body_labels(self.scene)]

    @cached_property
    def motors(self) -> list[int]:
        return [self.robot.get_joint(name).dof_start for name in self.scene.joint_names]

    @cached_property
    def columns(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The solver's index of each column of our `qpos` and `qvel`."""
        dofs = torch.tensor([*range(6), *self.motors], device=self.device)
        return torch.cat((dofs[:1], dofs + 1)), dofs

    def write(self, mask: torch.Tensor, qpos: torch.Tensor, qvel: torch.Tensor) -> None:
        """Restart the envs under `mask`, which also clears their warm starts and errors."""
        position, velocity = torch.empty_like(qpos), torch.empty_like(qvel)
        position[:, self.columns[0]], velocity[:, self.columns[1]] = qpos, qvel
        self.solver.set_qpos(position, envs_idx=mask, **self._defer_kinematics)
        self.solver.set_dofs_velocity(velocity, envs_idx=mask, **self._defer_kinematics)

    def aim(self, targets: torch.Tensor) -> None:
        self.solver.control_dofs_position(targets, self.columns[1][6:])

    def substep(self) -> None:
        self._world.step(update_visualizer=False)

    def set_parameters(self, ids: Ids, parameters: Parameters) -> None:
        solver, fields = self.solver, randomised_fields(self.scene.model, parameters)
        ratio = parameters.friction[:, None] / self.scene.terrain.friction
        solver.set_geoms_friction_ratio(np.repeat(ratio, solver.n_geoms, axis=1), envs_idx=ids)
        solver.set_links_COM(fields["body_ipos"][:, 1:], self.links, ids)
        inertia = self._nominal_inertia * parameters.mass_scale[..., None, None]
        solver.set_links_inertia(inertia, self.links, ids)
        solver.set_links_mass(fields["body_mass"][:, 1:], self.links, ids)
        solver.set_dofs_kp(fields["actuator_gainprm"][..., 0], self.motors, ids)
        solver.set_dofs_kv(-fields["actuator_biasprm"][..., 2], self.motors, ids)

    def close(self) -> None:
        if self._world is not None:
            self._world.destroy()
        self._world = self.robot = self.solver = None

    @cached_property
    def _nominal_inertia(self) -> Any:
        return self.solver.get_links_inertia(self.links)[0].cpu().numpy().copy()


class GenesisBackend(StagedBackend):
    def __init__(self, scene: Scene, num_envs: int, threads: int, options: EngineOptions) -> None:
        with phase("Compiling Genesis kernels (minutes on the first run, then cached)"):
            self._worlds = worlds = _Worlds(scene, num_envs, threads, options)
            self._capacity = options.contact_capacity
            self._layout = layout = PacketLayout(scene, num_envs)
            self._pinned = torch.zeros(layout.size, pin_memory=worlds.device.type == "cuda")
            self._remote = torch.zeros(layout.size, device=worlds.device)
            self._packet = layout.views(self._remote)
            self._links = torch.tensor(worlds.links, device=worlds.device)
            self._late: list[torch.Tensor] = []  # the earlier targets and the delays
            self._speed_limit = None if scene.no_load_speed is None else SpeedLimit(scene, num_envs)
            super().__init__(scene, layout.views(self._pinned.numpy()))
            self._warm_up()

    def set_parameters(self, ids: Ids, parameters: Parameters) -> None:
        self._worlds.set_parameters(ids, parameters)
        if self._speed_limit is not None:
            self._speed_limit.set_parameters(ids, parameters)
            self._send_lines(self._speed_limit)

    def set_motors(self, ids: Ids, motors: MotorParameters) -> None:
        solver, dofs, model = self._worlds.solver, self._worlds.motors, self._scene.model
        fields = motor_fields(model, motors)
        solver.set_dofs_frictionloss(fields["dof_frictionloss"][:, 6:], dofs, ids)
        solver.set_dofs_damping(fields["dof_damping"][:, 6:], dofs, ids)
        solver.set_dofs_armature(fields["dof_armature"][:, 6:], dofs, ids)
        # The engine has one limit for a motor and its joint, and the joint's is not scaled.
        joint = np.where(model.jnt_actfrclimited[1:], model.jnt_actfrcrange[1:].T, _NO_LIMIT)
        low, high = np.moveaxis(fields["actuator_forcerange"], -1, 0).clip(*joint)
        solver.set_dofs_force_range(low, high, dofs, ids)
        if self._speed_limit is not None:
            self._speed_limit.set_motors(ids, motors)
            self._send_lines(self._speed_limit)

    def step_late(self, targets: Floats, earlier: Floats, delay_s: Floats) -> None:
        self._late = [self._remote.new_tensor(array) for array in (earlier, delay_s)]
        try:
            self._step_after(earlier, targets)
        finally:
            self._late = []

    def state_dict(self) -> dict[str, NDArray[Any]]:
        warm = {name: view.cpu().numpy().copy() for name, view in self._warm_start().items()}
        return super().state_dict() | warm

    def load_state_dict(self, state: Mapping[str, NDArray[Any]]) -> None:
        super().load_state_dict(state)
        self._remote.copy_(self._pinned)
        packet = self._packet
        self._worlds.write(packet.qpos.isfinite().all(dim=1), packet.qpos, packet.qvel)
        # Newer versions clear a stale warm start lazily, which would undo what follows.
        if changelog := getattr(self._worlds.solver, "changelog", None):
            changelog.refresh_states()
        for name, view in self._warm_start().items():
            view.copy_(torch.tensor(state[name]))

    def capabilities(self) -> Capabilities:
        return GENESIS

    def execution(self) -> Execution:
        versions = package_versions(GENESIS.packages)
        return Execution(str(self._worlds.device), "native", versions=versions)

    def close(self) -> None:
        self._worlds.close()

    def _advance(self) -> None:
        worlds, packet, layout = self._worlds, self._packet, self._layout
        with perf.scope("upload"):
            self._remote[layout.upload].copy_(self._pinned[layout.upload], non_blocking=True)
            if self._host.rewritten.any():
                worlds.write(packet.rewritten != 0, packet.qpos, packet.qvel)
            worlds.aim(packet.targets)
        with perf.scope("solve"):
            errors = qd_to_torch(worlds.solver._errno, copy=False)
            faults = torch.zeros_like(errors)
            for substep in range(self._scene.physics.substeps):
                if self._late:
                    (earlier, delay_s), dt = self._late, self._scene.model.opt.timestep
                    worlds.aim(late_targets(packet.targets, earlier, delay_s, substep, dt))
                self._set_servos()
                worlds.substep()
                # Cleared at once, or one env's error would make the next substep raise.
                faults |= errors
                errors.zero_()
            packet.faults.copy_(faults)
        with perf.scope("download"):
            self._pack()
            self._pinned[layout.download].copy_(self._remote[layout.download])
        if self._host.faults.any():
            self._raise_for_overflow(errors, faults)
            # A failed env keeps its last state, which would pass for a real one.
            self._host.qpos[self._host.faults != 0] = np.nan

    def _raise_for_overflow(self, errors: torch.Tensor, faults: torch.Tensor) -> None:
        """Have the engine read the error bits, since their meaning changes between versions."""
        errors.copy_(faults)
        try:
            self._worlds.solver.check_errno()
        except gs.GenesisException as error:
            if "Exceeding max number" in str(error):
                raise capacity.overflow_error("Genesis", self._capacity) from None
        finally:
            errors.zero_()

    def _send_lines(self, limit: SpeedLimit) -> None:
        """Put each motor's kd and torque-speed line on the device, in the solver's order."""
        lines = np.stack((limit.kd, limit.stall, limit.slope))
        self._lines = self._remote.new_tensor(lines[..., np.argsort(self._worlds.motors)])

    def _set_servos(self) -> None:
        """Apply the torque-speed limit, and drive saturated joints by force.

        Genesis would keep their damping, as extra inertia.
        """
        solver = self._worlds.solver
        state, info = solver.dyn_state.dofs, solver.dyn_info.dofs
        bias, limits = _joint_view(info.act_bias), _joint_view(info.force_range)
        error = _joint_view(state.ctrl_pos) - _view(solver.rigid_info.qpos)[:, 7:]
        spring, rates = -bias[..., 1] * error, _joint_view(state.vel)
        if self._speed_limit is not None:
            extra, kd = limit_speed(spring, rates, *self._lines)
            bias[..., 0], bias[..., 2], spring = extra, -kd, spring + extra
        torque = bias[..., 2] * rates + spring
        saturated = (torque < limits[..., 0]) | (torque > limits[..., 1])
        _joint_view(state.ctrl_force).copy_(torque)
        modes = torch.where(saturated, int(gs.CTRL_MODE.FORCE), int(gs.CTRL_MODE.POSITION))
        _joint_view(state.ctrl_mode).copy_(modes)

    def _pack(self) -> None:
        solver, packet = self._worlds.solver, self._packet
        positions, dofs = self._worlds.columns
        state = solver.dyn_state
        for field, columns, out in (
            (solver.rigid_info.qpos, positions, packet.qpos),
            (state.dofs.vel, dofs, packet.qvel),
            # The public getter evaluates the servos anew, after the last substep.
            (state.dofs.qf_applied, dofs[6:], packet.joint_torque),
        ):
            torch.index_select(_view(field), 1, columns, out=out)
        forces = self._worlds.robot.get_links_net_contact_force()
        torch.index_select(forces, 1, self._links, out=packet.contact_force_w)

    def _warm_start(self) -> dict[str, torch.Tensor]:
        state = self._worlds.solver.constraint_solver.constraint_state
        names = ("qacc_ws", "is_warmstart")
        return {name: qd_to_torch(getattr(state, name), copy=False) for name in names}


class GenesisBareStep(_Worlds):
    def __init__(self, scene: Scene, num_envs: int, threads: int, options: EngineOptions) -> None:
        super().__init__(scene, num_envs, threads, options)
        # As in MuJoCo, servos hold zero until they are given a target.
        self.solver.control_dofs_position(torch.zeros(self.solver.n_dofs, device=self.device))

    def load(self, qpos: Floats, qvel: Floats, targets: Floats) -> None:
        send = partial(torch.tensor, dtype=torch.float32, device=self.device)
        everyone = torch.ones(len(qpos), dtype=torch.bool, device=self.device)
        self.write(everyone, send(qpos), send(qvel))
        self.aim(send(targets))

    def step(self) -> None:
        for _ in range(self.scene.physics.substeps):
            self.substep()
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)


def _view(field: Any) -> torch.Tensor:
    """One of the solver's arrays, in place, with envs first."""
    view: torch.Tensor = qd_to_torch(field, transpose=True, copy=False)
    return view


def _joint_view(field: Any) -> torch.Tensor:
    return _view(field)[:, 6:]


def _start(name: str) -> torch.device:
    """Start Genesis, which a process can do only once, on one device."""
    device = torch.device(name)
    if not gs._initialized:
        if device.type == "cuda":
            torch.cuda.set_device(device)
        with captured_output():
            gs.init(backend=getattr(gs, device.type), logging_level=logging.ERROR)
    if gs.device != device:
        raise InputError(
            f"Genesis already runs on {gs.device} in this process, so it cannot use {name}. "
            "Set engine.worker to give it another process."
        )
    return device


def _empty_world(scene: Scene, options: EngineOptions) -> Any:
    option, contacts = scene.model.opt, options.contact_capacity
    rigid = gs.options.RigidOptions(
        enable_mujoco_compatibility=True,
        integrator=gs.integrator.implicitfast,
        iterations=option.iterations,
        ls_iterations=option.ls_iterations,
        tolerance=option.tolerance,
        constraint_timeconst=0.02,  # MuJoCo's default, for the terrain
        enable_self_collision=has_self_collision(scene.model),
        enable_neutral_collision=True,
        batch_links_info=True,
        batch_dofs_info=True,
        max_contacts=contacts,
        max_collision_pairs=max(150, contacts or 0),
    )
    simulation = gs.options.SimOptions(dt=option.timestep, gravity=tuple(option.gravity))
    return gs.Scene(sim_options=simulation, rigid_options=rigid, show_viewer=False)


def _populate(world: Any, scene: Scene) -> Any:
    """Add the robot and its ground, and return the robot."""
    spec, terrain = physical_spec(scene), scene.terrain
    if scene.robot.feet:  # any other model's collision masks are its own
        tip_capsules_with_spheres(spec, on_plane=not terrain.is_rough)
    for geom in (geom for geom in spec.geoms if geom.condim == 1):
        # Genesis ignores `condim`. A contact takes the larger friction, so the ground's stay.
        geom.friction[0] = _LEAST_FRICTION
    if terrain.heights is not None:
        spec.delete(spec.geom(GROUND))
        spec.delete(spec.hfield(GROUND))
    if any(geom.type == mujoco.mjtGeom.mjGEOM_HFIELD for geom in spec.geoms):
        raise UnsupportedError("Genesis drops heightfields in MJCF. Give one as terrain.heights.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scene.xml")
        path.write_text(spec.to_xml())
        robot = world.add_entity(gs.morphs.MJCF(file=str(path), default_armature=None, align=False))
    if terrain.heights is not None:
        half_x, half_y = scene.model.hfield_size[0, :2]
        ground = gs.morphs.Terrain(
            height_field=terrain.heights,
            horizontal_scale=terrain.cell_size,
            vertical_scale=1.0,
            pos=(-half_x, -half_y, 0.0),
        )
        world.add_entity(ground, material=gs.materials.Rigid(friction=terrain.friction))
    return robot
