"""Our own format: the bare actor as ONNX, with all that a controller needs to run it."""

import copy
import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from footfall_env_core.clips.clip import npz_bytes
from footfall_env_core.env.array_env import ArrayEnv
from footfall_env_core.errors import RunError
from footfall_env_core.scene.motors import without_limp_servos
from footfall_env_core.settings import is_plain
from footfall_env_core.state import Values
from footfall_env_core.system.outputs import write_outputs
from footfall_env_core.system.progress import phase
from footfall_env_core.term import Observation, Term, with_role
from footfall_rl.deploy.export.clocks import PHASE_OFFSET, WithOwnClock, own_clock_refusal
from footfall_rl.deploy.export.interface import Interface, overshoot_notes
from footfall_rl.deploy.export.onnx_model import to_onnx
from footfall_rl.deploy.readers.robot import open_model
from footfall_rl.nn.memory import mean_action, memory_size
from footfall_rl.runs.policy import TrainedPolicy

FORMAT_VERSION = 1
METADATA_KEY = "footfall"
_CHECKED_ENVS, _CHECKED_STEPS = 7, 100
_LARGEST_ERROR = 1e-4
# The model has the second of each only if it has memory.
_INPUTS, _OUTPUTS = ("obs", "memory"), ("actions", "next_memory")

Inputs = tuple[Tensor, ...]


class _Clipped(nn.Module):
    """An actor whose actions are clipped as the env clips them."""

    def __init__(self, actor: nn.Module, bounds: Values) -> None:
        super().__init__()
        self.actor, self.memory_size = actor, memory_size(actor)
        self._bounds = torch.tensor(bounds.T, dtype=torch.float32)

    def forward(self, obs: Tensor, memory: Tensor | None = None) -> Any:
        if memory is None:
            return torch.clamp(self.actor(obs), *self._bounds)
        actions, memory = self.actor(obs, memory)
        return torch.clamp(actions, *self._bounds), memory


def export_policy(
    policy: TrainedPolicy, files: dict[str, Path], external_clock: bool = False
) -> tuple[float, list[str]]:
    """Write the "model", "metadata", "scene" and any "clips".

    Returns the model's largest error, and notes for the user.
    """
    task = policy.task.for_evaluation() if policy.task.evaluation else policy.task
    with policy.config.make_env(task, num_envs=_CHECKED_ENVS) as env, phase("Exporting"):
        interface = Interface(policy, env)
        actor = interface.actor
        if interface.clips_targets:
            actor = _Clipped(actor, interface.action_bounds)
        brakes = interface.clock and interface.clock.braking_cycles
        if brakes and with_role(interface.observations, "clock") and not external_clock:
            actor = WithOwnClock(actor, interface)
            _check_own_clock(interface)
        seen, targets = _roll_out(interface.actor, actor, env)
        metadata = json.dumps(_describe(interface, actor, files), indent=1)
        inputs = dict(zip(_INPUTS, seen[0], strict=False))
        model = to_onnx(actor, inputs, _OUTPUTS[: len(inputs)], {METADATA_KEY: metadata})
        error = largest_error(model, actor, [*seen, tuple(part[:1] for part in seen[-1])])
        if not error <= _LARGEST_ERROR:
            raise RunError(f"the ONNX model's outputs are off by {error:.2g}. Nothing was written.")
        scene = without_limp_servos(env.scene.xml)
        contents = {"model": model, "metadata": metadata.encode(), "scene": scene.encode()}
        if interface.clips:
            contents["clips"] = npz_bytes(_clip_arrays(interface))
    write_outputs({files[part]: content for part, content in contents.items()})
    return error, overshoot_notes(interface, targets)


def _clip_arrays(interface: Interface) -> dict[str, Values]:
    """`Interface.reference`, in wxyz, and each observation of the clip alone as `obs_NAME`."""
    arrays = interface.reference()
    tables = interface.clip_observations(range(len(arrays["joint_pos"])))
    return arrays | {f"obs_{name}": table for name, table in tables.items()}


