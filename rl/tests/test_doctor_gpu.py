import json
import os
import subprocess
import sys
import time

import psutil
import pytest
import torch

from footfall_console.cli import main
from footfall_rl.doctor import learners
from footfall_rl.doctor.outcomes import attempt
from footfall_rl.doctor.subjects import LEARNERS, TimeLimit, examine
from footfall_rl.nn.optimiser import Adam
from footfall_rl.storage.replay import Replay

CPU = torch.device("cpu")
FIRST_OF_THREE = """
import json, os, subprocess, sys, time
print(json.dumps({"checks": ["a", "b", "c"]}), "a library's banner", sep="\\n")
print(json.dumps({"check": "a", "status": "passed", "detail": ""}), flush=True)
"""


@pytest.mark.slow
def test_the_same_checks_run_on_a_cpu(tmp_path, capfd):
    flags = ["--device", "cpu", "--backend", "lockstep", "--num-envs", "64", "--minutes", "20"]
    assert main(["doctor", "--gpu", *flags, "--output", str(tmp_path / "report.json")]) == 0
    checks = json.loads((tmp_path / "report.json").read_text())["checks"]
    found = {(each["subject"], each["check"]): each["status"] for each in checks}
    assert found["host", "torch"] == found["lockstep", "many_envs"] == "passed"
    for algo in LEARNERS:
        for check in ("against the CPU", "checkpoint between devices", "a short run"):
            assert found[algo, check] == "passed"
        assert found["two ranks", algo] == "passed"
        assert found[algo, "captured against eager"] == "not run"
    assert "captured against eager not run graphs need CUDA" in " ".join(
        capfd.readouterr().out.split()
    )


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_host_without_a_gpu_is_not_proved(tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["doctor", "--gpu", "--json"]) == 1
    report = json.loads(capfd.readouterr().out)
    assert report == json.loads((tmp_path / "footfall-doctor.json").read_text())
    (failure,) = (each for each in report["checks"] if each["status"] != "not run")
    assert "Try --device cpu" in failure["detail"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--gpu --warm", "not both"),
        ("--gpu --task g1-walk", "--task applies only with --warm"),
        ("--task go2-walk", "--task applies only with --warm"),
        ("--minutes 5", "--minutes applies only with --gpu"),
        ("--gpu --minutes 0", "minutes cannot be 0"),
        ("--gpu --device gpu", "choose auto, cpu, cuda"),
        ("--gpu --backend mojoco", "Did you mean 'mujoco'"),
        (f"--gpu --output {os.devnull}/report.json", "is not a writable folder"),
        ("--gpu --num-envs 2000000", "the limit is 1 to 1,048,576"),
    ],
)
def test_bad_input(flags, message, capfd):
    assert main(["doctor", *flags.split()]) == 2
    assert message in capfd.readouterr().err


def test_checks_that_ran_out_of_time_prove_nothing(tmp_path, capfd):
    report = tmp_path / "new" / "report.json"
    flags = ["--device", "cpu", "--minutes", "1e-6", "--output", str(report)]
    assert main(["doctor", "--gpu", *flags]) == 1
    assert "The checks did not finish" in capfd.readouterr().out
    assert not json.loads(report.read_text())["finished"]


@pytest.mark.slow
def test_sigterm_ends_the_workers_and_keeps_the_report(tmp_path, run):
    command = [sys.executable, "-m", "footfall_console", "doctor", "--gpu", "--device", "cpu"]
    doctor = psutil.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL)
    workers = run.wait_until(lambda: [c for c in doctor.children() if "ppo" in c.cmdline()])
    doctor.terminate()
    assert doctor.wait(30) == 130
    assert not any(worker.is_running() for worker in workers)
    checks = json.loads((tmp_path / "footfall-doctor.json").read_text())["checks"]
    assert {"passed", "not run"} == {each["status"] for each in checks}


def test_a_crash_fails_its_check_and_keeps_the_log():
    crash = FIRST_OF_THREE + "print('illegal memory access', file=sys.stderr); os._exit(9)"
    findings = examine("x", [sys.executable, "-c", crash], TimeLimit(time.monotonic() + 60, bool))
    assert [each.status for each in findings.outcomes] == ["passed", "failed", "not run"]
    assert findings.outcomes[1].detail.endswith("status 9. illegal memory access")
    assert "illegal memory access" in findings.log


@pytest.mark.slow
def test_a_hang_ends_at_the_deadline_with_its_children(tmp_path):
    hang = FIRST_OF_THREE + (
        "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(600)'])\n"
        "print(child.pid, file=open(sys.argv[1], 'w'), flush=True); child.wait()"
    )
    command = [sys.executable, "-c", hang, tmp_path / "pid"]
    findings = examine("x", command, TimeLimit(time.monotonic() + 3, bool))
    assert [each.status for each in findings.outcomes] == ["passed", "not run", "not run"]
    assert "out of time" in findings.outcomes[1].detail
    pid = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_device_that_computes_wrongly_fails_against_the_cpu(algo, monkeypatch):
    step, built, build = Adam.step, [], learners.Exercise

    def faulty(self):
        if len(built) == 1:  # The first learner is the device's.
            for part in self.gradient_parts[-2:]:
                part.neg_()
        step(self)

    monkeypatch.setattr(learners, "Exercise", lambda *a, **k: built.append(1) or build(*a, **k))
    monkeypatch.setattr(Adam, "step", faulty)
    outcome = attempt("", lambda: learners.against_the_cpu(algo, CPU))
    assert (outcome.status, "The limit is" in outcome.detail) == ("failed", True)


def test_a_checkpoint_that_loses_its_replay_fails(monkeypatch):
    monkeypatch.setattr(Replay, "load_state_dict", lambda *_: None)
    assert (
        attempt("", lambda: learners.checkpoint_between_devices("fast_td3", CPU)).status == "failed"
    )
