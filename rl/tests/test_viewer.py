import dataclasses
import os
import shutil
import socket
from contextlib import ExitStack, closing
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest

from footfall_env_backends.engines import mujoco as engine
from footfall_env_core import load_task, make
from footfall_rl.playback.player import Player
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.included import INCLUDED
from footfall_rl.runs.policy import TrainedPolicy

pytestmark = pytest.mark.extras


@pytest.fixture
def watch(monkeypatch):
    """Opens a viewer: on a task whose policy holds the default pose, or on the included Go2."""
    from footfall_rl.playback.viewer import Viewer

    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")  # One env is quicker to run than to compile.

    def holding(spec):
        return lambda obs: obs.new_zeros(len(obs), spec.num_actions)

    def make_env(task, backend, seed):
        return make(task, backend=backend, num_envs=1, seed=seed, threads=1)

    def start(task=None, backend="mujoco"):
        policy = SimpleNamespace(actor=holding, config=SimpleNamespace(make_env=make_env))
        if task is None:
            folder = RunFolder(INCLUDED / "go2-walk")
            config = folder.load_config()
            policy, task = TrainedPolicy.of_checkpoint(folder, config), config.env
        player = stack.enter_context(closing(Player(policy, task, backend, 0)))
        player.command[:] = (0.6, 0.2, -0.5)
        viewer = Viewer(player, player.env.scene.model, "127.0.0.1", 0)
        return stack.enter_context(closing(viewer)), player

    with ExitStack() as stack:
        yield start


def advance(viewer, steps):
    """And then wait, paused, until every readout has caught up."""
    viewer.paused.value = False
    for _ in range(steps):
        viewer.advance()
    viewer.paused.value = True
    for _ in range(10):
        viewer.advance()


def plotted(plot):
    lines = zip(plot.chart.series[1:-1], plot.chart.data[1:-1], strict=True)
    return {series["label"]: values for series, values in lines}


def newest(plot):
    return {name: values[-1] for name, values in plotted(plot).items()}


def numbers(*texts):
    return [float(word) for text in texts for word in text.value.split()]


def vectors(arrows):
    assert arrows.handle.visible
    return arrows.handle.points[:, 1] - arrows.handle.points[:, 0]


def direction(vector):
    return vector / np.linalg.norm(vector, axis=-1, keepdims=True)


@pytest.mark.parametrize("backend", ["mujoco", "lockstep"])
def test_it_shows_the_envs_values(watch, backend):
    viewer, player = watch(backend=backend)
    advance(viewer, 63)
    env, shown = player.env, viewer.instruments
    state = env.records.array[0]

    velocity = (*state["lin_vel_b"][:2], state["ang_vel_b"][2])
    assert numbers(shown.actual) == pytest.approx(velocity, abs=0.006)
    assert numbers(shown.commanded) == pytest.approx(state["command"], abs=0.006)
    for arrows, (forward, sideways, turn) in (
        (shown.actual_arrows, velocity),
        (shown.commanded_arrows, state["command"]),
    ):
        world = np.zeros((2, 3))
        for row, in_base in zip(world, ((forward, sideways, 0), (0, 0, turn)), strict=True):
            mujoco.mju_rotVecQuat(row, in_base, state["qpos"][3:7].astype(float))
        np.testing.assert_allclose(direction(vectors(arrows)), direction(world), atol=1e-3)

    assert numbers(*shown.forces) == pytest.approx(state["foot_force"], abs=0.6)
    loaded = state["foot_force"] > 15
    calves = [env.scene.body_names.index(f"{leg}_calf") for leg in ("FL", "FR", "RL", "RR")]
    expected = direction(state["contact_force_w"][calves][loaded])
    np.testing.assert_allclose(direction(vectors(shown.force_arrows)), expected, atol=1e-3)
    heights = shown.force_arrows.handle.points[:, 0, 2]
    np.testing.assert_allclose(heights, state["foot_height"][loaded] + 0.022, atol=1e-3)

    assert newest(shown.torques) == dict(
        zip(env.spec.joint_names, state["joint_torque"], strict=True)
    )
    rewards = {
        name.removeprefix("reward/"): values[0] / env.spec.control_dt
        for name, values in env.term_values().items()
        if name.startswith("reward/")
    }
    assert newest(shown.rewards) == pytest.approx(rewards)
    np.testing.assert_allclose(shown.rewards.chart.data[0], 0.02 * np.arange(-62, 1))

    shown.torques.filter.value = "fl_calf RR_HIP"
    advance(viewer, 0)
    assert newest(shown.torques) == {
        "FL_calf_joint": state["joint_torque"][2],
        "RR_hip_joint": state["joint_torque"][9],
    }


