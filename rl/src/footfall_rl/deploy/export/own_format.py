"""Our own format: the bare actor as ONNX, with all that a controller needs to run it."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from footfall_env_core.env.factory import make
from footfall_env_core.errors import RunError
from footfall_env_core.settings import is_plain
from footfall_env_core.system.progress import phase
from footfall_env_core.term import Observation, Term
from footfall_rl.deploy.export.interface import Interface, to_npz
from footfall_rl.deploy.export.onnx_model import to_onnx
from footfall_rl.deploy.export.writing import write_files
from footfall_rl.deploy.readers.robot import open_model
from footfall_rl.nn.memory import mean_action, memory_size
from footfall_rl.runs.policy import TrainedPolicy

if TYPE_CHECKING:
    from footfall_env_core.env.array_env import ArrayEnv

FORMAT_VERSION = 1
METADATA_KEY = "footfall"
_CHECKED_ENVS, _CHECKED_STEPS = 7, 20
_LARGEST_ERROR = 1e-4
# The model has the second of each only if the actor has memory.
_INPUTS, _OUTPUTS = ("obs", "memory"), ("actions", "next_memory")

Inputs = tuple[Tensor, ...]


def export_policy(policy: TrainedPolicy, files: dict[str, Path]) -> float:
    """Write the "model", "metadata", "scene" and any "clips". Returns the model's largest error."""
    task = policy.config.env
    task = task.for_evaluation() if task.evaluation else task
    with make(task, num_envs=_CHECKED_ENVS, threads=1) as env, phase("Exporting"):
        interface = Interface(policy, env)
        actor = interface.actor
        seen = _rollout_inputs(actor, env)
        metadata = json.dumps(_describe(interface, files), indent=1)
        inputs = dict(zip(_INPUTS, seen[0], strict=False))
        model = to_onnx(actor, inputs, _OUTPUTS[: len(inputs)], {METADATA_KEY: metadata})
        error = largest_error(model, actor, [*seen, tuple(part[:1] for part in seen[-1])])
        if not error <= _LARGEST_ERROR:
            raise RunError(f"the ONNX model's outputs are off by {error:.2g}. Nothing was written.")
        contents = {"model": model, "metadata": metadata.encode(), "scene": env.scene.xml.encode()}
        if interface.clips:
            contents["clips"] = to_npz(interface.reference())
    write_files({files[part]: content for part, content in contents.items()})
    return error


def _rollout_inputs(actor: nn.Module, env: "ArrayEnv") -> list[Inputs]:
    """What the actor is given at each step of a short rollout."""
    obs, memory = env.reset(), torch.zeros(env.num_envs, memory_size(actor))
    seen: list[Inputs] = []
    for _ in range(_CHECKED_STEPS):
        values = torch.from_numpy(obs["actor"])
        seen.append((values, memory) if memory_size(actor) else (values,))
        action, memory = mean_action(actor, values, memory)
        obs = env.step(action.numpy()).obs
    return seen


def largest_error(model: bytes, actor: nn.Module, batches: list[Inputs]) -> float:
    session = open_model(model)
    gaps = []
    for inputs in batches:
        feed = {name: part.numpy() for name, part in zip(_INPUTS, inputs, strict=False)}
        expected = actor(*inputs) if memory_size(actor) else [actor(*inputs)]
        gaps.append(np.hstack(session.run(None, feed)) - np.hstack(expected))
    return float(np.abs(np.concatenate(gaps)).max())


def _describe(interface: Interface, files: dict[str, Path]) -> dict[str, Any]:
    policy, scene, spec = interface.policy, interface.scene, interface.spec
    described = {
        "format_version": FORMAT_VERSION,
        "task": Path(policy.config.task).name,
        "algo": Path(policy.config.algo).name,
        "env_steps": policy.env_steps,
        "scene": files["scene"].name,
        "control_dt": spec.control_dt,
        "joint_names": spec.joint_names,
        "joint_limits": [
            model_range.tolist() if is_limited else None
            for model_range, is_limited in zip(
                scene.model.jnt_range[1:], scene.model.jnt_limited[1:], strict=True
            )
        ],
        "imu_body": scene.body_names[0],
        "default_pose": scene.default_pose.tolist(),
        "standing_height": float(scene.standing_qpos[2]),
        "kp": interface.kp.tolist(),
        "kd": interface.kd.tolist(),
        "torque_limit": scene.model.actuator_forcerange[:, 1].tolist(),
        "action_scale": interface.action_scale.tolist(),
        "action_limit": spec.action_limit,
        "observations": [
            {"name": name, "width": width, **_describe_observation(interface.observations[name])}
            for name, width in spec.observations["actor"].items()
        ],
        # These drive what is observed, such as the gait clock, or shift the joint targets.
        "events": {
            name: {"on": event.on, **_describe_term(event)}
            for name, event in interface.events.items()
            if event.on in ("step", "action")
        },
    }
    if interface.clock:
        described["clock"] = interface.clock._asdict()
    if interface.clips:
        described["motion"] = {
            "file": files["clips"].name,
            "anchor_body": interface.anchor_body,
            "bodies": interface.tracked_bodies,
            "clips": [
                {"name": name, "first_frame": frames.start, "frames": len(frames)}
                for name, frames in interface.clips.items()
            ],
        }
    if size := memory_size(interface.actor):
        described["memory"] = {"size": size, "input": _INPUTS[1], "output": _OUTPUTS[1]}
    return described


def _describe_observation(term: Observation) -> dict[str, Any]:
    stacked = {"history": term.history} if term.history > 1 else {}
    late = {"delay": term.delay_range} if any(term.delay_range) else {}
    return _describe_term(term) | stacked | late


def _describe_term(term: Term) -> dict[str, Any]:
    parameters = {
        name: value.tolist() if isinstance(value, np.ndarray) else value
        for name, value in term.parameters.items()
    }
    return {
        "function": term.function.__name__,
        "parameters": {name: value for name, value in parameters.items() if is_plain(value)},
    }
