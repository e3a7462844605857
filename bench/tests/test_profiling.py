import cProfile

import pytest

from footfall_bench.core import profiling
from footfall_env_core.errors import InputError


def inner():
    return sum(range(1000))


def outer():
    return inner() + inner() + inner()


def test_a_profile_by_cost_and_by_pattern(tmp_path):
    with cProfile.Profile() as profile:
        outer()
    profile.dump_stats(tmp_path / "profile")
    rows = profiling.read_profile(tmp_path / "profile")
    assert profiling.select(rows, top=2) == sorted(rows, key=lambda row: -row.own_s)[:2]
    called, caller, absent = profiling.select(rows, ["*:inner", "*profiling.py:*:outer", "*:gone"])
    assert (called.calls, caller.calls) == (3, 1)
    assert caller.cumulative_s == pytest.approx(caller.own_s + called.cumulative_s)
    assert (absent.function, absent.own_s, absent.cumulative_s, absent.calls) == ("*:gone", 0, 0, 0)


@pytest.mark.parametrize("content", [b"", b"ncalls tottime", b"\xfb\xa9\x03"])
def test_a_bad_profile_is_refused(tmp_path, content):
    (tmp_path / "profile").write_bytes(content)
    with pytest.raises(InputError, match="not a whole cProfile file"):
        profiling.read_profile(tmp_path / "profile")
