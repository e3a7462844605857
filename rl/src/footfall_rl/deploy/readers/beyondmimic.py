"""Reads a model as BeyondMimic's motion_tracking_controller does.

This follows its source of March 2026. It builds its plain observations in a closed library, so
their names and meanings are taken from its training code.
"""

from pathlib import Path

import numpy as np

from footfall_rl.deploy.readers.robot import Array, Controller, Robot, about, heading, matrix

_OUTPUTS = ("actions", "joint_pos", "joint_vel", "body_pos_w", "body_quat_w")


class BeyondMimicController(Controller):
    def __init__(self, robot: Robot, path: Path) -> None:
        super().__init__(robot, path)
        metadata = self._model.get_modelmeta().custom_metadata_map
        lists = {key: text.split(",") for key, text in metadata.items()}
        self._joints, self._terms = robot.motors(lists["joint_names"]), lists["observation_names"]
        self._anchor = metadata["anchor_body_name"]
        self._anchor_index = lists["body_names"].index(self._anchor)
        robot.kp[self._joints], robot.kd[self._joints], self._default_pose, self._scale = (
            np.array(lists[key], float)
            for key in ("joint_stiffness", "joint_damping", "default_joint_pos", "action_scale")
        )
        # The clip comes out of the model, so it is first run on zeros. That sets the last action.
        self._time_step = 0
        self._run(np.zeros(self._model.get_inputs()[0].shape))
        (here, facing), (there, wanted) = robot.pose(self._anchor), self._reference_anchor()
        self.turn = heading(facing) - heading(wanted)
        self.shift = here - about("z", self.turn) @ there

    def step(self, stick: Array) -> None:
        self.frame = self._time_step - 1  # The observation holds what the last run gave.
        sensed = self._sense()
        self._run(np.concatenate([sensed[name] for name in self._terms])[None])
        target = self._default_pose + self._scale * self._outputs["actions"]
        self.robot.target[self._joints] = target

    def _run(self, obs: Array) -> None:
        inputs = {"obs": obs, "time_step": [[self._time_step]]}
        feed = {name: np.array(values, np.float32) for name, values in inputs.items()}
        outputs = self._model.run(_OUTPUTS, feed)
        self._outputs = {name: batch[0] for name, batch in zip(_OUTPUTS, outputs, strict=True)}
        self._time_step += 1

    def _sense(self) -> dict[str, Array]:
        robot, outputs, turn = self.robot, self._outputs, about("z", self.turn)
        (here, facing), (there, wanted) = robot.pose(self._anchor), self._reference_anchor()
        return {
            "command": np.concatenate([outputs["joint_pos"], outputs["joint_vel"]]),
            "motion_anchor_pos_b": facing.T @ (turn @ there + self.shift - here),
            "motion_anchor_ori_b": (facing.T @ turn @ wanted)[:, :2].ravel(),
            "base_lin_vel": robot.rotation.T @ robot.qvel[:3],
            "base_ang_vel": robot.gyro,
            "projected_gravity": robot.rotation.T @ (0, 0, -1),
            "joint_pos": robot.angles[self._joints] - self._default_pose,
            "joint_vel": robot.speeds[self._joints],
            "actions": outputs["actions"],
        }

    def _reference_anchor(self) -> tuple[Array, Array]:
        outputs, index = self._outputs, self._anchor_index
        return outputs["body_pos_w"][index], matrix(outputs["body_quat_w"][index])
