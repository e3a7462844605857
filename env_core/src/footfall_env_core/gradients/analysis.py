"""Traces a task's terms, and finds which of the env's numbers follow from the policy's actions."""

from typing import Any

from footfall_env_core.backend import MOTOR_FEATURES, BodyMotion, Parameters, PhysicsState
from footfall_env_core.compiler.binding import BoundTerm
from footfall_env_core.compiler.sources import names_mentioned
from footfall_env_core.env.assets import Assets
from footfall_env_core.env.plan import Plan
from footfall_env_core.errors import UnsupportedError
from footfall_env_core.gradients.pullbacks import RULES
from footfall_env_core.gradients.tracing.graph import UntraceableError
from footfall_env_core.gradients.tracing.memory import RECORD, TABLE, Memory, Place
from footfall_env_core.gradients.tracing.terms import Tracer
from footfall_env_core.lanes.reverse import dependents
from footfall_env_core.state import PHYSICS, SENSOR_FIELDS, EnvRecords
from footfall_env_core.task import Task
from footfall_env_core.term import Metric, Reward, Termination, enabled

STAGES = ("apply_action", "evaluate", "observe")  # those of a step that resets no env
PUBLISHED_FIELDS = (*PhysicsState._fields, *BodyMotion._fields, *SENSOR_FIELDS)


class NoGradientError(UnsupportedError):
    """The task, or the way in which it runs, has no gradient."""


class Analysis:
    """Each term's trace, and the places that are `active`: those that the actions can move.

    Raises `NoGradientError` if a gradient could pass through a term that cannot be traced.
    """

    def __init__(self, task: Task, plan: Plan, records: EnvRecords) -> None:
        self._plan, self._records = plan, records
        self.traces: dict[BoundTerm, Memory] = {}
        failures: dict[BoundTerm, UntraceableError] = {}
        tracer = Tracer(records.array.dtype, plan.robot)
        for term in (term for stage in STAGES for term in plan.stages[stage]):
            if not self._passes_nothing_on(term):
                try:
                    varies = bool(enabled(task.hooks)) and term in plan.own_terms
                    self.traces[term] = tracer.trace(term, parameters_vary=varies)
                except UntraceableError as error:
                    failures[term] = error
        self.active = self._find_active()
        self.active_fields = fields = {f for f in records.names if self.active & self._places(f)}
        for term, failure in failures.items():
            if term not in plan.own_terms or fields & names_mentioned(term.function):
                raise NoGradientError(
                    f"the term {term.name!r}, at {failure.place or term.location}, {failure}."
                )
        if varied := sorted(fields & {*Parameters._fields, *MOTOR_FEATURES}):
            raise NoGradientError(
                f"an event sets env.{varied[0]} from the state or the action, and the physics has "
                "no derivative with respect to its parameters."
            )

    def constant_rewards(self) -> list[str]:
        """The rewards that no small change of any action moves."""
        rewards = [term for term in self._plan.scored if isinstance(term.term, Reward)]
        return [
            term.name.removeprefix("reward/")
            for term in rewards
            if Place(TABLE, 4 * term.columns.start) not in self.active
        ]

    def _passes_nothing_on(self, term: BoundTerm) -> bool:
        """Whether a term's result has no slope that matters, and it keeps no state that could."""
        if term in self._plan.bookkeeping:
            return True
        is_flat = term.function.__annotations__.get("return") in (bool, "bool")
        if not (isinstance(term.term, Termination | Metric) or (is_flat and term.returns_value)):
            return False
        writable = names_mentioned(term.function) & set(self._records.names) - PHYSICS
        return all(self._records[name].dtype.kind != "f" for name in writable)

    def _find_active(self) -> set[Place]:
        actions = self._plan.actions
        active = {Place(TABLE, 4 * column) for column in range(actions.start, actions.stop)}
        for name in set(PUBLISHED_FIELDS) & set(self._records.names):
            active |= self._places(name)
        count = 0
        while count < len(active):  # State carries a dependence from one step to the next.
            count = len(active)
            for trace in self.traces.values():
                inputs = [node for place, node in trace.inputs.items() if place in active]
                unknown = {p: value for p, value in trace.outputs.items() if p not in active}
                reached = set(map(id, dependents(unknown.values(), inputs, RULES)))
                active.update(place for place, value in unknown.items() if id(value) in reached)
        return active

    def _places(self, name: str) -> set[Place]:
        fields: Any = self._records.array.dtype.fields
        dtype, start = fields[name]
        return {Place(RECORD, start + i) for i in range(0, dtype.itemsize, dtype.base.itemsize)}


def analyse(task: Task, assets: Assets) -> Analysis:
    """Analyse a task without making an env or compiling anything."""
    scene = assets.scene(task)
    plan = Plan(task, scene, assets.clips(task), bodies_are_published=True)
    return Analysis(task, plan, EnvRecords(scene, 1, plan.state))
