import os
import signal
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path

import numpy as np
import psutil
import pytest

from footfall_env_backends.conformance import Subject, scenes
from footfall_env_backends.conformance.ground_forces import check_ground_forces
from footfall_env_core import make
from footfall_env_core.backend import ContactSensor, EngineOptions
from footfall_env_core.errors import InputError, RunError, UnsupportedError

IN_A_WORKER = EngineOptions(worker=True)


@pytest.fixture
def numpy_only_python(tmp_path):
    """Another environment, without Footfall or MuJoCo."""
    folder = tmp_path / "environment"
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    for path in Path(np.__file__).parents[1].glob("numpy*"):
        (packages / path.name).symlink_to(path)
    return str(folder / "bin" / "python")


def test_an_env_in_a_worker_matches_one_in_process():
    def observe(engine):
        with make("go2-walk", num_envs=4, threads=1, engine=engine) as env:
            env.reset()
            return [env.step(np.full((4, 12), 0.5)).obs["critic"] for _ in range(10)]

    np.testing.assert_array_equal(observe(IN_A_WORKER), observe(EngineOptions()))


def test_an_interpreter_without_footfall_runs_a_foreign_engine(plugin, numpy_only_python):
    with Subject("ballistic", EngineOptions(worker_python=numpy_only_python)) as subject:
        rig = subject.rig(scenes.flat("go2"))
        rig.qvel[:, 0] = (1, 2, 3, 4)
        assert rig.start().run(2).qpos[:, 0].tolist() == [2, 4, 6, 8]
        assert rig.backend.execution().reason == "SimpleNamespace; in a worker process"
        assert not isinstance(rig.backend, ContactSensor)
        check_ground_forces(subject)


def test_an_interpreter_without_the_engine_is_named(numpy_only_python):
    subject = Subject("mujoco", EngineOptions(worker_python=numpy_only_python))
    with pytest.raises(InputError, match=r"environment/bin/python cannot run .* No module named"):
        subject.rig(scenes.flat("go2"))


def test_a_missing_interpreter_is_bad_input(tmp_path):
    subject = Subject("mujoco", EngineOptions(worker_python=str(tmp_path / "python")))
    with pytest.raises(InputError, match=r"engine\.worker_python cannot be"):
        subject.rig(scenes.flat("go2"))


def test_a_refusal_keeps_its_type_and_leaves_no_process():
    before = psutil.Process().children()
    with pytest.raises(UnsupportedError, match="CPU only"):
        Subject("mujoco", EngineOptions(device="cuda", worker=True)).rig(scenes.flat("go2"))
    assert psutil.Process().children() == before


def test_an_engine_error_and_a_crash_are_explained(plugin):
    with Subject("ballistic", IN_A_WORKER) as subject:
        rig = subject.rig(scenes.flat("go2"))
        rig.targets[:] = 7
        with pytest.raises(RunError, match="ValueError: an unlucky target"):
            rig.run(1)
        rig.targets[:] = 13
        with pytest.raises(RunError, match=r"(?s)exited with status 3.*the engine's last words"):
            rig.run(1)


def test_a_killed_worker_is_reported():
    with Subject("mujoco", IN_A_WORKER) as subject:
        rig = subject.rig(scenes.flat("go2"))
        os.kill(rig.backend._worker._process.pid, signal.SIGKILL)
        with pytest.raises(RunError, match=r"the mujoco worker .* was killed by SIGKILL"):
            rig.run(1)


def test_a_worker_ends_with_its_parent():
    code = (
        "from footfall_env_backends.conformance import Subject, scenes\n"
        "from footfall_env_core.backend import EngineOptions\n"
        "rig = Subject('mujoco', EngineOptions(worker=True)).rig(scenes.flat('go2'))\n"
        "print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as parent:
        parent.stdout.readline()
        (worker,) = psutil.Process(parent.pid).children()
        parent.kill()
    deadline = time.monotonic() + 10
    while is_alive(worker):
        assert time.monotonic() < deadline, "the worker outlived its parent"
        time.sleep(0.05)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
