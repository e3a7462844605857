"""Newton with `SolverMuJoCo`, on CUDA or the CPU."""

import warnings
from functools import cached_property
from typing import Any

import newton
import numpy as np
import warp as wp

from footfall_env_backends.catalogue import NEWTON
from footfall_env_backends.common.mjcf import body_labels, physical_spec, require_order
from footfall_env_backends.common.model_fields import motor_fields, randomised_fields
from footfall_env_backends.engines.warp import kernels
from footfall_env_backends.engines.warp.backend import WarpBackend, WarpBareStep
from footfall_env_backends.engines.warp.worlds import WarpWorlds
from footfall_env_core.backend import Ids, MotorParameters, Parameters

_CLEAR_OF_THE_GROUND_M = 20.0


class NewtonWorlds(WarpWorlds):
    capabilities = NEWTON

    def _load(self) -> None:
        source = self.scene.model
        self._template, builder = newton.ModelBuilder(), newton.ModelBuilder()
        # The default gap makes contacts of shapes that are far apart, until the buffers overflow.
        self._template.rigid_gap = builder.rigid_gap = 0.0
        # `ctrl_direct` keeps the MJCF's actuators, rather than translating them to Newton's drives.
        self._template.add_mjcf(physical_spec(self.scene).to_xml(), ctrl_direct=True)
        builder.replicate(self._template, self.num_envs)
        self._newton = _finalize_sharing_heightfields(builder)
        self._newton.set_gravity(tuple(source.opt.gravity))  # which `replicate` drops
        self._states = (self._newton.state(), self._newton.state())
        self._control = self._newton.control()
        if self._template.joint_type[:1] == [newton.JointType.FREE]:
            # The solver enlarges its buffers to suit the model's own pose, which is underground.
            lifted = np.array(self._template.joint_q)
            lifted[2] += _CLEAR_OF_THE_GROUND_M
            self._assign_rows(self._newton.joint_q, np.arange(self.num_envs), lifted[None])

    def _allocate(self, contacts: int, rows: int) -> None:
        option = self.scene.model.opt
        self._solver = newton.solvers.SolverMuJoCo(
            self._newton,
            nconmax=contacts,
            njmax=rows,
            integrator=int(option.integrator),
            iterations=option.iterations,
            ls_iterations=option.ls_iterations,
            tolerance=option.tolerance,
        )
        self.model, self.data = self._solver.mjw_model, self._solver.mjw_data

    def _apply(self, ids: Ids, parameters: Parameters) -> None:
        model, fields = self._newton, randomised_fields(self.scene.model, parameters)
        inertia = np.reshape(self._template.body_inertia, (-1, 3, 3))
        friction = np.repeat(parameters.friction[:, None], self._template.shape_count, axis=1)
        for array, rows in (
            (model.shape_material_mu, friction),
            (model.body_mass, fields["body_mass"][:, 1:]),
            (model.body_com, fields["body_ipos"][:, 1:]),
            (model.body_inertia, inertia * parameters.mass_scale[..., None, None]),
            (model.mujoco.actuator_gainprm, fields["actuator_gainprm"]),
            (model.mujoco.actuator_biasprm, fields["actuator_biasprm"]),
        ):
            self._assign_rows(array, ids, rows)
        flags = newton.ModelFlags
        bodies = flags.SHAPE_PROPERTIES | flags.BODY_INERTIAL_PROPERTIES
        self._solver.notify_model_changed(bodies | flags.ACTUATOR_PROPERTIES)

    def set_motors(self, ids: Ids, motors: MotorParameters) -> None:
        model, fields = self._newton, motor_fields(self.scene.model, motors)
        for array, name in (
            (model.joint_friction, "dof_frictionloss"),
            (model.joint_damping, "dof_damping"),
            (model.joint_armature, "dof_armature"),
            (model.mujoco.actuator_forcerange, "actuator_forcerange"),
        ):
            self._assign_rows(array, ids, fields[name])
        flags = newton.ModelFlags
        self._solver.notify_model_changed(flags.JOINT_DOF_PROPERTIES | flags.ACTUATOR_PROPERTIES)

    def _servo_inputs(self, index: int) -> tuple[Any, Any, Any]:
        state, shape = self._states[index % 2], (self.num_envs, -1)
        q, qd, targets = state.joint_q, state.joint_qd, self._control.mujoco.ctrl
        return q.reshape(shape), qd.reshape(shape), targets.reshape(shape)

    def _substep(self, index: int) -> None:
        before, after = self._states[index % 2], self._states[1 - index % 2]
        self._solver.step(before, after, self._control, None, self.scene.model.opt.timestep)
        # A graph always starts from the same buffer, so an odd count must end there too.
        if index == self.scene.physics.substeps - 1 and after is not self._states[0]:
            self._states[0].assign(after)

    def write(self, qpos: Any, qvel: Any, targets: Any) -> None:
        q, qd, com = self._by_env
        wp.copy(q, qpos)
        wp.copy(qd, qvel)
        wp.copy(self._control.mujoco.ctrl, targets.flatten())
        wp.launch(kernels.root_to_newton, self.num_envs, [com, q, qd])

    def read(self, qpos: Any, qvel: Any) -> None:
        q, qd, com = self._by_env
        wp.copy(qpos, q)
        wp.copy(qvel, qd)
        wp.launch(kernels.root_from_newton, self.num_envs, [com, qpos, qvel])

    def solver_bodies(self) -> list[int]:
        # Each body has one joint at most, so the order of bodies settles that of joints.
        names = [label.rpartition("/")[2] for label in body_labels(self.scene)]
        theirs = [label.rpartition("/")[2] for label in self._template.body_label]
        require_order("Newton", names, theirs)
        imported = self._solver.mjc_body_to_newton.numpy()[0].tolist()
        return [imported.index(body) for body in range(len(names))]

    @cached_property
    def _by_env(self) -> list[Any]:
        arrays = (self._states[0].joint_q, self._states[0].joint_qd, self._newton.body_com)
        return [array.reshape((self.num_envs, -1)) for array in arrays]


def _finalize_sharing_heightfields(builder: Any) -> Any:
    """Build the model without a copy of the terrain for each world.

    `finalize` makes those for Newton's own collision pipeline, which is not used, so it is shown a
    tiny grid. `SolverMuJoCo` reads `shape_source` later, and keeps equal grids once. Each world
    still has a ground shape of its own, which holds its friction.
    """
    sources = list(builder.shape_source)
    tiny = newton.Heightfield(data=np.zeros((2, 2), np.float32), nrow=2, ncol=2)
    builder.shape_source[:] = [tiny if isinstance(s, newton.Heightfield) else s for s in sources]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Heightfield-vs-heightfield")  # No two worlds meet.
        model = builder.finalize()
    model.shape_source = sources
    return model


class NewtonBackend(WarpBackend):
    worlds_type = NewtonWorlds


class NewtonBareStep(WarpBareStep):
    worlds_type = NewtonWorlds
