import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

from footfall_env_core import InputError, load_task
from footfall_env_core.physics import Box, Physics, Terrain
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.state import ground_of
from footfall_env_core.terms.terrain import height_at

SMALL = {"terrain.levels": 3, "terrain.tile_size": 3.0, "randomisation.push.enabled": False}


@pytest.fixture
def rough(make_env):
    return lambda num_envs=4, **more: make_env("go2-walk-rough", num_envs, overrides=SMALL | more)


def test_heights_agree_with_rays_cast_in_the_engines_model():
    scene = build_scene(load_robot("go2"), Physics(), Terrain(kinds=("noise", "slopes"), levels=2))
    ground, data = ground_of(scene), mujoco.MjData(scene.model)
    mujoco.mj_kinematics(scene.model, data)
    for x, y in np.random.default_rng(0).integers(-48, 48, (50, 2)) / 10 + 1e-5:
        origin, down = np.array([x, y, 5.0]), np.array([0, 0, -1.0])
        distance = mujoco.mj_rayHfield(
            scene.model, data, scene.model.geom("ground").id, origin, down
        )
        assert height_at(ground, x, y) == pytest.approx(5 - distance, abs=1e-3)


def test_robots_stand_on_every_kind_of_tile(rough):
    env = rough(32, **{"randomisation.curriculum.enabled": False})
    assert set(env.records["terrain_level"]) == {0, 1, 2}
    assert env.records["foot_height"].min() > -0.015
    assert not any(env.step(np.zeros((32, 12))).terminated.any() for _ in range(40))
    assert np.ptp(env.records["qpos"][:, 2]) > 0.4
    assert_allclose(env.records["base_height"], 0.25, atol=0.07)
    assert np.median(np.abs(env.records["foot_height"])) < 0.015


def test_the_scan_turns_with_the_robot(rough, column):
    env = rough(2, **{"terrain.kinds": ("slopes",), "terrain.levels": 1, "terrain.tile_size": 5.0})

    def read(out):
        """1 m up the hill: facing uphill, then with uphill on the right."""
        out.qpos[:] = env.scene.standing_qpos
        out.qpos[:, :3] += (-1.5, -2.5, 0.35)
        out.qpos[1, 3:7] = (0.5**0.5, 0, 0, 0.5**0.5)

    env.backend.read = read
    uphill, across = column(env, env.step(np.zeros((2, 12))).obs, "height_scan").reshape(2, 7, 5)
    forward, left = 0.15 * (np.indices((7, 5)) - np.reshape((3, 2), (2, 1, 1)))
    assert_allclose(uphill, 0.35 * forward, atol=1e-4)
    assert_allclose(across, -0.35 * left, atol=1e-4)


def test_the_curriculum_promotes_progress_and_demotes_falls(rough):
    env = rough(4)
    records = env.records
    assert not records["terrain_level"].any()
    records["terrain_level"][:], records["step"][:] = 1, env.spec.max_episode_steps - 1
    records["distance_commanded"][:], records["distance_covered"][:] = 10, (9, 5, 1, 9)
    upside_down = records["qpos"][3:] + np.float32([0, 0, 1] + [0] * 16)
    upside_down[0, 3:7] = (0, 1, 0, 0)
    env.backend.reset(np.array([3]), upside_down, records["qvel"][3:])
    env.step(np.zeros((4, 12)))
    assert records["terrain_level"].tolist() == [2, 1, 0, 0]
    assert_allclose(records["qpos"][:, 0], (3, 0, -3, -3), atol=0.25)


def test_a_robot_at_the_edge_is_put_back_without_ending_its_episode(rough):
    env = rough(1)
    qpos = env.scene.standing_qpos[None] + np.float32([6.0] + [0] * 18)
    env.backend.reset(np.array([0]), qpos, np.zeros((1, 18), np.float32))
    result = env.step(np.zeros((1, 12)))
    assert not (result.terminated | result.truncated).any()
    assert env.records["qpos"][0, 0] == pytest.approx(-3, abs=0.25)