@pytest.mark.parametrize("task", ["go2-getup", "g1-track"])
def test_a_task_without_a_command_says_so(watch, task):
    viewer, _ = watch(load_task(task))
    advance(viewer, 3)
    shown = viewer.instruments
    assert (viewer.sliders, shown.commanded.value) == ([], "none in this task")
    assert not shown.commanded_arrows.handle.visible
    assert len(numbers(shown.actual)) == 3


def test_a_task_without_rewards_has_no_plot_of_them(watch):
    viewer, _ = watch(dataclasses.replace(load_task("go2-walk"), rewards={}))
    advance(viewer, 3)
    shown = viewer.instruments
    assert (shown.rewards.chart.visible, shown.torques.chart.visible) == (False, True)


def test_the_zeros_of_a_reset_are_not_shown_as_measured(watch):
    viewer, player = watch()
    shown = viewer.instruments
    advance(viewer, 5)
    player.env.records["push_w"][0, 3] = 40
    while not player.falls:
        advance(viewer, 1)
    assert not player.env.records["joint_torque"].any()
    assert all(newest(shown.torques).values())
    assert {text.value for text in shown.forces} == {"not measured"}
    assert not shown.force_arrows.handle.visible


def test_the_page_names_what_an_engine_lacks_and_shows_names_as_text(watch, monkeypatch):
    from playwright.sync_api import expect, sync_playwright

    lacking = dataclasses.replace(engine.MUJOCO, contact_sensor=False, reports_torques=False)
    monkeypatch.setattr(engine, "MUJOCO", lacking)
    monkeypatch.delattr(engine.MujocoBackend, "read_contacts")
    task, name = load_task("go2-walk"), "<b>*mine*</b>"
    task.rewards[name] = task.rewards.pop("gait")
    viewer, player = watch(task)
    advance(viewer, 30)
    forces = player.env.records["foot_force"][0]
    assert numbers(*viewer.instruments.forces) == pytest.approx(forces, abs=0.6)
    with sync_playwright() as playwright:
        executable = os.environ.get("CHROMIUM") or shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=executable).new_page(
            viewport={"width": 800, "height": 450}
        )
        page.goto(f"http://127.0.0.1:{viewer.server.get_port()}")
        for text in (name, "MuJoCo has no contact sensor", "MuJoCo reports none"):
            expect(page.get_by_text(text)).to_be_attached(timeout=120_000)
        force = page.locator("//label[.='FL_foot']/following::input[1]")
        expect(force).to_have_value(f"{forces[0]:.0f}", timeout=120_000)


def test_only_the_viewers_own_page_may_connect(watch):
    from websockets.exceptions import InvalidStatus
    from websockets.sync.client import connect

    port = watch()[0].server.get_port()

    def is_let_in(name, origin):
        with socket.create_connection(("127.0.0.1", port)) as loopback:
            try:
                connect(f"ws://{name}:{port}", sock=loopback, origin=origin).close()
            except InvalidStatus as refusal:
                return refusal.response.status_code != 403
        return True

    for name in ("127.0.0.1", "localhost"):
        assert is_let_in(name, f"http://{name}:{port}")
    for origin in ("https://site.example", f"http://127.0.0.1:{port + 1}", "null"):
        assert not is_let_in("127.0.0.1", origin)
    # A site whose own name has been pointed at this machine.
    assert not is_let_in("site.example", f"http://site.example:{port}")
