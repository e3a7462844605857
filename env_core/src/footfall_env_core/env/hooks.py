"""Runs a task's hooks, and keeps their state and the settings that they change."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from footfall_env_core import settings
from footfall_env_core.env.plan import Plan
from footfall_env_core.errors import InputError, RunError
from footfall_env_core.state import PUBLISHED, EnvRecords, Fields, Values, robot_fields
from footfall_env_core.task.clip_sampler import count_failures
from footfall_env_core.term import Hook, enabled

TermValues = Callable[[], Mapping[str, Values]]


class LiveSettings:
    """Changes reward weights and terms' parameters while an env runs, for curricula."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._settings = plan, settings.by_path(plan.task)
        self._rewards = list(enabled(plan.task.rewards).values())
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
    """Refuse a value that lacks the type or the shape for which its term was compiled."""
    if np.shape(value) != compiled.shape:
        raise InputError(f"{path} cannot be {value!r}: it must keep its length.")
    if compiled.dtype.kind != "f" and (np.asarray(value, compiled.dtype) != value).any():
        raise InputError(
            f"{path} cannot be {value!r}: it began as a whole number. Start it as a float, "
            "such as 1.0."
        )


class HookBatch:
    """The `Batch` of one hook."""

    def __init__(
        self, hook: Hook, plan: Plan, records: EnvRecords, live: LiveSettings, values: TermValues
    ) -> None:
        self.envs: Any = Fields(records.views, read_only=PUBLISHED)
        self.motion = plan.motion.reference if plan.motion else None
        self.terminated = self.truncated = np.zeros(len(records.array), bool)
        self.steps = 0
        self.get, self.initial, self.set, self._values = live.get, live.initial, live.set, values
        self._rng: np.random.Generator | None = None
        self.saved = {name: self._initial(first) for name, first in hook.saved_state.items()}
        self.state: Any = Fields(self.saved)

    @property
    def values(self) -> Mapping[str, Values]:
        return self._values()

    @property
    def rng(self) -> np.random.Generator:
        if self._rng is None:  # Seeded from saved state, so it has none of its own to save.
            self._rng = np.random.default_rng([*self.envs.rng[0], *self._position])
        return self._rng

    def begin(self, terminated: Values, truncated: Values, steps: int, index: int) -> None:
        self.terminated, self.truncated, self.steps = terminated.copy(), truncated.copy(), steps
        self._position, self._rng = (steps, index), None

    def _initial(self, first: Any) -> Values:
        """A state's first value. Numbers become floats, so that `level=0` can later be 0.5."""
        if callable(first):
            return np.asarray(first(self))
        return first.copy() if isinstance(first, np.ndarray) else np.array(first, np.float64)


class Hooks:
    def __init__(self, plan: Plan, records: EnvRecords, values: TermValues) -> None:
        self.enabled, self.settings = plan.task.enabled_hooks(), LiveSettings(plan)
        self._steps = np.zeros((), np.int64)
        self._batches: dict[str, HookBatch] = {}
        self._arguments: dict[str, dict[str, Any]] = {}
        for name, hook in self.enabled.items():
            self._batches[name] = batch = HookBatch(hook, plan, records, self.settings, values)
            given = {key: v(plan.scene) if callable(v) else v for key, v in hook.parameters.items()}
            given |= {"batch": batch, "robot": robot_fields(plan.robot), "dt": plan.spec.control_dt}
            self._arguments[name] = {key: given[key] for key in hook.arguments}

    def run(self, terminated: Values, truncated: Values) -> dict[str, float]:
        """Run each hook, and return what they want logged."""
        log: dict[str, float] = {}
        self._steps += 1
        for index, (name, hook) in enumerate(self.enabled.items()):
            self._batches[name].begin(terminated, truncated, int(self._steps), index)
            where = f"the hook {name!r}, {hook.location},"
            try:
                result = hook.function(**self._arguments[name])
            except InputError as error:
                raise InputError(f"{where} failed: {error}") from None
            except Exception as error:
                raise RunError(f"{where} failed: {type(error).__name__}: {error}") from error
            log |= _as_log(name, result, where)
        return log

    def catch_up(self, steps: int, failed_frames: Values) -> None:
        """Account for steps that were taken without Python, in a task with no hooks of its own."""
        self._steps += steps
        for name, arguments in self._arguments.items():  # The clip sampler is the only one.
            self._batches[name].steps = int(self._steps)
            count_failures(frames=failed_frames, steps=steps, **arguments)

    def live_state(self) -> dict[str, Values]:
        saved = {
            f"hook/{name}/{key}": values
            for name, batch in self._batches.items()
            for key, values in batch.saved.items()
        }
        return saved | ({"hook/steps": self._steps} if self.enabled else {})


def _as_log(name: str, result: Any, where: str) -> dict[str, float]:
    if result is None:
        return {}
    named = result if isinstance(result, Mapping) else {name: result}
    try:
        return {f"metric/{key}": float(value) for key, value in named.items()}
    except (TypeError, ValueError):
        raise InputError(f"{where} may return only a number, or a dictionary of them.") from None
