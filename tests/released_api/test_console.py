import inspect
import io

import pytest

from footfall_bench.core.metrics import rates, spread
from footfall_console.display import open_display
from footfall_console.pace import Pace
from footfall_console.stats import RunTitle, Stage, Stats
from footfall_console.svg import export_svg

TITLE = RunTitle("my-task", "my-algo", "my-engine")
STATS = Stats(500, 1000, 2.0, episode_return=12.5, timings=(Stage("all", 2.0, (Stage("a", 1.0),)),))


def test_a_display():
    stream = io.StringIO()
    with open_display(TITLE, stream, style="log") as display:
        with display.phase(text="Warming up"):
            display.note(text="a fact")
        display.warn(text="a worry")
        display.update(stats=STATS)
    for text in ("my-task", "Warming up", "a fact", "a worry", "12.5"):
        assert text in stream.getvalue()


@pytest.mark.parametrize("style", ["auto", "panel", "log", "off"])
def test_display_styles(style):
    stream = io.StringIO()
    with open_display(title=TITLE, stream=stream, style=style) as display:
        display.note("a fact")
    assert ("a fact" in stream.getvalue()) == (style != "off")


def test_pace():
    pace = Pace(clock=iter([10.0, 12.0]).__next__)
    pace.record(100, 1)
    pace.record(env_steps=300, updates=5)
    window = pace.window()
    assert (window.env_steps_per_s, window.updates_per_s) == (100, 2)
    assert pace.eta_s(remaining_steps=500) == pytest.approx(5)
    assert (Pace().eta_s(1), Pace(float).eta_s(0)) == (None, 0)


def test_a_picture():
    usual = export_svg(TITLE, [STATS])
    view = inspect.signature(export_svg).parameters["view"].default
    small = export_svg(
        title=TITLE, history=[STATS], view=view, width=100, height=30, health=None, notes=["hello"]
    )
    assert usual.startswith("<svg")
    assert "my-task" in usual
    assert "hello" in small


def test_statistics():
    assert rates([6, 1], [2, 0]) == rates(amounts=[3], seconds=[1]) == [3]
    found = spread(samples=[1, 2, None, 3])
    assert (found.low, found.median, found.high, found.samples) == (1.5, 2, 2.5, [1, 2, 3])
    assert spread([]) is None
