"""MotrixSim, on the CPU.

Its contact model is its own, and standing legs creep less on it than on MuJoCo's. Its warm starts
can be neither cleared nor saved. It takes its solver's cap from the MJCF, where the default is 100.
"""

import functools
from typing import Any
from xml.etree import ElementTree

import mujoco
import numpy as np
from numpy.typing import NDArray

from footfall_env_backends.catalogue import MOTRIX
from footfall_env_backends.common.devices import check_options
from footfall_env_backends.common.mjcf import body_labels, physical_spec, require_order
from footfall_env_backends.common.model_fields import motor_fields, randomised_fields
from footfall_env_backends.common.motors import SpeedLimit, servo_gains, servo_torques
from footfall_env_backends.common.quiet import captured_output
from footfall_env_backends.features import refuse_unsupported
from footfall_env_backends.staging import ScheduledBackend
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
from footfall_env_core.registry import package_versions
from footfall_env_core.scene import Scene

with captured_output():
    import motrixsim

_pool_threads: int | None = None


class _Worlds:
    """What the adapter and the bare step share."""

    def __init__(self, scene: Scene, num_envs: int, threads: int, options: EngineOptions) -> None:
        check_options(options, MOTRIX)
        refuse_unsupported(scene, MOTRIX)
        self.scene, self.threads = scene, _start_pool(threads)
        # It warns of solver options that it has no counterpart for, such as the integrator.
        with perf.scope("load"), captured_output():
            self.model = motrixsim.load_mjcf_str(_mjcf(scene))
        with perf.scope("allocate"):
            self.data = motrixsim.SceneData(self.model, batch=(num_envs,))
        self.speed_limit = None if scene.no_load_speed is None else SpeedLimit(scene, num_envs)
        # What the speed limit made of the servos in the last substep.
        self.last_targets, self.last_kd = np.zeros((2, num_envs, scene.model.nu), np.float32)

    @functools.cached_property
    def to_engine(self) -> NDArray[np.intp]:
        """Which of our `qpos` columns each of the engine's holds: its quaternions are xyzw."""
        require_order("MotrixSim", body_labels(self.scene), self.model.link_names)
        require_order("MotrixSim", self.scene.joint_names, self.model.joint_names)
        return np.array([0, 1, 2, 4, 5, 6, 3, *range(7, self.scene.model.nq)])

    def write(self, ids: Ids, qpos: Floats, qvel: Floats) -> None:
        position = np.ascontiguousarray(qpos[:, self.to_engine], np.float32)
        position[:, 3:7] /= np.linalg.norm(position[:, 3:7], axis=1, keepdims=True)
        velocity = np.ascontiguousarray(qvel, np.float32)
        self.some(ids).reset(self.model, position, velocity, reset_overrides=False)

    def set_parameters(self, ids: Ids, parameters: Parameters) -> None:
        model, data, source = self.model, self.some(ids), self.scene.model
        fields = randomised_fields(source, parameters)

        def column(name: str, *index: Any) -> Floats:
            return np.ascontiguousarray(fields[name][:, *index], np.float32)

        for geom in model.geoms:
            friction = geom.get_friction_override(data)
            friction[:, 0] = parameters.friction
            geom.set_friction_override(data, friction)
        for body, link in enumerate(model.links, start=1):
            axes = np.roll(source.body_iquat[body], -1).astype(np.float32)
            link.set_mass_override(data, column("body_mass", body))
            link.set_center_of_mass_override(data, column("body_ipos", body))
            link.set_principal_inertia_override(data, column("body_inertia", body), axes)
        for index, servo in enumerate(model.actuators):
            servo.set_kp_override(data, column("actuator_gainprm", index, 0))
            servo.set_damping_override(data, -column("actuator_biasprm", index, 2))
        if self.speed_limit is not None:
            self.speed_limit.set_parameters(ids, parameters)

    def try_step(self, ids: Ids, schedule: list[Floats]) -> bool:
        """Step these envs, or return False: if one diverges, the engine panics and abandons all.

        The schedule has every env's targets, for the whole step or for each substep.
        """
        data, substeps = self.some(ids), self.scene.physics.substeps
        if self.speed_limit is not None:
            schedule = schedule * (substeps // len(schedule))
        try:
            for targets in schedule:
                held = targets if data is self.data else targets[ids]
                data.actuator_ctrls = self._limit_speed(ids, data, held)
                self.model.step_n(data, substeps // len(schedule))
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # which cannot be imported
                raise
            return False
        return True

    def _limit_speed(self, ids: Ids, data: Any, targets: Floats) -> Floats:
        """Set the damping for one substep, and return targets that give the limit's torque."""
        if (limit := self.speed_limit) is None:
            return targets
        torque, kd = limit.servos(targets, data.dof_pos[:, 7:], data.dof_vel[:, 6:], ids)
        with np.errstate(all="ignore"):  # An env may have diverged.
            moved = np.ascontiguousarray(targets + torque / limit.kp[ids], np.float32)
        for servo, damping in zip(self.model.actuators, kd.T, strict=True):
            servo.set_damping_override(data, np.ascontiguousarray(damping, np.float32))
        self.last_targets[ids], self.last_kd[ids] = moved, kd
        return moved

    def some(self, ids: Ids) -> Any:
        everything = len(ids) == self.data.shape[0]
        return self.data if everything else self.data[motrixsim.DisjointIndices(ids)]


class MotrixBackend(ScheduledBackend):
    def __init__(self, scene: Scene, num_envs: int, threads: int, options: EngineOptions) -> None:
        self._worlds = worlds = _Worlds(scene, num_envs, threads, options)
        self._threads = threads
        worlds.model.reports.contact_forces = True
        query = motrixsim.query
        sources = {
            "qpos": query.DofPosition(),
            "qvel": query.DofVelocity(),
            "wrenches": query.LinkNetContactForces(),
        }
        self._query = worlds.model.compile_query(sources).allocate(worlds.data)
        self._from_engine = np.argsort(worlds.to_engine)
        self._kp, self._kd = np.zeros((2, num_envs, len(scene.joint_names)), np.float32)
        limits = [servo.forcerange for servo in physical_spec(scene).actuators]
        self._torque_range = np.array(limits, np.float32).T
        super().__init__(scene, num_envs)
        self._warm_up()

    def set_parameters(self, ids: Ids, parameters: Parameters) -> None:
        self._worlds.set_parameters(ids, parameters)
        self._kp[ids], self._kd[ids] = servo_gains(self._scene.model, parameters)

    def set_motors(self, ids: Ids, motors: MotorParameters) -> None:
        """The engine has no per-env joint damping or torque limit."""
        data, fields = self._worlds.some(ids), motor_fields(self._scene.model, motors)
        friction = np.ascontiguousarray(fields["dof_frictionloss"][:, 6:].T, np.float32)
        armature = np.ascontiguousarray(fields["dof_armature"][:, 6:].T, np.float32)
        for index, joint in enumerate(self._worlds.model.joints):
            joint.set_frictionloss_override(data, friction[index])
            joint.set_armature_override(data, armature[index])

    def capabilities(self) -> Capabilities:
        return MOTRIX

    def execution(self) -> Execution:
        pool = self._worlds.threads
        reason = "" if pool == self._threads else f"this process's pool stays at {pool} threads"
        return Execution("cpu", "native", reason, package_versions(MOTRIX.packages))

    def close(self) -> None:
        self._query = self._worlds.model = self._worlds.data = None

    def _advance(self) -> None:
        worlds, host = self._worlds, self._host
        with perf.scope("upload"):
            if (ids := np.flatnonzero(host.rewritten)).size:
                worlds.write(ids, host.qpos[ids], host.qvel[ids])
            schedule = self._schedule()
        with perf.scope("solve"):
            stepped = worlds.try_step(self._all, schedule)
            failed = [] if stepped else self._step_around_failures(self._all, schedule)
        with perf.scope("download"), np.errstate(all="ignore"):  # An env may have diverged.
            result = self._query.execute(worlds.data)
            host.qpos[:], host.qvel[:] = result["qpos"][:, self._from_engine], result["qvel"]
            host.contact_force_w[:] = result["wrenches"][..., :3]
            # The engine reports no torques, so evaluate its servo law at the last substep.
            angles, rates, dt = host.qpos[:, 7:], host.qvel[:, 6:], self._scene.model.opt.timestep
            kd, targets = self._kd, schedule[-1]
            if worlds.speed_limit is not None:
                kd, targets = worlds.last_kd, worlds.last_targets
            wanted = servo_torques(self._kp, kd, targets, angles, rates, dt)
            np.clip(wanted, *self._torque_range, out=host.joint_torque)
        host.qpos[failed] = np.nan

    def _step_around_failures(self, ids: Ids, schedule: list[Floats]) -> list[int]:
        """Repeat an abandoned step by halves, and return the envs that fail on their own."""
        if len(ids) == 1:
            return [int(ids[0])]
        worlds, host, failed = self._worlds, self._host, []
        for half in np.array_split(ids, 2):
            worlds.write(half, host.qpos[half], host.qvel[half])
            with captured_output():
                stepped = worlds.try_step(half, schedule)
            failed += [] if stepped else self._step_around_failures(half, schedule)
        return failed


class MotrixBareStep(_Worlds):
    """`step_n`, without contact reports."""

    def load(self, qpos: Floats, qvel: Floats, targets: Floats) -> None:
        self.write(np.arange(len(qpos)), qpos, qvel)
        self.data.actuator_ctrls = np.ascontiguousarray(targets, np.float32)

    def step(self) -> None:
        self.model.step_n(self.data, self.scene.physics.substeps)

    def close(self) -> None:
        self.model = self.data = None


def _start_pool(threads: int) -> int:
    """The size of the engine's pool, which the first scene in a process fixes."""
    global _pool_threads
    if _pool_threads is None:
        motrixsim.init_thread_pool(threads)
        _pool_threads = threads
    return _pool_threads


def _mjcf(scene: Scene) -> str:
    """MuJoCo writes servos as `general`, but MotrixSim can vary only a `position`'s gains."""
    spec = physical_spec(scene)
    root = ElementTree.fromstring(spec.to_xml())
    for element, actuator in zip(root.findall("actuator/*"), spec.actuators, strict=True):
        kp, bias = actuator.gainprm[0], actuator.biasprm
        affine = actuator.biastype == mujoco.mjtBias.mjBIAS_AFFINE
        if affine and bias[0] == 0 and bias[1] == -kp and bias[2] <= 0:
            for name in ("biastype", "gainprm", "biasprm", "input"):
                element.attrib.pop(name, None)
            element.tag = "position"
            element.attrib |= {"kp": str(kp), "kv": str(-bias[2])}
    return ElementTree.tostring(root, encoding="unicode")
