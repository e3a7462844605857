import importlib
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import psutil
import pytest

from footfall_env_core.errors import RunError
from footfall_env_core.system import parallel

JOBS = """
import os, signal, time
from pathlib import Path

MARK = Path(__file__).with_name("worker")


def setup(parent):
    def work(job):
        if os.getpid() == parent:  # It leaves the other jobs to a worker.
            while job != "quick" and not MARK.exists():
                time.sleep(0.01)
            return job, parent
        if job == "hang":
            print(os.getpid(), flush=True)
            time.sleep(600)
        MARK.touch()
        if job == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        return job, os.getpid()

    return work
"""

UNGUARDED_SCRIPT = """
import functools, os, signal, parallel_jobs
from footfall_env_core.system import parallel

signal.signal(signal.SIGINT, signal.default_int_handler)
parallel._WORK_PER_WORKER_S = 0
setup = functools.partial(parallel_jobs.setup, os.getpid())
parallel.run_jobs(setup, [("", "hang")] * 2, print, 2)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    (tmp_path / "parallel_jobs.py").write_text(JOBS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "parallel_jobs", raising=False)
    setup = partial(importlib.import_module("parallel_jobs").setup, os.getpid())
    before = set(psutil.Process().children())

    def run(jobs, processes):
        results = {}
        described = [(f"doing {job}", job) for job in jobs]
        parallel.run_jobs(setup, described, results.__setitem__, processes)
        return [results[index] for index in range(len(jobs))]

    yield run
    assert set(psutil.Process().children()) <= before


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(parallel, "_WORK_PER_WORKER_S", 0)


def test_jobs_are_shared_within_the_budget(run, eager):
    jobs, pids = zip(*run(range(20), 2), strict=True)
    assert jobs == tuple(range(20))
    assert len(set(pids)) == 2


def test_quick_jobs_start_no_worker(run, monkeypatch):
    started = []
    monkeypatch.setattr(parallel.ChildProcess, "start", started.append)
    assert run(["quick"] * 100, 8) == [("quick", os.getpid())] * 100
    assert not started


def test_a_worker_that_dies_is_named_with_its_job(run, eager):
    with pytest.raises(RunError, match="worker process was killed by SIGKILL while doing die"):
        run(["wait", "die"], 2)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_an_unguarded_script(tmp_path, ending):
    (tmp_path / "parallel_jobs.py").write_text(JOBS)
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    command = [sys.executable, tmp_path / "script.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as script:
        worker = psutil.Process(int(script.stdout.readline()))
        script.send_signal(ending)
        assert script.wait(60) == -ending
    deadline = time.monotonic() + 60
    with suppress(psutil.NoSuchProcess):
        while worker.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.01)
