import json

import pytest

from footfall_bench.commands.physics import command
from footfall_console.cli import UsageError
from footfall_env_core import registry
from footfall_env_core.errors import InputError

SMALL = ["--num-envs", "4", "--repeats", "1", "--threads", "1"]
# Nothing like a robot: a fixed base, a slider, a motor, and a loose ball.
CART = """
<mujoco>
  <option {}/>
  <worldbody>
    <geom type="plane" size="0 0 1"/>
    <body name="cart" pos="0 0 1">
      <joint name="rail" type="slide" axis="1 0 0"/><geom size=".1"/>
    </body>
    <body name="ball" pos="1 0 .1"><freejoint/><geom size=".1"/></body>
  </worldbody>
  <actuator><motor joint="rail"/></actuator>
</mujoco>
"""


def measure(capfd, *flags, status=0):
    assert command.run([*SMALL, "--json", *flags]) == status
    return json.loads(capfd.readouterr().out)


@pytest.fixture
def cart(tmp_path):
    path = tmp_path / "cart.xml"
    path.write_text(CART.format(""))
    return path


@pytest.mark.slow
def test_three_robots_are_measured_beside_rollout(capfd):
    rows = measure(capfd, "--backend", "mujoco")
    assert [row["robot"] for row in rows] == ["g1", "g1", "go2", "go2", "go1", "go1"]
    assert [row["backend"] for row in rows] == ["mujoco.rollout", "mujoco"] * 3
    for row in rows[:2]:
        assert row["rollout_ratio"] == pytest.approx(row["steps_per_s"] / rows[0]["steps_per_s"])
        assert min(row["load_s"], row["allocate_s"], row["warm_up_s"]) > 0
        assert (row["iterations"], row["settings.dt"], row["settings.threads"]) == (10, 0.005, 1)


def test_an_adapter_can_be_timed(capfd):
    _, adapter = measure(capfd, "--backend", "mujoco", "--robot", "go1", "--api", "adapter")
    assert adapter["api"] == "adapter"
    assert adapter["steps_per_s"] > 0


def test_any_mjcf_gives_a_table(capfd, cart):
    assert command.run([*SMALL, "--xml", str(cart), "--backend", "mujoco", "--steps", "7"]) == 0
    out = capfd.readouterr().out
    assert out.startswith("physics cart num_envs=4")
    assert "mujoco bare substeps=1" in out
    assert "rollout_ratio" in out


def test_lockstep_refusing_a_model_is_a_failure_only_if_it_was_named(capfd, cart, monkeypatch):
    monkeypatch.setattr(registry, "installed_backends", lambda: ["lockstep"])
    assert command.run([*SMALL, "--json", "--xml", str(cart)]) == 0
    out, err = capfd.readouterr()
    assert [row["backend"] for row in json.loads(out)] == ["mujoco.rollout"]
    assert "Leaving out lockstep: Lockstep does not support" in err
    _, refused = measure(capfd, "--xml", str(cart), "--backend", "lockstep", status=1)
    assert "Lockstep does not support" in refused["error"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--backend", "mujocco"], "Did you mean 'mujoco'"),
        (["--robot", "go3"], "unknown robot"),
        (["--xml", "missing.xml"], "cannot load the model"),
        (["--xml", "any.xml", "--api", "adapter"], "need a --robot"),
        (["--substeps", "3"], "must divide"),
        (["--steps", "0"], "at least 1"),
    ],
)
def test_bad_input(flags, message):
    with pytest.raises((InputError, UsageError), match=message):
        command.run(flags)


@pytest.mark.engines
def test_every_engine_runs_any_mjcf(capfd, cart):
    rows = measure(capfd, "--xml", str(cart), "--graph", "on", "off")
    engines = {"mujoco.rollout", "mujoco", "motrix", "mjwarp", "newton", "genesis"}
    assert {row["backend"] for row in rows} == engines
    graph, eager = (row for row in rows if row["backend"] == "newton")
    assert graph["eager_ratio"] == pytest.approx(graph["steps_per_s"] / eager["steps_per_s"])


@pytest.mark.engines
def test_an_engine_that_refuses_a_model_does_not_stop_the_others(capfd, cart):
    cart.write_text(CART.format('viscosity="1"'))
    _, refused, ran = measure(capfd, "--xml", str(cart), "--backend", "motrix", "mujoco", status=1)
    assert "fluid forces" in refused["error"]
    assert ran["steps_per_s"] > 0