def _roll_out(actor: nn.Module, exported: nn.Module, env: ArrayEnv) -> tuple[list[Inputs], Values]:
    """What `exported` is given at each step as `actor` drives the envs, and the joint targets."""
    obs, seen, targets = env.reset(), list[Inputs](), []
    memory, kept = (torch.zeros(env.num_envs, memory_size(each)) for each in (actor, exported))
    for _ in range(_CHECKED_STEPS):
        values = torch.from_numpy(obs["actor"])
        seen.append((values, kept) if memory_size(exported) else (values,))
        _, kept = mean_action(exported, values, kept)
        action, memory = mean_action(actor, values, memory)
        obs = env.step(action.numpy()).obs
        targets.append(
            (env.records["target"] - env.records["joint_bias"])[:, env.scene.motor_joints]
        )
    return seen, np.concatenate(targets)


def _check_own_clock(interface: Interface) -> None:
    """Walk and stop in an env, whose clock may be a user's own that has another rule."""
    assert interface.clock is not None
    clock, task = WithOwnClock(nn.Identity(), interface), copy.deepcopy(interface.policy.task)
    for term in (*task.terminations.values(), *task.hooks.values(), *task.randomisation.values()):
        term.enabled = False
    for event in with_role(task.events, "draws_command").values():
        event.enabled = False
    for term in task.observations.values():
        term.delay = term.delay_range[0]
    task.episode_s, task.noise_scale, task.reward_floor = 1e6, 0.0, None
    cycle = math.ceil(1 / (interface.clock.frequency_hz * interface.spec.control_dt))
    speeds = np.repeat([0.5, 0.0], [cycle, (interface.clock.braking_cycles + 1) * cycle])
    with interface.policy.config.make_env(task) as env:
        env.reset()
        memory = torch.zeros(1, clock.memory_size)
        # Both start at rest, and from one phase.
        memory[0, 1] = 1.0
        env.records["gait_phase"][:] = memory[0, 0] = PHASE_OFFSET
        for speed in speeds:
            env.records["command"][:] = (speed, 0.0, 0.0)
            obs = torch.from_numpy(env.step(np.zeros((1, env.num_actions))).obs["actor"])
            seen, memory = clock(obs, memory)
            if not torch.allclose(seen, obs, rtol=0, atol=1e-3):
                raise own_clock_refusal("it does not follow the rule of `advance_clock`")


def largest_error(model: bytes, actor: nn.Module, batches: list[Inputs]) -> float:
    session = open_model(model)
    gaps = []
    for inputs in batches:
        feed = {name: part.numpy() for name, part in zip(_INPUTS, inputs, strict=False)}
        expected = actor(*inputs) if memory_size(actor) else [actor(*inputs)]
        gaps.append(np.hstack(session.run(None, feed)) - np.hstack(expected))
    return float(np.abs(np.concatenate(gaps)).max())


def _describe(interface: Interface, model: nn.Module, files: dict[str, Path]) -> dict[str, Any]:
    policy, scene, spec = interface.policy, interface.scene, interface.spec
    joints = zip(map(scene.model.joint, spec.joint_names), interface.encoder_offset, strict=True)
    described = {
        "format_version": FORMAT_VERSION,
        "task": Path(policy.config.task).name,
        "algo": Path(policy.config.algo).name,
        "env_steps": policy.env_steps,
        "scene": files["scene"].name,
        "control_dt": spec.control_dt,
        "joint_names": spec.joint_names,
        "joint_limits": [(j.range + by).tolist() if j.limited[0] else None for j, by in joints],
        "imu_body": scene.body_names[0],
        "default_pose": interface.default_pose.tolist(),
        "standing_height": float(scene.standing_qpos[2]),
        "kp": interface.kp.tolist(),
        "kd": interface.kd.tolist(),
        "torque_limit": interface.torque_limit.tolist(),
        "action_scale": interface.action_scale.tolist(),
        "action_limit": spec.action_limit,
        "clip_targets": interface.clips_targets,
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
    if interface.encoder_offset.any():
        described["encoder_offset"] = interface.encoder_offset.tolist()
    if scene.robot.latency_s is not None:
        described["latency_s"] = scene.robot.latency_s
    if scene.robot.base_origin:
        described["base_origin"] = scene.robot.base_origin
    if interface.clock:
        described["clock"] = interface.clock._asdict()
        if isinstance(model, WithOwnClock):
            described["clock"]["in_model"] = True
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
    if size := memory_size(model):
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
