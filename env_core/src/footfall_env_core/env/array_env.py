"""A task on a backend, as a batch of envs that take and return NumPy arrays."""

import os
import warnings
import weakref
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from footfall_env_core import perf
from footfall_env_core.backend import (
    Backend,
    BodyMotion,
    ContactForces,
    ContactSensor,
    Floats,
    Ids,
    Parameters,
    Pausable,
    PhysicsState,
    Publisher,
)
from footfall_env_core.clips.clip import Clip
from footfall_env_core.compiler import terms_are_compiled
from footfall_env_core.compiler.binding import BoundTerm
from footfall_env_core.compiler.program import Program
from footfall_env_core.draws import seed_streams
from footfall_env_core.env.builtin_terms import LARGEST_SANE_VALUE
from footfall_env_core.env.episode_values import EpisodeMetrics
from footfall_env_core.env.hooks import Hooks
from footfall_env_core.env.motors import MotorLink, refuse_unsupported_motors
from footfall_env_core.env.plan import Plan
from footfall_env_core.env.reward_floor import FloorWatch
from footfall_env_core.errors import InputError, RunError, UnsupportedError
from footfall_env_core.migrations.env_states import STATE_VERSION, upgrade_env_state
from footfall_env_core.scene import Scene
from footfall_env_core.scene.identity import body_signature, signature_difference
from footfall_env_core.state import EnvRecords
from footfall_env_core.system import forks
from footfall_env_core.system.contention import spin_control
from footfall_env_core.task import Task
from footfall_env_core.vec_env import StepResult

_STATE_KEYS = {"version", "fields", "backend", "nonfinite_resets", "started"}
_UNWRITTEN = np.float32(1.2345e-30)  # No term gives it, and one that reads it takes it for zero.

_open_envs: "weakref.WeakSet[ArrayEnv]" = weakref.WeakSet()


class _PartialStep(NamedTuple):
    """A step's results, before its observations are copied out of the table."""

    reward: Floats
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    restarted: Ids  # the envs whose final observations are not their present ones
    final_obs: dict[str, Floats]  # of those envs alone
    log: dict[str, float]


