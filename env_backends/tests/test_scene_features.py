import dataclasses
import runpy
from pathlib import Path

import mujoco
import numpy as np
import pytest

from footfall_env_backends import features
from footfall_env_backends.catalogue import MOTORS, MUJOCO
from footfall_env_backends.common.mjcf import physical_spec
from footfall_env_backends.conformance import scenes
from footfall_env_core.errors import UnsupportedError
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene.building import scene_of_mjcf

NOTHING = dataclasses.replace(MUJOCO, features={})


@pytest.mark.parametrize("name", [*scenes.FLIGHT_FEATURES, *scenes.SHAPE_FEATURES])
def test_a_feature_is_found_alone(name):
    made_of = ["equality constraints"] if name == "closed chains" else []
    assert features.refused_features(scenes.featured((name,)), NOTHING) == [*made_of, name]


def test_frictionless_self_contacts_are_found_only_where_the_robot_can_touch_itself():
    scene = scenes.slippery()
    assert features.refused_features(scene, NOTHING) == [
        "self-collision",
        "frictionless self-contacts",
    ]
    assert features.refused_features(scenes.with_self_friction(scene), NOTHING) == [
        "self-collision"
    ]
    assert features.refused_features(scenes.flat("g1"), NOTHING) == []


def test_undeclared_frictionless_self_contacts_are_refused_by_name():
    others = {k: v for k, v in MUJOCO.features.items() if k != "frictionless self-contacts"}
    with pytest.raises(UnsupportedError, match="does not support frictionless self-contacts"):
        features.refuse_unsupported(scenes.slippery(), dataclasses.replace(MUJOCO, features=others))


def test_mujoco_declares_every_feature():
    assert set(MUJOCO.features) == {*features.FEATURES, *MOTORS}


def test_the_support_matrix_is_current():
    page = Path(__file__).parents[2] / "docs" / "support.md"
    script = runpy.run_path(str(page.parents[1] / "scripts" / "write_support.py"))
    assert page.read_text() == script["render"](), script["__doc__"]


def test_a_mesh_file_travels_in_the_scene_and_is_left_out_of_physics_if_it_only_shows(tmp_path):
    corners = "v 0 0 0\nv 3 0 0\nv 0 2 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
    (tmp_path / "shell.obj").write_text(corners)
    robot = load_robot("go2")
    xml = Path(robot.model).read_text()
    xml = xml.replace(
        "<worldbody>", '<asset><mesh file="shell.obj" scale=".1 .1 .1"/></asset><worldbody>'
    )
    shell = '<geom name="shell" type="mesh" mesh="shell" contype="0" conaffinity="0"/>'
    (tmp_path / "robot.xml").write_text(
        xml.replace('<geom name="head"', shell + '<geom name="head"')
    )
    original = mujoco.MjModel.from_xml_path(str(tmp_path / "robot.xml"))
    scene = scene_of_mjcf(str(tmp_path / "robot.xml"), Physics())
    (tmp_path / "shell.obj").unlink()

    for field in ("pos", "size"):
        expected = getattr(original.geom("shell"), field)
        np.testing.assert_allclose(getattr(scene.model.geom("shell"), field), expected, atol=1e-6)
    physical = physical_spec(scene).compile()
    assert (physical.nmesh, physical.ngeom) == (0, scene.model.ngeom - 1)
    np.testing.assert_allclose(physical.body_mass, scene.model.body_mass)
