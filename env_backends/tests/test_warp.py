"""What the Warp adapters do for a GPU, as far as that shows without one."""

import gc
import weakref
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest

from footfall_env_backends.common.devices import start_warp
from footfall_env_backends.conformance import Subject, scenes
from footfall_env_backends.conformance.rig import assert_near
from footfall_env_core import registry
from footfall_env_core.backend import EngineOptions

pytestmark = pytest.mark.engines


def test_pinned_memory_comes_and_goes_with_the_engines_device_current(monkeypatch):
    """With no device current, CUDA would open a context on GPU 0 to do either."""
    import warp

    build = registry.load_backend("mjwarp")
    scope, zeros, current, seen = warp.ScopedDevice, warp.zeros, [], []

    @contextmanager
    def recording_scope(device):
        current.append(device)
        with scope(device):
            yield
        current.pop()

    def recording_zeros(*args, **kwargs):
        array = zeros(*args, **kwargs)
        if "pinned" in kwargs:
            seen.append(("allocated", *current[-1:]))
            weakref.finalize(array, lambda: seen.append(("freed", *current[-1:])))
        return array

    monkeypatch.setattr(warp, "ScopedDevice", recording_scope)
    monkeypatch.setattr(warp, "zeros", recording_zeros)
    backend = build(scenes.flat("go2"), 4, 1, EngineOptions())
    device = backend._worlds.device
    backend.close()
    del backend
    gc.collect()
    assert seen == [("allocated", device), ("freed", device)]


def test_newtons_worlds_share_one_heightfield_and_keep_their_own_friction():
    scene = scenes.rough()
    with Subject("newton") as subject:
        rig = subject.rig(scene)
        worlds, grid = rig.backend._worlds, scene.terrain.heights.size
        assert worlds.model.hfield_data.size == grid > worlds._newton.heightfield_elevations.size
        # On its back, sliding downhill, at frictions on either side of the ground's own.
        rig.qpos[:, 2:7], rig.qvel[:, 0] = (0.07, 0, 1, 0, 0), -2.0
        rig.parameters.friction[:] = (0.3, 0.6, 1.0, 1.25)
        position, expected = rig.start().run(25).qpos[:, :3], rig.expected(25).qpos[:, :3]
    assert_near(position, expected, 0.03, "base position")
    assert (np.diff(position[:, 0]) > 0).all(), "more friction did not slide less"


@pytest.mark.parametrize("name", ["mjwarp", "newton"])
def test_an_overflow_counts_only_in_a_sound_env(name, monkeypatch):
    from mujoco_warp import OverflowType

    with Subject(name, EngineOptions(graph="off")) as subject:
        rig = subject.rig(scenes.flat("go2")).start()
        backend, grown = rig.backend, []
        work = backend._runner.run

        def overflow_in_one_env(speed):
            work()
            if not grown:
                backend._result.faults[1:2].fill_(float(OverflowType.NEFC))
                backend._result.qvel[1:2].fill_(speed)

        monkeypatch.setattr(backend, "_grow", lambda: grown.append(True))
        for speed, grows in ((1e7, False), (1.0, True)):
            monkeypatch.setattr(backend._runner, "run", partial(overflow_in_one_env, speed))
            rig.start().run(1)
            assert bool(grown) is grows
        # The step was repeated from the state that was sent, not from the spoilt result.
        assert_near(rig.run(0).qvel[1], rig.run(0).qvel[0], 1e-3, "qvel")


@pytest.mark.parametrize("arch", [75, 90, 120])
def test_our_kernels_compile_for_cuda(arch, tmp_path):
    """Warp carries its own CUDA compiler, which needs no driver."""
    from footfall_env_backends.engines.warp import kernels

    warp = start_warp()
    if not warp.get_cuda_supported_archs():
        pytest.skip("this build of Warp has no CUDA")
    (cubin,) = warp.compile_aot_module(kernels, arch=arch, module_dir=tmp_path, use_ptx=False)
    code = cubin.read_bytes()
    assert code.startswith(b"\x7fELF")
    assert f"sm_{arch}".encode() in code
    names = [name for name, value in vars(kernels).items() if isinstance(value, warp.Kernel)]
    assert names
    assert [name for name in names if f".text.{name}_".encode() not in code] == []
