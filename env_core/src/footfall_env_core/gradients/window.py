"""A window of an env's steps, which can be taken forwards and then backwards."""

from typing import NamedTuple

import numpy as np

from footfall_env_core.env.array_env import ArrayEnv
from footfall_env_core.gradients.analysis import Analysis, NoGradientError
from footfall_env_core.gradients.engine import Differentiable
from footfall_env_core.gradients.hook_watch import HookWatch
from footfall_env_core.gradients.kernel.routines import Flag
from footfall_env_core.gradients.lines import StepLines
from footfall_env_core.gradients.rollout import Rollout
from footfall_env_core.gradients.scripts import Line, Part, Script, Scripts
from footfall_env_core.lanes.calls import Routine
from footfall_env_core.state import Values
from footfall_env_core.system.contention import spin_control
from footfall_env_core.system.progress import phase
from footfall_env_core.term import enabled


class Agent(NamedTuple):
    """A policy in machine code, which threads can take through a window without Python."""

    act: Routine  # Fill `Window.actions` from a step's observations in the rollout.
    bootstrap: Routine  # After the last step, add to the adjoints of the observations.
    # Take the adjoints of a step's actions, and add to those of the observations before it.
    pull_back: Routine


class Window:
    """A window steps `env` itself, so the two can take turns. Memory grows as envs times `steps`.

    Adjoints have the axes (groups, columns, lanes). A reset or a teleport cuts the gradient.
    """

    def __init__(self, env: ArrayEnv, steps: int) -> None:
        if not isinstance(env.backend, Differentiable):
            engine = env.backend.capabilities().engine
            raise NoGradientError(f"{engine} has no backward pass. Use the backend lockstep.")
        if not env.program.addresses:
            raise NoGradientError("gradients need compiled terms. Unset FOOTFALL_DEBUG_TERMS.")
        self.env, self.steps, self._plan = env, steps, env._plan
        self._has_hooks = bool(enabled(env.task.hooks))
        with phase("Tracing terms"):
            self.analysis = Analysis(env.task, self._plan, env.records)
        self._maker = maker = Scripts(env.num_envs, steps, env.program.threads)
        self.threads, self.groups, self.lanes = maker.launcher.threads, maker.groups, maker.lanes
        self.rollout = Rollout(self._plan, steps, env.num_envs)
        self._lines = lines = StepLines(env, maker, self.analysis, self.rollout)
        self._advance, self._conclude = lines.advance(), lines.conclude()
        self._pull_back = lines.pull_back()
        self._before_hooks = Script(maker, Part(self._advance))
        self._after_hooks = Script(maker, Part(self._conclude))
        self._one_step_back = Script(maker, Part(self._pull_back))

        self.actions = env._table[:, self._plan.actions]
        self.reward_names = list(enabled(env.task.rewards))
        self.reward_adjoints, self.adjoints = lines.reward_adjoints, lines.adjoints.cells
        self.action_adjoints = lines.adjoints.of_columns(self._plan.actions)
        self.observation_adjoints = {
            group: lines.adjoints.of_columns(columns)
            for group, columns in self._plan.observations.columns.items()
        }
        self._hook_watch = HookWatch(env.task, self.analysis, env.records)

    def attach(self, agent: Agent) -> None:
        """Give `run` its policy."""
        maker, clear, steps = self._maker, self._lines.clear(), range(self.steps)
        act, last = Line(agent.act), steps[-1:]
        forward = Part([act, *self._advance, *self._conclude], steps)
        backward = Part([*self._pull_back, Line(agent.pull_back)], steps[::-1])
        bootstrap = Part([clear, Line(agent.bootstrap)], last)
        self._act = Script(maker, Part([act]))
        self._whole = Script(maker, forward, bootstrap, backward)
        self._back = Script(maker, bootstrap, backward)
        self._back_from_zero = Script(maker, Part([clear], last), backward)

    def run(self) -> dict[str, float]:
        """Take every step with the agent, forwards and back. Returns the log of all the steps."""
        self.begin()
        hook_log = {}
        if self._has_hooks:  # Hooks are Python, and see all envs together.
            for step in range(self.steps):
                self._act.run(step)
                hook_log = self._step(step)
            self._back.run()
        else:
            self._lines.weights[:] = self._plan.reward_weights
            self._run(self._whole)
            failed = self.rollout.frame[self.rollout.has(Flag.TERMINATED), 0]
            self.env._hooks.catch_up(self.steps, failed)
        return self._finish(slice(None)) | hook_log

    def pull_back_again(self) -> None:
        """Repeat the backward half of `run`."""
        self._back.run()

    def pull_back_reward(self, reward: int) -> int:
        """Pull back one reward alone, on a group for each thread. Returns the count of envs."""
        weights, kept = self._lines.weights, self._lines.weights.copy()
        weights[:, np.arange(weights.shape[1]) != reward] = 0
        self._back_from_zero.run(groups=self.threads)
        weights[:] = kept
        return min(self.threads * self.lanes, self.env.num_envs)

    def begin(self) -> None:
        """Start a window where the env now is."""
        self.env._check_started()
        spin_control.adapt()
        for group, values in self.env._observation_views().items():
            self.rollout.obs[group][0] = values

    def step(self, step: int) -> dict[str, float]:
        """Take one step with what is in `actions`, and return its log."""
        hook_log = self._step(step)
        return self._finish(slice(step, step + 1)) | hook_log

    def pull_back(self, step: int) -> None:
        """Take `adjoints` from after this step to before it."""
        self._one_step_back.run(step)

    def cut_short(self, envs: Values) -> None:
        """Make these envs' episodes time out at their next step."""
        self.env._step_limits[envs] = 0

    def _step(self, step: int) -> dict[str, float]:
        self._lines.weights[step] = self._plan.reward_weights
        self._run(self._before_hooks, step)
        with self._hook_watch.around_hooks():
            hook_log = self.env._judge()[2]
        self._run(self._after_hooks, step)
        return hook_log

    def _run(self, script: Script, step: int = 0) -> None:
        script.run(step)
        term, env = (int(self._maker.failures[name][0, 0]) for name in ("term", "env"))
        if term >= 0:
            self._maker.failures["term"] = -1
            self.env.program.raise_failure(self._plan.table.bound[term], env)

    def _finish(self, steps: slice) -> dict[str, float]:
        env, rollout = self.env, self.rollout
        self._lines.engine.check()
        if env._motors is not None:
            env._motors.check(env._all)
        diverged = rollout.diverged[steps]
        env.diverged = diverged[-1]
        if diverged.any():
            rows = rollout.diverged_rows[diverged.any(axis=0)]
            terms = [*self._plan.scored, *self._plan.observations.terms]
            env._warn_of(env._culprit(terms, rows) or "the physics")
            rollout.scores[steps][rollout.has(Flag.DIVERGED)[steps]] = 0
        env._check_first_observations(env._all)
        log = rollout.log(steps)
        ended = rollout.has(Flag.ENDED)[steps]
        env._episode_metrics.summarise(log, rollout.scores[steps], ended, diverged)
        env.nonfinite_resets += int(log["nonfinite_resets"])
        return log
