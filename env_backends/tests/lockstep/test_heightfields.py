import numpy as np
import pytest

from footfall_env_backends.conformance import scenes
from footfall_env_core.physics import Terrain

KINDS = ["sphere", "capsule", "box", "cylinder", "ellipsoid", "mesh"]
LYING = (1, 1, 0, 0)  # a capsule's axis along y


@pytest.fixture
def lone_shape(scene_of, shapes):
    def build(kind, heights, cell_size=0.1, **physics):
        body = f'<body><freejoint/><geom name="foot" {shapes.geoms[kind]}/></body>'
        terrain = Terrain(heights=np.asarray(heights, np.float32), cell_size=cell_size)
        return scene_of(f"{shapes.asset}<worldbody>{body}</worldbody>", terrain, **physics)

    return build


def test_feet_on_bumpy_ground_step_as_in_mujoco(rollout):
    scene = scenes.rough()
    start = np.tile(scene.standing_qpos, (16, 1))
    start[:, :2] = np.random.default_rng(0).uniform(-1.4, 1.4, (16, 2))
    start[:, 2] += start[:, :2] @ scenes.SLOPE + 0.04
    batch = rollout(scene, start=start, flail=0.2)
    ours, theirs = batch.run(), batch.run_mj_step()
    assert theirs.contact_force_w.any(axis=(1, 2)).mean() > 0.8
    assert np.quantile(np.abs(ours.qvel - theirs.qvel).max(axis=1), 0.9) < 1e-3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cell_size", [0.04, 0.1])
def test_each_shape_rests_on_level_ground_at_mujocos_height(lone_shape, at_rest, kind, cell_size):
    scene = lone_shape(kind, np.full((30, 20), 0.3), cell_size)
    quat = LYING if kind == "capsule" else (1, 0, 0, 0.2)
    batch = at_rest(scene, [(x, 0.7 * x, 0.355, *quat) for x in (0.013, -0.122, 0.2)])
    ours, theirs = batch.run(50), batch.run_mj_step(50)
    np.testing.assert_allclose(ours.qpos[:, 2], theirs.qpos[:, 2], atol=2e-3)
    # A ball rolls off the triangles' edges, in both engines alike.
    np.testing.assert_allclose(ours.qpos[:, :2], theirs.qpos[:, :2], atol=0.01)
    np.testing.assert_allclose(ours.qvel[:, 2], 0, atol=0.02)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("obstacle", ["ridge", "peak"])
def test_each_shape_is_stopped_by_ground_that_meets_none_of_its_corners(
    lone_shape, at_rest, kind, obstacle
):
    heights = np.zeros((9, 9))
    heights[4 if obstacle == "peak" else slice(None), 4] = 0.2
    quat = LYING if kind == "capsule" else (1, 0, 0, 0)
    batch = at_rest(lone_shape(kind, heights, 0.2), [(0, 0, 0.26, *quat)])
    ours, theirs = batch.run(6), batch.run_mj_step(6)
    assert ours.qpos[0, 2] > 0.23  # In free fall it would be at 0.19.
    np.testing.assert_allclose(ours.qpos[0, 2], theirs.qpos[0, 2], atol=5e-3)


@pytest.mark.parametrize("kind", ["sphere", "capsule"])
def test_a_shape_that_has_sunk_catches_between_cells_as_in_mujoco(lone_shape, at_rest, kind):
    rng = np.random.default_rng(0)
    scene = lone_shape(kind, rng.uniform(-0.04, 0.04, (12, 12)), 0.2, control_dt=0.005)
    places = rng.uniform((-0.7, -0.7, -0.12), (0.7, 0.7, 0.05), (200, 3))
    batch = at_rest(scene, np.hstack((places, rng.normal(size=(200, 4)))))
    ours, theirs = batch.run(), batch.run_mj_step()
    assert np.mean(np.hypot(*theirs.qvel[:, :2].T) > 0.2) > 0.2, "too few are pushed sideways"
    # Spin is left out: between opposed walls, MuJoCo's own 0.1 mm of slack in a contact decides it.
    assert np.quantile(np.abs(ours.qvel - theirs.qvel)[:, :3].max(axis=1), 0.95) < 0.005


@pytest.mark.parametrize("kind", KINDS[2:])
def test_a_buried_solid_comes_up(lone_shape, at_rest, kind):
    batch = at_rest(lone_shape(kind, np.zeros((20, 20))), [(0.02, 0.03, -0.06, 1, 0.3, 0.2, 0)])
    assert batch.run(40).qpos[0, 2] > 0.03


@pytest.mark.parametrize("kind", KINDS)
def test_there_is_no_ground_beyond_the_edge(lone_shape, at_rest, kind):
    places = [(0.7, 0), (-0.7, 0), (0, 0.7), (0, -0.7), (1e5, -1e5)]
    batch = at_rest(lone_shape(kind, np.zeros((11, 11))), [(*xy, 0.1, 1, 0, 0, 0) for xy in places])
    np.testing.assert_allclose(batch.run(25).qvel[:, 2], -9.81 / 2, rtol=1e-4)


def test_a_shape_over_hundreds_of_triangles_is_held(lone_shape, at_rest):
    batch = at_rest(lone_shape("box", np.zeros((80, 80)), 0.01), [(0, 0, 0.052, 1, 0, 0, 0)])
    ours = batch.run(25)
    np.testing.assert_allclose(ours.qpos[0, 2], 0.05, atol=2e-3)
    np.testing.assert_allclose(ours.qvel, 0, atol=0.05)
