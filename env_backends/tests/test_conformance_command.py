import json
import subprocess
import sys

import pytest

from footfall_env_backends.conformance import CHECKS, Subject
from footfall_env_backends.conformance.many_envs import ManyEnvs
from footfall_env_core.backend import EngineOptions, Execution

COMMAND = [sys.executable, "-m", "footfall_env_backends.conformance"]
NAMES = [check.__name__.removeprefix("check_") for check in CHECKS]
NOT_ON_MOTRIX = {
    *("graph_equals_eager", "ground_forces", "joint_damping_brakes_exponentially"),
    "torque_limit_sets_the_acceleration",
}


def run(backend, device="cpu"):
    """The exit status, the first line, and each check's line by its name."""
    arguments = [backend, "--device", device, "--num-envs", "64"]
    done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)
    assert done.stdout, done.stderr
    header, *lines = map(json.loads, done.stdout.splitlines())
    assert [line["check"] for line in lines] == header["checks"]
    assert all(set(line) == {"check", "status", "detail", "seconds"} for line in lines)
    assert not any("\n" in line["detail"] for line in lines)
    return done.returncode, header, {line["check"]: line for line in lines}


def having(status, results):
    return {name for name, line in results.items() if line["status"] == status}


@pytest.mark.parametrize(
    ("backend", "not_run"),
    [
        ("mujoco", {"graph_equals_eager"}),
        ("lockstep", {"graph_equals_eager"}),
        pytest.param("mjwarp", {"ground_forces"}, marks=pytest.mark.engines),
        pytest.param("newton", {"ground_forces"}, marks=pytest.mark.engines),
        pytest.param("genesis", {"graph_equals_eager", "ground_forces"}, marks=pytest.mark.engines),
        pytest.param("physx", {"graph_equals_eager"}, marks=pytest.mark.engines),
        pytest.param("motrix", NOT_ON_MOTRIX, marks=pytest.mark.engines),
    ],
)
def test_an_engine_passes_every_check_that_applies(backend, not_run):
    status, header, results = run(backend)
    assert (status, header["device"], having("failed", results)) == (0, "cpu", set()), results
    assert header["checks"][:3] == ["device", "many_envs", "graph_equals_eager"]
    assert sorted(header["checks"][3:]) == sorted(NAMES)
    assert having("not run", results) == not_run
    assert all(results[name]["detail"] for name in not_run)


def test_a_failure_is_reported_and_the_rest_still_run(plugin):
    status, _, results = run("crowded")
    assert status == 1
    assert "lost or gained contact, from env 63" in results["many_envs"]["detail"]
    assert {"standing", "contact_overflow"} <= having("passed", results)


def test_an_engine_that_ignores_the_device_fails(plugin):
    status, _, results = run("elsewhere", "cuda:0")
    assert (status, having("failed", results)) == (1, {"device"})
    assert "runs on cpu" in results["device"]["detail"]


def test_a_device_without_graphs_gives_its_reason(plugin):
    status, _, results = run("no_pool")
    assert (status, having("not run", results)) == (0, {"graph_equals_eager"})
    assert results["graph_equals_eager"]["detail"] == "no memory pool"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mujoco", "--device", "cuda:0"], "MuJoCo runs on the CPU only"),
        (["mujocco"], "Did you mean 'mujoco'"),
        (["mujoco", "--num-envs", "3"], "at least 4"),
    ],
)
def test_bad_input_is_refused_before_the_first_line(arguments, message):
    done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.parametrize(
    ("backend", "message"), [("one_friction", "envs in contact"), ("one_reset", "in flight")]
)
def test_many_envs_show_faults_that_four_do_not(plugin, backend, message):
    subject = Subject(backend, mujoco_contacts=True)
    ManyEnvs(subject, 4).check_many_envs()
    with pytest.raises(AssertionError, match=message):
        ManyEnvs(subject, 64).check_many_envs()


@pytest.mark.parametrize("device", ["cpu", "cuda:0"])
def test_a_stale_graph_fails_at_either_devices_tolerance(plugin, monkeypatch, device):
    monkeypatch.setattr("faulty.Graphed.execution", lambda self: Execution(device, self.mode))
    options = EngineOptions(graph="on")
    ManyEnvs(Subject("sound_graph", options), 64).check_graph_equals_eager()
    with pytest.raises(AssertionError, match="qpos"):
        ManyEnvs(Subject("stale_graph", options), 64).check_graph_equals_eager()
