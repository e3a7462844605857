import psutil
import pytest

from footfall_bench.core.builders import Measured
from footfall_bench.core.bundles import LearnerBundle
from footfall_bench.measurements.hosting import Hosted
from footfall_bench.measurements.interleaving import interleave

TRIAL = """
import os, signal, time
from footfall_bench.measurements.hosting import Description
from footfall_env_core.errors import InputError

class Clock:
    def __init__(self, fault):
        self.fault = fault
        print("an engine's banner")
        if fault == "refuses":
            raise InputError("not this model")

    def measure(self):
        if self.fault == "crashes":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.fault == "panics":
            raise BaseException("index out of bounds")
        return {"update_ms": time.time(), "samples_per_s": os.getpid()}

    def describe(self):
        return Description({"layer": os.environ["LAYER"]}, {}, {})

    def close(self):
        pass
"""


@pytest.fixture
def run(context, tmp_path, monkeypatch):
    (tmp_path / "clock_trial.py").write_text(TRIAL)
    monkeypatch.syspath_prepend(tmp_path)

    def benchmark(name):
        measured = Measured({"name": name}, context)
        arguments, environment = {"fault": name}, {"LAYER": name}
        return Hosted(measured, LearnerBundle, "clock_trial:Clock", arguments, environment)

    return lambda *names: interleave([benchmark(name) for name in names], repeats=3)


def test_cases_take_turns_in_processes_of_their_own(run, capfd):
    bundles = run("a", "b")
    times = sorted((time, each.label) for each in bundles for time in each.update_ms.samples)
    assert "".join(label for _, label in times) == "abbaab"
    assert [each.settings["layer"] for each in bundles] == ["a", "b"]
    pids = {int(each.samples_per_s.median) for each in bundles}
    assert len(pids) == 2
    assert not any(map(psutil.pid_exists, pids))
    assert capfd.readouterr().out == ""


def test_failures_are_recorded_and_the_rest_go_on(run):
    refused, crashed, panicked, sound = run("refuses", "crashes", "panics", "sound")
    assert (refused.error, refused.bad_input) == ("not this model", True)
    assert "killed by SIGKILL" in crashed.error
    assert "index out of bounds" in panicked.error
    assert len(sound.update_ms.samples) == 3
