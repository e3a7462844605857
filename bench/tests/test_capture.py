import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from footfall_bench.core.capture import capture_hardware, git_commit
from footfall_bench.core.resources import ResourceMonitor

HOG = "held = b'x' * 200_000_000; print(flush=True)\nwhile True: pass"
PARENT = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {HOG!r}])"
EVERY_CORE_MODULE = """
import importlib, pkgutil, sys
import footfall_bench.core as core
for module in pkgutil.iter_modules(core.__path__):
    importlib.import_module(f"{core.__name__}.{module.name}")
print(*sys.modules)
"""


@pytest.fixture
def gpus(monkeypatch):
    nvml = SimpleNamespace(
        nvmlInit=lambda: None,
        nvmlShutdown=lambda: None,
        nvmlDeviceGetCount=lambda: 12,
        nvmlDeviceGetHandleByIndex=int,
        nvmlDeviceGetIndex=int,
        nvmlDeviceGetUUID=lambda handle: f"GPU-{handle}",
        nvmlDeviceGetName=lambda handle: "H100",
        nvmlDeviceGetUtilizationRates=lambda handle: SimpleNamespace(gpu=0),
        nvmlDeviceGetMemoryInfo=lambda handle: SimpleNamespace(used=handle * 1e6, total=8e10),
    )
    monkeypatch.setitem(sys.modules, "pynvml", nvml)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "10,2,1")


def test_the_core_imports_no_engine_and_no_rl_library():
    loaded = subprocess.check_output([sys.executable, "-c", EVERY_CORE_MODULE], text=True).split()
    assert "footfall_bench.core.report" in loaded
    heavy = {"torch", "mujoco", "numba", "warp", "footfall_rl", "footfall_env_backends"}
    assert not heavy & set(loaded)


def test_the_context_names_versions_and_hardware(context):
    assert context.versions["numpy"] == np.__version__
    assert 1 <= context.hardware.usable_cpus <= os.cpu_count()


def test_a_commit_is_given_only_for_a_tracked_file(tmp_path, monkeypatch):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *words], cwd=tmp_path, text=True)

    tracked, installed = tmp_path / "tracked.py", tmp_path / "installed.py"
    tracked.touch()
    installed.touch()
    git("init", "-q")
    git("add", tracked.name)
    git("commit", "-qm", "first")
    commit = git("rev-parse", "HEAD")[:12]
    assert (git_commit(tracked), git_commit(installed)) == (commit, None)
    tracked.write_text("edited")
    assert git_commit(tracked) == f"{commit}-dirty"
    monkeypatch.setenv("PATH", "")
    assert git_commit(tracked) is None


def test_gpus_are_in_numeric_order(gpus):
    assert [gpu.index for gpu in capture_hardware().gpus] == [1, 2, 10]
    monitor = ResourceMonitor()
    with monitor.watching(os.getpid()):
        pass
    used = monitor.summary().gpu_memory_mb
    assert [(index, each.peak) for index, each in used.items()] == [(1, 1), (2, 2), (10, 10)]


def test_resources_cover_the_whole_process_tree():
    monitor = ResourceMonitor(interval_s=0.2)
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        with monitor.watching(parent.pid), pytest.raises(subprocess.TimeoutExpired):
            parent.wait(0.7)
        psutil.Process(parent.pid).children()[0].kill()
    used = monitor.summary()
    assert 200 < used.uss_mb.mean <= used.rss_mb.mean < used.vms_mb.mean
    assert used.cpu_percent.peak > 0  # The parent itself only waits.


def test_a_process_that_has_gone_leaves_values_absent():
    with subprocess.Popen([sys.executable, "-c", ""]) as process:
        pass
    monitor = ResourceMonitor()
    with monitor.watching(process.pid):
        pass
    assert monitor.summary().rss_mb is monitor.summary().cpu_percent is None
