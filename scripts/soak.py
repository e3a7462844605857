"""Stop real training runs with signals at random moments, and check that none is lost.

Each run is taken up again as a user would: with --resume if it has a checkpoint, and otherwise with
the command that started it. Saved progress must never disappear, every run must finish with its
scores, and a sync run must end bit for bit as one that was left alone.

The seed fixes the signals, their targets and their moments. Where each lands also depends on the
machine's timing. Linux only.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch

from footfall_rl.runs.checkpoints import list_checkpoints, load_checkpoint, step_of
from footfall_rl.runs.folder import RunFolder

SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
# How often each is aimed at. A run is in "launch" from its first file to its first checkpoint.
MOMENTS = {"start-up": 3, "launch": 1, "training": 4, "checkpoint": 4, "evaluation": 1}
TIMEOUT_S = 300
LEARNERS = {
    "ppo": "--learner.rollout-steps 6",
    "fast_sac": "--learner.batch-size 16 --learner.warmup-steps 4 --learner.replay-steps 64",
}
SMALL = (
    "--num-envs 8 --threads 1 --device cpu --learner.actor-hidden 16 "
    "--learner.critic-hidden 16 --runner.checkpoint-interval-s 0.05"
)
TASK = """
from footfall_env_core import load_task

def short():
    task = load_task("go2-walk")
    task.episode_s, task.evaluation.num_envs, task.evaluation.duration_s = 0.5, 4, 4.0
    return task
