"""Works out a task's sizes without building an env."""

from typing import TYPE_CHECKING

from footfall_env_core.state import resolve_size
from footfall_env_core.task import Task
from footfall_env_core.term import enabled

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene

# The least that an env takes on the host, for each body and each degree of freedom. Go2 takes
# 170 bytes on Lockstep and 340 on MuJoCo.
_ENV_BYTES, _ENV_BYTES_ON = 128, {"mujoco": 300}


def observation_widths(task: Task, scene: "Scene") -> dict[str, int]:
    """Each enabled observation's columns, with its history."""
    terms = enabled(task.observations)
    return {name: resolve_size(term.width, scene) * term.history for name, term in terms.items()}


def env_bytes(task: Task, scene: "Scene", backend: str) -> int:
    """The least memory that one env takes."""
    physics: int = _ENV_BYTES_ON.get(backend, _ENV_BYTES) * (scene.model.nbody + scene.model.nv)
    return physics + 4 * sum(observation_widths(task, scene).values())
