import os
import select
import signal
import subprocess
import sys
import threading
import time

import pytest

from footfall_env_core.system.processes import ChildEndedError, ChildProcess

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")

TARGETS = """
import os, time

def echo(connection):
    while message := connection.recv():
        connection.send(message)

def hang(connection):
    connection.send(os.getpid())
    time.sleep(60)

def leave_a_fork(connection):
    connection.send("last words")
    if os.fork() == 0:
        connection.poll(60)
    os._exit(3)
"""

UNGUARDED_SCRIPT = """
import sys, threading
from footfall_env_core.system.processes import ChildProcess

print("ran", flush=True)
child = ChildProcess("child_targets:hang", 1.0)
if sys.argv[1] == "thread":
    (thread := threading.Thread(target=child.start)).start()
    thread.join()
else:
    child.start()
print(child.receive(), flush=True)
input()
"""


@pytest.fixture(autouse=True)
def interruptible():
    """A shell's background job starts with SIGINT ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture
def child_of(tmp_path, monkeypatch):
    """Children find their target only through the parent's `sys.path`."""
    (tmp_path / "child_targets.py").write_text(TARGETS)
    monkeypatch.syspath_prepend(tmp_path)
    children = []

    def create(function, exit_timeout_s=10.0):
        children.append(ChildProcess(f"child_targets:{function}", exit_timeout_s))
        return children[-1]

    yield create
    for child in children:
        child.kill()


def test_a_child_outlasts_ctrl_c_from_its_birth_and_sigterm_once_it_runs(child_of):
    (child := child_of("echo")).start()
    for number in (signal.SIGINT, signal.SIGTERM):
        os.kill(child.pid, number)
        child.send("ping")
        assert child.receive() == "ping"
    assert child.receive(0.01) is None
    child.stop(None)
    with pytest.raises(ChildEndedError, match="exited with status 0"):
        child.receive()


def test_an_interrupt_during_the_start_arrives_afterwards_and_leaves_no_child(child_of):
    class Interrupting:
        """`Popen` converts it in the middle of `start`."""

        def __fspath__(self):
            os.kill(os.getpid(), signal.SIGINT)
            return "."

    child = child_of("hang")
    with pytest.raises(KeyboardInterrupt):
        child.start(cwd=Interrupting())
    with pytest.raises(ChildEndedError, match="was killed by SIGKILL"):
        child.receive(0)


def test_a_child_that_does_not_exit_in_time_is_killed(child_of):
    (child := child_of("hang", exit_timeout_s=0.05)).start()
    child.receive()
    child.stop("please")
    with pytest.raises(ProcessLookupError):
        os.kill(child.pid, 0)


def interrupt_asking(child, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(child, "receive", interrupt)
        with pytest.raises(KeyboardInterrupt):
            child.ask("first")


def test_the_reply_to_an_interrupted_request_is_dropped(child_of, monkeypatch):
    (child := child_of("echo")).start()
    interrupt_asking(child, monkeypatch)
    assert child.ask("second") == "second"


def test_a_child_that_owes_a_reply_is_killed_at_once(child_of, monkeypatch):
    (child := child_of("hang", exit_timeout_s=60)).start()
    child.receive()
    interrupt_asking(child, monkeypatch)
    child.stop("please")
    with pytest.raises(ChildEndedError, match="was killed by SIGKILL"):
        child.receive()


def test_a_death_is_noticed_though_a_fork_holds_the_connection(child_of):
    (child := child_of("leave_a_fork")).start()
    assert child.receive() == "last words"
    with pytest.raises(ChildEndedError, match="exited with status 3"):
        child.receive(20)
    child.send("which ends the fork")


def test_a_child_outlives_the_thread_that_started_it(child_of):
    child = child_of("echo")

    def start_and_wait():
        child.start()
        child.send("ready?")
        child.receive()

    (thread := threading.Thread(target=start_and_wait)).start()
    thread.join()
    time.sleep(0.05)
    child.send("ping")
    assert child.receive() == "ping"


@pytest.mark.parametrize("starter", ["main", "thread"])
def test_a_child_never_runs_its_parents_script_and_dies_with_it(child_of, tmp_path, starter):
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, tmp_path / "script.py", starter], **pipes) as parent:
        assert parent.stdout.readline() == b"ran\n"
        pid = int(parent.stdout.readline())
        if starter == "main" and sys.platform == "linux":
            os.kill(pid, signal.SIGSTOP)  # Even a child that cannot act must go.
        parent.kill()
        # The child shares this pipe, which therefore closes only once both have ended.
        assert select.select([parent.stdout], [], [], 10)[0], "the child outlived its parent"
        assert parent.stdout.read() == b""
