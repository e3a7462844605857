import os
import subprocess
import sys

import pytest

from footfall_env_core.system import contention

BESIDE_A_BUSY_PROCESS = """
import os, subprocess, sys, time
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from footfall_env_core.system import contention
from footfall_env_core.system import threads
threads.shorten_openmp_spin()
import torch

def count():
    return len(os.listdir("/proc/self/task"))

def work_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        contention.spin_control.adapt()
    return condition()

before, busy = count(), subprocess.Popen([sys.executable, "-c", "while True: pass"])
try:
    print(work_until(lambda: count() > before + 1, float(sys.argv[1])))
finally:
    busy.kill()
contention._run_queue_waits = dict  # An idle machine, which a test cannot count on.
print(work_until(lambda: count() <= before, 30))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs GNU OpenMP and the run queue's figures")
@pytest.mark.parametrize(
    ("setting", "seconds", "throttles"), [({}, 30, True), ({"GOMP_SPINCOUNT": "500"}, 1, False)]
)
def test_a_sleeping_team_stands_while_the_cpu_is_shared(setting, seconds, throttles):
    plain = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    command = [sys.executable, "-c", BESIDE_A_BUSY_PROCESS, str(seconds)]
    printed = subprocess.check_output(command, env=plain | setting, text=True)
    assert printed.split() == [str(throttles), "True"]


def test_waiting_counts_for_each_thread_and_since_the_last_look(monkeypatch):
    looks = iter([{"a": 50.0, "b": 9.0}, {"a": 50.1, "b": 9.1, "new": 7.0}, {"b": 9.4}])
    now, control, throttling = [100.0], contention.SpinControl(), []
    monkeypatch.setattr(contention, "_run_queue_waits", lambda: next(looks))
    monkeypatch.setattr(contention, "monotonic", lambda: now[0])
    monkeypatch.setattr(contention, "spin_is_ours", lambda: True)
    monkeypatch.setattr(contention, "_hold_team", lambda _: None)
    for now[0] in (100.0, 101.0, 101.1, 102.0):
        control.adapt()
        throttling.append(control._release is not None)
    assert throttling == [False, False, False, True]
