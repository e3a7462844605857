import shutil
from pathlib import Path

import mujoco
import numpy as np
import pytest

from footfall_env_core.migrations.first_release import robot_file
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot, robot_names
from footfall_env_core.scene import build_scene
from footfall_rl.playback import visuals
from footfall_rl.playback.visual_shapes import is_built_in, visual_shapes
from footfall_rl.playback.visual_shapes.loft import Loft
from footfall_rl.playback.visuals import HIDDEN_GROUP, drawn_spec
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.included import INCLUDED


@pytest.fixture(autouse=True)
def no_menagerie(monkeypatch):
    monkeypatch.setattr(visuals, "_in_menagerie", lambda _: None)


def scene_of(robot):
    return build_scene(load_robot(str(robot)), Physics())


def drawn(robot):
    model = drawn_spec(scene_of(robot), str(robot), None).compile()
    shown = (model.geom_bodyid > 0) & (model.geom_group < HIDDEN_GROUP)
    return model.geom_type[shown] == mujoco.mjtGeom.mjGEOM_MESH.value


@pytest.mark.parametrize("along", "xyz")
def test_a_loft_faces_outwards_and_has_its_volume(along):
    ends = [(*(length * np.eye(3)["xyz".index(along)]), 30, 20) for length in (100, 0)]
    mesh = Loft(along, ends, fillet=1).mesh()
    for vertices, faces in (mesh, mesh.mirrored()):
        volume = np.linalg.det(vertices[faces]).sum() / 6
        assert volume == pytest.approx(np.pi * 0.03 * 0.02 * 0.1, rel=0.03)


@pytest.mark.parametrize("name", robot_names())
def test_a_built_in_robot_is_one_piece_that_stands_on_the_ground(name):
    scene = scene_of(name)
    points = {body: [] for body in scene.body_names}
    for shape in visual_shapes(name, scene.body_names):
        points[shape.body].append(shape.vertices)
    boxes = {}
    for body, parts in points.items():
        pose = scene.standing.body(body)
        if parts:
            world = np.vstack(parts) @ pose.xmat.reshape(3, 3).T + pose.xpos
            boxes[pose.id] = np.array([world.min(axis=0), world.max(axis=0)])
    for body, (low, high) in list(boxes.items())[1:]:
        parent = scene.model.body_parentid[body]
        while parent not in boxes:
            parent = scene.model.body_parentid[parent]
        assert (np.maximum(low, boxes[parent][0]) < np.minimum(high, boxes[parent][1])).all()
    corners = np.vstack(list(boxes.values()))
    assert corners[:, 2].min() == pytest.approx(0, abs=0.003)
    assert corners[:, 1].min() == pytest.approx(-corners[:, 1].max(), abs=0.001)
    assert scene.model.nmesh == 0  # Engines get none of them.


def test_stored_runs_of_built_in_robots_have_the_shapes():
    stored = Path(__file__).parents[2] / "tests/stored/v2/runs/ppo/robot/go2.toml"
    included = RunFolder(INCLUDED / "g1-walk").load_config()
    for robot in (stored, included.env.robot, *map(robot_file, robot_names())):
        assert drawn(robot).all(), robot


@pytest.fixture
def namesake(tmp_path):
    """Makes a user's go2.toml, with an edit to its model."""

    def build(old, new):
        model = Path(load_robot("go2").model)
        assert old in model.read_text()
        (tmp_path / "go2.xml").write_text(model.read_text().replace(old, new, 1))
        return shutil.copy(model.with_suffix(".toml"), tmp_path)

    return build


@pytest.mark.parametrize(
    "edit",
    [
        ('pos="0.1934 0.0465 0"', 'pos="0.25 0.0465 0"'),
        ('size="0.188 0.047 0.057"', 'size="0.188 0.08 0.057"'),
        ('<geom name="head"', '<geom name="load" type="sphere" size="0.05"/><geom name="head"'),
    ],
)
def test_a_users_robot_of_the_same_name_keeps_its_collision_shapes(namesake, edit):
    assert not drawn(namesake(*edit)).any()


def test_a_users_copy_keeps_its_own_meshes(namesake, tmp_path):
    root = '<worldbody>\n    <body name="base_link">'
    asset = '<asset><mesh name="m" vertex="0 0 0 .1 0 0 0 .1 0 0 0 .1"/></asset>'
    robot = Path(namesake(root, f'{asset}{root}<geom type="mesh" mesh="m"/>'))
    (tmp_path / "go2.xml").rename(tmp_path / "mine.xml")
    shutil.copy(load_robot("go2").model, tmp_path)
    robot.write_text(f'visuals = "mine.xml"\n{robot.read_text()}')
    assert is_built_in(scene_of(robot), "go2")
    assert drawn(robot).sum() == 1
