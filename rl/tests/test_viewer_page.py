"""The viewers' pages, used in a browser while the robot runs."""

import os
import shutil
import threading
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest

from footfall_console.cli import main
from footfall_rl.playback.player import Player
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.included import INCLUDED
from footfall_rl.runs.policy import TrainedPolicy

pytestmark = pytest.mark.extras

WINDOW = {"width": 800, "height": 450}
PATIENCE_S = 120
# Without a GPU, drawing the 3D scene would take most of the time. The plots do not use WebGL.
NO_SCENE = """for (const draw of ["drawArrays", "drawElements"]) {
    WebGL2RenderingContext.prototype[draw] = () => {};
    WebGL2RenderingContext.prototype[draw + "Instanced"] = () => {};
}"""
# The last plot as drawn. A line's reach is the share of the plot's width between the first and the
# last pixel of its colour.
DRAWN = """() => {
    const box = [...document.querySelectorAll(".uplot")].at(-1);
    const chart = Object.values(window.__viserTestpoints?.uplots ?? {})
        .map(point => point.chart).find(chart => chart.root === box);
    if (!chart || chart.bbox.width < 1) return {ticks: null, reach: {}};
    const {left, top, width, height} = chart.bbox;
    const image = chart.ctx.getImageData(left, top, width, height), reach = {};
    for (const line of chart.series.filter(line => line.scale === "y")) {
        const rgb = line.stroke().match(/\\w\\w/g).map(part => parseInt(part, 16));
        let first = Infinity, last = 0;
        for (let at = 0; at < image.data.length; at += 4) {
            if (rgb.every((part, i) => Math.abs(image.data[at + i] - part) < 12)) {
                first = Math.min(first, at / 4 % image.width);
                last = Math.max(last, at / 4 % image.width);
            }
        }
        reach[line.label] = Math.max(0, last - first) / image.width;
    }
    return {ticks: chart.axes[0]._splits, reach};
}"""

EVERY_PLOTS_TICKS = "Object.values(__viserTestpoints.uplots).map(p => p.chart.axes[0]._splits)"
TICKS = [-4, -3, -2, -1, 0]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        executable = os.environ.get("CHROMIUM") or shutil.which("chromium")
        with closing(playwright.chromium.launch(executable_path=executable)) as browser:
            yield browser


@contextmanager
def opened(browser, viewer):
    """Run a viewer on another thread, and yield a page that shows it."""
    done = threading.Event()

    def run():
        while not done.wait(0.02):
            viewer.advance()

    thread = threading.Thread(target=run)
    thread.start()
    try:
        with closing(browser.new_page(viewport=WINDOW)) as page:
            page.set_default_timeout(1000 * PATIENCE_S)
            page.add_init_script(NO_SCENE)
            page.goto(f"http://127.0.0.1:{viewer.server.get_port()}")
            page.get_by_text("paused").wait_for()
            yield page
    finally:
        done.set()
        thread.join()


@contextmanager
def playing(browser, name):
    from footfall_rl.playback.viewer import Viewer

    folder = RunFolder(INCLUDED / name)
    policy = TrainedPolicy.of_checkpoint(folder, folder.load_config())
    with closing(Player(policy, policy.task, "mujoco", 0)) as player:
        player.command[:] = (0.6, 0.2, 0.3)
        viewer = Viewer(player, player.env.scene.model, "127.0.0.1", 0)
        with closing(viewer), opened(browser, viewer) as page:
            yield page, player


@pytest.fixture(scope="module")
def go2(browser):
    with playing(browser, "go2-walk") as both:
        yield both


def eventually(read, expected):
    deadline = time.monotonic() + PATIENCE_S
    while (found := read()) != expected and time.monotonic() < deadline:
        time.sleep(0.05)
    assert found == expected


def box(page, label):
    return page.locator(f"//label[.='{label}']/following::input[not(@type='hidden')][1]").last


def type_over(page, label, text):
    box(page, label).select_text()
    page.keyboard.type(text, delay=60)
    page.keyboard.press("Enter")


def command(player):
    return player.env.records["command"][0].tolist()


def drawn(page):
    return page.evaluate(DRAWN)


def lines_across(page):
    """The names of the torque plot's lines that are drawn from one side to the other."""
    return [name for name, reach in drawn(page)["reach"].items() if reach > 0.8]


def test_a_push_has_the_stated_size_and_g1_survives_the_default(browser, monkeypatch):
    with playing(browser, "g1-walk") as (page, player):
        speeds, push = [], player.env.backend.push

        def record(ids, velocity_w):
            speeds.append(float(np.linalg.norm(velocity_w)))
            push(ids, velocity_w)

        monkeypatch.setattr(player.env.backend, "push", record)
        stated = float(box(page, "push (m/s)").input_value())
        eventually(lambda: player.time_s > 1, True)
        page.get_by_role("button", name="Push").click()
        eventually(lambda: speeds, pytest.approx([stated]))
        recovered = player.time_s + 2
        eventually(lambda: player.time_s > recovered, True)
        assert (stated, player.falls) == (1, 0)

        type_over(page, "push (m/s)", "50")
        eventually(lambda: float(box(page, "push (m/s)").input_value()), 5)
        page.get_by_role("button", name="Push").click()
        eventually(lambda: speeds, pytest.approx([stated, 5]))


