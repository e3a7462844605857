"""Hands the fields of `@motor_state` to a backend, or refuses what the backend lacks."""

from typing import cast

import numpy as np

from footfall_env_core.backend import (
    MOTOR_FEATURES,
    TORQUE_SPEED_LIMIT,
    Backend,
    Ids,
    MotorModel,
    MotorParameters,
)
from footfall_env_core.env.plan import Plan
from footfall_env_core.errors import InputError, UnsupportedError
from footfall_env_core.state import EnvRecords, Values
from footfall_env_core.task import Task
from footfall_env_core.task.checks import check_latency


def motor_features(task: Task) -> dict[str, str]:
    """The motor features that a task uses, each with a part of the task that needs it."""
    used = {
        MOTOR_FEATURES[name]: term.location
        for term in task.terms()
        if term.enabled
        for name in term.motor_fields or ()
    }
    if task.physics.torque_speed_limit:
        used[TORQUE_SPEED_LIMIT] = "physics.torque_speed_limit"
    return used


def refuse_unsupported_motors(task: Task, backend: Backend) -> None:
    for feature, user in motor_features(task).items():
        _require(backend, feature, user)


class MotorLink:
    """Passes the records' motor fields to a backend. They start nominal, as the backend does."""

    def __init__(self, plan: Plan, records: EnvRecords, table: Values, backend: Backend) -> None:
        self._task, self._records, self._backend = plan.task, records, backend
        self._model = cast(MotorModel, backend)
        self._nominal = MotorParameters.nominal(plan.scene, 1)._asdict() | {"latency_s": 0.0}
        # An event may take from what the description states, which rounding must not overdraw.
        stated = {f"joint_{key}": plan.scene.stated(key, 0.0) for key in ("friction", "damping")}
        self._own = {name: values * (1 + 1e-6) for name, values in stated.items()}
        self._offered = [name for name, need in MOTOR_FEATURES.items() if _has(backend, need)]
        self._changed = table[:, plan.motors_changed_at]
        self._targets, self._earlier = table[:, plan.targets], table[:, plan.earlier_targets]
        self._delay_s = table[:, plan.arrival_at]
        for name, nominal in self._nominal.items():
            records[name][:] = nominal
        if latency_s := plan.scene.robot.latency_s:
            source = "the robot's `latency_s`"
            _require(backend, MOTOR_FEATURES["latency_s"], source)
            check_latency(plan.task, latency_s, source)
            records["latency_s"][:] = latency_s

    def apply_changes(self) -> None:
        """Hand over the motors that `watch_motors` has seen change."""
        if not (ids := np.flatnonzero(self._changed)).size:
            return
        self.check(ids)
        if any(name in self._offered for name in MotorParameters._fields):
            self._model.set_motors(ids, self._records.as_tuple(MotorParameters, ids))
        self._changed[ids] = 0

    def check(self, ids: Ids) -> None:
        """Refuse values of these envs' motors that no engine, or not this one, can take."""
        for name, feature in MOTOR_FEATURES.items():
            values = self._records[name][ids]  # A user's event or hook may have written anything.
            values_with_own = values + self._own.get(name, 0.0)
            if (wrong := values[~(np.isfinite(values) & (values_with_own >= 0))]).size:
                raise InputError(f"env.{name} must be finite and not negative, got {wrong[0]:g}.")
            if name not in self._offered and (values != self._nominal[name]).any():
                _require(self._backend, feature, f"env.{name}")
        check_latency(self._task, float(self._records["latency_s"][ids].max()), "env.latency_s")

    def step(self) -> None:
        if self._delay_s.any():
            self._model.step_late(self._targets, self._earlier, self._delay_s)
        else:
            self._backend.step(self._targets)


def _has(backend: Backend, feature: str) -> bool:
    is_declared = feature in backend.capabilities().features
    return is_declared and (feature == TORQUE_SPEED_LIMIT or isinstance(backend, MotorModel))


def _require(backend: Backend, feature: str, user: str) -> None:
    if not _has(backend, feature):
        raise UnsupportedError(
            f"{backend.capabilities().engine} does not support {feature}, which {user} needs. "
            "Choose another backend: see docs/support.md."
        )