"""


class SoakError(Exception):
    pass


@dataclass(frozen=True)
class Kill:
    number: signal.Signals
    target: str  # "trainer", its whole "group", or its "collector"
    moment: str
    share: float  # of the moment's usual length, at which it comes

    @classmethod
    def draw(cls, rng: random.Random, mode: str) -> "Kill":
        number, target = rng.choice(SIGNALS), rng.choice(("trainer", "group"))
        (moment,) = rng.choices(list(MOMENTS), list(MOMENTS.values()))
        if mode == "async" and moment != "evaluation" and rng.random() < 0.2:
            number, target = signal.SIGKILL, "collector"
        return cls(number, target, moment, rng.random())


class Run:
    """One run folder, over all the processes that it takes to finish."""

    def __init__(self, folder: Path, mode: str, algo: str, seed: int, steps: int) -> None:
        self.folder, self._log, self._steps = folder, folder.with_suffix(".log"), steps
        flags = f"--mode {mode} --algo {algo} --seed {seed} --steps {steps} {LEARNERS[algo]}"
        (task := folder.with_name("task.py")).write_text(TASK)
        self._first_command = [
            f"{task}:short",
            *f"{flags} {SMALL}".split(),
            "--run-dir",
            str(folder),
        ]
        self._saved_steps = -1

    @property
    def summary(self) -> dict[str, Any]:
        path = self.folder / "summary.json"
        return json.loads(path.read_bytes()) if path.exists() else {}

    @property
    def is_finished(self) -> bool:
        return "evaluation" in self.summary

    def newest_step(self) -> int:
        paths = list_checkpoints(self.folder / "checkpoints")
        return step_of(paths[-1]) if paths else -1

    def _load(self, env_steps: int) -> dict[str, Any]:
        folder = RunFolder(self.folder)
        return load_checkpoint(folder.checkpoints, folder.run_id, env_steps)[1]

    def final_state(self) -> dict[str, Any]:
        state = self._load(self._steps)
        del state["wall_time_s"], state["run_id"]
        return state | {"evaluation": self.summary["evaluation"]}

    def time_start_up(self) -> float:
        """Train without interruption. Returns the seconds until the first checkpoint."""
        started = time.monotonic()
        self._start()
        self._wait_for(lambda: self.newest_step() >= 0)
        start_up_s = time.monotonic() - started
        self._check_exit(None)
        return start_up_s

    def finish(self) -> None:
        if not self.is_finished:
            self._start()
            self._check_exit(None)

    def interrupt(self, kill: Kill, start_up_s: float) -> str | None:
        """Returns the moment at which the signal came, or None if the run finished first."""
        self._start()
        moment = self._wait_for_moment(kill, start_up_s)
        if not self._send(kill):
            self._check_exit(None)
            return None
        if kill.target == "collector":
            # Once the new collector has made progress, the run has shown that it recovers.
            before = self.newest_step()
            self._wait_for(lambda: self.newest_step() > before + 80)
            kill = Kill(signal.SIGTERM, "trainer", moment, 0.0)
            self._send(kill)
        self._check_exit(kill)
        return moment

    def _start(self) -> None:
        resume = ["--resume", str(self.folder)]
        flags = resume if self.newest_step() >= 0 else self._first_command
        with self._log.open("w") as log:
            self._process = psutil.Popen(
                [sys.executable, "-m", "footfall_console", "train", *flags],
                stdout=log,
                stderr=subprocess.STDOUT,
                env=os.environ | {"TMPDIR": str(self.folder.parent)},  # SIGKILL leaves files there.
                start_new_session=True,
                preexec_fn=_default_signals,
            )
        self._children: list[psutil.Process] = []

    def _wait_for_moment(self, kill: Kill, start_up_s: float) -> str:
        moment, saved = kill.moment, self._saved_steps
        if saved < 0 and kill.share < 0.6:  # A run passes through its launch only once.
            moment = "launch"
        elif moment == "launch" and saved >= 0:
            moment = "start-up"
        if moment == "start-up":
            time.sleep(kill.share * start_up_s)
        elif moment == "launch":
            left_over = set(self.folder.glob("events.out.*"))
            self._wait_for(
                lambda: (
                    set(self.folder.glob("events.out.*")) != left_over
                    if left_over
                    else (self.folder / "robot").exists()
                )
            )
            time.sleep(kill.share * 0.02)
        elif moment == "evaluation" or saved == self._steps:
            moment = "evaluation"
            self._wait_for(lambda: "Building the scene on mujoco" in self._log.read_text())
            time.sleep(kill.share * 0.3)
        else:
            self._wait_for(lambda: self.newest_step() > saved)
            time.sleep(kill.share * 0.2)
            if moment == "checkpoint":
                self._wait_for(lambda: any(self.folder.glob("checkpoints/*.partial")))
        return moment

    def _wait_for(self, condition: Callable[[], Any]) -> None:
        """Or for the process to end."""
        deadline = time.monotonic() + TIMEOUT_S
        while self._process.poll() is None and not condition():
            if time.monotonic() > deadline:
                os.killpg(self._process.pid, signal.SIGKILL)
                raise self._fault("the trainer hangs")
            time.sleep(0.002)

    def _collector(self) -> psutil.Process | None:
        with suppress(psutil.Error):
            children = self._process.children()
            return next((c for c in children if "worker_main" in " ".join(c.cmdline())), None)
        return None

    def _send(self, kill: Kill) -> bool:
        """False if the process has ended."""
        if kill.target == "collector":
            self._wait_for(self._collector)
        victim = self._collector() if kill.target == "collector" else self._process
        if self._process.poll() is not None or victim is None:
            return False
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            if kill.target == "group":
                os.killpg(victim.pid, kill.number)
            else:
                self._children += self._process.children(recursive=True)
                victim.send_signal(kill.number)
            return True
        return False

    def _check_exit(self, kill: Kill | None) -> None:
        self._wait_for(lambda: False)
        status, log = self._process.returncode, self._log.read_text()
        # Python itself reports a Ctrl-C that comes before the command has been imported.
        if "KeyboardInterrupt" in log and ", in main\n" not in log and "footfall: " not in log:
            status, log = 130, ""
        # Until the command has set its handlers, and after, a signal has its default effect.
        if status not in ((0,) if kill is None else (0, 130, -kill.number)):
            raise self._fault(f"exit status {status} after {kill}")
        if "Traceback" in log:
            raise self._fault(f"a traceback after {kill}")
        if status == 0 and not self.is_finished:
            raise self._fault("exit status 0, and no scores")
        deadline = time.monotonic() + 30
        while any(map(_is_alive, self._children)):
            if time.monotonic() > deadline:
                raise self._fault(f"a child process outlived the trainer after {kill}")
            time.sleep(0.01)
        self._check_progress(kill)

    def _check_progress(self, kill: Kill | None) -> None:
        newest, summary = self.newest_step(), self.summary
        if newest < max(self._saved_steps, summary.get("env_steps", -1)):
            raise self._fault(f"saved progress has gone after {kill}: the newest step is {newest}")
        if newest >= 0:
            self._load(newest)  # It verifies the checksums.
        if RunFolder(self.folder).read_summary().get("status") == "running":
            raise self._fault(f"it still counts as running after {kill}")
        can_save = kill is not None and kill.number != signal.SIGKILL
        if can_save and newest > self._saved_steps and summary.get("status") == "running":
            raise self._fault(f"it did not save and stop after {kill}")
        self._saved_steps = newest

    def _fault(self, what: str) -> SoakError:
        return SoakError(f"{self.folder.name}: {what}. Its output:\n{self._log.read_text()}")


def _default_signals() -> None:
    """A shell's background jobs and nohup would pass these on as ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def differences(ours: Any, theirs: Any, path: str = "") -> list[str]:
    """The paths at which two checkpoints differ in any bit."""
    if isinstance(ours, list) and isinstance(theirs, list):
        ours, theirs = dict(enumerate(ours)), dict(enumerate(theirs))
    if isinstance(ours, dict) and isinstance(theirs, dict):
        names = ours.keys() | theirs.keys()
        return [p for n in names for p in differences(ours.get(n), theirs.get(n), f"{path}/{n}")]
    if isinstance(ours, torch.Tensor | np.ndarray):
        ours, theirs = (np.asarray(each).tobytes() for each in (ours, theirs))
    return [] if ours == theirs else [path]


