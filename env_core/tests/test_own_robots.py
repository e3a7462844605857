import re
from pathlib import Path

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from footfall_env_core import InputError, make
from footfall_env_core.physics import Physics
from footfall_env_core.robot_checks.stance import check_stance
from footfall_env_core.robots import load_robot, robot_names
from footfall_env_core.scene import build_scene
from footfall_env_core.scene.model_files import self_contained_mjcf

MESHED_GO1 = Path(__file__).parents[3] / "shared" / "robots" / "go1" / "go1.xml"
CUBE = "\n".join(
    [f"v {x} {y} {z}" for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)]
    + [f"f {' '.join(face)}" for face in ["1243", "5786", "1562", "3487", "1375", "2684"]]
)


def link(name, mass, shape, drop=0.0):
    origin = f'<origin xyz="0 0 {-drop}"/>'
    inertia = " ".join(f'i{axes}="{mass / 200 * (axes[0] == axes[1])}"' for axes in AXES)
    return f"""<link name="{name}">
      <inertial>{origin}<mass value="{mass}"/><inertia {inertia}/></inertial>
      <visual><geometry><mesh filename="package://dog/meshes/unreadable.dae"/></geometry></visual>
      <collision>{origin}<geometry>{shape}</geometry></collision></link>"""


def joint(parent, child, xyz, axis=None):
    moves = f'<axis xyz="{axis}"/><limit lower="-2.6" upper="2.6" effort="20" velocity="20"/>'
    return f"""<joint name="{child}_joint" type="{"revolute" if axis else "fixed"}">
      <parent link="{parent}"/><child link="{child}"/><origin xyz="{xyz}"/>{moves * bool(axis)}
      </joint>"""


AXES = ("xx", "yy", "zz", "xy", "xz", "yz")


@pytest.fixture
def dog(tmp_path):
    """A ROS package with a quadruped's URDF, and the path of its description."""
    mesh = '<mesh filename="package://dog/meshes/cube.obj" scale="0.2 0.08 0.05"/>'
    parts = ['<link name="base"/>', link("trunk", 6, mesh), joint("base", "trunk", "0 0 0")]
    rod = '<box size="0.03 0.03 0.14"/>'
    for leg, x, y in [("FL", 0.2, 0.1), ("FR", 0.2, -0.1), ("RL", -0.2, 0.1), ("RR", -0.2, -0.1)]:
        hip, thigh, calf, foot = (f"{leg}_{part}" for part in ("hip", "thigh", "calf", "foot"))
        parts += [
            *(
                link(hip, 0.5, '<sphere radius="0.03"/>'),
                joint("trunk", hip, f"{x} {y} 0", "1 0 0"),
            ),
            *(link(thigh, 1, rod, 0.1), joint(hip, thigh, "0 0 0", "0 1 0")),
            *(link(calf, 0.2, rod, 0.1), joint(thigh, calf, "0 0 -0.2", "0 1 0")),
            *(link(foot, 0.05, '<sphere radius="0.02"/>'), joint(calf, foot, "0 0 -0.2")),
        ]
    for folder in ("meshes", "urdf"):
        (tmp_path / "dog" / folder).mkdir(parents=True)
    (tmp_path / "dog/meshes/cube.obj").write_text(CUBE)
    (tmp_path / "dog/urdf/dog.urdf").write_text(f'<robot name="dog">{"".join(parts)}</robot>')
    return describe(tmp_path, "go2", "dog/urdf/dog.urdf")


def describe(folder, like, model):
    text = Path(load_robot(like).model).with_suffix(".toml").read_text()
    (folder / "robot.toml").write_text(text.replace(f"{like}.xml", model))
    return folder / "robot.toml"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_urdf_stands_in_the_walk_task(dog, make_env):
    env = make_env("walk", overrides={"robot": str(dog), "randomisation.push.enabled": False})
    model = env.scene.model
    assert (env.num_actions, len(env.scene.body_names), model.nmesh) == (12, 13, 1)
    assert model.body_mass.sum() == pytest.approx(6 + 4 * 1.75)
    assert_allclose(
        sorted(model.geom_aabb[model.geom("trunk").id, 3:]), (0.05, 0.08, 0.2), atol=1e-5
    )
    assert env.scene.standing_qpos[2] == pytest.approx(0.4 * np.cos(0.9) * np.cos(0.1) + 0.02)
    assert not any(env.step(np.zeros((4, 12))).terminated.any() for _ in range(100))
    assert (env.records["foot_force"] > 5).all()


def test_a_self_contained_copy_gives_the_very_same_scene(dog, tmp_path):
    first = build_scene(load_robot(str(dog)), Physics())
    (tmp_path / "copy.xml").write_text(self_contained_mjcf(tmp_path / "dog/urdf/dog.urdf"))
    (tmp_path / "dog/meshes/cube.obj").unlink()
    edit(dog, "dog/urdf/dog.urdf", "copy.xml")
    assert build_scene(load_robot(str(dog)), Physics()).xml == first.xml


