"""Turns a window's timings into trees, and names the bottleneck."""

from collections.abc import Mapping
from dataclasses import dataclass

from footfall_console.stats import Stage
from footfall_env_core.perf import PerfNode, build_tree

# A process's stages, in the order that they run.
_ORDER = ("wait", "load_weights", "window", "act", "env_step", "pack", "drain", "update", "publish")


@dataclass(frozen=True)
class Timings:
    """Milliseconds by dotted path, summed over a window of `steps` vector steps."""

    learner: Mapping[str, float]
    collector: Mapping[str, float]  # "wall" is its process's whole time, if it has its own
    wall_ms: float
    steps: int
    updates: int

    @property
    def is_async(self) -> bool:
        return "wall" in self.collector

    def trees(self) -> tuple[Stage, ...]:
        if not self.is_async:
            return (self._tree("trainer", self.wall_ms, {**self.learner, **self.collector}),)
        stages = dict(self.collector)
        collector = self._tree("collector", stages.pop("wall"), stages)
        return (collector, self._tree("learner", self.wall_ms, self.learner))

    def scalars(self) -> dict[str, float]:
        paths = {
            path if path.startswith("env_step") else f"collector.{path}": ms
            for path, ms in self.collector.items()
            if path != "wall"
        }
        paths |= {f"learner.{path}": ms for path, ms in self.learner.items()}
        means = {f"perf/{path}": ms / self.steps for path, ms in paths.items()}
        learning = sum(self.learner.get(stage, 0.0) for stage in ("drain", "wait", "update"))
        return means | {"perf/learn_ms_total": learning / self.updates if self.updates else 0.0}

    def bottleneck(self, update_advice: str, physics_device: str) -> str:
        physics = self.collector.get("env_step.physics", 0.0)
        costs = {
            "physics": physics,
            "terms": self.collector.get("env_step", 0.0) - physics,
            "acting": self.collector.get("act", 0.0),
            "window": self.collector.get("window", 0.0),
        }
        update = self.learner.get("update", 0.0)
        if not self.is_async:  # An update is only queued on a GPU, and acting then waits for it.
            update += self.collector.get("wait", 0.0)
        # In async mode the two sides overlap, so the slower side is the limit.
        rival = sum(costs.values()) if self.is_async else max(costs.values())
        name = "update" if update > rival else max(costs, key=costs.__getitem__)
        threads = "--runner.collector-threads" if self.is_async else "--threads"
        for_physics = threads if physics_device == "cpu" else "--num-envs"
        advice = {
            "update": update_advice,
            "physics": f"more {for_physics}, or --env.physics.collisions feet",
            "terms": "more --num-envs",
            "acting": "more --num-envs, or a smaller actor",
            "window": "more --threads, with 16 or more --num-envs for each",
        }[name]
        share = min(1.0, costs.get(name, update) / self.wall_ms)
        return f"{name} ({share:.0%} of the time): try {advice}"

    def _tree(self, name: str, wall_ms: float, stages: Mapping[str, float]) -> Stage:
        def as_stage(node: PerfNode) -> Stage:
            return Stage(node.name, node.ms / self.steps, tuple(map(as_stage, node.children)))

        nodes = sorted(build_tree(stages), key=lambda node: (*_ORDER, node.name).index(node.name))
        return as_stage(PerfNode(name, wall_ms, tuple(nodes)))
