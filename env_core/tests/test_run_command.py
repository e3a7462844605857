import os
import sys
import time

import psutil
import pytest

from footfall_env_core.system.commands import process_tree, run_command

SAVES_ON_SIGTERM = """
import signal, subprocess, sys, time
signal.signal(signal.SIGTERM, lambda *_: (time.sleep(0.2), print("saved"), sys.exit(130)))
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
time.sleep(60)
"""


def test_both_streams_are_kept_whatever_their_bytes():
    code = r"import os; os.write(1, b'out'); os.write(2, b'\xff'); os._exit(3)"
    with run_command([sys.executable, "-c", code], exit_timeout_s=0) as running:
        assert running.process.wait() == 3
    assert (running.output, running.errors) == ("out", "\ufffd")


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")
@pytest.mark.parametrize(("exit_timeout_s", "output"), [(None, "saved\n"), (0, "")])
def test_a_command_gets_its_time_to_exit_and_leaves_no_descendant(exit_timeout_s, output):
    with run_command([sys.executable, "-c", SAVES_ON_SIGTERM], exit_timeout_s) as running:
        while len(tree := process_tree(running.process.pid)) < 2:
            assert running.process.poll() is None
            time.sleep(0.01)
    assert running.output == output
    assert all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in tree)