class ArrayEnv:
    """A batch of envs, which reset themselves when their episodes end. Build one with `make`."""

    def __init__(
        self,
        task: Task,
        scene: Scene,
        backend: Backend,
        num_envs: int,
        seed: int,
        threads: int,
        *,
        clips: list[Clip] | None = None,
        is_new: bool = True,
    ) -> None:
        """Pass `clips` if they are loaded. If `is_new`, the first reset checks the observations."""
        self.task, self.scene, self.backend, self._is_new = task, scene, backend, is_new
        refuse_unsupported_motors(task, backend)
        self._must_read = not isinstance(backend, Publisher)
        self._pause = backend.pause if isinstance(backend, Pausable) else None
        self._plan = plan = Plan(task, scene, clips, bodies_are_published=not self._must_read)
        self.spec, self.motion, self.action_scale = plan.spec, plan.motion, plan.action_scale
        self.action_bounds = plan.action_bounds
        self.num_envs, self.num_actions = num_envs, plan.spec.num_actions
        self.perf = perf.Perf()
        self.nonfinite_resets = 0
        self.diverged = np.zeros(num_envs, bool)  # which envs went non-finite at the last step
        self.records = records = EnvRecords(scene, num_envs, plan.state)

        self._all = np.arange(num_envs)
        self._step_limits = np.full(num_envs, plan.spec.max_episode_steps, np.int64)
        self._table = np.zeros((num_envs, plan.table.width), np.float32)
        self._read_contacts = self._connect_contact_sensor()
        has_motors = plan.has_motor_state
        self._motors = MotorLink(plan, records, self._table, backend) if has_motors else None
        self._hooks = Hooks(plan, records, self.term_values)
        self._episode_metrics = EpisodeMetrics(task.metrics, plan.value_names, num_envs)
        self.program = Program(
            plan.stages, records, plan.robot, self._table, threads, compiled=terms_are_compiled()
        )
        self._published = records.as_tuple(PhysicsState)
        if isinstance(backend, Publisher):
            backend.publish_to(self._published, records.as_tuple(BodyMotion))
        self._floor = None if task.reward_floor is None else FloorWatch(num_envs)
        self._blamed: set[str] = set()
        self._started = self._is_closed = self._is_inherited = False
        _open_envs.add(self)

        records["rng"][:] = seed_streams(seed, num_envs)
        for name, nominal in Parameters.nominal(scene, num_envs)._asdict().items():
            records[name][:] = nominal
        records["joint_bias"][:] -= scene.stated("encoder_offset", 0.0)
        self.program.run("watch_parameters", self._all)
        self._table[:, plan.parameters_changed_at] = 0  # The backend starts with these.
        if has_motors:
            self._table[:, plan.motors_changed_at] = 0
        self.program.run("startup", self._all)

    def reset(self) -> dict[str, Floats]:
        self._check_usable()
        self._restart(self._all)
        if self.motion is not None and "frame" in self.records.names:
            for spare in self.motion.envs_to_redraw(self.records["frame"]):
                self._restart(spare)
        if self._is_new and not self._started:
            self.check_observations_are_filled()
        self.program.run("observe", self._all)
        self._check_first_observations(self._all)
        self._started = True
        return self.observations()

    def check_observations_are_filled(self) -> None:
        """Refuse an observation that leaves a column unwritten. The envs stay as they are."""
        terms = self._plan.observations.terms
        records, table = self.records.bytes.copy(), self._table.copy()
        try:
            for term in terms:
                self._table[:, term.columns] = _UNWRITTEN
            self.program.run("observe", self._all)
            for term in terms:
                is_unwritten = (self._table[:, term.columns] == _UNWRITTEN).any(axis=0)
                if is_unwritten.any():
                    raise InputError(
                        f"the term {term.name!r}, {term.location}, declares {len(is_unwritten)} "
                        f"columns, and leaves out[{is_unwritten.argmax()}] unwritten. Fill every "
                        "column at every step, or correct its width."
                    )
        finally:
            self.records.bytes[:], self._table[:] = records, table

    def stagger_episodes(self, seed: int) -> None:
        """Cut each env's present episode to a random length, so that time-outs never coincide."""
        self._check_usable()
        longest = self.spec.max_episode_steps
        self._step_limits[:] = 1 + np.random.default_rng(seed).integers(longest, size=self.num_envs)

    def score_only(self, envs: NDArray[np.bool_]) -> None:
        """Let the engine skip the envs outside this mask. Nothing learns from the rewards now."""
        self._floor = None
        if self._pause is not None:
            self._pause(~envs)

    def step(self, actions: ArrayLike) -> StepResult[NDArray[Any]]:
        with self.perf.scope("env_step"):
            return self.run_stages(actions)

    def run_stages(self, actions: ArrayLike) -> StepResult[NDArray[Any]]:
        """`step`, for a wrapper that has opened the `env_step` scope itself."""
        reward, terminated, truncated, restarted, last, log = self._advance(actions)
        with self.perf.scope("observe"):
            obs = final_obs = self.observations()
            if restarted.size:
                final_obs = {group: values.copy() for group, values in obs.items()}
                for group, values in last.items():
                    final_obs[group][restarted] = values
        return StepResult(obs, reward, terminated, truncated, final_obs, log)

    def observations(self) -> dict[str, Floats]:
        return {group: view.copy() for group, view in self._observation_views().items()}

    def term_values(self) -> dict[str, Floats]:
        """Each env's weighted rewards, terminations and metrics, at the last step."""
        columns = self._table[:, self._plan.values].T.copy()
        return dict(zip(self._plan.value_names, columns, strict=True))

    def parameters(self) -> Parameters:
        return self.records.as_tuple(Parameters, self._all)

    def diagnostics(self) -> dict[str, str]:
        """How this env runs, as recorded with a run."""
        self._check_usable()
        execution = self.backend.execution()
        return {
            "threading_layer": self.program.layer,
            "term_threads": str(self.program.threads),
            "physics_device": execution.device,
            "physics_mode": execution.mode + (f" ({execution.reason})" if execution.reason else ""),
        }

    def state_dict(self) -> dict[str, Any]:
        self._check_usable()
        return {
            "version": STATE_VERSION,
            "bodies": body_signature(self.scene),
            "fields": {name: array.copy() for name, array in self._live_state().items()},
            "backend": self.backend.state_dict(),
            "settings": self._hooks.settings.state_dict(),
            "step_limits": self._step_limits.copy(),
            "nonfinite_resets": self.nonfinite_resets,
            "started": self._started,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._check_usable()
        if not (isinstance(state, Mapping) and state.keys() >= _STATE_KEYS):
            raise InputError("this is not an env's state. Pass what state_dict() returned.")
        own = {
            "bodies": body_signature(self.scene),
            "step_limits": self.spec.max_episode_steps,
            "fields": self._hooks.live_state(),
        }
        state = upgrade_env_state(state, own, self.scene.default_pose, self.action_scale)
        if difference := signature_difference(state["bodies"], self.scene):
            raise InputError(f"the saved state is of another robot, {difference}.")
        saved, live = state["fields"], self._live_state()
        for name, array in live.items():
            if name not in saved or saved[name].shape != array.shape:
                found = saved[name].shape if name in saved else "missing"
                raise InputError(
                    f"the saved state is of another task or env count: {name!r} is {found} "
                    f"there and {array.shape} here."
                )
        for name, array in live.items():
            array[...] = saved[name]
        self._step_limits[:] = state["step_limits"]
        if self._hooks.enabled:
            self._hooks.settings.load_state_dict(state["settings"])
        self.program.run("watch_parameters", self._all)
        self._apply_parameters()
        self._started = False  # If the engine refuses, the env needs a reset.
        try:
            self.backend.load_state_dict(state["backend"])
        except KeyError as missing:
            raise InputError(
                f"the saved state is of another engine: it lacks {missing}, which "
                f"{self.backend.capabilities().engine} needs."
            ) from None
        self.nonfinite_resets, self._started = state["nonfinite_resets"], state["started"]

    def close(self) -> None:
        """Free the engine, if that is still to do. A forked child leaves it to its parent."""
        if not (self._is_closed or self._is_inherited):
            self._is_closed = True
            _open_envs.discard(self)
            self.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_usable(self) -> None:
        if self._is_closed:
            raise InputError("this env is closed. Make a new one.")
        if self._is_inherited:
            raise forks.inherited_env_error()

    def _advance(self, actions: ArrayLike) -> _PartialStep:
        self._check_started()
        plan, table, scope = self._plan, self._table, self.perf.scope
        spin_control.adapt()
        with scope("apply_action"):
            self._take_actions(actions)
            self.program.run("apply_action", self._all)
            self._apply_parameters()
            if (pushed := np.flatnonzero(table[:, plan.pushed_at])).size:
                self.backend.push(pushed, self.records["push_w"][pushed])
                self.records["push_w"][pushed] = 0
        with scope("physics"):
            if self._motors is None:
                self.backend.step(table[:, plan.targets])
            else:
                self._motors.step()
        with scope("transition"):
            if self._must_read:
                with scope("read"):
                    self.backend.read(self._published)
            if self._read_contacts is not None:
                with scope("contacts"):
                    self._read_contacts()
            with scope("evaluate"):
                self.program.run("evaluate", self._all)
                terminated, truncated, hook_log = self._judge()
                diverged = self.diverged
        with scope("reset"):
            if (moving := np.flatnonzero(self.records["teleport"] & ~terminated)).size:
                self._place("teleport", moving)
            ended = np.flatnonzero(terminated | truncated)
            log = self._summarise(ended) | hook_log
            last_rows = table[:0]
            if ended.size:
                self.program.run("observe", ended)
                last_rows = table[ended]
                diverged[ended] |= last_rows[:, plan.observations.nonfinite_at] != 0
                self._restart(ended)
        with scope("observe"):
            self.program.run("observe", self._all)
            if (bad := np.flatnonzero(table[:, plan.observations.nonfinite_at])).size:
                self._warn_of(self._culprit(plan.observations.terms, table[bad]))
                diverged[bad] = True
                self._restart(bad)
                self.program.run("observe", bad)
                self._check_first_observations(bad)
            log["nonfinite_resets"] = float(np.count_nonzero(diverged))
            self.nonfinite_resets += int(log["nonfinite_resets"])
            reward = table[:, plan.reward_at].copy()
            # An env that diverged has no final observation worth keeping.
            sound = ~diverged[ended]
            columns = plan.observations.columns
            last = {group: last_rows[sound, span] for group, span in columns.items()}
        terminated, truncated = terminated | diverged, truncated & ~diverged
        return _PartialStep(reward, terminated, truncated, ended[sound], last, log)

    def _judge(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_], dict[str, float]]:
        """Find the envs that terminated and those that timed out, and run the hooks."""
        self.diverged = self._table[:, self._plan.diverged_at] != 0
        if self.diverged.any():
            culprit = self._culprit(self._plan.scored, self._table[self.diverged])
            self._warn_of(culprit or "the physics")
            self._table[self.diverged, self._plan.values] = 0
        terminated = self._table[:, self._plan.terminated_at] != 0
        truncated = (self.records["step"] >= self._step_limits) & ~terminated
        return terminated, truncated, self._hooks.run(terminated, truncated)

    def _observation_views(self) -> dict[str, Floats]:
        columns = self._plan.observations.columns
        return {group: self._table[:, span] for group, span in columns.items()}

    def _live_state(self) -> dict[str, NDArray[Any]]:
        layout = self._plan.observations
        live = self.records.views | self._hooks.live_state() | self._episode_metrics.live_state()
        live |= {f"obs/{group}": view for group, view in self._observation_views().items()}
        history = self._table[:, layout.history]
        return live | ({"obs_history": history} if history.size else {})

    def _connect_contact_sensor(self) -> Callable[[], None] | None:
        if not set(ContactForces._fields) <= set(self.records.names):
            return None
        if isinstance(self.backend, ContactSensor):
            forces = self.records.as_tuple(ContactForces)
            self.backend.read_contacts(forces)  # The first call may set the sensors up.
            return partial(self.backend.read_contacts, forces)
        if needing := [t for t in self.task.terms() if t.enabled and "ground_force_w" in t.state]:
            raise UnsupportedError(
                f"{self.backend.capabilities().engine} has no contact sensor, which "
                f"{needing[0].location} needs. Use the backend lockstep, mujoco or physx."
            )
        return None

    def _check_started(self) -> None:
        self._check_usable()
        if not self._started:
            raise InputError("call reset() before the first step().")

    def _take_actions(self, actions: ArrayLike) -> None:
        actions = np.asarray(actions)
        expected = (self.num_envs, self.num_actions)
        if actions.shape != expected or actions.dtype.kind not in "biuf":
            raise InputError(
                f"actions must be numbers of shape {expected}, got {actions.dtype} {actions.shape}."
            )
        if not np.isfinite(actions).all():
            env, joint = np.argwhere(~np.isfinite(actions))[0]
            raise InputError(
                f"actions must be finite, got {actions[env, joint]} for env {env}, "
                f"joint {self.spec.joint_names[joint]!r}. No env was stepped."
            )
        self._table[:, self._plan.actions] = actions

    def _restart(self, ids: Ids) -> None:
        self.records.episode[ids] = self.records.fresh_episode
        self._step_limits[ids] = self.spec.max_episode_steps
        self._episode_metrics.restart(ids)
        self._place("reset", ids)

    def _place(self, stage: str, ids: Ids) -> None:
        self._table[ids, self._plan.observations.placed_at] = 1
        if self._read_contacts is not None:
            for name in ContactForces._fields:
                self.records[name][ids] = 0
        self.program.run(stage, ids)
        if (linkages := self.scene.linkages) is not None:
            qpos, qvel = self._published.qpos, self._published.qvel
            for env in ids:
                qpos[env, 7:] = angles = linkages.close(qpos[env, 7:], may_yield=True)
                qvel[env, 6:] = linkages.follow(angles, qvel[env, 6:])
            self.program.run("closed", ids)
        with perf.scope("backend_apply"):
            self._apply_parameters()
            self.backend.reset(ids, self._published.qpos[ids], self._published.qvel[ids])

    def _apply_parameters(self) -> None:
        """Hand the backend the parameters that `watch_parameters` has seen change."""
        flags = self._table[:, self._plan.parameters_changed_at]
        if (changed := np.flatnonzero(flags)).size:
            self.backend.set_parameters(changed, self.records.as_tuple(Parameters, changed))
            flags[changed] = 0
        if self._motors is not None:
            self._motors.apply_changes()

    def _summarise(self, ended: Ids) -> dict[str, float]:
        means = np.einsum("ij->j", self._table[:, self._plan.values]) / self.num_envs
        log = dict(zip(self._plan.value_names, means.tolist(), strict=True))
        if self._floor is not None:
            floored = np.count_nonzero(self._table[:, self._plan.floored_at]) / self.num_envs
            log["metric/reward_floor_share"] = floored
            self._floor.record(floored, log)
        if self._episode_metrics:
            values, has_ended = self._table[:, self._plan.values], np.isin(self._all, ended)
            self._episode_metrics.summarise(log, values[None], has_ended[None], self.diverged[None])
        log["episode/count"] = float(ended.size)
        if ended.size:
            log["episode/return"] = float(self.records["episode_return"][ended].sum()) / ended.size
            log["episode/length"] = float(self.records["step"][ended].sum()) / ended.size
        return log

    def _check_first_observations(self, ids: Ids) -> None:
        if self._table[ids, self._plan.observations.nonfinite_at].any():
            culprit = self._culprit(self._plan.observations.terms, self._table[ids])
            raise RunError(f"{culprit} is not finite right after a reset.")

    def _culprit(self, terms: list[BoundTerm], rows: Floats) -> str:
        """Name the first of `terms` that is not finite in these rows of the table, if any."""
        for term in terms:
            if not (np.abs(rows[:, term.columns]) < LARGEST_SANE_VALUE).all():
                weighted = " times its weight," if term.name.startswith("reward/") else ""
                return f"the term {term.name!r}, {term.location},{weighted}"
        return ""

    def _warn_of(self, culprit: str) -> None:
        if culprit not in self._blamed:
            self._blamed.add(culprit)
            warnings.warn(
                f"{culprit} went non-finite. Such envs are reset, and counted in nonfinite_resets.",
                RuntimeWarning,
                stacklevel=2,
            )


def _disown_inherited_envs() -> None:
    for env in _open_envs:
        env._is_inherited = True
        forks.never_free(env.backend)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_inherited_envs)