def soak(home: Path, mode: str, seed: int, kills: int, steps: int) -> None:
    rng, landed = random.Random(f"{seed}/{mode}"), list[tuple[Kill, str]]()
    references: dict[str, tuple[Run, float]] = {}
    runs = 0

    def strike(run: Run, kill: Kill, start_up_s: float) -> None:
        started = time.monotonic()
        if moment := run.interrupt(kill, start_up_s):
            landed.append((kill, moment))
            saved = f"step {step:,}" if (step := run.newest_step()) >= 0 else "nothing yet"
            print(
                f"{mode} kill {len(landed)} of {kills}, run {runs}: {kill.number.name} to the "
                f"{kill.target} in {moment}, {saved} saved, {time.monotonic() - started:.1f} s",
                flush=True,
            )

    while len(landed) < kills:
        algo = list(LEARNERS)[runs % len(LEARNERS)]
        if algo not in references:
            reference = Run(home / f"{mode}-{algo}", mode, algo, seed, steps)
            references[algo] = reference, reference.time_start_up()
        reference, start_up_s = references[algo]
        runs += 1
        run, before = Run(home / f"{mode}-{runs}", mode, algo, seed, steps), len(landed)
        # Once it has taken its last step, every further kill would come in its evaluation.
        while len(landed) < kills and run.newest_step() < steps:
            strike(run, Kill.draw(rng, mode), start_up_s)
        if len(landed) < kills and not run.is_finished:
            strike(run, replace(Kill.draw(rng, "sync"), moment="evaluation"), start_up_s)
        run.finish()
        state, expected = run.final_state(), reference.final_state()
        if mode == "async":  # Its collector runs ahead by chance, so only the counts must agree.
            state, expected = ({"steps": each["vector_steps"]} for each in (state, expected))
        if differing := differences(state, expected):
            raise SoakError(f"{run.folder.name} differs from an uninterrupted run in {differing}.")
        verdict = "bit-identical" if mode == "sync" else "finished"
        print(f"{mode} run {runs} ({algo}): {len(landed) - before} kills, {verdict}", flush=True)
    print(f"{mode}: {len(landed)} kills over {runs} runs with seed {seed}, and none was lost")
    for heading, names in (
        ("signals", [kill.number.name for kill, _ in landed]),
        ("targets", [kill.target for kill, _ in landed]),
        ("moments", [moment for _, moment in landed]),
    ):
        counts = ", ".join(f"{name} {count}" for name, count in Counter(names).most_common())
        print(f"  {heading}: {counts}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kills", type=int, default=100, help="in each mode (default 100)")
    parser.add_argument("--mode", choices=("sync", "async"), help="default: one, then the other")
    parser.add_argument("--steps", type=int, default=9600, help="of each run, a multiple of 8")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="footfall-soak-", ignore_cleanup_errors=True) as home:
        for mode in [arguments.mode] if arguments.mode else ["sync", "async"]:
            try:
                soak(Path(home), mode, arguments.seed, arguments.kills, arguments.steps)
            except SoakError as error:
                sys.exit(f"{mode}, seed {arguments.seed}: {error}")


if __name__ == "__main__":
    main()