def test_a_time_typed_into_the_clip_viewer_stops_at_the_clips_ends(browser, monkeypatch):
    from footfall_rl.playback.clip_viewer import ClipViewer

    def run(viewer):
        shown, clip = [], viewer._clip
        monkeypatch.setattr(viewer, "show", lambda qpos, *_, **__: shown.append(qpos))
        with opened(browser, viewer) as page:
            page.get_by_role("checkbox").first.check()
            eventually(lambda: viewer.paused.value, True)
            eventually(box(page, "time (s)").is_enabled, True)
            for text, frame in (("1.8", 90), ("8", -1), ("2", 100), ("-0.5", 0)):
                type_over(page, "time (s)", text)
                pose = clip.qpos[frame].tolist()
                eventually(lambda: shown[-1].tolist(), pose)

    monkeypatch.setattr(ClipViewer, "run", run)
    assert main(["motion", "preview", "squat"]) == 0


# These share a page. They come last, since it would slow the others while it stayed open.
def test_a_typed_minus_reaches_the_env(go2):
    page, player = go2
    assert all(command(player))
    typed = {"forward (m/s)": "-0.5", "sideways (m/s)": "-0.05", "turn (rad/s)": "-0.25"}
    for label, text in typed.items():
        type_over(page, label, text)
    eventually(lambda: command(player), pytest.approx([-0.5, -0.05, -0.25]))
    eventually(lambda: player.velocity[0] < -0.3, True)
    assert page.locator(".mantine-Slider-root + * input:visible").count() == 0


def test_a_typed_command_stops_at_the_sliders_limit(go2):
    page, player = go2
    (_, fastest), (rightmost, _), _ = player.command_ranges
    type_over(page, "forward (m/s)", "5")
    type_over(page, "sideways (m/s)", "-5")
    eventually(lambda: command(player)[:2], pytest.approx([fastest, rightmost]))
    eventually(lambda: float(box(page, "forward (m/s)").input_value()), pytest.approx(fastest))

    type_over(page, "forward (m/s)", "nan")
    type_over(page, "sideways (m/s)", "0")
    eventually(lambda: command(player)[:2], pytest.approx([fastest, 0]))


def test_the_box_follows_the_slider_and_stop(go2):
    page, player = go2
    page.get_by_role("button", name="Stop").click()
    eventually(box(page, "forward (m/s)").input_value, "0")
    page.get_by_role("slider").first.press("ArrowRight")
    eventually(lambda: command(player), pytest.approx([0.05, 0, 0]))
    eventually(box(page, "forward (m/s)").input_value, "0.05")


def test_a_plot_shows_the_last_four_seconds_after_a_filter_or_a_reload(go2):
    page, player = go2
    type_over(page, "forward (m/s)", "0.6")
    eventually(lambda: player.time_s > 4, True)
    for text, names in (
        ("RL_thigh", ["RL_thigh_joint"]),
        ("fr_calf rr_calf", ["FR_calf_joint", "RR_calf_joint"]),
    ):
        type_over(page, "filter", text)
        eventually(lambda: lines_across(page), names)
    eventually(lambda: drawn(page)["ticks"], TICKS)
    page.reload()
    eventually(lambda: lines_across(page), names)
    eventually(lambda: page.evaluate(EVERY_PLOTS_TICKS), [TICKS, TICKS])


def test_a_filter_that_matches_nothing_lists_the_names(go2):
    page, player = go2
    names, note = list(player.env.spec.joint_names), page.get_by_text("No name contains")

    def lines():
        return list(drawn(page)["reach"])

    for text, unmatched, shown in (("knee", "knee", names), ("FL_ <b>x", "<b>x", names[:3])):
        box(page, "filter").fill(text)
        expected = f'No name contains "{unmatched}". The names: {", ".join(names)}.'
        eventually(note.all_inner_texts, [expected])
        eventually(lines, shown)
    box(page, "filter").fill("")
    eventually(note.count, 0)


def test_the_panels_leave_the_robot_room(go2):
    page, _ = go2

    def canvas():
        return page.locator("canvas[data-engine]").bounding_box()

    eventually(lambda: canvas()["width"] > 450, True)
    # A wide window has room for the plots on the left, until it is made narrow.
    page.set_viewport_size({**WINDOW, "width": 1300})
    page.reload()
    eventually(lambda: canvas()["x"] > 350 and canvas()["width"] > 550, True)
    page.set_viewport_size(WINDOW)
    eventually(lambda: canvas()["x"] == 0 and canvas()["width"] > 450, True)
    eventually(page.get_by_text("Reward terms").is_visible, True)
