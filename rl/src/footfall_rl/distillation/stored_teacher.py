"""A student's own copy of its teacher, which nothing that happens to the original can reach."""

from pathlib import Path

from torch import nn

from footfall_env_core.errors import InputError
from footfall_env_core.vec_env import EnvSpec
from footfall_rl.algorithms.distill.settings import TEACHER_GROUP
from footfall_rl.runs.checkpoints import checkpoint_bytes
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.policy import ACTOR_PREFIX, TrainedPolicy
from footfall_rl.runs.snapshot import stored
from footfall_rl.runs.snapshot.user_files import Files


def teacher_files(folder: RunFolder) -> Files:
    """The run with only its newest actor, by path within the student's folder."""
    trained = TrainedPolicy.of_run(folder.path)
    if not trained.env_steps:
        raise InputError(f"the teacher {folder.path} has no checkpoint from after its first step.")
    weights = {ACTOR_PREFIX + name: value for name, value in trained.weights.items()}
    state = {"env_steps": trained.env_steps, "learner": weights, "spec": trained.stored_spec}
    files = stored.read_files(folder.path, *stored.DEFINITION)
    files[trained.checkpoint.relative_to(folder.path).as_posix()] = checkpoint_bytes(state)
    return {f"{stored.TEACHER}/{name}": content for name, content in files.items()}


def load_teacher(path: Path, spec: EnvSpec) -> nn.Module:
    """Load the teacher's actor, which reads the teacher's group of an env with this `spec`."""
    trained = TrainedPolicy.of_run(path)
    columns = zip(
        trained.spec.observations["actor"].items(),
        spec.observations[TEACHER_GROUP].values(),
        strict=True,
    )
    for (name, there), here in columns:
        if there != here:
            raise InputError(f"the teacher trained on {there} columns of {name}, and gets {here}.")
    return trained.actor(trained.spec)
