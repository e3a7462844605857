import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from footfall_console.formatting import count, duration, number, table, timing_lines
from footfall_console.stats import Stage


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (-1, "0.0s"),
        (0.42, "0.4s"),
        (9.96, "10s"),
        (59.4, "59s"),
        (59.6, "1m 00s"),
        (3599.7, "1h 00m"),
        (86_399, "23h 59m"),
        (2 * 86_400 + 3 * 3600, "2d 03h"),
        (math.inf, "n/a"),
    ],
)
def test_duration(seconds, text):
    assert duration(seconds) == text


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (-0.0, "0"),
        (0.5, "0.5000"),
        (999.99, "1000"),
        (9_999_999, "9,999,999"),
        (-9_999_999, "-1.00e+07"),
        (3e-7, "3.00e-07"),
        (-1.5e-200, "-1.5e-200"),
        (math.nan, "nan"),
    ],
)
def test_number(value, text):
    assert number(value) == text


@settings(derandomize=True, database=None, deadline=None)
@given(st.floats(-1e308, 1e308))
def test_any_number_fits_its_cell_and_reads_back(value):
    text = number(value)
    assert len(text) <= 9
    assert float(text.replace(",", "")) == pytest.approx(value, rel=0.05, abs=0)


def test_counts_carry_into_the_next_unit():
    assert [count(n) for n in (0, 999, 999.6, 45_210, 999_999)] == ["0", "999", "1k", "45.2k", "1M"]


def test_a_table_aligns_names_left_and_quantities_right():
    assert table(["robot", "steps/s"], [["歩く", "1,200"], ["go2\n", "n/a"]]).split("\n") == [
        "robot  steps/s",
        "歩く     1,200",
        "go2\\n      n/a",
    ]
    assert table(["a", "b"], []) == "a  b"


def test_timing_lines_show_shares_of_the_root_and_what_is_unaccounted():
    step = Stage("env_step", 8, (Stage("physics", 6),))
    assert timing_lines(Stage("trainer", 10, (step,))) == [
        "STAGE                MEAN   SHARE",
        "trainer          10.00 ms  100.0%",
        "  env_step        8.00 ms   80.0%",
        "    physics       6.00 ms   60.0%",
        "    unaccounted   2.00 ms   20.0%",
        "  unaccounted     2.00 ms   20.0%",
    ]


def test_unaccounted_time_is_never_negative():
    last_line = timing_lines(Stage("trainer", 0, (Stage("physics", 1),)))[-1]
    assert last_line.split() == ["unaccounted", "0.00", "ms", "n/a"]
