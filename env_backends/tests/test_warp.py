"""What the Warp adapters do for a GPU, as far as that shows without one."""

import gc
import weakref
from contextlib import contextmanager

import pytest

from footfall_env_backends.conformance import scenes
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
