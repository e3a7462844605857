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
from footfall_env_core.term import Term
from footfall_rl.runs.policy import TrainedPolicy

if TYPE_CHECKING:
    from footfall_env_core.env.array_env import ArrayEnv

FORMAT_VERSION = 1
METADATA_KEY = "footfall"
_CHECKED_ENVS, _CHECKED_STEPS = 7, 20
_LARGEST_ERROR = 1e-4


def export_policy(policy: TrainedPolicy, path: Path) -> float:
    """Write the model, its metadata and its scene. Returns the largest error in an action."""
    task = policy.config.env
    task = task.for_evaluation() if task.evaluation else task
    with make(task, num_envs=_CHECKED_ENVS, threads=1) as env, phase("Exporting"):
        actor = policy.actor(env.spec)
        seen = [torch.from_numpy(env.reset()["actor"])]
        for _ in range(_CHECKED_STEPS):
            seen.append(torch.from_numpy(env.step(actor(seen[-1]).numpy()).obs["actor"]))
        metadata = json.dumps(describe(policy, env, path.with_suffix(".xml").name), indent=1)
        model = to_onnx(actor, seen[0], {METADATA_KEY: metadata})
        error = largest_error(model, actor, [*seen, seen[-1][:1]])
        if not error <= _LARGEST_ERROR:
            raise RunError(f"the ONNX model's actions are off by {error:.2g}. Nothing was written.")
        files = {".xml": env.scene.xml.encode(), ".json": metadata.encode(), ".onnx": model}
    for suffix, content in files.items():
        with atomic_write(path.with_suffix(suffix)) as file:
            file.write(content)
    return error


def to_onnx(actor: nn.Module, example: Tensor, metadata: dict[str, str]) -> bytes:
    # The exporter has remarks on its own internals, and none that a user could act on.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            actor,
            (example,),
            input_names=["obs"],
            output_names=["actions"],
            dynamic_shapes=({0: "batch"},),
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.model.metadata_props.update(metadata)
    return bytes(program.model_proto.SerializeToString())


def largest_error(model: bytes, actor: nn.Module, batches: list[Tensor]) -> float:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    gaps = [session.run(None, {"obs": obs.numpy()})[0] - actor(obs).numpy() for obs in batches]
    return float(np.abs(np.concatenate(gaps)).max())


def describe(policy: TrainedPolicy, env: "ArrayEnv", scene_file: str) -> dict[str, Any]:
    scene, spec, task = env.scene, env.spec, env.task
    return {
        "format_version": FORMAT_VERSION,
        "task": Path(policy.config.task).name,
        "algo": policy.config.algo,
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
            {"name": name, "width": width, **_describe_term(task.observations[name])}
            for name, width in spec.observations["actor"].items()
        ],
        # These drive what is observed, such as the gait clock, or shift the joint targets.
        "events": {
            name: {"on": event.on, **_describe_term(event)}
            for name, event in policy.config.env.events.items()
            if event.enabled and event.on in ("step", "action")
        },
    }


def _describe_term(term: Term) -> dict[str, Any]:
    parameters = {
        name: value.tolist() if isinstance(value, np.ndarray) else value
        for name, value in term.parameters.items()
    }
    return {
        "function": term.function.__name__,
        "parameters": {name: value for name, value in parameters.items() if is_plain(value)},
    }
