"""Rewrites MuJoCo Warp's servos before each substep, as `common.motors` does on the host."""

from typing import Any

import numpy as np
import warp as wp

from footfall_env_backends.engines.warp import kernels
from footfall_env_core.physics import STALL_RATIO
from footfall_env_core.scene import Scene


class Servos:
    """Applies latency and the torque-speed limit. A task with neither launches nothing."""

    def __init__(self, scene: Scene, num_envs: int) -> None:
        shape = (num_envs, len(scene.joint_names))
        self._dt = scene.model.opt.timestep
        self.is_late = False  # A graph must be captured anew once this is set.
        self.earlier, self._arriving = wp.zeros(shape, float), wp.zeros(shape, float)
        self.delay_s = wp.zeros(num_envs, float)
        # The model's own kd is overwritten while a motor is on its torque-speed line.
        self.kd = wp.array(np.broadcast_to(-scene.model.actuator_biasprm[:, 2], shape), float)
        self._speed = None if scene.no_load_speed is None else wp.array(scene.no_load_speed, float)

    def prepare(self, substep: int, model: Any, qpos: Any, qvel: Any, targets: Any) -> None:
        if self.is_late:
            if substep == 0:
                wp.copy(self._arriving, targets)
            late = [self._arriving, self.earlier, self.delay_s, float(substep), self._dt]
            wp.launch(kernels.blend_targets, targets.shape, [*late, targets])
        if self._speed is not None:
            motors = [self.kd, self._speed, STALL_RATIO, model.actuator_forcerange]
            arguments = [qpos, qvel, targets, *motors, model.actuator_biasprm]
            wp.launch(kernels.limit_speed, targets.shape, arguments)
