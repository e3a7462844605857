"""`footfall install`, with real installers and a wheel that stands in for the 1 GB engine."""

import dataclasses
import os
import shutil
import sys
import zipfile

import pytest

from footfall_console.cli import main
from footfall_env_core import registry

pytestmark = pytest.mark.skipif(os.name != "posix", reason="a worker needs Linux or macOS")


@pytest.fixture
def environment(tmp_path, monkeypatch):
    wheels = tmp_path / "wheels"
    wheels.mkdir()
    with zipfile.ZipFile(wheels / "engine-1.0-py3-none-any.whl", "w") as wheel:
        files = {
            "METADATA": "Metadata-Version: 2.1\nName: engine\nVersion: 1.0\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }
        for name, text in files.items():
            wheel.writestr(f"engine-1.0.dist-info/{name}", text)
    settings = {"UV_OFFLINE": 1, "UV_FIND_LINKS": wheels, "PIP_NO_INDEX": 1}
    settings |= {"PIP_FIND_LINKS": wheels, "FOOTFALL_DATA_DIR": tmp_path / "my data"}
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    find, physx = registry.backend_capabilities, registry.backend_capabilities("physx")
    small = dataclasses.replace(physx.environment, requirements=("engine==1.0",))
    stand_in = dataclasses.replace(
        physx, packages=("engine",), environment=small, devices=lambda: {"cpu": ""}
    )
    monkeypatch.setattr(
        registry, "backend_capabilities", lambda name: stand_in if name == "physx" else find(name)
    )
    return small


def answer(monkeypatch, text):
    keyboard, terminal = os.openpty()
    os.write(keyboard, text)
    monkeypatch.setattr(sys, "stdin", os.fdopen(terminal))


def test_a_missing_environment_gives_the_command(environment, capfd):
    assert main(["eval", "--backend", "physx"]) == 2
    assert "footfall install physx`" in capfd.readouterr().err
    assert main(["doctor"]) == 0
    (row,) = (line for line in capfd.readouterr().out.splitlines() if line.startswith("physx"))
    assert "not installed" in row
    assert row.endswith("footfall install physx")


@pytest.mark.parametrize("typed", [b"n\n", b"\n", b"\x04", None])
def test_nothing_is_installed_without_agreement(environment, monkeypatch, capfd, typed):
    if typed:
        answer(monkeypatch, typed)
    assert main(["install", "physx"]) == (1 if typed else 2)
    assert "NVIDIA Software License Agreement" in capfd.readouterr().out
    assert not environment.folder.parent.exists()


@pytest.mark.parametrize("installer", ["uv", pytest.param("pip", marks=pytest.mark.slow)])
def test_it_installs_once_and_a_failed_repair_loses_nothing(
    environment, monkeypatch, capfd, tmp_path, installer
):
    if installer == "pip":
        monkeypatch.setattr(shutil, "which", lambda _: None)
    answer(monkeypatch, b"Y\n")
    assert main(["install", "physx"]) == 0
    assert registry.engine_versions("physx") == {"engine": "1.0"}
    (environment.folder / "mark").touch()
    assert main(["install", "physx"]) == 0
    assert "installed already" in capfd.readouterr().out

    (tmp_path / "wheels").rename(tmp_path / "away")
    assert main(["install", "physx", "--force", "--accept-licence"]) == 1
    assert (environment.folder / "mark").exists()
    (tmp_path / "away").rename(tmp_path / "wheels")
    assert main(["install", "physx", "--force", "--accept-license"]) == 0
    assert not (environment.folder / "mark").exists()
    assert list(environment.folder.parent.iterdir()) == [environment.folder]

    environment.python.unlink()
    assert "physx" not in registry.installed_backends()


def test_a_broken_environment_is_shown_with_its_repair(monkeypatch, capfd, tmp_path):
    monkeypatch.setenv("FOOTFALL_DATA_DIR", str(tmp_path))
    physx = registry.backend_capabilities("physx")
    python, versions = physx.environment.python, dict.fromkeys(physx.packages, "1")
    monkeypatch.setattr(type(physx.environment), "versions", lambda _: versions)
    python.parent.mkdir(parents=True)
    python.write_text("#!/bin/sh\necho no libovphysx; exit 3\n")
    python.chmod(0o755)
    for command in (["doctor"], ["install", "physx"]):
        assert main(command) == 1
        *_, cause, repair = "".join(capfd.readouterr()).splitlines()
        assert cause == "no libovphysx"
        assert repair.endswith("footfall install physx --force")


def test_a_folder_that_cannot_be_made_is_named(environment, capfd):
    environment.folder.parent.touch()
    assert main(["install", "physx", "--accept-licence"]) == 1
    assert "FOOTFALL_DATA_DIR" in capfd.readouterr().err


def test_another_engine_is_sent_to_its_extra(monkeypatch, capfd):
    monkeypatch.setattr(registry, "package_versions", lambda _: {})
    assert main(["install", "motrix"]) == 2
    assert "uv sync --inexact --extra motrix" in capfd.readouterr().err
