"""An env's result is the same, bit for bit, wherever and beside whatever it is stepped."""

import itertools

import numpy as np
import pytest

from footfall_env_backends.conformance import scenes
from footfall_env_core import load_task, make
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene

STEPS = 10


@pytest.fixture(scope="module", params=["plane", "heightfield"])
def batch(request, rollout, tumbling_g1):
    if request.param == "plane":
        return tumbling_g1[np.arange(0, 300, 4)]
    scene = build_scene(load_robot("go2"), Physics(), load_task("go2-walk-rough").terrain)
    start = np.tile(scene.standing_qpos, (15, 1))
    start[:, :2] = np.random.default_rng(0).uniform(-12, 12, (15, 2))
    start[:, 2] += 0.3
    return rollout(scene, 15, start=start, flail=1.2, every=12)


@pytest.fixture(scope="module")
def usual(batch):
    state = batch.run(STEPS)
    assert np.isfinite(state.qvel).all()
    assert state.contact_force_w.any(axis=(1, 2)).mean() > 0.5
    return state


def assert_same_bits(state, usual, ids=slice(None)):
    for ours, theirs in zip(state, usual, strict=True):
        np.testing.assert_array_equal(ours.view(np.int32), theirs[ids].view(np.int32))


@pytest.mark.parametrize("count", [1, 3, 8, 17, 75])
def test_whatever_its_lane_its_neighbours_and_the_env_count(batch, usual, count):
    ids = np.random.default_rng(count).permutation(len(batch.qpos))[:count]
    assert_same_bits(batch[ids].run(STEPS), usual, ids)


def test_whatever_the_threads(batch, usual):
    assert_same_bits(batch.run(STEPS, threads=2), usual)


@pytest.mark.parametrize("lanes", ["4", "8", "16"])
def test_whatever_the_lane_width_even_across_a_resume(batch, usual, monkeypatch, lanes):
    first = batch.start()
    batch.advance(first, 4)
    monkeypatch.setenv("FOOTFALL_LANES", lanes)
    second = batch.start()
    assert second.execution().reason == f"{lanes} lanes"
    second.load_state_dict(first.state_dict())
    assert_same_bits(batch.advance(second, STEPS - 4), usual)


@pytest.mark.parametrize(
    ("field", "poison"),
    [*itertools.product(["qpos", "qvel"], [np.nan, np.inf, 1e30]), ("mass_scale", np.nan)],
)
def test_a_diverged_env_stays_in_its_lane(batch, usual, field, poison):
    poisoned, sick = batch[np.arange(len(batch.qpos))], np.arange(len(batch.qpos)) % 3 == 1
    getattr(poisoned.parameters if field == "mass_scale" else poisoned, field)[sick] = poison
    state = poisoned.run(STEPS)
    assert_same_bits([array[~sick] for array in state], usual, ~sick)
    assert not np.isfinite(state.qpos[sick]).all(axis=1).any()


def test_a_target_of_nan_is_not_hidden_by_the_torque_limit(batch):
    poisoned = batch[np.arange(2)]
    poisoned.targets[1, 3] = np.nan
    assert np.isfinite(poisoned.run().qpos).all(axis=1).tolist() == [True, False]


def test_whatever_the_neighbours_of_a_robot_of_solids(rollout, scene_of, shapes):
    limbs = "".join(
        f'<body pos="{0.13 * (-1) ** i} {0.1 * i - 0.15} 0"><joint name="a{i}" axis="1 {i} 0"/>'
        f'<geom size="0.02"/><body pos="0 0 -0.13"><joint name="b{i}" axis="0 1 1"/>'
        f"<geom {geom}/></body></body>"
        for i, geom in enumerate(shapes.geoms.values())
    )
    root = f'<freejoint/><geom name="foot" {shapes.geoms["box"]}/>'
    mjcf = f'{shapes.asset}<worldbody><body pos="0 0 .4">{root}{limbs}</body></worldbody>'
    for terrain in (None, scenes.rough().terrain):
        scene = scene_of(mjcf, terrain, collisions="all")
        batch = rollout(scene, 4, start=np.tile(scene.model.qpos0, (4, 1)), flail=2.0, every=6)
        ids = np.random.default_rng(0).permutation(len(batch.qpos))[:21]
        usual = batch.run(STEPS)
        assert np.isfinite(usual.qpos).all()
        assert_same_bits(batch[ids].run(STEPS), usual, ids)


@pytest.mark.parametrize(
    "task", ["go2-walk", pytest.param("go2-walk-rough", marks=pytest.mark.slow)]
)
def test_a_whole_env_resumes_bit_for_bit_on_other_threads(task):
    actions = np.random.default_rng(0).normal(0, 2, (40, 133, 12))
    with make(task, "lockstep", 133, threads=1) as env, make(task, "lockstep", 133, 7) as other:
        env.reset()
        for action in actions[:20]:
            env.step(action)
        other.load_state_dict(env.state_dict())
        resets = 0
        for action in actions[20:]:
            ours, theirs = env.step(action), other.step(action)
            resets += ours.log["episode/count"]
            np.testing.assert_array_equal(ours.obs["critic"], theirs.obs["critic"])
            np.testing.assert_array_equal(ours.reward, theirs.reward)
        assert resets
