import dataclasses

import pytest

from footfall_env_backends.common.warp_graph import DeviceFacts, GraphRunner, decide
from footfall_env_core.errors import RunError

GOOD_GPU = DeviceFacts(
    cuda=True, driver=(12, 4), mempool_supported=True, mempool_enabled=True, conditional_nodes=True
)
OLD_GPU = dataclasses.replace(GOOD_GPU, driver=(12, 3), conditional_nodes=False)


@pytest.mark.parametrize(
    ("changes", "eligible", "reason"),
    [
        ({}, True, "12.4"),
        ({"driver": (12, 10)}, True, "12.10"),
        ({"driver": (13, 0)}, True, "13.0"),
        ({"driver": (12, 3), "conditional_nodes": False}, False, "driver 12.3 is older than 12.4"),
        ({"driver": (11, 8)}, False, "driver 11.8 is older"),
        ({"driver": None}, False, "unknown"),
        ({"conditional_nodes": False}, False, "toolkit"),
        ({"mempool_supported": False, "mempool_enabled": False}, False, "no CUDA memory pool"),
        ({"mempool_enabled": False}, False, "pool is disabled"),
    ],
)
def test_cuda_decision(changes, eligible, reason):
    decision, why = decide(dataclasses.replace(GOOD_GPU, **changes))
    assert decision is eligible
    assert reason in why


def test_the_cpu_needs_nothing_of_cuda():
    assert decide(DeviceFacts(cuda=False))[0]


def test_auto_says_why_it_runs_eager():
    with pytest.warns(RuntimeWarning, match="driver 12.3"):
        runner = GraphRunner(print, "cuda:0", "auto", OLD_GPU)
    assert runner.mode == "eager"
    assert "12.3" in runner.reason


def test_on_is_an_error_when_ineligible():
    with pytest.raises(RunError, match=r"engine\.graph is on, but CUDA driver 12\.3"):
        GraphRunner(print, "cuda:0", "on", OLD_GPU)


def test_off_is_silent(recwarn):
    assert GraphRunner(print, "cuda:0", "off", OLD_GPU).reason == "engine.graph is off"
    assert not recwarn
