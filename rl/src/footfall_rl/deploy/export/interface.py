"""What a trained policy reads, and how its actions become torques. Every format describes this."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from footfall_env_core.env.array_env import ArrayEnv
from footfall_env_core.state import Values, robot_constants
from footfall_env_core.task.commands import command_ranges
from footfall_env_core.term import enabled, with_role
from footfall_env_core.terms.velocity import STANDS_BELOW
from footfall_rl.runs.policy import TrainedPolicy

SIGNATURE = "Written by footfall export"
VERDICT_KEY = "footfall_robustness"
_ROUNDING = 1e-4  # rad


class Clock(NamedTuple):
    """The rule of `gait.advance_clock` and `gait.clock`."""

    frequency_hz: float
    braking_cycles: int
    rest_below: float = STANDS_BELOW


class Interface:
    def __init__(self, policy: TrainedPolicy, env: ArrayEnv) -> None:
        """`env` runs the policy's task, or its evaluation."""
        self.policy, self.scene, self.spec = policy, env.scene, env.spec
        self.actor = policy.actor(env.spec)
        trained, model = policy.task, env.scene.model
        self.observations = {n: trained.observations[n] for n in env.spec.observations["actor"]}
        self.events = enabled(trained.events)
        self.action_scale: Values = env.action_scale
        self.action_bounds: Values = env.action_bounds
        # A controller knows only the motors, and their angles only as its encoders read them.
        motors = env.scene.motor_joints
        self.encoder_offset: Values = env.scene.stated("encoder_offset", 0.0)[motors]
        limits = robot_constants(env.scene)[0]["joint_limits"][motors].astype(float)
        self.joint_limits: Values = limits + self.encoder_offset[:, None]
        self.default_pose: Values = env.scene.default_pose[motors]
        self.torque_limit: Values = model.actuator_forcerange[motors, 1]
        self.clips_targets = trained.actions.clip_targets
        self.kp: Values = model.actuator_gainprm[motors, 0]
        self.kd: Values = -model.actuator_biasprm[motors, 2]
        self.motion, self._env = env.motion, env

    @property
    def origin(self) -> str:
        """The policy's task, run and step, for someone who has only the exported files."""
        run, task = self.policy.checkpoint.resolve().parents[1].name, self.policy.config.task
        return f"{Path(task).name}, from the run {run} at step {self.policy.env_steps}"

    @property
    def clock(self) -> Clock | None:
        found = self._parameters("advances_clock")
        return Clock(found["frequency_hz"], found["braking_cycles"]) if found else None

    @property
    def command_ranges(self) -> Values | None:
        """(3, 2): the least and the greatest (vx, vy, yaw rate) that training reached."""
        return command_ranges(self.policy.task, self.scene)

    @property
    def lead_s(self) -> float | None:
        """The lead of `aim_at_reference`, or None unless actions are residuals on the reference."""
        return self._parameters("aims_at_reference").get("lead_s")

    @cached_property
    def clips(self) -> dict[str, range]:
        """Each clip's frames in `reference()`, under a name of its own that suits a file."""
        if self.motion is None:
            return {}
        clips, firsts = self.motion.clips, self.motion.reference.first_frames.tolist()
        names = [re.sub(r"\.(npz|csv|tsv|pkl)\b", "", Path(clip.name).name) for clip in clips]
        names = [re.sub(r"[^\w-]", "_", name) for name in names]
        if len({name.lower() for name in names}) < len(names):
            names = [f"{index}-{name}" for index, name in enumerate(names)]
        return {
            name: range(first, first + clip.frames)
            for name, first, clip in zip(names, firsts, clips, strict=True)
        }

    @property
    def tracked_bodies(self) -> list[str]:
        assert self.motion is not None
        return [self.scene.body_names[body] for body in self.motion.reference.bodies]

    @property
    def anchor_body(self) -> str:
        assert self.motion is not None
        return self.tracked_bodies[self.motion.reference.anchor]

    def reference(self, frames: range | None = None) -> dict[str, Values]:
        """The clips' arrays at `frames`, or at all frames. The bodies are the tracked ones."""
        assert self.motion is not None
        table = self.motion.reference
        arrays = {
            "root_pos": table.qpos[:, :3],
            "root_quat": table.qpos[:, 3:7],
            "joint_pos": table.qpos[:, 7 + self.scene.motor_joints],
            "joint_vel": table.qvel[:, 6 + self.scene.motor_joints],
            "body_pos_w": table.pos_w,
            "body_quat_w": table.quat_w,
            "body_lin_vel_w": table.lin_vel_w,
            "body_ang_vel_w": table.ang_vel_w,
        }
        rows = slice(None) if frames is None else slice(frames.start, frames.stop)
        return {key: np.ascontiguousarray(array[rows], np.float32) for key, array in arrays.items()}

    def clip_observations(self, frames: range) -> dict[str, Values]:
        """Each `from_clip` observation, with a row for each frame. This moves the env."""
        terms, env = with_role(self.observations, "from_clip"), self._env
        if not terms:
            return {}
        env.reset()
        rows = []
        for frame in frames:
            env.records["frame"][0] = frame
            env.program.run("observe", np.arange(1))
            rows.append(env.observations()["actor"][0].copy())
        widths = self.spec.observations["actor"]
        parts = np.split(np.array(rows), np.cumsum(list(widths.values()))[:-1], axis=1)
        tables = dict(zip(widths, parts, strict=True))
        # A history ends with the frame's own reading.
        return {name: np.split(tables[name], t.history, axis=1)[-1] for name, t in terms.items()}

    def _parameters(self, role: str) -> dict[str, Any]:
        """The parameters of the last event in this role. Empty if there is none."""
        events = list(with_role(self.events, role).values())
        return events[-1].parameters if events else {}


def overshoot_notes(interface: Interface, targets: Values) -> list[str]:
    """Say how far a run's targets, one step to a row, pass the limits, unless it clips them."""
    if interface.clips_targets:
        return []
    past = np.abs(targets - targets.clip(*interface.joint_limits.T))
    if past.max() <= _ROUNDING:
        return ["This run does not clip its targets. In the check, none passed a joint's limit."]
    joint = int(past.max(axis=0).argmax())
    torque = min(interface.kp[joint] * past.max(), interface.torque_limit[joint])
    return [
        f"This run does not clip its targets. They passed a joint's limit in "
        f"{(past > _ROUNDING).any(axis=1).mean():.1%} of the check's steps, at most by "
        f"{past.max():.2f} rad, which would press {interface.spec.joint_names[joint]} into its "
        f"stop with {torque:.1f} N m. A new run of its task clips them, and can --init from this."
    ]
