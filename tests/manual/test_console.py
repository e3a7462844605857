"""The console, on a training loop of one's own."""

import time

import pytest

from footfall_console.display import open_display
from footfall_console.pace import Pace
from footfall_console.stats import RunTitle, Stage, Stats
from footfall_console.svg import export_svg

TITLE = RunTitle("my-task", "my-algo", "my-engine")
STATS = Stats(500, episode_return=12.5, timings=(Stage(name="my-stage", mean_ms=2.0),))


@pytest.mark.parametrize("style", ["auto", "panel", "log", "off"])
def test_a_pipe_gets_a_plain_log_or_only_warnings(style, capsys):
    with open_display(TITLE, style=style) as display:
        with display.phase("Warming up"):
            display.note("a fact")
        display.warn("a worry")
        display.update(STATS)
    shown = "".join(capsys.readouterr())
    assert "a worry" in shown
    for text in ("my-task", "Warming up", "a fact", "12.5"):
        assert (text in shown) == (style != "off")


def test_pace_counts_from_the_first_batch():
    pace, began = Pace(), time.monotonic()
    pace.record(env_steps=10**9, updates=1)
    time.sleep(0.02)
    pace.record(env_steps=10**9 + 100, updates=2)
    assert 100 / (time.monotonic() - began) <= pace.window().env_steps_per_s <= 100 / 0.01


def test_a_picture_of_the_panel():
    picture = export_svg(TITLE, [STATS], width=100, height=30, notes=["hello"])
    assert picture.startswith("<svg")
    assert [text for text in ("my-task", "12.5", "hello") if text not in picture] == []
