import warnings
from dataclasses import replace

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from footfall_env_core import InputError, load_task
from footfall_env_core.migrations import first_release
from footfall_env_core.migrations.tasks import upgrade_description
from footfall_env_core.physics import Box, Physics, Terrain, Tile
from footfall_env_core.robot_checks import warn_of_boxes_at_start
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.scene.tile_kinds import COLUMNS
from footfall_env_core.scene.tiles import lay_tiles
from footfall_env_core.state import ground_of
from footfall_env_core.task.checks import check_new_task
from footfall_env_core.task.description import describe, rebuild
from footfall_env_core.tasks.rough import course, course_of, on_rough_ground
from footfall_env_core.terms.terrain import height_at


def scene_on(terrain):
    return build_scene(load_robot("go2"), Physics(), terrain)


def profile(terrain, y):
    """The heights, each millimetre from a tile's edge to its middle."""
    ground = ground_of(scene_on(replace(terrain, levels=1)))
    return np.array([height_at(ground, x, y) for x in np.arange(-2.4995, 0, 0.001)])


def test_tiles_follow_their_seed_and_grow_with_the_level():
    terrain = Terrain(kinds=("noise", "obstacles"), levels=2, easiest=0.5)
    first, again, other = (lay_tiles(replace(terrain, seed=seed)) for seed in (1, 1, 2))
    assert_array_equal(first.heights, again.heights)
    assert first.boxes == again.boxes != other.boxes
    assert (first.heights != other.heights).any()
    easy, hard = np.split(first.heights[20:-21, 20:70], 2)
    assert_allclose([np.ptp(easy), np.ptp(hard)], (0.03, 0.06), atol=1e-3)
    tallest = [max(box.top for box in first.boxes if side * box.x > 0) for side in (-1, 1)]
    assert_allclose(tallest, (0.05, 0.1), rtol=0.1)


def test_slopes_have_the_stated_rise():
    hill, hollow = (profile(Terrain(kinds=("slopes",)), y) for y in (-2.5, 2.5))
    assert_allclose(hill[[500, 1300, -1]], 0.35 * np.array([0.5, 1.3, 2.0]), atol=1e-3)
    assert_allclose(hollow, -hill, atol=1e-5)


@pytest.mark.parametrize(
    ("terrain", "y", "places", "rises"),
    [
        (Terrain(kinds=("stairs",)), -2.5, [0.4, 0.8, 1.2, 1.6, 2.0], [0.1] * 5),
        (
            Terrain(kinds=("stairs",), step_height=0.17, tread=0.28),
            2.5,
            0.28 * np.arange(1, 8),
            [-0.17] * 7,
        ),
        (Terrain(kinds=("platforms",)), -2.5, [1.4], [0.2]),
        (Terrain(kinds=("platforms",)), 2.5, [1.4], [-0.2]),
        (Terrain(kinds=("gaps",), gap_width=0.3), 0, [1.1, 1.4], [-0.4, 0.4]),
        (Terrain(kinds=("flat",)), 0, [], []),
    ],
)
def test_faces_are_vertical_and_where_they_should_be(terrain, y, places, rises):
    steps = np.diff(profile(terrain, y))
    edges = np.flatnonzero(abs(steps) > 1e-6)
    assert_allclose((edges + 1) / 1000, places, atol=1e-6)
    assert_allclose(steps[edges], rises, atol=1e-5)


def test_stepping_stones_are_half_a_gap_apart_and_the_start_is_whole():
    heights = profile(Terrain(kinds=("stones",), gap_width=0.3), 0.3)
    falls, climbs = (np.flatnonzero(sign * np.diff(heights) > 0.3) for sign in (-1, 1))
    assert_allclose((climbs - falls)[1:], [150] * 3, atol=1)
    assert not heights[-480:].any()


def test_every_kind_is_to_the_engine_what_it_is_to_the_scan():
    scene = scene_on(Terrain(kinds=tuple(COLUMNS.keys() - {"noise", "slopes"}), levels=2))
    ground, data = ground_of(scene), mujoco.MjData(scene.model)
    data.qpos[2] = -9
    mujoco.mj_kinematics(scene.model, data)
    points, down = np.random.default_rng(1).uniform(-1, 1, (400, 2)) * (6, 21), [0, 0, -1.0]
    rays = [mujoco.mj_ray(scene.model, data, (*xy, 5), down, None, 1, -1, None) for xy in points]
    assert_allclose([height_at(ground, *xy) for xy in points], 5 - np.array(rays), atol=1e-4)


