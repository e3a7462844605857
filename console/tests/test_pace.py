import pytest

from footfall_console.pace import Pace, Rates


def pace_at(*times):
    return Pace(clock=iter(times).__next__)


def test_neither_start_up_nor_a_resumed_count_enters_the_first_window():
    pace = pace_at(500.0, 502.0)
    pace.record(1_000_000, 9_000)
    assert pace.window() == Rates(None, None)
    assert pace.eta_s(100) is None
    pace.record(1_000_200, 9_010)
    assert pace.window() == Rates(100, 5)
    assert pace.eta_s(1_000) == pytest.approx(10)


def test_windows_follow_one_another_and_an_empty_one_repeats_the_last():
    pace = pace_at(0.0, 1.0, 3.0)
    pace.record(0, 0)
    pace.record(100, 1)
    assert pace.window() == pace.window() == Rates(100, 1)
    pace.record(120, 1)
    assert pace.window() == Rates(10, 0)


def test_the_eta_shrugs_off_a_hiccup_but_follows_a_lasting_change():
    pace = pace_at(*range(1000))
    for second in range(100):
        pace.record(100 * second, 0)
    pace.record(9_900, 0)
    assert pace.eta_s(10_000) == pytest.approx(100, rel=0.05)
    for second in range(1, 400):
        pace.record(9_900 + 50 * second, 0)
    assert pace.eta_s(10_000) == pytest.approx(200, rel=0.05)
    assert pace.eta_s(-5) == 0
