"""Writes a policy as ONNX, with all that a controller needs to run it."""

import json
import logging
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn

from footfall_env_core.env.factory import make
from footfall_env_core.errors import RunError
from footfall_env_core.settings import is_plain
from footfall_env_core.system.files import atomic_write
from footfall_env_core.system.progress import phase
from footfall_env_core.term import Observation, Term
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


def export_policy(policy: TrainedPolicy, path: Path) -> float:
    """Write the model, its metadata and its scene. Returns the largest error in an output."""
    task = policy.config.env
    task = task.for_evaluation() if task.evaluation else task
    with make(task, num_envs=_CHECKED_ENVS, threads=1) as env, phase("Exporting"):
        actor = policy.actor(env.spec)
        seen = _rollout_inputs(actor, env)
        described = describe(policy, env, path.with_suffix(".xml").name)
        if size := memory_size(actor):
            described["memory"] = {"size": size, "input": _INPUTS[1], "output": _OUTPUTS[1]}
        metadata = json.dumps(described, indent=1)
        model = to_onnx(actor, seen[0], {METADATA_KEY: metadata})
        error = largest_error(model, actor, [*seen, tuple(part[:1] for part in seen[-1])])
        if not error <= _LARGEST_ERROR:
            raise RunError(f"the ONNX model's outputs are off by {error:.2g}. Nothing was written.")
        files = {".xml": env.scene.xml.encode(), ".json": metadata.encode(), ".onnx": model}
    for suffix, content in files.items():
        with atomic_write(path.with_suffix(suffix)) as file:
            file.write(content)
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


def to_onnx(actor: nn.Module, example: Inputs, metadata: dict[str, str]) -> bytes:
    # The exporter has remarks on its own internals, and none that a user could act on.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            actor,
            example,
            input_names=_INPUTS[: len(example)],
            output_names=_OUTPUTS[: len(example)],
            dynamic_shapes=({0: "batch"},) * len(example),
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.model.metadata_props.update(metadata)
    return bytes(program.model_proto.SerializeToString())


def largest_error(model: bytes, actor: nn.Module, batches: list[Inputs]) -> float:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    gaps = []
    for inputs in batches:
        feed = {name: part.numpy() for name, part in zip(_INPUTS, inputs, strict=False)}
        expected = actor(*inputs) if memory_size(actor) else [actor(*inputs)]
        gaps.append(np.hstack(session.run(None, feed)) - np.hstack(expected))
    return float(np.abs(np.concatenate(gaps)).max())


def describe(policy: TrainedPolicy, env: "ArrayEnv", scene_file: str) -> dict[str, Any]:
    scene, spec, trained = env.scene, env.spec, policy.config.env
    return {
        "format_version": FORMAT_VERSION,
        "task": Path(policy.config.task).name,
        "algo": Path(policy.config.algo).name,
        "env_steps": policy.env_steps,
        "scene": scene_file,
        "control_dt": spec.control_dt,
        "joint_names": spec.joint_names,
        "default_pose": scene.default_pose.tolist(),
        "standing_height": float(scene.standing_qpos[2]),
        "kp": scene.model.actuator_gainprm[:, 0].tolist(),
        "kd": (-scene.model.actuator_biasprm[:, 2]).tolist(),
        "torque_limit": scene.model.actuator_forcerange[:, 1].tolist(),
        "action_scale": env.action_scale.tolist(),
        "action_limit": spec.action_limit,
        "observations": [
            {"name": name, "width": width, **_describe_observation(trained.observations[name])}
            for name, width in spec.observations["actor"].items()
        ],
        # These drive what is observed, such as the gait clock, or shift the joint targets.
        "events": {
            name: {"on": event.on, **_describe_term(event)}
            for name, event in trained.events.items()
            if event.enabled and event.on in ("step", "action")
        },
    }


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
