"""Figures, from logs whose values are known."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure

import footfall_rl
from footfall_console.cli import main
from footfall_rl.reporting.tensorboard_log import EventLog
from footfall_rl.runs.included import INCLUDED

STEPS = np.array([100, 200, 300, 400, 500])


def write_run(name, returns, gamma=0.5):
    """An included run's settings, with another discount and a log."""
    folder = Path(
        shutil.copytree(INCLUDED / "go2-walk", name, ignore=shutil.ignore_patterns("*.pt"))
    )
    config = folder / "config.toml"
    lines = config.read_text().splitlines()
    config.write_text("\n".join(f"gamma = {gamma}" if x.startswith("gamma") else x for x in lines))
    log = EventLog(lambda: folder, 0)
    for step, value in zip(STEPS, returns, strict=False):
        log.write(
            int(step), {"episode/return": value, "perf/wall_time_s": step / 50, "a/x": 1, "b/x": 2}
        )
    return name


@pytest.fixture
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    seeds = [write_run(f"seed{n}", n * np.array([1, 2, 6, 4, 5])) for n in (1, 2, 6)]
    return [*seeds, write_run("other", [7] * 5, gamma=0.25)]


@pytest.fixture
def drawn(monkeypatch):
    """The figures that were saved."""
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda f, *a, **k: (figures.append(f), save(f, *a, **k)))
    return figures


@pytest.mark.parametrize(("band", "edges"), [("sd", (3 - 7**0.5, 3 + 7**0.5)), ("range", (1, 6))])
def test_seeds_make_one_curve_with_a_band(runs, drawn, band, edges):
    footfall_rl.plot(runs, "a.png", band=band)
    [axes], [legend] = drawn[0].axes, drawn[0].legends
    seeds, other = axes.lines
    assert seeds.get_xydata().tolist() == [[100, 3], [200, 6], [300, 18], [400, 12], [500, 15]]
    assert set(other.get_ydata()) == {7}
    [area] = axes.collections
    outline = area.get_paths()[0].vertices
    assert sorted(set(outline[outline[:, 0] == 100, 1])) == pytest.approx(edges)
    assert [text.get_text() for text in legend.texts] == ["gamma 0.5 (n = 3)", "gamma 0.25 (n = 1)"]


def test_time_and_smoothing(runs, drawn):
    footfall_rl.plot("seed1", "a.png", values="return", x="time", smooth=3)
    assert drawn[0].axes[0].lines[0].get_xydata().T.tolist() == [[2, 4, 6, 8, 10], [1, 3, 4, 5, 5]]


def test_a_mean_never_loses_a_seed_half_way(runs, drawn):
    with pytest.warns(UserWarning, match="ends where the shortest"):
        footfall_rl.plot(["seed1", write_run("short", [3, 4])], "a.png")
    assert drawn[0].axes[0].lines[0].get_xydata().tolist() == [[100, 2], [200, 3]]


def test_each_format_is_written_and_labels_stay_text(runs):
    for name in ("a.png", "a.pdf", "figures/a.svg"):
        assert main(["plot", *runs, "--output", name, "--label", r"$\bad{$ <b>", "_under"]) == 0
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    assert (
        b"/TrueType" in Path("a.pdf").read_bytes() or b"CIDFontType2" in Path("a.pdf").read_bytes()
    )
    assert ElementTree.parse("figures/a.svg").getroot().tag.endswith("svg")
    assert "_under" in Path("figures/a.svg").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("seed1 --output a.jpg", "must end in .svg"),
        ("seed1 --output mine.svg", "exists already"),
        ("seed1 --value episode/retrun", "Did you mean 'episode/return'"),
        ("seed1 --value x", "could be a/x or b/x"),
        ("seed1 other --label one", "1 labels for 2 curves"),
        ("seed1 ./seed1", "named twice"),
        ("seed1 --smooth 4", "must be odd"),
        ("seed1 --size 500 3", "the limit is 1 to 30"),
        ("go2-walk", "holds no log"),
        ("nowhere", "does not exist"),
    ],
)
def test_a_mistake_is_named(runs, flags, message, capsys):
    Path("mine.svg").write_text("my drawing")
    assert main(["plot", *flags.split()]) == 2
    assert message in capsys.readouterr().err
    assert not Path("curves.svg").exists()


def test_a_missing_score_says_how_to_get_it(runs, capsys):
    assert main(["plot", *runs, "--value", "score/x"]) == 2
    assert "--runner.score-interval-steps" in capsys.readouterr().err
