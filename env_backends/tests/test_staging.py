import numpy as np
import pytest

from footfall_env_backends.conformance import scenes
from footfall_env_backends.staging import PacketLayout, StagedBackend

BAD_VALUES = [np.nan, np.inf, -np.inf, 1e6, -1e6]


class Still(StagedBackend):
    """An engine that moves nothing, remembers what it was sent, and can spoil what it returns."""

    def __init__(self):
        scene = scenes.flat("go2")
        layout = PacketLayout(scene, 3)
        super().__init__(scene, layout.views(np.zeros(layout.size, np.float32)))
        self.targets = np.tile(scene.default_pose, (3, 1))
        self.spoil = lambda host: None

    def _advance(self):
        self.sent = np.hstack((self._host.qpos, self._host.qvel, self._host.targets))
        self.spoil(self._host)

    def set_parameters(self, ids, parameters):
        pass

    def lost_after_a_step(self):
        self.step(self.targets)
        return np.isnan(self._host.qpos).all(axis=1).tolist()


@pytest.mark.parametrize("value", BAD_VALUES)
@pytest.mark.parametrize("field", ["qpos", "qvel", "targets"])
def test_a_bad_input_never_reaches_the_engine(field, value):
    backend = Still()
    given = {"qpos": backend._host.qpos.copy(), "qvel": backend._host.qvel.copy()}
    given.get(field, backend.targets)[1, -1] = value
    backend.reset(np.arange(3), **given)
    assert backend.lost_after_a_step() == [False, True, False]
    assert np.abs(backend.sent).max() < 10


@pytest.mark.parametrize("value", BAD_VALUES)
@pytest.mark.parametrize("field", ["qpos", "qvel"])
def test_a_bad_result_is_lost_until_a_reset(field, value):
    backend = Still()
    backend.spoil = lambda host: getattr(host, field)[2, -1:].fill(value)
    assert backend.lost_after_a_step() == [False, False, True]
    backend.spoil = lambda host: None
    assert backend.lost_after_a_step() == [False, False, True]
    assert np.abs(backend.sent).max() < 10
    backend.reset(np.array([2]), backend._host.qpos[:1], backend._host.qvel[:1])
    assert backend.lost_after_a_step() == [False, False, False]
