import json

import mujoco
import pytest

from footfall_console.cli import UsageError
from footfall_env_core import registry
from footfall_env_core.env import factory
from footfall_env_core.errors import InputError
from footfall_rl.commands.doctor import command


def report(capfd, *flags):
    assert command.run(["--json", *flags]) == 0
    return json.loads(capfd.readouterr().out)


def engines(capfd):
    return {engine["backend"]: engine for engine in report(capfd)["engines"]}


@pytest.fixture
def without_extras(monkeypatch, tmp_path):
    monkeypatch.setenv("FOOTFALL_DATA_DIR", str(tmp_path))
    versions = registry.package_versions
    monkeypatch.setattr(
        registry, "package_versions", lambda names: versions(tuple(set(names) & {"mujoco"}))
    )


def test_versions_devices_and_install_commands(capfd, without_extras):
    found = engines(capfd)
    assert found["mujoco"]["versions"] == {"mujoco": mujoco.__version__}
    assert list(found["mujoco"]["devices"]) == ["cpu"]
    assert found["newton"]["install"] == "uv sync --inexact --extra newton"
    assert command.run([]) == 0
    text = capfd.readouterr().out
    assert "to install: uv sync --inexact --extra genesis" in text
    assert f"threading layer: {report(capfd)['threads']['layer']}" in text


def test_warm_builds_the_training_and_the_evaluation_scene(capfd, without_extras, monkeypatch):
    built, make = [], factory.make

    def recording_make(task, backend, num_envs, **options):
        built.append((backend, num_envs, task.physics.dt))
        return make(task, backend, num_envs, **options)

    monkeypatch.setattr(factory, "make", recording_make)
    warmed = report(capfd, "--warm", "--num-envs", "3")["warmed"]
    assert [entry["scenes"] for entry in warmed] == [["training", "evaluation"]] * 2
    training_dt, evaluation = registry.load_task("go2-walk").physics.dt, ("mujoco", 256, 0.005)
    assert built == [
        *(("mujoco", 3, training_dt), evaluation),
        *(("lockstep", 3, training_dt), evaluation),
    ]


def test_bad_input(without_extras):
    with pytest.raises(UsageError, match="only with --warm"):
        command.run(["--backend", "mujoco"])
    with pytest.raises(InputError, match="uv sync --inexact --extra motrix"):
        command.run(["--warm", "--backend", "motrix"])


@pytest.mark.engines
def test_graph_eligibility_is_listed(capfd):
    found = engines(capfd)
    assert all(engine["installed"] for name, engine in found.items() if name != "physx")
    assert found["newton"]["devices"]["cpu"] == "graph: Warp captures on the CPU"
