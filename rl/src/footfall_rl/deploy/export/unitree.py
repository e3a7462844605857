"""The policy folder that the controllers of unitree_rl_mjlab and unitree_rl_lab load.

The model must suit ONNX Runtime 1.22, which they bundle. Given a folder of such folders, they take
the last by name. unitree_rl_lab takes only walkers, since it reads clips in another way.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
import yaml

from footfall_env_core.clips.clip import npz_bytes
from footfall_env_core.errors import UnsupportedError, listed
from footfall_rl.deploy.export.graph import ControllerGraph
from footfall_rl.deploy.export.interface import SIGNATURE, VERDICT_KEY, Interface
from footfall_rl.deploy.export.onnx_model import to_onnx
from footfall_rl.deploy.export.stick import Stick, as_words
from footfall_rl.deploy.readers.robot import Reader
from footfall_rl.deploy.readers.unitree import BLANKS_BELOW, UnitreeController

_MODEL, _CONFIG = "exported/policy.onnx", "params/deploy.yaml"
_SENSED = {
    "ang_vel": "base_ang_vel",
    "gravity": "projected_gravity",
    "joint_offsets": "joint_pos_rel",
    "joint_vel": "joint_vel_rel",
    "output": "last_action",
}
_WALKING = _SENSED | {"command": "velocity_commands", "phase": "gait_phase"}
_TRACKING = {"reference": "motion_command", "anchor_orientation": "motion_anchor_ori_b"} | _SENSED

_SIDES = ("left", "right")
_LEG = ("hip_pitch", "hip_roll", "hip_yaw", "knee", "ankle_pitch", "ankle_roll")
_SHOULDER = ("shoulder_pitch", "shoulder_roll", "shoulder_yaw")
_ARM = (*_SHOULDER, "elbow", "wrist_roll", "wrist_pitch", "wrist_yaw")
# The joints in the order of the robots' motors.
_GO2 = [f"{leg}_{j}_joint" for leg in ("FR", "FL", "RR", "RL") for j in ("hip", "thigh", "calf")]
_G1 = [
    *(f"{side}_{joint}_joint" for side in _SIDES for joint in _LEG),
    *(f"waist_{axis}_joint" for axis in ("yaw", "roll", "pitch")),
    *(f"{side}_{joint}_joint" for side in _SIDES for joint in _ARM),
]


def build(interface: Interface, clips: Sequence[str], stick: Stick | None) -> dict[str, bytes]:
    """Each file, by its path within the folder."""
    motors = _motors(interface)
    if clips:
        _check_tracking(interface)
    graph = ControllerGraph(interface, _TRACKING if clips else _WALKING, stick)
    obs = {"obs": torch.zeros(1, graph.width)}
    files = {_MODEL: to_onnx(graph, obs, ["actions"], {}, for_controller=True)}
    files |= {_clip_path(name): _clip_file(interface, name) for name in clips}
    config = {
        # The controller reads none of our own keys.
        "footfall_policy": interface.origin,
        "footfall_notes": stick_notes(interface, stick),
        **_config(interface, graph, motors, stick),
        "footfall_files": [_CONFIG, *files],
    }
    text = yaml.safe_dump(config, default_flow_style=None, sort_keys=False)
    return files | {_CONFIG: f"# {SIGNATURE}\n{text}".encode()}


def with_verdict(files: dict[str, bytes], verdict: Mapping[str, Any]) -> dict[str, bytes]:
    """The files, with the verdict of the robust table added to deploy.yaml."""
    text = yaml.safe_dump({VERDICT_KEY: verdict}, default_flow_style=None, sort_keys=False)
    return files | {_CONFIG: files[_CONFIG] + text.encode()}


def readers(path: Path, clip: str | None) -> dict[str, Reader]:
    """The readers of this folder, by the names of the controllers whose rules each follows."""
    read = partial(UnitreeController, folder=path)
    if clip is not None:
        return {"unitree_rl_mjlab": partial(read, motion_file=path / _clip_path(clip))}
    return {name: partial(read, blanks_below=norm) for name, norm in BLANKS_BELOW.items()}


def stick_notes(interface: Interface, stick: Stick | None) -> list[str]:
    if stick is None or (ranges := interface.command_ranges) is None:
        return []
    limits, note = ranges[:, 1], f"At full stick it is asked for {as_words(stick.full)}."
    if stick.least[0] > -stick.full[0]:
        note += f" Backwards it stops at {-stick.least[0]:.3g} m/s."
    if (limits > stick.full + 1e-6).any():
        note += f" --full-stick may ask for up to {as_words(limits)}."
    elif any(path.endswith(".limits") for path in interface.policy.reached):
        note += " That is as far as its curriculum had come."
    return [note]


def _motors(interface: Interface) -> list[str]:
    scene = interface.scene
    joints = set(scene.joint_names)
    motors = max(_GO2, _G1, key=lambda names: len(joints.intersection(names)))
    if different := sorted(joints.symmetric_difference(motors)):
        raise UnsupportedError(
            f"its robot is neither Go2 nor G1 with 29 joints, and differs in {listed(different)}"
        )
    if Path(scene.robot.model).stem == "go1":
        raise UnsupportedError("Go1 has Go2's joint names, but the controller cannot drive it")
    if motors is _G1 and (root := scene.body_names[0]) != "pelvis":
        raise UnsupportedError(f"G1's IMU is in the pelvis, and this model's base is {root!r}")
    return motors


def _check_tracking(interface: Interface) -> None:
    # The controller passes a clip's joints on without its map, and finds the waist by index.
    if list(interface.scene.joint_names) != _G1:
        raise UnsupportedError("it tracks clips only on G1, with joints in the motors' order")
    if interface.anchor_body != "torso_link":
        raise UnsupportedError(f"its anchor is {interface.anchor_body!r}, not 'torso_link'")
    if not math.isclose(dt := interface.spec.control_dt, 0.02):
        raise UnsupportedError(f"its control_dt is {dt:g} s, and clips are played at 0.02")


def _config(
    interface: Interface, graph: ControllerGraph, motors: list[str], stick: Stick | None
) -> dict[str, Any]:
    joints, default_pose = interface.scene.joint_names, interface.scene.default_pose
    in_motor_order = [joints.index(name) for name in motors]
    terms: dict[str, dict[str, Any]] = {
        # Older versions of the controller take no null for a scale.
        term: {"params": {}, "clip": None, "scale": [1.0] * width, "history_length": history}
        for term, history, width in graph.inputs.values()
    }
    commands = {}
    if stick is not None:
        terms["velocity_commands"]["scale"] = stick.scale.tolist()
        axes = zip(("lin_vel_x", "lin_vel_y", "ang_vel_z"), stick.ranges.tolist(), strict=True)
        commands["base_velocity"] = {"ranges": dict(axes)}
    if "gait_phase" in terms and interface.clock:
        terms["gait_phase"]["params"] = {"period": 1 / interface.clock.frequency_hz}
    action = {"scale": interface.action_scale.tolist(), "offset": default_pose.tolist()}
    clip = interface.joint_limits.tolist() if interface.clips_targets else None
    return {
        "joint_ids_map": [motors.index(name) for name in joints],
        "step_dt": interface.spec.control_dt,
        "stiffness": interface.kp[in_motor_order].tolist(),
        "damping": interface.kd[in_motor_order].tolist(),
        "default_joint_pos": default_pose.tolist(),
        "commands": commands,
        "actions": {"JointPositionAction": action | {"clip": clip, "joint_ids": None}},
        "observations": terms,
    }


def _clip_path(name: str) -> str:
    return f"params/{name}.npz"


def _clip_file(interface: Interface, name: str) -> bytes:
    """A clip's npz. The controller reads only the first body, and takes it for the pelvis."""
    clip = interface.reference(interface.clips[name])
    pelvis = {"body_pos_w": clip["root_pos"][:, None], "body_quat_w": clip["root_quat"][:, None]}
    return npz_bytes({"joint_pos": clip["joint_pos"], "joint_vel": clip["joint_vel"]} | pelvis)
