import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import torch

from footfall_console.cli import main
from footfall_env_core.vec_env import EnvSpec, Mirror
from footfall_rl.runs.checkpoints import list_checkpoints, load_newest

_OFF_POLICY = {"batch-size": 16, "warmup-steps": 4, "replay-steps": 16}
_TINY = {
    "ppo": {"rollout-steps": 6, "actor-hidden": 16, "critic-hidden": 16},
    "fast_sac": _OFF_POLICY | {"actor-hidden": 16, "critic-hidden": 16},
    "fast_td3": _OFF_POLICY | {"actor-hidden": 16, "critic-hidden": 16},
    "flash_sac": _OFF_POLICY | {"actor-width": 8, "critic-width": 8},
}
_TINY_APG = {"apg": {"window-steps": 6, "actor-hidden": 16, "critic-hidden": 16}}


class Run:
    """A small go2-walk run, driven through the real command line."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = []

    def arguments(self, algo, flags, task="go2-walk"):
        tiny = [
            f"--learner.{name}={value}" for name, value in (_TINY | _TINY_APG).get(algo, {}).items()
        ]
        common = "--num-envs 8 --mode sync --device cpu --threads 1 --env.episode-s 0.2"
        common += " --runner.evaluate false"
        return [
            "train",
            task,
            "--algo",
            algo,
            "--run-dir",
            self.folder,
            *common.split(),
            *tiny,
            *flags,
        ]

    def train(self, *flags, algo="ppo", task="go2-walk"):
        return main(list(map(str, self.arguments(algo, flags, task))))

    def resume(self, *flags):
        return main(["train", "--resume", str(self.folder), *map(str, flags)])

    def start(self, *flags, algo="ppo", task="go2-walk", environment=None, **options):
        """The same as `train`, in a process group of its own, and without end by default."""
        flags = ("--steps", 10**9, "--runner.log-interval-s", 0.1, *flags)
        command = [Path(sys.executable).with_name("footfall"), *self.arguments(algo, flags, task)]
        self.log = self.folder.with_name(f"{self.folder.name}-{len(self.processes)}.log")
        with self.log.open("w") as log:
            process = psutil.Popen(
                list(map(str, command)),
                stdout=log,
                stderr=subprocess.STDOUT,
                env=os.environ | (environment or {}),
                start_new_session=True,
                **options,
            )
        self.processes.append(process)
        return process

    def wait_until(self, condition, timeout_s=120):
        deadline = time.monotonic() + timeout_s
        while not (result := condition()):
            assert time.monotonic() < deadline, self.output
            time.sleep(0.02)
        return result

    def wait_for(self, text, timeout_s=120):
        self.wait_until(lambda: text in self.output, timeout_s)

    def collector(self):
        def find():
            with suppress(psutil.Error):
                children = self.processes[-1].children()
                return next((c for c in children if "worker_main" in " ".join(c.cmdline())), None)

        return self.wait_until(find)

    @property
    def output(self):
        return self.log.read_text()

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    @property
    def checkpoints(self):
        return list_checkpoints(self.folder / "checkpoints")

    @property
    def checkpoint(self):
        return load_newest(self.folder / "checkpoints")[1]

    @property
    def scalars(self):
        from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

        events = EventAccumulator(str(self.folder)).Reload()
        return {tag: [e.value for e in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


@pytest.fixture
def new_run(tmp_path):
    runs = []

    def create():
        runs.append(Run(tmp_path / f"run{len(runs)}"))
        return runs[-1]

    yield create
    for process in (process for run in runs for process in run.processes):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def full_disk():
    """Within it, the kernel refuses a write part-way through any file that is over this size."""
    resource = pytest.importorskip("resource")

    @contextmanager
    def limited(size):
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    return limited


@pytest.fixture
def run(new_run):
    return new_run()


@pytest.fixture(params=list(_TINY))
def algo(request):
    return request.param


@pytest.fixture
def assert_equal_states():
    def compare(first, second, path=""):
        if isinstance(first, dict):
            assert first.keys() == second.keys(), path
            for key in first:
                compare(first[key], second[key], f"{path}/{key}")
        else:
            assert torch.equal(torch.as_tensor(first), torch.as_tensor(second)), path

    return compare


@pytest.fixture
def spec():
    """Two observations and two actions, which swap in the mirror."""
    swap = Mirror((1, 0), (1.0, 1.0))
    return EnvSpec(
        observations={"actor": {"x": 2}, "critic": {"x": 2}},
        joint_names=("left", "right"),
        action_limit=(2.0, 2.0),
        control_dt=0.02,
        max_episode_steps=10,
        mirrors={"actor": swap, "critic": swap, "action": swap},
    )
