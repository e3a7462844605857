"""Changes reward weights and terms' parameters while an env runs, for curricula."""

import copy
from typing import Any

import numpy as np

from footfall_env_core import settings
from footfall_env_core.env.plan import Plan
from footfall_env_core.errors import InputError
from footfall_env_core.task import Task
from footfall_env_core.term import enabled


class LiveSettings:
    def __init__(self, task: Task, plan: Plan) -> None:
        self._plan, self._settings = plan, settings.by_path(task)
        self._rewards = list(enabled(task.rewards).values())
        self._changed: dict[str, Any] = {}

    def get(self, path: str) -> Any:
        return self._changed.get(settings.find_path(path, self._settings), self.initial(path))

    def initial(self, path: str) -> Any:
        owner, name, _ = self._settings[settings.find_path(path, self._settings)]
        return owner[name]

    def set(self, path: str, value: Any) -> None:
        path = settings.find_path(path, self._settings)
        owner, name, kind = self._settings[path]
        value = settings.convert(path, value, kind)
        weights = [i for i, reward in enumerate(self._rewards) if vars(reward) is owner]
        terms = [bound for bound in self._plan.table.bound if bound.term.parameters is owner]
        if weights and name == "weight":
            self._plan.reward_weights[weights] = value * self._plan.spec.control_dt
        elif terms:
            for bound in terms:
                _check_fits(path, value, bound.values[name])
                bound.set_value(name, value)
        else:
            raise InputError(
                f"a hook cannot set {path}. It can set the weights and parameters of enabled terms."
            )
        self._changed[path] = value

    def state_dict(self) -> dict[str, Any]:
        return copy.deepcopy(self._changed)

    def load_state_dict(self, changed: dict[str, Any]) -> None:
        for path in self._changed.keys() - changed.keys():
            self.set(path, self.initial(path))
        for path, value in changed.items():
            self.set(path, value)


def _check_fits(path: str, value: Any, compiled: Any) -> None:
    """The term was compiled for the type and the shape of its first value."""
    if np.shape(value) != compiled.shape:
        raise InputError(f"{path} cannot be {value!r}: it must keep its length.")
    if compiled.dtype.kind != "f" and (np.asarray(value, compiled.dtype) != value).any():
        raise InputError(
            f"{path} cannot be {value!r}: it began as a whole number. Start it as a float, "
            "such as 1.0."
        )
