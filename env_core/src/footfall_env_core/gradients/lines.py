"""An env's step and its reverse, as lines of a script. The step matches `ArrayEnv.step`."""

import numpy as np

from footfall_env_core.backend import MotorParameters, Parameters
from footfall_env_core.compiler.binding import BoundTerm
from footfall_env_core.env.array_env import ArrayEnv
from footfall_env_core.gradients.analysis import PUBLISHED_FIELDS, Analysis
from footfall_env_core.gradients.engine import Differentiable, Ports
from footfall_env_core.gradients.kernel.routines import Flag, Judgement, Seed, TermCall
from footfall_env_core.gradients.rollout import Rollout
from footfall_env_core.gradients.scripts import Line, Scripts
from footfall_env_core.gradients.tape import Tape
from footfall_env_core.state import SENSOR_FIELDS, Values


class StepLines:
    def __init__(self, env: ArrayEnv, maker: Scripts, analysis: Analysis, rollout: Rollout) -> None:
        self._env, self._maker, self._rollout = env, maker, rollout
        self._plan, self._table, self._records = env._plan, env._table, env.records
        self._tape = Tape(env, maker, analysis)
        self.adjoints = self._tape.adjoints
        assert isinstance(env.backend, Differentiable)
        self.engine = env.backend.differentiate(self._ports(), maker.steps, maker.launcher.threads)
        # The adjoint of each step's reward, and the weights that its terms had.
        self.reward_adjoints = np.ones((maker.steps, env.num_envs), np.float32)
        self.weights = np.zeros((maker.steps, len(self._plan.reward_weights)), np.float32)

    def advance(self) -> list[Line]:
        """The lines that go from the actions in the table to the scores. Hooks come next."""
        pushed = self._table[:, self._plan.pushed_at]
        return [
            *self._stage("apply_action", is_taped=True),
            *self._apply_parameters(),
            Line(self.engine.step),
            *self._maker.where(pushed, [self._maker.fill(self._rows("push_w"), 0)]),
            *self._stage("evaluate", is_taped=True),
            self._keep_row_if(self._plan.diverged_at),
        ]

    def conclude(self) -> list[Line]:
        """The lines that go from the scores to the next observations, with any resets."""
        maker, rollout, flags = self._maker, self._rollout, self._rollout.flags
        is_bad = self._column(self._plan.observations.nonfinite_at)
        keep_if_bad = self._keep_row_if(self._plan.observations.nonfinite_at)
        finish = [
            maker.copy(self._rows("episode_return"), rollout.episode_return),
            maker.copy(self._rows("step"), rollout.episode_length),
            *self._stage("observe"),
            keep_if_bad,
            *self._keep_observations(rollout.last_obs),
            maker.copy(is_bad, flags[..., Flag.BAD_FINAL_OBSERVATION, None]),
        ]
        if "frame" in self._records.names and self._plan.motion is not None:
            finish.append(maker.copy(self._rows("frame"), rollout.frame))
        restart = [
            maker.copy(self._records.fresh_episode, self._records.episode),
            maker.fill(self._env._step_limits[:, None], self._plan.spec.max_episode_steps),
            *self._place("reset"),
        ]
        return [
            self._judge(),
            maker.copy(self._table[:, rollout.columns], rollout.scores),
            *maker.where(flags[..., Flag.TELEPORTED], self._place("teleport")),
            *maker.where(flags[..., Flag.ENDED], [*finish, *restart]),
            *self._stage("observe", is_taped=True),
            keep_if_bad,
            maker.copy(is_bad, flags[..., Flag.BAD_OBSERVATION, None]),
            *maker.where(flags[..., Flag.BAD_OBSERVATION], [*restart, *self._stage("observe")]),
            *self._keep_observations({name: obs[1:] for name, obs in rollout.obs.items()}),
        ]

    def pull_back(self) -> list[Line]:
        """The lines that go from the adjoints of the next observations to those of the actions."""
        maker, flags, stages = self._maker, self._rollout.flags, self._plan.stages
        start = self._plan.values.start
        rewards = self.adjoints.of_columns(slice(start, start + self.weights.shape[1]))
        given = {"weights": self.weights, "reward_adjoints": self.reward_adjoints}
        cuts = (Flag.TELEPORTED, Flag.ENDED, Flag.BAD_OBSERVATION)
        return [
            *self._tape.pull_back(stages["observe"]),
            *(line for flag in cuts for line in maker.where(flags[..., flag], [self.clear()])),
            maker.line("seed_rewards", Seed, adjoints=rewards, **given),
            *self._tape.pull_back(stages["evaluate"]),
            Line(self.engine.pull_back),
            *self._tape.pull_back(stages["apply_action"]),
            *maker.where(flags[..., Flag.DIVERGED], [self.clear()]),
        ]

    def clear(self) -> Line:
        return self._maker.line("clear", Seed, adjoints=self.adjoints.cells)

    def _ports(self) -> Ports:
        plan, records = self._plan, self._records
        published = [name for name in PUBLISHED_FIELDS if name in records.names]
        fields, columns = [*published, "push_w", *Parameters._fields], {"targets": plan.targets}
        arrays = {}
        if plan.has_motor_state:
            fields += MotorParameters._fields
            columns["earlier_targets"] = plan.earlier_targets
            arrays["delays"] = self._column(plan.arrival_at)
        arrays |= {name: records[name] for name in fields}
        arrays |= {name: self._table[:, span] for name, span in columns.items()}
        adjoints = {name: self.adjoints.of_field(name) for name in (*published, "push_w")}
        adjoints |= {name: self.adjoints.of_columns(span) for name, span in columns.items()}
        return Ports(arrays, adjoints | {"state": self.adjoints.of_state})

    def _stage(self, name: str, *, is_taped: bool = False) -> list[Line]:
        saves, terms = self._tape.saves if is_taped else {}, self._plan.stages[name]
        return [line for term in terms for line in (*saves.get(term, ()), self._call(term))]

    def _call(self, term: BoundTerm) -> Line:
        return self._maker.line(
            "call_term",
            TermCall,
            code=self._env.program.addresses[term],
            parameters=term.record.ctypes.data,
            robot=self._plan.robot.ctypes.data,
            records=self._records.bytes,
            out=self._table[:, term.columns],
            number=self._plan.table.bound.index(term),
            failures=self._maker.failures,
        )

    def _judge(self) -> Line:
        return self._maker.line(
            "judge",
            Judgement,
            terminated=self._column(self._plan.terminated_at),
            diverged=self._column(self._plan.diverged_at),
            teleport=self._records["teleport"],
            steps=self._records["step"],
            step_limits=self._env._step_limits,
            flags=self._rollout.flags,
        )

    def _place(self, stage: str) -> list[Line]:
        sensors = [self._rows(name) for name in SENSOR_FIELDS if name in self._records.names]
        return [
            self._maker.fill(self._column(self._plan.observations.placed_at), 1),
            *(self._maker.fill(rows, 0) for rows in sensors),
            *self._stage(stage),
            *self._apply_parameters(),
            Line(self.engine.reset),
        ]

    def _apply_parameters(self) -> list[Line]:
        changes = {self._plan.parameters_changed_at: self.engine.take_parameters}
        if self._plan.has_motor_state:
            changes[self._plan.motors_changed_at] = self.engine.take_motors
        lines = []
        for column, take in changes.items():
            lower_flag = self._maker.fill(self._column(column), 0)
            lines += self._maker.where(self._table[:, column], [Line(take), lower_flag])
        return lines

    def _keep_observations(self, kept: dict[str, Values]) -> list[Line]:
        columns = self._plan.observations.columns
        return [self._maker.copy(self._table[:, columns[name]], kept[name]) for name in kept]

    def _keep_row_if(self, column: int) -> Line:
        keep = self._maker.copy(self._table, self._rollout.diverged_rows)
        return self._maker.where(self._table[:, column], [keep])[0]

    def _rows(self, field: str) -> Values:
        return self._records[field].reshape(self._env.num_envs, -1)

    def _column(self, column: int) -> Values:
        return self._table[:, column : column + 1]
