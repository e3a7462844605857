"""Checks of one learner on one device. Each returns what it measured, or raises."""

import math
import tempfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import footfall_rl
from footfall_rl.algorithms import load_preset
from footfall_rl.distributed import ProcessGroup
from footfall_rl.doctor.exercise import Exercise, HostRandomness
from footfall_rl.doctor.outcomes import CheckFailedError, NotRunError
from footfall_rl.runs.checkpoints import load_newest, save_checkpoint
from footfall_rl.runs.included import INCLUDED

_CPU = torch.device("cpu")
_FEW_UPDATES = 6
_PAST_A_REFRESH = 36  # SOAP's first eigenvectors from the background arrive at the 18th.
# SOAP's first eigenvectors are partly arbitrary, so it makes a rounding error into a tenth.
_STEADY: dict[str, Any] = {"optimiser": "adam", "learning_rate": 3e-4}
# Of the change in the policy's actions, and of each loss. Rounding grows with every update.
_CPU_TOLERANCE = 0.1
_GRAPH_TOLERANCE = 0.02

_Learned = tuple[Tensor, dict[str, float]]  # the change in the policy's actions, and the metrics


def against_the_cpu(algo: str, device: torch.device) -> str:
    def learn_on(where: torch.device) -> _Learned:
        exercise = Exercise(algo, "cpu", where, cuda_graph="off", **_STEADY)
        with HostRandomness():
            metrics = exercise.run(_FEW_UPDATES)
        return exercise.learned(), metrics

    return _compare(learn_on(device), learn_on(_CPU), _CPU_TOLERANCE)


def captured_against_eager(algo: str, device: torch.device) -> str:
    if device.type != "cuda":
        raise NotRunError("graphs need CUDA")

    def learn_with(setting: str) -> _Learned:
        # The categorical critics add in no fixed order. PPO repeats exactly, so it keeps SOAP.
        changes = {} if algo == "ppo" else _STEADY
        exercise = Exercise(algo, "cpu", device, cuda_graph=setting, **changes)
        metrics = exercise.run(_PAST_A_REFRESH)
        return exercise.learned(), metrics

    return _compare(learn_with("on"), learn_with("off"), _GRAPH_TOLERANCE)


def checkpoint_between_devices(algo: str, device: torch.device) -> str:
    source = Exercise(algo, "cpu", device)
    for destination in (_CPU, device):
        source.run(_FEW_UPDATES)
        learner, target = source.learner, Exercise(algo, "cpu", destination)
        state = {"env_steps": 0, "learner": learner.state_dict(), "rest": learner.experience()}
        with tempfile.TemporaryDirectory() as folder:
            save_checkpoint(Path(folder), state)
            _, saved = load_newest(Path(folder))
        target.learner.load_state_dict(saved["learner"])
        target.learner.load_experience(saved["rest"])
        loaded = {"learner": target.learner.state_dict(), "rest": target.learner.experience()}
        torch.testing.assert_close(
            loaded, {name: state[name] for name in loaded}, rtol=0, atol=0, check_device=False
        )
        source = target
    _require_finite(source, source.run(_FEW_UPDATES))
    return "the same weights, optimisers and transitions, there and back"


def short_run(algo: str, device: torch.device) -> str:
    """Train briefly through the real loop, with its streams and copies."""
    num_envs, _, settings = load_preset(algo, "cpu")
    quiet = {"runner.evaluate": False, "runner.display": "off"}
    taught = {"teacher": INCLUDED / "go2-walk", "env.observations.joint_vel.privileged": True}
    with tempfile.TemporaryDirectory() as folder:
        summary = footfall_rl.train(
            "go2-walk",
            algo=algo,
            preset="cpu",
            mode="sync",
            steps=72 * num_envs,
            device=str(device),
            threads=1,
            run_dir=folder,
            overrides=quiet | (taught if settings.needs_teacher else {}),
        ).summary
    graph = _require_capture(summary["diagnostics"])
    return f"{summary['updates']} updates of go2-walk{graph}"


def published_sizes(algo: str, device: torch.device) -> str:
    """Update the gpu preset's networks, with their mixed precision and compiled losses."""
    if device.type != "cuda":
        raise NotRunError("they are too slow on a CPU")
    exercise = Exercise(algo, "gpu", device)
    _require_finite(exercise, exercise.run(60))
    diagnostics = exercise.learner.diagnostics()
    if "failed" in (how := diagnostics.get("update", "")):
        raise CheckFailedError(how)
    return f"{how or 'TF32'}{_require_capture(diagnostics)}"


def ranks_agree(algo: str, device: torch.device, process_group: ProcessGroup) -> str:
    exercise = Exercise(algo, "cpu", device, process_group)
    _require_finite(exercise, exercise.run(_PAST_A_REFRESH))
    first, *others = process_group.gather(exercise.learned())
    if not all(torch.equal(first, other) for other in others):
        raise CheckFailedError("the ranks' policies differ")
    return f"one policy after {exercise.learner.updates} updates"


def _compare(actual: _Learned, expected: _Learned, tolerance: float) -> str:
    (change, metrics), (expected_change, expected_metrics) = actual, expected
    in_policy = float((change - expected_change).norm() / expected_change.norm())
    # Some losses are near zero, being means of both signs.
    in_metrics = {
        name: abs(metrics[name] - value) / max(abs(value), 0.1)
        for name, value in expected_metrics.items()
    }
    worst = max(in_metrics, key=in_metrics.__getitem__)
    found = f"what it learned differs by {in_policy:.2%}, and {worst} by {in_metrics[worst]:.2%}"
    if not all(difference <= tolerance for difference in (in_policy, *in_metrics.values())):
        raise CheckFailedError(f"{found}. The limit is {tolerance:.0%}")
    return found


def _require_finite(exercise: Exercise, metrics: dict[str, float]) -> None:
    if not (all(map(math.isfinite, metrics.values())) and exercise.learner.has_finite_weights()):
        raise CheckFailedError("a loss or a weight went non-finite")


def _require_capture(diagnostics: dict[str, str]) -> str:
    if (mode := diagnostics.get("update_graph")) not in (None, "captured"):
        raise CheckFailedError(f"the update ran {mode}")
    return f", {mode}" if mode else ""
