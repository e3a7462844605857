import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from footfall_console.formatting import number
from footfall_console.gpu import Gpu, Memory
from footfall_console.panel.board import Board, Kind, Series
from footfall_console.panel.frame import View, draw_frame
from footfall_console.stats import RunTitle, Stage, Stats
from footfall_console.svg import export_svg
from footfall_console.system import Health


def draw(board, view=View.OVERVIEW, width=80, height=24):
    frame = draw_frame(board, view, width, height, keys=True)
    return ["".join(segment.text for segment in line) for line in frame]


@pytest.fixture
def board(sample):
    board = Board(sample.TITLE)
    for second in range(1, 101):
        board.record(sample.snapshot(second))
    board.post(Kind.WARNING, "3 envs were reset")
    return board


def test_a_typical_run_fits_80_by_24_whole(board):
    text = "\n".join(draw(board))
    stats = board.stats
    cards = ["Run progress", "Episode stats", "Throughput", "Timing", "System health"]
    values = [*stats.training.values(), *stats.rewards.values(), *stats.environment.values()]
    for expected in [*cards, *map(number, values), *stats.rewards, stats.checkpoint, "3 envs"]:
        assert expected in text
    assert re.search("▁.*▄.*█", text)
    assert re.search("GPU +n/a", text)


@pytest.mark.parametrize("trees", ["SYNC", "ASYNC"])
def test_the_timing_view_is_useful_at_80_by_24(board, sample, trees):
    board.record(sample.snapshot(timings=getattr(sample, trees)))
    text = "\n".join(draw(board, View.TIMING))
    for expected in ["backend_apply", "unaccounted", "--threads", *board.stats.diagnostics]:
        assert expected in text
    assert re.search(r"physics +14.90 ms +(54.2|70.0)%", text)


@pytest.mark.parametrize(("width", "columns"), [(80, 2), (120, 3), (200, 4), (300, 4)])
def test_width_chooses_the_columns(board, width, columns):
    row = next(line for line in draw(board, width=width, height=50) if "track_lin_vel" in line)
    assert len(re.findall("[a-z_]+", row)) == columns


def test_a_short_terminal_says_how_much_it_hides(board):
    text = "\n".join(draw(board, height=18))
    shown = sum(f" {name} " in text for name in board.stats.rewards)
    assert re.search(rf"Rewards ─+ \+{len(board.stats.rewards) - shown} more", text)
    assert "3 envs were reset" in text


def test_names_print_as_typed():
    name = "[red]x[/]:smile:"
    board = Board(RunTitle(name, "ppo", "mujoco"))
    timings = (Stage("trainer", 2, (Stage(name, 1),)),)
    board.record(Stats(1, rewards={name: 1}, timings=timings, checkpoint=name))
    assert "\n".join(draw(board, width=200)).count(name) == 4


def test_several_gpus_are_summed_up(board):
    board.health = Health(gpus=(Gpu(0.2, Memory(2**34, 2**35)), Gpu(0.6, Memory(2**34, 2**35))))
    text = "\n".join(draw(board))
    assert re.search("2 GPUs +40%", text)
    assert re.search("VRAM +32/64G", text)


def test_repeats_are_counted_and_output_cannot_push_a_warning_out(board):
    board.post(Kind.WARNING, "3 envs were reset")
    for line in range(500):
        board.post(Kind.OUTPUT, f"line {line}")
    assert len(board.messages) < 200
    for view in (View.OVERVIEW, View.MESSAGES):
        assert re.search(r"\(2x\) 3 envs.*line 499", "".join(draw(board, view)))


def test_a_series_spans_the_whole_run_in_bounded_memory():
    series = Series()
    for value in [None, float("nan"), *range(10_000)]:
        series.add(value)
    assert len(series.points) <= 128
    assert series.points == sorted(series.points)
    assert series.points[0] < 100
    assert series.points[-1] > 9_900


names = st.text("ab /[]\n\x1b歩é", max_size=40)
metrics = st.dictionaries(names, st.floats(), max_size=12)
maybe = st.none() | st.floats()
stages = st.recursive(
    st.builds(Stage, names, st.floats()),
    lambda stage: st.builds(Stage, names, st.floats(), st.lists(stage, max_size=4).map(tuple)),
    max_leaves=8,
)
snapshots = st.builds(
    Stats,
    env_steps=st.integers(0, 10**18),
    eta_s=maybe,
    progress=maybe,
    env_steps_per_s=maybe,
    episode_return=maybe,
    training=metrics,
    rewards=metrics,
    timings=st.lists(stages, max_size=4).map(tuple),
    diagnostics=st.dictionaries(names, names, max_size=8),
    bottleneck=st.none() | names,
    checkpoint=st.none() | names,
)


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(st.lists(snapshots, max_size=2), names, st.integers(1, 300), st.integers(1, 50))
def test_any_frame_fits_its_terminal_exactly(history, name, width, height):
    board = Board(RunTitle(name, "ppo", "mujoco"))
    board.post(Kind.WARNING, name)
    for stats in history:
        board.record(stats)
    for view in View:
        lines = draw(board, view, width, height)
        assert 0 < len(lines) <= height
        assert all(cell_len(line) == width and line.isprintable() for line in lines)


def test_a_typical_frame_fits_every_width_and_height(board):
    sizes = [(width, 24) for width in range(1, 301, 3)]
    for width, height in sizes + [(w, h) for w in (30, 80) for h in range(1, 34)]:
        for view in View:
            lines = draw(board, view, width, height)
            assert len(lines) <= height
            assert {cell_len(line) for line in lines} == {width}


def test_the_svg_is_well_formed_and_self_contained(sample):
    svg = export_svg(RunTitle("<walk>", "ppo", "mujoco"), map(sample.snapshot, range(1, 20)))
    text = "".join(ElementTree.fromstring(svg).itertext())
    assert "<walk>" in text
    assert "track_lin_vel" in text
    assert 'url("http' not in svg