def test_a_stored_task_keeps_the_ramps_that_it_trained_and_was_scored_on():
    task = rebuild(upgrade_description(first_release.task_descriptions()["go2-walk-rough"]))
    own, scored = lay_tiles(task.terrain), lay_tiles(task.for_evaluation().terrain)
    assert not own.boxes + scored.boxes
    # As release 0.2 generated them.
    assert abs(own.heights).sum(dtype=float) == pytest.approx(8235.833363, abs=1e-4)
    assert abs(scored.heights).sum(dtype=float) == pytest.approx(6032.700066, abs=1e-4)
    task.robot = "go2"
    assert course_of(task) == task.evaluation.terrain != course()

    today = rebuild(upgrade_description(describe(load_task("go2-walk-rough"))[0]))
    assert lay_tiles(today.terrain).boxes
    assert course_of(today) == today.evaluation.terrain == course()


def kerbs(*heights):
    return [Tile([Box(1.0, 0.0, 0.5, 2.0, top)]) for top in heights]


def test_tiles_of_ones_own_are_levels_of_the_curriculum(make_env):
    task = load_task("go2-walk-rough")
    raised = [Tile(heights=np.full((30, 30), height)) for height in (0.1, 0.2)]
    task.terrain = Terrain(tiles=[kerbs(0.05, 0.15), raised], levels=2, tile_size=3.0)
    env = make_env(rebuild(describe(task)[0]), 16)
    ground, records = ground_of(env.scene), env.records
    tops = [height_at(ground, x + 1, y) for y in (-1.5, 1.5) for x in (-1.5, 1.5)]
    assert_allclose(tops, (0.05, 0.15, 0.1, 0.2), atol=1e-6)
    assert_allclose(records["qpos"][:, 0], -1.5, atol=0.25)
    assert set(np.sign(records["qpos"][:, 1])) == {-1, 1}
    records["step"][:], records["distance_covered"][:] = env.spec.max_episode_steps - 1, 10
    env.step(np.zeros((16, 12)))
    assert_allclose(records["qpos"][:, 0], 1.5, atol=0.25)


@pytest.mark.parametrize(
    ("tiles", "message"),
    [
        (kerbs(0.1, 0.2), "must be a list of columns"),
        ([kerbs(0.1, 0.2, 0.3)], r"tiles\[0\] has 3 tiles, and terrain.levels is 2"),
        ([kerbs(0.1, -0.2)], r"tiles\[0\]\[1\].boxes\[0\] would be buried"),
        ([[Tile(), Tile([Box(2, 0, 2, 1, 0.1)])]], r"\[1\].boxes\[0\] reaches 3 m"),
        ([[Tile(), Tile(heights=np.zeros((9, 9)))]], r"50 by 50 points.*\(9, 9\)"),
        ([[Tile(), Tile(heights=np.full((50, 50), np.nan))]], "not finite"),
    ],
)
def test_tiles_that_do_not_fit_are_refused(tiles, message):
    with pytest.raises(InputError, match=message):
        lay_tiles(Terrain(tiles=tiles, levels=2))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tread": "28,30"}, "terrain.tread cannot be 28"),
        ({"tread": "0.001"}, "terrain.tread cannot be 0.001"),
        ({"tread": "0.4,0.3"}, "the lower end first"),
        ({"tread": 0.8, "tile_size": 2}, "a tile of 2 m has room for 0.5"),
        ({"kinds": "gaps", "gap_width": 1.5}, "a tile of 5 m has room for 1"),
        ({"kinds": "stones", "gap_width": 0.9}, "narrower than the gaps"),
        ({"kinds": "stair"}, "choose each from flat, noise, slopes, stairs"),
    ],
)
def test_sizes_that_a_tile_cannot_have_are_refused(make_env, changes, message):
    with pytest.raises(InputError, match=message):
        make_env("go2-walk-rough", overrides={f"terrain.{k}": v for k, v in changes.items()})


def test_ground_that_would_go_unused_is_named():
    task = load_task("go2-stairs")
    task.terrain.kinds = ("stairs",)
    with warnings.catch_warnings(action="error"):  # The platforms' height is the task's own.
        check_new_task(task)
    task.terrain.gap_width = 0.3
    with pytest.warns(UserWarning, match="gap_width has no effect.*no gaps or stones"):
        check_new_task(task)
    task.terrain.gap_width, task.evaluation.terrain = 0.2, task.terrain
    with pytest.warns(UserWarning, match="set evaluation.flight to None"):
        check_new_task(task)


def test_a_wall_where_robots_start_on_a_tile_is_named():
    column = [*kerbs(0.3), Tile([Box(0.35, 0, 0.2, 2, top=1.0)])]
    with pytest.warns(UserWarning, match=r"edge of terrain.tiles\[0\]\[1\].boxes\[0\]"):
        warn_of_boxes_at_start(scene_on(Terrain(tiles=[column], levels=2)))


def test_the_ground_and_its_course_grow_with_the_legs():
    small, usual = on_rough_ground(load_task("go2-walk"), 0.5), load_task("go2-walk-rough")
    for half, whole in ((small.terrain, usual.terrain), (small.evaluation.terrain, course())):
        assert (half.step_height, half.tread) == (whole.step_height / 2, whole.tread / 2)
        assert half.slope == whole.slope
