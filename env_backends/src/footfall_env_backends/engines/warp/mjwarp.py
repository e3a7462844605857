"""MuJoCo Warp, on CUDA or the CPU."""

from typing import Any

import mujoco_warp
import warp as wp

from footfall_env_backends.catalogue import MJWARP
from footfall_env_backends.common.model_fields import (
    MOTOR_FIELDS,
    RANDOMISED_FIELDS,
    motor_fields,
    randomised_fields,
)
from footfall_env_backends.engines.warp.backend import WarpBackend, WarpBareStep
from footfall_env_backends.engines.warp.worlds import WarpWorlds
from footfall_env_core.backend import Ids, MotorParameters, Parameters
from footfall_env_core.errors import UnsupportedError

# `set_const` derives these from masses. Unless each world has its own, all get the first's.
_DERIVED_FIELDS = (
    *("body_subtreemass", "body_invweight0", "dof_invweight0"),
    *("tendon_invweight0", "actuator_acc0"),
)


class MjwarpWorlds(WarpWorlds):
    capabilities = MJWARP

    def _load(self) -> None:
        sizes = dict.fromkeys(RANDOMISED_FIELDS + MOTOR_FIELDS + _DERIVED_FIELDS, self.num_envs)
        try:
            self.model = mujoco_warp.put_model(self.scene.model, batch_sizes=sizes)
        except NotImplementedError as error:
            raise UnsupportedError(f"MuJoCo Warp refuses this scene: {error}") from None

    def _allocate(self, contacts: int, rows: int) -> None:
        model, worlds = self.scene.model, self.num_envs
        self.data = mujoco_warp.make_data(model, nworld=worlds, nconmax=contacts, njmax=rows)

    def _apply(self, ids: Ids, parameters: Parameters) -> None:
        self._set_fields(ids, randomised_fields(self.scene.model, parameters))

    def set_motors(self, ids: Ids, motors: MotorParameters) -> None:
        self._set_fields(ids, motor_fields(self.scene.model, motors))

    def _set_fields(self, ids: Ids, fields: dict[str, Any]) -> None:
        for name, rows in fields.items():
            self._assign_rows(getattr(self.model, name), ids, rows)
        mujoco_warp.set_const(self.model, self.data, restore=False)

    def _servo_inputs(self, index: int) -> tuple[Any, Any, Any]:
        return self.data.qpos, self.data.qvel, self.data.ctrl

    def _substep(self, index: int) -> None:
        mujoco_warp.step(self.model, self.data)

    def write(self, qpos: Any, qvel: Any, targets: Any) -> None:
        wp.copy(self.data.qpos, qpos)
        wp.copy(self.data.qvel, qvel)
        wp.copy(self.data.ctrl, targets)

    def read(self, qpos: Any, qvel: Any) -> None:
        wp.copy(qpos, self.data.qpos)
        wp.copy(qvel, self.data.qvel)

    def solver_bodies(self) -> list[int]:
        return list(range(1, self.scene.model.nbody))


class MjwarpBackend(WarpBackend):
    worlds_type = MjwarpWorlds


class MjwarpBareStep(WarpBareStep):
    worlds_type = MjwarpWorlds
