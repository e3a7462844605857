"""Real capture: on the CPU, and on a GPU wherever there is one."""

import dataclasses

import numpy as np
import pytest

from footfall_env_backends.common import devices
from footfall_env_backends.conformance import Subject, scenes
from footfall_env_backends.conformance.rig import ALL, Rig, assert_near, assert_unchanged
from footfall_env_core import registry
from footfall_env_core.backend import EngineOptions, Parameters
from footfall_env_core.errors import RunError
from footfall_env_core.physics import Physics

pytestmark = [pytest.mark.engines, pytest.mark.parametrize("name", ["mjwarp", "newton"])]


@pytest.fixture(params=["cpu", "cuda:0"])
def device(request):
    if request.param not in devices.warp_devices():
        pytest.skip("needs CUDA")
    return request.param


def build(name, device, graph, substeps=4, capacity=None):
    scene = dataclasses.replace(scenes.flat("go2"), physics=Physics(control_dt=0.005 * substeps))
    return Subject(name, EngineOptions(device, graph)).rig(scene, capacity)


def eventful_run(rig):
    """The states along a run with resets, pushes and new parameters."""
    draw, states = np.random.default_rng(0).uniform, []
    rig.start()
    for step in range(9):
        env = ALL[step % 4, None]
        rig.targets += draw(-0.1, 0.1, rig.targets.shape)
        if step % 3 == 0:
            rig.backend.reset(env, rig.qpos[env], rig.qvel[env])
        elif step % 3 == 1:
            rig.backend.push(env, draw(-1, 1, (1, 6)).astype(np.float32))
        else:
            changed = (1.2 * p[env] + 0.01 for p in rig.parameters)
            rig.backend.set_parameters(env, Parameters(*changed))
        states.append(rig.run(1))
    return states


def assert_same_runs(rig, other):
    for state, expected in zip(eventful_run(rig), eventful_run(other), strict=True):
        assert_unchanged(rig, state, expected, ALL)
        assert_near(state.contact_force_w, expected.contact_force_w, 0.1, "forces")


@pytest.mark.parametrize("substeps", [1, 3, 4])
def test_graph_equals_eager(name, device, substeps):
    graph, eager = (build(name, device, setting, substeps) for setting in ("on", "off"))
    assert (graph.backend.execution().mode, eager.backend.execution().mode) == ("graph", "eager")
    assert_same_runs(graph, eager)
    # Both could lose a substep alike.
    graph.tumble().assert_flies_as_expected(steps=5)


def test_an_overflow_grows_the_buffers_and_recaptures(name, device):
    tight, roomy = (build(name, device, "on", capacity=capacity) for capacity in (4, None))
    before = tight.backend._worlds.contact_capacity
    for rig in (tight, roomy):
        rig.qpos[:, 2] = 0.06  # on its belly, with every leg in the ground
    assert_same_runs(tight, roomy)
    assert tight.backend._worlds.contact_capacity > before
    assert tight.backend.execution().mode == "graph"


def test_a_failed_capture_falls_back_uncorrupted_and_says_so_once(name, device, monkeypatch):
    worlds = registry.load_backend(name).worlds_type
    substep = worlds._substep

    def fail_midway_through_a_capture(self, index):
        substep(self, index)
        if self.device.is_capturing and index == 2:
            raise RuntimeError("not capturable")

    monkeypatch.setattr(worlds, "_substep", fail_midway_through_a_capture)
    eager = build(name, device, "off", capacity=4)

    def fall_back_then_grow() -> Rig:
        rig = build(name, device, "auto", capacity=4)
        rig.qpos[:, 2] = eager.qpos[:, 2] = 0.06
        assert_same_runs(rig, eager)
        return rig

    with pytest.warns(RuntimeWarning, match="without a graph") as heard:
        execution = fall_back_then_grow().backend.execution()
    assert sum("without a graph" in str(warning.message) for warning in heard) == 1
    assert (execution.mode, execution.reason) == ("eager", "capture failed: not capturable")
    with pytest.raises(RunError, match=r"engine\.graph is on, but capture failed"):
        build(name, device, "on")
