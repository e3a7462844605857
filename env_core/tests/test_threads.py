import importlib.metadata
import math
import os
import subprocess
import sys

import numba
import pytest

from footfall_env_core.system import threads
from footfall_env_core.system.cgroup import Cgroup, CpuQuota


@pytest.mark.parametrize(
    ("files", "quota"),
    [
        ({}, math.inf),
        ({"proc/self/cgroup": "0::/", "sys/fs/cgroup/cpu.max": "max 100000"}, math.inf),
        ({"proc/self/cgroup": "0::/", "sys/fs/cgroup/cpu.max": "200000 100000"}, 2),
        (
            {
                "proc/self/cgroup": "0::/job/step",
                "sys/fs/cgroup/job/cpu.max": "150000 100000",
                "sys/fs/cgroup/job/step/cpu.max": "800000 100000",
            },
            1.5,
        ),
        (
            {
                "proc/self/cgroup": "5:memory:/x\n4:cpu,cpuacct:/docker/abc",
                "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "300000\n",
                "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
            },
            3,
        ),
    ],
)
def test_cgroup_quota(tmp_path, files, quota):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert min((each.cores for each in Cgroup(tmp_path).cpu_quotas()), default=math.inf) == quota


def test_a_quota_limits_the_budget_on_a_large_host(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(192), raising=False)
    monkeypatch.setattr(Cgroup, "cpu_quotas", lambda _: [CpuQuota(8, 0), CpuQuota(2.5, 0)])
    assert [threads.thread_budget(asked) for asked in (None, 1, 64)] == [2, 1, 2]


@pytest.mark.parametrize(("layer", "usable"), [("tbb", 192), ("omp", 64)])
def test_only_tbb_runs_kernels_on_every_core_of_a_large_host(monkeypatch, layer, usable):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 192)
    monkeypatch.setattr(threads, "threading_layer", lambda: layer)
    assert threads.usable_by_kernels(192) == usable


def in_new_process(code):
    plain = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA")}
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=plain, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


@pytest.mark.skipif(sys.platform != "linux", reason="sets the CPU affinity")
def test_affinity_limits_the_budget():
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    code = f"{pin}; from footfall_env_core.system import threads; print(threads.thread_budget(8))"
    assert in_new_process(code) == "1"


def test_the_layer_is_tbb_with_the_extra_and_falls_back_silently_without():
    code = "from footfall_env_core.system import threads; print(threads.threading_layer())"
    has_extra = any(importlib.metadata.distributions(name="tbb"))
    is_certain = has_extra and threads.available_cpus() > 1
    assert in_new_process(code) in (["tbb"] if is_certain else ["tbb", "omp", "workqueue"])


@pytest.mark.extras
@pytest.mark.skipif(sys.platform != "linux", reason="sets the CPU affinity")
def test_a_process_on_one_cpu_exits_after_a_fork():
    code = """
import os, subprocess
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from footfall_env_core.system import threads
assert threads.preload_tbb()
print(threads.threading_layer())
subprocess.run(["true"], preexec_fn=os.setpgrp)
"""
    assert in_new_process(code) in ("omp", "workqueue")


def test_starting_numbas_threads_leaves_torchs_count():
    code = "import torch; torch.set_num_threads(1); from footfall_env_core.system import threads"
    assert (
        in_new_process(f"{code}; threads.threading_layer(); print(torch.get_num_threads())") == "1"
    )
