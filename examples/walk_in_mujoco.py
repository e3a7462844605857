"""Drives an exported walking policy in plain MuJoCo. It imports nothing of Footfall.

python walk_in_mujoco.py policy.onnx FORWARD SIDEWAYS TURN
"""

import json
import os
import sys
from pathlib import Path

import mujoco
import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read as onnxruntime loads.
import onnxruntime


def stack(term: dict, sensed: dict, readings: dict) -> np.ndarray:
    """One observation's `history`, oldest first. These sensors have no delay, so it is added."""
    history, (delay, _) = term.get("history", 1), term.get("delay", (0, 0))
    newest = np.array(sensed[term["name"]])
    frames = readings.setdefault(term["name"], [newest] * (history + delay))
    frames[:] = [*frames[1:], newest]
    return np.concatenate(frames[:history])


def tick(rule: dict, phase: float, command: list[float], dt: float) -> tuple[float, np.ndarray]:
    """The gait's next phase, and its clock. Below zero, the phase counts cycles left to brake."""
    phase += rule["frequency_hz"] * dt
    if np.linalg.norm(command) >= rule["rest_below"]:
        phase = phase % 1 - rule["braking_cycles"]
    elif phase >= 0:
        return phase % 1, np.zeros(2)
    return phase, np.array([np.sin(2 * np.pi * phase), np.cos(2 * np.pi * phase)])


def walk(policy: Path, command: list[float], seconds: float = 5.0) -> mujoco.MjData:
    session = onnxruntime.InferenceSession(policy)
    meta = json.loads(session.get_modelmeta().custom_metadata_map["footfall"])
    model = mujoco.MjModel.from_xml_path(str(policy.with_name(meta["scene"])))
    data = mujoco.MjData(model)
    default_pose, limit = np.array(meta["default_pose"]), np.array(meta["action_limit"])
    data.qpos[:] = [0, 0, meta["standing_height"], 1, 0, 0, 0, *default_pose]
    action, rotation, phase = np.zeros(model.nu), np.zeros(9), 0.0
    readings: dict[str, list[np.ndarray]] = {}
    inputs = {}
    if "memory" in meta:  # It is zero as an episode begins.
        inputs["memory"] = np.zeros((1, meta["memory"]["size"]), np.float32)

    while data.time < seconds:
        mujoco.mju_quat2Mat(rotation, data.qpos[3:7])
        # A biped's model keeps its own clock, and ignores this one.
        phase, clock = tick(meta["clock"], phase, command, meta["control_dt"])
        sensed = {
            "ang_vel": data.qvel[3:6],  # a gyroscope
            "gravity": -rotation[6:],  # straight down, in the base's frame
            "joint_offsets": data.qpos[7:] - default_pose,
            "joint_vel": data.qvel[6:],
            "last_action": action,
            "command": command,
            "clock": clock,
        }
        obs = np.concatenate([stack(term, sensed, readings) for term in meta["observations"]])
        inputs["obs"] = obs[None].astype(np.float32)
        outputs = session.run(None, inputs)
        action = outputs[0][0].clip(-limit, limit)
        if "memory" in meta:
            inputs["memory"] = outputs[1]
        # The scene's servos have the gains `kp` and `kd`, as a real robot's would be set.
        data.ctrl[:] = default_pose + meta["action_scale"] * action
        mujoco.mj_step(model, data, nstep=round(meta["control_dt"] / model.opt.timestep))
    return data


if __name__ == "__main__":
    end = walk(Path(sys.argv[1]), [float(word) for word in sys.argv[2:5]] or [0.5, 0.0, 0.0])
    print(
        "After {:.0f} s the base is at x={:.2f} y={:.2f} z={:.2f}".format(end.time, *end.qpos[:3])
    )
