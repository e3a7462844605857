"""What gradients cost, as ratios to the forward step: `uv run scripts/gradient_costs.py [TASK...]`.

Each task trains with APG until it moves as it should. Four things are then timed by turns, and each
ratio is the median over the rounds, with its quartiles.
"""

import sys
from time import perf_counter

import numpy as np
import torch

from footfall_env_core import make
from footfall_env_core.gradients.scripts import Line, Part, Script
from footfall_env_core.gradients.window import Window
from footfall_rl.algorithms.apg.learner import ApgLearner
from footfall_rl.algorithms.base import Problem
from footfall_rl.distributed import ProcessGroup
from footfall_rl.resolve import Request, read_settings

WARM_UP_WINDOWS, ROUNDS, WINDOWS_IN_A_ROUND, MANY_ENVS = 120, 15, 5, 1024


def timed(function) -> float:
    start = perf_counter()
    function()
    return perf_counter() - start


def measure(task: str) -> None:
    config = read_settings(Request(task, {"algo": "apg"}))
    envs, steps = config.num_envs, config.learner.window_steps
    env = make(config.env, "lockstep", envs)
    env.reset()
    learner = ApgLearner(
        config.learner, Problem(env.spec, envs, torch.device("cpu"), ProcessGroup())
    )
    learner.connect(window := Window(env, steps))
    twins = {count: make(config.env, "lockstep", count) for count in (envs, MANY_ENVS)}
    observations = {count: twin.reset() for count, twin in twins.items()}

    def train(windows: int) -> float:
        def run() -> None:
            for _ in range(windows):
                learner.run_window()
                learner.learn(0.5)

        return timed(run) / (windows * steps * envs)

    def env_step(count: int) -> float:
        """With the policy's actions, whose own time does not count."""
        total = 0.0
        for _ in range(steps):
            with torch.no_grad():
                actions = learner.actor(torch.from_numpy(observations[count]["actor"])).numpy()
            start = perf_counter()
            observations[count] = twins[count].step(actions).obs
            total += perf_counter() - start
        return total / (steps * count)

    def physics() -> tuple[float, float]:
        """The plain step and the backward one, both from the states that a window began with."""
        state, engine, targets = env.state_dict(), window._lines.engine, env.records["target"]
        few = range(4)  # With its targets held, the robot soon falls.
        script = Script(window._maker, Part([Line(engine.step)], few))
        script.run()
        pull_back = Script(window._maker, Part([Line(engine.pull_back)]))
        backward = timed(lambda: [pull_back.run(step) for step in reversed(few)])
        env.load_state_dict(state)
        env.backend._simulation.targets[:] = targets
        forward = timed(lambda: [env.backend._simulation.step() for _ in few])
        env.load_state_dict(state)
        return forward / (len(few) * envs), backward / (len(few) * envs)

    train(WARM_UP_WINDOWS)
    rounds = [
        (train(WINDOWS_IN_A_ROUND), env_step(envs), env_step(MANY_ENVS), *physics())
        for _ in range(ROUNDS)
    ]
    training, few, many, forward, backward = np.array(rounds).T
    print(f"{task}, {envs} envs, {window.threads} threads of {window.lanes} lanes")
    for name, part, whole in (
        ("the physics' backward step over its forward one", backward, forward),
        (f"a training step over an env step with {envs} envs", training, few),
        (f"a training step over an env step with {MANY_ENVS:,} envs", training, many),
    ):
        low, middle, high = np.quantile(part / whole, [0.25, 0.5, 0.75])
        times = f"{1e6 * np.median(part):.1f} over {1e6 * np.median(whole):.1f} µs"
        print(f"  {name}: {middle:.2f} ({low:.2f} to {high:.2f}), {times}")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["g1-walk", "g1-mimic"]:
        measure(name)
