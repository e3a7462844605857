"""The single model, with its clip inside, that BeyondMimic's controller and RoboJuDo load."""

import json
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from footfall_env_core.errors import InputError, UnsupportedError, listed
from footfall_env_core.state import Values
from footfall_rl.deploy.export.graph import ControllerGraph
from footfall_rl.deploy.export.interface import SIGNATURE, VERDICT_KEY, Interface
from footfall_rl.deploy.export.onnx_model import to_onnx
from footfall_rl.deploy.readers.beyondmimic import BeyondMimicController
from footfall_rl.deploy.readers.robot import Reader

# RoboJuDo reads no names. It gives these in this order, with or without the estimated two.
_FIXED_ORDER = {
    "reference": "command",
    "anchor_position": "motion_anchor_pos_b",
    "anchor_orientation": "motion_anchor_ori_b",
    "lin_vel": "base_lin_vel",
    "ang_vel": "base_ang_vel",
    "joint_offsets": "joint_pos",
    "joint_vel": "joint_vel",
    "output": "actions",
}
_ESTIMATED = {"anchor_position", "lin_vel"}
_TERMS = _FIXED_ORDER | {"gravity": "projected_gravity"}
_CLIP = ("joint_pos", "joint_vel", "body_pos_w", "body_quat_w", "body_lin_vel_w", "body_ang_vel_w")


class _WithClip(nn.Module):
    def __init__(self, graph: ControllerGraph, clip: Mapping[str, Values]) -> None:
        super().__init__()
        self.policy, self._clip = graph, [torch.tensor(clip[key]) for key in _CLIP]

    def forward(self, obs: Tensor, time_step: Tensor) -> tuple[Tensor, ...]:
        step, last = time_step[0].long(), len(self._clip[0]) - 1
        # The step keeps rising, and the observation holds the frame that the last call gave.
        frame, observed = step.clamp(0, last), (step - 1).clamp(0, last)
        # Controllers fetch the first frame with an observation of zeros, and keep what comes back
        # as the last action. In training that starts at zero.
        actions = self.policy(obs, observed) * (obs.abs().sum() > 0)
        return actions, *(table.index_select(0, frame) for table in self._clip)


def build(interface: Interface, clips: Sequence[str]) -> bytes:
    if reasons := _obstacles(interface):
        raise UnsupportedError("; ".join(reasons))
    frames = interface.clips[clips[0]]
    graph = ControllerGraph(interface, _TERMS, clip=frames)
    if len(clips) > 1:
        raise InputError(f"the model holds one clip. Choose with --clip from: {listed(clips, 30)}.")
    if set(graph.inputs) not in (set(_FIXED_ORDER), set(_FIXED_ORDER) - _ESTIMATED):
        warnings.warn("RoboJuDo cannot run this model: its observations are fixed.", stacklevel=2)
    lists: dict[str, Iterable[object]] = {
        "joint_names": interface.spec.joint_names,
        "joint_stiffness": interface.kp.tolist(),
        "joint_damping": interface.kd.tolist(),
        "default_joint_pos": interface.default_pose.tolist(),
        "action_scale": interface.action_scale.tolist(),
        "command_names": ["motion"],
        "observation_names": [part.term for part in graph.inputs.values()],
        "observation_history_lengths": [part.history for part in graph.inputs.values()],
        "anchor_body_name": [interface.anchor_body],
        "body_names": interface.tracked_bodies,
    }
    metadata = {key: ",".join(map(str, values)) for key, values in lists.items()}
    return to_onnx(
        _WithClip(graph, interface.reference(frames)),
        {"obs": torch.zeros(1, graph.width), "time_step": torch.zeros(1, 1)},
        ["actions", *_CLIP],
        metadata | {"run_path": f"{SIGNATURE}: {interface.origin}"},
        for_controller=True,
    )


def with_verdict(model: bytes, verdict: Mapping[str, Any]) -> bytes:
    """The model, with the verdict of the robust table added to its metadata, as JSON."""
    parsed = onnx.load_from_string(model)
    parsed.metadata_props.add(key=VERDICT_KEY, value=json.dumps(verdict))
    return bytes(parsed.SerializeToString())


def readers(path: Path, clip: str | None) -> dict[str, Reader]:
    """The reader of this model, by the name of the controller whose rules it follows."""
    return {"motion_tracking_controller": partial(BeyondMimicController, path=path)}


def _obstacles(interface: Interface) -> list[str]:
    if interface.motion is None:
        return ["it tracks no clip"]
    names = (*interface.spec.joint_names, *interface.tracked_bodies)
    reasons = [f"the name {name!r} has a comma" for name in names if "," in name]
    if not math.isclose(dt := interface.spec.control_dt, 0.02):
        reasons.append(f"its control_dt is {dt:g} s, and the controller steps at 0.02")
    # RoboJuDo keeps none, and the code that would stack it in the other controller is closed.
    stacked = [name for name, term in interface.observations.items() if term.history > 1]
    return reasons + [f"the observation {name!r} has a history" for name in stacked]
