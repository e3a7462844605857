import os
from contextlib import closing

import psutil
import pytest

from footfall_env_core.errors import InputError, RunError
from footfall_env_core.system import memory
from footfall_env_core.system.cgroup import Cgroup, MemoryLimit
from footfall_env_core.system.processes import ChildProcess
from footfall_env_core.system.shared_memory import SharedMemory

CHILD = """
from footfall_env_core.system.shared_memory import attach

def reverse(connection):
    mapped = attach(connection.recv())
    mapped[:] = mapped[::-1]
    connection.send("done")
"""


@pytest.fixture(params=["memfd", "temporary file"])
def shared(request, monkeypatch):
    if request.param != "memfd":
        monkeypatch.delattr(os, "memfd_create", raising=False)
    with closing(SharedMemory()) as shared:
        yield shared


def test_without_limits_the_machine_counts(monkeypatch):
    monkeypatch.setattr(Cgroup, "memory_limits", lambda _: [])
    total = psutil.virtual_memory().total
    assert 0 < memory.available_memory_bytes() < memory.total_memory_bytes() == total


def test_the_tightest_limit_counts(monkeypatch):
    limits = [MemoryLimit(100, 800), MemoryLimit(400, 1000)]
    monkeypatch.setattr(Cgroup, "memory_limits", lambda _: limits)
    assert (memory.total_memory_bytes(), memory.available_memory_bytes()) == (800, 600)


def test_a_child_shares_memory_that_is_allocated_after_its_start(shared, tmp_path):
    (tmp_path / "child.py").write_text(CHILD)
    child = ChildProcess(f"{tmp_path / 'child.py'}:reverse", 10.0)
    try:
        child.start([shared.handle])
        mapped = shared.allocate(3, "a test", "")
        shared.close()
        mapped[:2] = b"ab"
        child.send(shared.handle)
        assert child.receive() == "done"
    finally:
        child.kill()
    assert mapped[:] == b"\0ba"


def test_more_shared_memory_than_is_free_is_refused(shared):
    with pytest.raises(InputError, match=r"a test needs 1,000,000,000 MB .* MB free\. Ask less"):
        shared.allocate(10**15, "a test", "Ask less.")


@pytest.mark.parametrize("size", [2000, 2_000_000])
def test_room_that_runs_out_is_an_error_at_once(shared, size):
    resource = pytest.importorskip("resource")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, usual[1]))
    try:
        with closing(shared), pytest.raises(RunError, match="cannot have it: File too large"):
            shared.allocate(size, "a test", "")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