def test_visual_meshes_go_but_their_mass_and_the_includes_stay(tmp_path):
    (tmp_path / "cube.obj").write_text(CUBE)
    (tmp_path / "robot.xml").write_text(
        """<mujoco><asset><mesh file="cube.obj" scale=".1 .1 .1"/></asset><worldbody><body name="a">
        <freejoint/><geom size=".01" mass="1"/>
        <geom type="mesh" mesh="cube" contype="0" conaffinity="0"/></body></worldbody></mujoco>"""
    )
    (tmp_path / "scene.xml").write_text('<mujoco><include file="robot.xml"/></mujoco>')
    model = mujoco.MjModel.from_xml_string(self_contained_mjcf(tmp_path / "scene.xml"))
    assert (model.nmesh, model.ngeom, model.body_mass[1]) == (0, 1, pytest.approx(9))


@pytest.mark.skipif(
    not MESHED_GO1.exists(), reason="the reference models are not beside this checkout"
)
def test_a_published_model_with_meshes(tmp_path):
    description = describe(tmp_path, "go1", str(MESHED_GO1))
    edit(description, '_foot"', '_foot_collision"')
    scene = build_scene(load_robot(str(description)), Physics())
    check_stance(scene)
    assert (scene.model.nmesh, scene.model.body_mass.sum()) == (0, pytest.approx(12.74, abs=0.01))


@pytest.mark.parametrize("name", robot_names())
def test_the_built_in_robots_pass_the_same_checks(name):
    assert check_stance(build_scene(load_robot(name), Physics())) is None


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (
            "robot.toml",
            '"FL_foot"',
            '"FL_fot"',
            "unknown foot shape 'FL_fot'. Did you mean 'FL_foot'",
        ),
        ("robot.toml", '".*_thigh_joint"', '"knee"', "unknown joint 'knee'"),
        ("robot.toml", "dog.urdf", "cat.urdf", "cannot read .*cat.urdf"),
        ("robot.toml", "= -1.8", "= -3.0", "'FL_calf_joint' is at -3 rad, outside its range"),
        ("robot.toml", "= -1.8", "= 1.8", "'trunk' is below the feet"),
        ("robot.toml", "= -1.8", '= -1.8\n"FR_calf_joint" = -2.2', "foot 'FR_foot' is . cm off"),
        ("robot.toml", "= -1.8", "= 0.0", "centre of mass is not above its feet"),
        ("robot.toml", "kp = 35.0", "kp = 1.0", "Check the motors' `kp`"),
        (
            "dog/urdf/dog.urdf",
            "cube.obj",
            "gone.obj",
            "mesh package://dog/meshes/gone.obj is missing",
        ),
        ("dog/urdf/dog.urdf", "</robot>", "", "cannot load the model .*line"),
    ],
)
def test_problems_are_named_before_training(dog, file, old, new, message):
    edit(dog.parent / file, old, new)
    with pytest.raises(InputError, match=message):
        make("walk", overrides={"robot": str(dog)})


@pytest.mark.slow
def test_tracking_takes_a_g1_with_fewer_joints(tmp_path, make_env, monkeypatch):
    whole = make_env("g1-track", overrides={"motion.files": ["stepping"]}).motion.clips[0]
    np.savetxt(
        tmp_path / "29.csv", whole.qpos[:, [0, 1, 2, 4, 5, 6, 3, *range(7, 36)]], delimiter=","
    )
    spec = mujoco.MjSpec.from_file(load_robot("g1").model)
    for body in ("left_wrist_pitch_link", "right_wrist_pitch_link"):
        spec.delete(spec.body(body))
    for name in ("waist_roll_joint", "waist_pitch_joint"):
        spec.delete(spec.joint(name))
    (tmp_path / "g1_23.xml").write_text(spec.to_xml())
    description = describe(tmp_path, "g1", "g1_23.xml")
    description.write_text(re.sub(r"\[\[motors]]\n[^[]*\Z", "", description.read_text()))

    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")  # Every term would compile for this layout.
    files = {"motion.files": [str(tmp_path / "29.csv")], "motion.fps": 50}
    with pytest.warns(UserWarning, match="lacks left_wrist_yaw_link, right_wrist_yaw_link"):
        env = make_env("g1-track", 1, overrides=files | {"robot": str(description)})
    assert (env.num_actions, env.spec.observations["critic"]["body_poses"]) == (23, 9 * 12)
    (clip,) = env.motion.clips
    for name in ("left_knee_joint", "right_shoulder_pitch_joint"):
        ours, theirs = (each.qpos[:, 7 + each.joint_names.index(name)] for each in (clip, whole))
        assert_array_equal(ours, theirs)
    assert env.step(np.zeros((1, 23))).log["metric/body_position_error"] < 0.15
