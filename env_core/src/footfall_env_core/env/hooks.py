"""Runs a task's hooks, and keeps their state."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.env.live_settings import LiveSettings
from footfall_env_core.env.plan import Plan
from footfall_env_core.errors import InputError, RunError
from footfall_env_core.state import PUBLISHED, EnvRecords, Fields, Values
from footfall_env_core.task import Task
from footfall_env_core.task.clip_sampler import count_failures
from footfall_env_core.term import Hook

TermValues = Callable[[], Mapping[str, NDArray[np.float32]]]


class HookBatch:
    """The `Batch` of one hook."""

    def __init__(
        self,
        hook: Hook,
        plan: Plan,
        records: EnvRecords,
        live: LiveSettings,
        values: TermValues,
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
    def values(self) -> Mapping[str, NDArray[np.float32]]:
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
        """Plain numbers become floats, so that `level=0` can later be 0.5."""
        if callable(first):
            return np.asarray(first(self))
        return first.copy() if isinstance(first, np.ndarray) else np.array(first, np.float64)


class Hooks:
    def __init__(self, task: Task, plan: Plan, records: EnvRecords, values: TermValues) -> None:
        self._hooks = task.enabled_hooks()
        self._steps = np.zeros((), np.int64)
        self._batches: dict[str, HookBatch] = {}
        self._arguments: dict[str, dict[str, Any]] = {}
        self.settings = LiveSettings(task, plan) if self._hooks else None
        scene = plan.table.scene
        robot = {name: plan.robot[0][name] for name in plan.robot.dtype.names or ()}
        for name, hook in self._hooks.items():
            assert self.settings is not None
            self._batches[name] = batch = HookBatch(hook, plan, records, self.settings, values)
            given = {key: v(scene) if callable(v) else v for key, v in hook.parameters.items()}
            given |= {"batch": batch, "robot": Fields(robot, robot), "dt": plan.spec.control_dt}
            self._arguments[name] = {key: given[key] for key in hook.arguments}

    def run(self, terminated: Values, truncated: Values) -> dict[str, float]:
        """Returns what the hooks want logged."""
        log: dict[str, float] = {}
        self._steps += 1
        for index, (name, hook) in enumerate(self._hooks.items()):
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
        for arguments in self._arguments.values():  # The clip sampler is the only one.
            count_failures(frames=failed_frames, steps=steps, **arguments)

    def live_state(self) -> dict[str, Values]:
        saved = {
            f"hook/{name}/{key}": values
            for name, batch in self._batches.items()
            for key, values in batch.saved.items()
        }
        return saved | ({"hook/steps": self._steps} if self._hooks else {})


def _as_log(name: str, result: Any, where: str) -> dict[str, float]:
    if result is None:
        return {}
    named = result if isinstance(result, Mapping) else {name: result}
    try:
        return {f"metric/{key}": float(value) for key, value in named.items()}
    except (TypeError, ValueError):
        raise InputError(f"{where} may return only a number, or a dictionary of them.") from None