def test_evaluation_uses_the_fixed_course_whatever_was_trained_on():
    task = load_task("go2-walk-rough")
    task.terrain = Terrain(kinds=("noise",), seed=7)
    assert task.for_evaluation().terrain.kinds == ("slopes", "stairs")


def scattered_boxes(count=60):
    rows = np.random.default_rng(0).uniform(
        (-4, -2, 0.05, 0.05, 0.02), (3, 5, 2, 1, 0.5), (count, 5)
    )
    return [Box(*row, bottom=-0.1, yaw=index % 7) for index, row in enumerate(rows)]


@pytest.mark.parametrize("heights", [None, np.full((30, 30), 0.1, np.float32)])
def test_the_heights_of_boxes_agree_with_rays(heights):
    terrain = Terrain(boxes=scattered_boxes(), heights=heights, cell_size=0.5)
    scene = build_scene(load_robot("go2"), Physics(), terrain)
    ground, data = ground_of(scene), mujoco.MjData(scene.model)
    data.qpos[2] = -9
    mujoco.mj_kinematics(scene.model, data)
    points = np.random.default_rng(1).uniform(-7, 7, (3000, 2))
    down = np.array([0, 0, -1.0])
    rays = [mujoco.mj_ray(scene.model, data, (*xy, 5), down, None, 1, -1, None) for xy in points]
    assert np.mean(np.array(rays) < 4.89) > 0.05
    assert_allclose([height_at(ground, *xy) for xy in points], 5 - np.array(rays), atol=1e-5)


def test_an_edge_under_the_start_is_named(make_env):
    task = load_task("go2-walk-rough")
    task.terrain = Terrain(boxes=(Box(x, 0, 0.2, 4, top=1.0) for x in (2.0, 0.35)))
    with pytest.warns(UserWarning, match=r"start over an edge of terrain.boxes\[1\]"):
        make_env(task)


def test_robots_start_on_boxes_and_scan_their_edges(make_env, column):
    task = load_task("go2-walk-rough")
    task.terrain = Terrain(boxes=[Box(0, 0, 0.8, 0.8, top=0.4)])
    env = make_env(task, 16, overrides={"noise_scale": 0.0})
    assert_allclose(env.records["qpos"][:, 2] - env.records["base_height"], 0.4, atol=1e-6)
    assert_allclose(env.records["foot_height"], 0.02, atol=0.04)
    scan = column(env, env.observations(), "height_scan")
    assert set((scan + 0.02).round(2).ravel().tolist()) == set(np.float32([0, -0.4]).tolist())


@pytest.mark.parametrize(
    ("boxes", "message"),
    [
        ([(0, 0, 1, 1, 0.2)], r"boxes\[0\] must be a Box"),
        (Box(0, 0, 1, 1, 0.2), "must be a list of Box"),
        (np.ones((2, 5)), "must be a list of Box"),
        ([Box(0, 0, 1, 1, 0.2), Box(0, 0, -1, 1, 0.2)], r"length of terrain.boxes\[1\] is -1 m"),
        ([Box(0, 0, 1, 1, 0.2, 0.3)], r"bottom to top, of terrain.boxes\[0\] is -0.1 m"),
        ([Box(0, 0, 1, 1, -0.2, -0.5)], r"boxes\[0\] would be buried"),
        ([Box(0, 0, 1, 1, 0.2, yaw=45)], "yaw cannot be 45"),
        ([Box(0, np.nan, 1, 1, 0.2)], r"boxes\[0\].y must be a finite number"),
        ([Box(5000, 0, 1, 1, 0.2)], r"boxes\[0\].x cannot be 5,000"),
        ([Box(0, 0, 0.01, 0.01, 0.2)] * 65, r"square at terrain.boxes\[64\] cannot be 65"),
        ([Box(0, 0, 1, 1, 0.2)] * 10_001, "number of terrain.boxes cannot be 10,001"),
    ],
)
def test_what_is_no_list_of_boxes_is_refused(make_env, boxes, message):
    task = load_task("go2-walk")
    task.terrain.boxes = boxes
    with pytest.raises(InputError, match=message):
        make_env(task)
