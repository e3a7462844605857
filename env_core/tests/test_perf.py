import itertools

import pytest

from footfall_env_core import perf
from footfall_env_core.perf import Perf, PerfNode, build_tree


@pytest.fixture
def advance(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(perf, "perf_counter", lambda: now[0])
    return lambda ms: now.__setitem__(0, now[0] + ms / 1e3)


def test_means_are_per_step_and_adapters_attach_to_their_caller(advance):
    timer = Perf()
    for resets in (True, False):
        with timer.scope("env_step"):
            with timer.scope("physics"), perf.scope("copy"):
                advance(3)
            if resets:
                with timer.scope("reset"), perf.scope("copy"):
                    advance(2)
    assert timer.means_ms() == pytest.approx(
        {
            "env_step": 4,
            "env_step.physics": 3,
            "env_step.physics.copy": 3,
            "env_step.reset": 1,
            "env_step.reset.copy": 1,
        }
    )
    timer.clear()
    assert timer.means_ms() == {}


def test_an_exception_closes_the_scope():
    timer = Perf()
    with pytest.raises(KeyError), timer.scope("a"):
        raise KeyError
    with perf.scope("orphan"), timer.scope("b"):
        pass
    assert list(timer.means_ms()) == ["a", "b"]


def test_timers_are_independent():
    outer, inner = Perf(), Perf()
    with outer.scope("a"), inner.scope("b"):
        pass
    assert [list(timer.means_ms()) for timer in (outer, inner)] == [["a"], ["b"]]


def test_the_tree_is_the_same_in_any_order():
    paths = {"s": 9.0, "s.physics": 5.0, "s.transition.read": 1.0, "s.transition.evaluate": 2.0}
    transition = PerfNode(
        "transition", 3.0, (PerfNode("read", 1.0, ()), PerfNode("evaluate", 2.0, ()))
    )
    expected = (PerfNode("s", 9.0, (PerfNode("physics", 5.0, ()), transition)),)
    for order in itertools.permutations(paths.items()):
        assert build_tree(dict(order)) == expected
