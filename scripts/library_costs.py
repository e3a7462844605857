"""What a library of clips costs: `uv run scripts/library_costs.py [--clips 10 1000] [--seconds 3]`.

The clips are CSV files of G1 stepping, which differ only in how far they float, so each needs a
repair and all are equally hard. A launch is a whole `footfall train g1-mimic` of one window,
without its evaluation. Steps are timed by turns, and each ratio is the median over the rounds, with
its quartiles. It needs Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import numpy as np
import torch

from footfall_env_core.clips import generated
from footfall_env_core.clips.poser import Poser
from footfall_env_core.gradients.window import Window
from footfall_env_core.system.threads import available_cpus
from footfall_rl.algorithms.apg.learner import ApgLearner
from footfall_rl.algorithms.base import Problem
from footfall_rl.distributed import ProcessGroup
from footfall_rl.resolve import Request, read_settings

ROUNDS, WINDOWS_IN_A_ROUND = 30, 4
READING = {"fps": 50, "quaternions": "wxyz", "joint_order": "mujoco"}
SETTINGS = {f"env.motion.{name}": value for name, value in READING.items()}
MAX_RSS_BYTES = 1 if sys.platform == "darwin" else 1024


def write_library(folder: Path, clips: int, seconds: float) -> None:
    config = read_settings(Request("g1-mimic"))
    stepping = generated.stepping(Poser(config.assets.scene(config.env))).qpos
    qpos = stepping[np.arange(round(50 * seconds) + 1) % len(stepping)]
    folder.mkdir()
    # Unseeded, so that no cache holds these clips.
    for index, height in enumerate(np.random.default_rng().uniform(0.02, 0.04, clips)):
        table = qpos + height * np.eye(qpos.shape[1])[2]
        np.savetxt(folder / f"{index:05d}.csv", table, "%.9f", ",")


def launch(*words: object) -> str:
    """Run `footfall train`, and describe its time and its largest process."""
    command = [sys.executable, "-m", "footfall_console", "train", *map(str, words)]
    start = perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    times = f"{perf_counter() - start:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU"
    return f"{times}, peak memory {usage.ru_maxrss * MAX_RSS_BYTES / 1e6:,.0f} MB"


def time_launches(library: Path, home: Path) -> None:
    flags = [f"--{name}={value}" for name, value in SETTINGS.items()]
    new = ["g1-mimic", "--motion", library, *flags, "--steps", 1, "--runner.evaluate", "false"]
    print(f"  first launch: {launch(*new, '--run-dir', home / 'first')}")
    print(f"  later launch: {launch(*new, '--run-dir', home / 'later')}")
    for name, steps in (("first", 5000), ("later", 10000)):
        print(f"  {name} resume: {launch('--resume', home / 'first', '--steps', steps)}")


def steppers(library: Path) -> dict[str, Callable[[], float]]:
    """For each way of stepping, a function that gives the seconds that it took for an env step."""
    config = read_settings(Request("g1-mimic", SETTINGS | {"env.motion.files": [str(library)]}))
    envs, steps = config.num_envs, config.learner.window_steps
    env, plain = (config.make_env(config.env, "lockstep", envs, threads=None) for _ in range(2))
    env.reset(), plain.reset()
    problem = Problem(env.spec, envs, torch.device("cpu"), ProcessGroup())
    (learner := ApgLearner(config.learner, problem)).connect(Window(env, steps))
    actions = np.zeros((envs, env.num_actions), np.float32)

    def timed(function: Callable[[], object], calls: int) -> float:
        start = perf_counter()
        for _ in range(calls):
            function()
        return (perf_counter() - start) / (WINDOWS_IN_A_ROUND * steps * envs)

    return {
        "in APG's window": lambda: timed(learner.run_window, WINDOWS_IN_A_ROUND),
        "of `env.step`, as PPO takes": lambda: timed(
            lambda: plain.step(actions), WINDOWS_IN_A_ROUND * steps
        ),
    }


def time_steps(libraries: dict[int, Path]) -> None:
    with warnings.catch_warnings(action="ignore"):
        cases = [steppers(library) for library in libraries.values()]
    for way in cases[0]:
        times = np.array([[case[way]() for case in cases] for _ in range(ROUNDS + 1)])[1:].T
        print(f"a step {way}")
        for clips, own in zip(libraries, times, strict=True):
            low, middle, high = np.quantile(own / times[0], [0.25, 0.5, 0.75])
            ratio = f"{middle:.2f} times the first ({low:.2f} to {high:.2f})"
            print(f"  {clips:,} clips: {1e6 * np.median(own):.1f} µs, {ratio}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, nargs="+", default=[10, 1000])
    parser.add_argument("--seconds", type=float, default=3.0, help="of each clip")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        # This compiles whatever has not been.
        launch("g1-mimic", "--steps", 1, "--runner.evaluate", "false", "--run-dir", home / "warm")
        libraries = {clips: home / f"{clips}-clips" for clips in arguments.clips}
        for clips, library in libraries.items():
            print(f"{clips:,} clips of {arguments.seconds:g} s, on {available_cpus()} CPUs")
            write_library(library, clips, arguments.seconds)
            time_launches(library, home / f"{clips}-runs")
        time_steps(libraries)


if __name__ == "__main__":
    main()
