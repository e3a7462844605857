"""The commands, on PhysX. `footfall install physx` must have run."""

import json

import pytest

from footfall_console.cli import main
from footfall_env_core import registry

pytestmark = pytest.mark.engines


def printed(capfd, *words):
    assert main([*words, "--json"]) == 0
    return json.loads(capfd.readouterr().out)


def test_the_included_policy_transfers(capfd, monkeypatch):
    monkeypatch.setattr(registry, "names", lambda _: ["mujoco", "physx"])
    mujoco, physx = printed(capfd, "eval", "--backend", "all")
    assert physx["backend"] == "physx"
    assert abs(physx["velocity_error"] - mujoco["velocity_error"]) <= 0.10
    assert physx["fall_rate"] <= 0.05


def test_doctor_starts_the_engine(capfd):
    (physx,) = (e for e in printed(capfd, "doctor")["engines"] if e["backend"] == "physx")
    assert "ovphysx" in physx["versions"]
    assert "cpu" in physx["devices"]


def test_bench_physics_counts_the_workers_cpu_time(capfd):
    size = ("--robot", "go2", "--num-envs", "256", "--repeats", "1", "--device", "cpu")
    _, *rows = printed(capfd, "bench", "physics", *size, "--backend", "physx", "--api", "bare")
    assert [row["backend"] for row in rows] == ["physx"]
    assert rows[0]["busy_cores"] > 0.1  # The process that waits for it uses under 1% of a core.
