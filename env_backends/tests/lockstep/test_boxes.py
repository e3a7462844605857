"""Contacts with the ground's boxes, against `mj_step` from the same states."""

import mujoco
import numpy as np
import pytest

from footfall_env_core.physics import Box, Terrain

KINDS = ["sphere", "capsule", "box", "cylinder", "ellipsoid", "mesh"]
LYING = (1, 1, 0, 0)  # a capsule's axis along y
TURNED = Box(0.3, -0.2, 0.5, 0.3, top=1.1, bottom=0.9, yaw=0.6)


def speed_errors(batch):
    return np.abs(batch.run().qvel - batch.run_mj_step().qvel).max(axis=1)


@pytest.fixture
def lone_shape(scene_of, shapes):
    def build(kind, *boxes, **physics):
        # MuJoCo integrates a body without children by another rule.
        child = '<body><joint name="spin"/><geom size="0.01" contype="0" conaffinity="0"/></body>'
        body = f'<body><freejoint/><geom name="foot" {shapes.geoms.get(kind, kind)}/>{child}</body>'
        mjcf = f"{shapes.asset}<worldbody>{body}</worldbody>"
        return scene_of(mjcf, Terrain(boxes=boxes), **physics)

    return build


@pytest.mark.parametrize("kind", ["sphere", "capsule", 'type="capsule" size="0.01 0.1"'])
def test_a_rounded_shape_meets_faces_edges_and_corners_as_in_mujoco(lone_shape, at_rest, kind):
    rng = np.random.default_rng(0)
    scene = lone_shape(kind, TURNED, control_dt=0.005)
    places = rng.uniform((-0.1, -0.55, 0.8), (0.7, 0.15, 1.2), (3000, 3))
    batch = at_rest(scene, np.hstack((places, rng.normal(size=(3000, 4)))))
    data, depths = mujoco.MjData(scene.model), []
    for data.qpos[:] in batch.qpos:
        mujoco.mj_forward(scene.model, data)
        depths.append(-data.contact.dist.min(initial=1))
    touching = np.flatnonzero((np.array(depths) > 0) & (np.array(depths) < 0.03))[:300]
    assert len(touching) > 200
    errors = speed_errors(batch[touching])
    assert np.median(errors) < 1e-3
    assert np.quantile(errors, 0.99) < 1e-2


# G1 is all spheres and capsules, and so are Go2's feet.
@pytest.mark.parametrize(("robot", "collisions"), [("go2", "feet"), ("g1", "ground")])
def test_a_robot_that_falls_down_stairs(tumbling_down_stairs, robot, collisions):
    batch = tumbling_down_stairs(robot, collisions=collisions)
    assert np.mean(batch.count_contacts()[0] > 0) > 0.7
    errors = speed_errors(batch)
    assert np.median(errors) < 1e-3
    assert np.quantile(errors, 0.99) < 1e-2


@pytest.mark.parametrize("kind", KINDS)
def test_each_shape_rests_on_a_box_at_mujocos_height(lone_shape, at_rest, kind):
    quat = LYING if kind == "capsule" else (1, 0, 0, 0.2)
    batch = at_rest(lone_shape(kind, TURNED), [(0.3, -0.2, 1.16, *quat)])
    ours, theirs = batch.run(50), batch.run_mj_step(50)
    np.testing.assert_allclose(ours.qpos[:, :3], theirs.qpos[:, :3], atol=2e-3)
    np.testing.assert_allclose(ours.qvel, 0, atol=0.05)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("obstacle", ["beam", "post"])
def test_each_shape_is_held_by_a_box_that_meets_none_of_its_corners(
    lone_shape, at_rest, kind, obstacle
):
    box = Box(0, 0, 1.0 if obstacle == "beam" else 0.04, 0.04, top=0.2)
    quat = LYING if kind == "capsule" else (1, 0, 0, 0)
    batch = at_rest(lone_shape(kind, box), [(0, 0, 0.26, *quat)])
    ours, theirs = batch.run(15), batch.run_mj_step(15)
    assert ours.qpos[0, 2] > 0.23
    np.testing.assert_allclose(ours.qpos[0, :3], theirs.qpos[0, :3], atol=5e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("way", [(1, 0), (-1, 0), (0, 1), (0, -1)])
def test_each_shape_is_stopped_by_a_vertical_face(lone_shape, at_rest, kind, way):
    wall = Box(*(0.7 * np.array(way)), 1.0, 1.0, top=3.0)
    batch = at_rest(lone_shape(kind, wall), [(0, 0, 2.0, 1, 0, 0, 0)])
    batch.qvel[0, :2] = way
    ours, theirs = batch.run(15), batch.run_mj_step(15)
    assert ours.qpos[0, :2] @ way < 0.165  # Unhindered, it would be at 0.3.
    np.testing.assert_allclose(ours.qpos[0, :2] @ way, theirs.qpos[0, :2] @ way, atol=0.02)


@pytest.mark.parametrize("kind", ["box", "mesh", "capsule"])
def test_a_sole_that_overhangs_an_edge_stays_level_until_its_middle_does(lone_shape, at_rest, kind):
    quat = LYING if kind == "capsule" else (1, 0, 0, 0)
    scene = lone_shape(kind, Box(0, -1, 2, 2, top=1.0))
    batch = at_rest(scene, [(0, y, 1.06, *quat) for y in (-0.03, 0.03)])
    ours, theirs = batch.run(40), batch.run_mj_step(40)
    np.testing.assert_allclose(ours.qpos[0, :3], theirs.qpos[0, :3], atol=3e-3)
    assert ours.qpos[1, 2] < 0.9


def test_boxes_stand_on_a_heightfield_too(scene_of, at_rest):
    terrain = Terrain(
        heights=np.full((9, 9), 0.1, "f4"), cell_size=0.5, boxes=[Box(1, 0, 1, 1, 0.3)]
    )
    scene = scene_of(
        '<worldbody><body><freejoint/><geom name="foot" size="0.05"/></body></worldbody>', terrain
    )
    batch = at_rest(scene, [(x, 0.2, 0.4, 1, 0, 0, 0) for x in (1.0, -1.1, 1e5)])
    heights = batch.run(40).qpos[:, 2]
    np.testing.assert_allclose(heights[:2], (0.35, 0.15), atol=2e-3)
    assert heights[2] < -1
