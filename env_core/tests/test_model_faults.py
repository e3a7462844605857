"""Models and descriptions that are easily misread, each with its right result."""

import re
import sys
from pathlib import Path

import mujoco
import numpy as np
import pytest
from msgspec.structs import replace
from numpy.testing import assert_allclose

from footfall_env_core import EngineOptions, InputError, load_task, make, mirror
from footfall_env_core.env.assets import Assets
from footfall_env_core.env.factory import build_env
from footfall_env_core.errors import UnsupportedError
from footfall_env_core.physics import Physics, Terrain
from footfall_env_core.robot_checks import check_robot
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.scene.model_files import load_robot_model, self_contained_mjcf

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SHARED = Path(__file__).parents[3] / "shared" / "robots"
LEGS = {"FL": (1, 1), "FR": (1, -1), "RL": (-1, 1), "RR": (-1, -1)}
TETRAHEDRON = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
DESCRIPTION = """
feet = ["FL_foot", "FR_foot", "RL_foot", "RR_foot"]
mirror = [["FL_", "FR_"], ["RL_", "RR_"]]
default_pose = {".*_thigh" = 0.8, ".*_calf" = -1.6}
[[motors]]
joints = ".*"
torque = 25.0
armature = 0.01
kp = 40.0
kd = 1.0
"""


def mjcf(top="", world="", base="", length=0.2, leg=0.2):
    """A quadruped of 13 kg, with these additions."""

    def body(name, pos, axis, span, mass, inside):
        inertial = f'<inertial mass="{mass}" pos="0 0 0" diaginertia=".002 .002 .002"/>'
        joint = f'<joint name="{name}" axis="{axis}" range="{span}"/>'
        return f'<body name="{name}" pos="{pos}">{joint}{inertial}{inside}</body>'

    legs = ""
    for name, (x, y) in LEGS.items():
        part = f"""<geom name="{name}_shin" type="capsule" size=".012" fromto="0 0 0 0 0 -.16"/>
            <geom name="{name}_foot" size=".02" pos="0 0 {-leg}"/>"""
        part = body(f"{name}_calf", f"0 0 {-leg}", "0 1 0", "-2.6 -.6", 0.25, part)
        part = body(f"{name}_thigh", f"0 {0.09 * y} 0", "0 1 0", "-1 3", 1, part)
        legs += body(
            f"{name}_hip", f"{length * x} {length * y / 4} 0", "1 0 0", "-.8 .8", 0.5, part
        )
    return f"""<mujoco><compiler angle="radian"/>{top}<worldbody>{world}<body name="base">
        <freejoint/><inertial mass="6" pos="0 0 0" diaginertia=".03 .09 .1"/>
        <geom name="trunk" type="box" size=".2 .05 .05"/>{base}{legs}</body></worldbody></mujoco>"""


def link(name, mass=None, shape="", moments=(0.002, 0.002, 0.002)):
    inertia = 'ixx="{}" iyy="{}" izz="{}" ixy="0" ixz="0" iyz="0"'.format(*moments)
    inertial = f'<inertial><mass value="{mass}"/><inertia {inertia}/></inertial>' if mass else ""
    collision = f"<collision><geometry>{shape}</geometry></collision>" if shape else ""
    return f'<link name="{name}">{inertial}{collision}</link>'


def joint(parent, child, xyz="0 0 0", axis="", limits=""):
    moves = f'<axis xyz="{axis}"/><limit {limits} effort="25" velocity="20"/>' if axis else ""
    return f"""<joint name="{child}" type="{"revolute" if axis else "fixed"}">{moves}
        <parent link="{parent}"/><child link="{child}"/><origin xyz="{xyz}"/></joint>"""


def urdf(extra="", moments=(0.03, 0.09, 0.1)):
    """The same quadruped, with a ball on each knee for a shin."""
    parts = [link("base", 6, '<box size=".4 .1 .1"/>', moments), extra]
    for name, (x, y) in LEGS.items():
        hip, thigh, calf, foot = (f"{name}_{part}" for part in ("hip", "thigh", "calf", "foot"))
        parts += [
            link(hip, 0.5) + link(thigh, 1) + link(calf, 0.2, '<sphere radius=".012"/>'),
            link(foot, 0.05, '<sphere radius=".02"/>') + joint(calf, foot, "0 0 -.2"),
            joint("base", hip, f"{0.2 * x} {0.05 * y} 0", "1 0 0", 'lower="-.8" upper=".8"'),
            joint(hip, thigh, f"0 {0.09 * y} 0", "0 1 0", 'lower="-1" upper="3"'),
            joint(thigh, calf, "0 0 -.2", "0 1 0", 'lower="-2.6" upper="-.6"'),
        ]
    return f'<robot name="dog">{"".join(parts)}</robot>'


@pytest.fixture
def describe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(model, description=DESCRIPTION):
        name = "dog.urdf" if "<robot" in model else "dog.xml"
        Path(name).write_text(model)
        Path("tetra.obj").write_text(TETRAHEDRON)
        Path("dog.toml").write_text(f'model = "{name}"\n{description}')
        return "dog.toml"

    return write


@pytest.fixture
def scene_of(describe):
    return lambda *texts: build_scene(load_robot(describe(*texts)), Physics())


def knee_torques(scene):
    """At rest, for a target 0.2 rad and then 0.9 rad below the knee."""
    data, torques = mujoco.MjData(scene.model), []
    for gap in (0.2, 0.9):
        data.qpos[:], data.ctrl[:] = scene.standing_qpos, scene.default_pose
        data.ctrl[2] -= gap
        mujoco.mj_forward(scene.model, data)
        torques.append(data.qfrc_actuator[8])
    return torques


@pytest.mark.parametrize(
    "default",
    [
        '<motor ctrlrange="-1.7 1.7"/>',
        '<motor gear="25"/>',
        '<general forcelimited="false"/>',
        '<general dyntype="filter" dynprm="1" biastype="affine" biasprm="5 0 0"/>',
        '<position kp="500" dampratio="1" inheritrange="0.1"/>',
    ],
)
def test_servos_inherit_nothing(scene_of, default):
    assert_allclose(knee_torques(scene_of(mjcf(f"<default>{default}</default>"))), (-8, -25), 1e-5)


def test_a_lower_force_limit_in_the_model_is_named(scene_of):
    with pytest.warns(UserWarning, match="actuatorfrcrange .* FL_hip to 8 N m"):
        scene_of(mjcf('<default><joint actuatorfrcrange="-8 8"/></default>'))
    scene_of(mjcf('<default><joint actuatorfrcrange="-25 25"/></default>'))


def test_a_stance_in_which_mujoco_diverges_fails_and_leaves_no_log(scene_of):
    scene = scene_of(mjcf('<default><joint stiffness="1e9"/></default>'))
    with pytest.raises(InputError, match="MuJoCo fails while holding it"):
        check_robot(scene)
    assert not Path("MUJOCO_LOG.TXT").exists()


def test_options_are_replaced_or_kept_by_name(scene_of):
    options = '<option gravity="0 0 -3" noslip_iterations="2"><flag limit="disable"/></option>'
    with pytest.warns(UserWarning, match="options") as caught:
        option = scene_of(mjcf(options)).model.opt
    assert (option.disableflags, option.noslip_iterations, option.gravity[2]) == (0, 0, -3)
    replaced, kept = (str(warning.message) for warning in caught)
    assert "flag limit, noslip_iterations" in replaced
    assert "gravity [0.0, 0.0, -3.0]" in kept


def test_the_ground_inherits_nothing(scene_of):
    default = '<default><geom margin=".01" gap=".005" priority="2" euler=".3 0 0"/></default>'
    ground = scene_of(mjcf(default)).model.geom("ground")
    assert [*ground.margin, *ground.gap, *ground.priority, *ground.quat] == [0, 0, 0, 1, 0, 0, 0]


def test_feet_that_collide_only_through_pairs_with_a_floor_stand(scene_of):
    pairs = "".join(f'<pair geom1="floor" geom2="{leg}_foot"/>' for leg in LEGS)
    top = f'<default><geom contype="0" conaffinity="0"/></default><contact>{pairs}</contact>'
    with pytest.warns(UserWarning, match="contact pairs of FL_foot"):
        scene = scene_of(mjcf(top, world='<geom name="floor" type="plane" size="0 0 1"/>'))
    check_robot(scene)
    assert scene.model.npair == 0


def test_a_scene_gives_its_robot(scene_of):
    Path("parts").mkdir()
    Path("parts/shape.obj").write_text(TETRAHEDRON)
    key = f'<keyframe><key qpos="{"0 0 1 1 0 0 0 " * 2} {"0 .8 -1.6 " * 4}"/></keyframe>'
    asset = '<asset><mesh file="shape.obj"/></asset>'
    Path("parts/dog.xml").write_text(mjcf(asset, base='<geom type="mesh" mesh="shape"/>'))
    scene = f"""<mujoco><!-- -- --><asset><hfield name="hills" file="gone.png" size="1 1 1 1"/>
        </asset><worldbody><geom type="hfield" hfield="hills"/><geom name="crate" size="1"/>
        <body name="ball"><freejoint/><geom size=".1"/></body></worldbody>
        <include file="parts/dog.xml"/>{key}</mujoco>"""
    with pytest.warns(UserWarning, match=r"left out: 3 shapes or bodies \(crate, ball\)"):
        model = scene_of(scene).model
    assert (model.body_mass.sum(), model.nmesh, model.nhfield) == (13, 1, 0)
    with pytest.warns(UserWarning, match="left out"):
        assert_allclose(
            load_robot_model(Path("dog.xml")).compile().key_qpos[0, 7:10], (0, 0.8, -1.6)
        )


@pytest.mark.parametrize("asset", ["", '<asset><mesh file="tetra.obj"/></asset>'])
def test_an_empty_material_overrides_an_undefined_one(scene_of, asset):
    top = """<default><default class="a"><geom material="undefined"/>
        <default class="b"><geom material=""/></default></default></default>"""
    assert scene_of(mjcf(top + asset, base='<geom class="b" size=".01"/>')).model.ngeom == 11


def test_only_visual_meshes_may_be_missing(scene_of):
    asset = '<asset><mesh file="gone.stl"/><texture name="t" type="2d" file="gone.png"/></asset>'
    seen = '<geom type="mesh" mesh="gone" contype="0" conaffinity="0"/>'
    with pytest.warns(UserWarning, match=r"only visual are missing.*gone\.stl"):
        assert scene_of(mjcf(asset, base=seen)).model.body_mass.sum() == 13
    with pytest.warns(UserWarning, match="missing") as caught:
        scene_of(mjcf(asset, base=f'<body name="lamp">{seen}</body>'))
    assert "mass of lamp" in str(caught[1].message)
    with pytest.raises(InputError, match=r"collision shapes are missing: gone\.stl"):
        scene_of(mjcf(asset, base='<geom type="mesh" mesh="gone"/>'))


def test_a_collision_mesh_is_stored_as_its_hull(scene_of):
    Path("dented.obj").write_text(
        TETRAHEDRON.replace("f 2 3 4", "v .02 .02 .02\nf 2 3 5\nf 3 4 5\nf 4 2 5")
    )
    asset = '<default><mesh scale="2 2 2"/></default><asset><mesh file="dented.obj"/></asset>'
    scene = scene_of(mjcf(asset, base='<geom name="hump" type="mesh" mesh="dented"/>'))
    hump = scene.standing.geom("hump")
    corners = scene.model.mesh_vert @ hump.xmat.reshape(3, 3).T + hump.xpos - scene.standing.xpos[1]
    assert sorted(corners.round(5).tolist()) == sorted((0.2 * np.eye(4, 3)).tolist())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("package://dog/parts/shape.obj", ""),
        ("package://elsewhere/shape.obj", '<compiler meshdir="parts" strippath="true"/>'),
        ("shape.obj", '<compiler meshdir="parts"/>'),
        ("package://far/distant.obj", ""),
    ],
)
def test_where_a_urdfs_meshes_are_found(scene_of, monkeypatch, name, options):
    for file in (Path("parts/shape.obj"), Path("ros/far/distant.obj")):
        file.parent.mkdir(parents=True)
        file.write_text(TETRAHEDRON)
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(Path("ros").absolute()))
    hump = link("hump", shape=f'<mesh filename="{name}"/>') + joint("base", "hump")
    assert scene_of(urdf(f"{hump}<mujoco>{options}</mujoco>")).model.nmesh == 1


def test_a_urdf_may_be_as_untidy_as_mujoco_allows(scene_of):
    text = '\n<?xml version="1.0"?><!-- a -- b -->' + urdf("<gazebo><sensor:camera/></gazebo>")
    assert scene_of(text).model.nu == 12
    with pytest.raises(InputError, match="xacro macros"):
        scene_of(urdf("<xacro:leg/>"))


def test_a_link_without_an_inertial_has_no_mass(scene_of):
    guard = link("guard", shape='<box size=".2 .15 .1"/>') + joint("base", "guard")
    assert scene_of(urdf(guard)).model.body_mass.sum() == pytest.approx(13)
    tail = link("tail", shape='<box size=".1 .1 .1"/>')
    tail += joint("base", "tail", axis="0 1 0", limits='lower="-1" upper="1"')
    with pytest.warns(UserWarning, match="no inertial is stated for tail"):
        assert scene_of(urdf(tail)).model.body_mass.sum() == pytest.approx(14)


def test_impossible_inertias_are_repaired_and_reported(scene_of):
    with pytest.warns(UserWarning, match=r"inertias of base are impossible.* 0\.005 kg"):
        model = scene_of(urdf(moments=(0.03, 0.01, 0.01))).model
    assert_allclose(sorted(model.body("base").inertia), (0.015, 0.015, 0.03), atol=1e-5)
    balanced = urdf('<mujoco><compiler balanceinertia="true"/></mujoco>', (0.03, 0.01, 0.01))
    assert_allclose(scene_of(balanced).model.body("base").inertia, 0.05 / 3, atol=1e-6)


def test_a_urdfs_limits_are_never_dropped_in_silence(scene_of):
    with pytest.raises(InputError, match="lower limits of FL_calf, FR_calf, RL_calf, RR_calf"):
        scene_of(urdf().replace('lower="-2.6" upper="-.6"', 'lower="-.6" upper="-2.6"'))
    with pytest.warns(UserWarning, match="only one limit is stated for FL_thigh"):
        thigh = scene_of(urdf().replace('lower="-1"', "")).model.joint("FL_thigh")
    assert (thigh.limited[0], *thigh.range) == (1, 0, 3)
    with pytest.warns(UserWarning, match="no range is stated for FL_thigh"):
        scene = scene_of(
            urdf().replace('lower="-2.6" upper="-.6"', "").replace('lower="-1" upper="3"', "")
        )
    check_robot(scene)  # An unlimited knee is no wheel.


def test_wheels_are_refused_by_name(scene_of):
    wheel = r"""<body pos="0 0 -.2"><joint name="\1_roller" axis="0 1 0"/>
        <geom name="\1_foot" size=".05"/></body>"""
    scene = scene_of(re.sub(r'<geom name="(..)_foot"[^>]*>', wheel, mjcf()))
    with pytest.raises(UnsupportedError, match=r"wheels are not supported.*FL_roller, FR_roller"):
        check_robot(scene)


def test_a_mirror_map_must_be_a_reflection(describe):
    robot = describe(mjcf(), DESCRIPTION.replace('"FL_", "FR_"', '"left_", "right_"'))
    with pytest.raises(InputError, match=r"not a left-right reflection.* 'F._hip' with itself"):
        make("walk", overrides={"robot": robot})
    crossed = DESCRIPTION.replace('"FR_"], ["RL_", "RR_"', '"RR_"], ["RL_", "FR_"')
    with pytest.raises(InputError, match="not a left-right reflection"):
        make("walk", overrides={"robot": describe(mjcf(), crossed)})


def test_a_stored_task_opens_despite_its_mirror_map(describe):
    task = load_task("walk")
    task.robot = describe(mjcf(), DESCRIPTION.replace('"FL_", "FR_"', '"left_", "right_"'))
    with build_env(task, Assets(), "mujoco", 1, 0, 1, EngineOptions()) as env:
        assert env.spec.mirrors["action"].source[:3] == (0, 1, 2)


def test_feet_on_unnamed_bodies_swap_with_their_partners(scene_of):
    scene = scene_of(re.sub(r'<body name="\w+"', "<body", mjcf()))
    assert mirror.feet(scene).source == (1, 0, 3, 2)


def test_sides_that_differ_are_named(scene_of):
    lopsided = mjcf().replace('mass="1"', 'mass="3"', 1).replace("-.8 .8", "-.2 .9", 2)
    with pytest.warns(UserWarning, match="masses moved by FL_thigh, FR_thigh;.* of FL_hip, FR_hip"):
        check_robot(scene_of(lopsided))
    with pytest.warns(UserWarning, match="no name holds 'left' or 'right'"):
        check_robot(scene_of(mjcf(), DESCRIPTION.replace('[["FL_"', '[["left", "right"], ["FL_"')))


def test_a_later_motor_entry_overrides_its_fields(describe):
    def knee(description):
        return load_robot(describe(mjcf(), description)).servos(["FL_hip", "FL_calf"])["FL_calf"]

    later = DESCRIPTION + '[[motors]]\njoints = ".*_calf"\ntorque = 40.0\n'
    assert knee(later) == (40, 0.01, 40, 1)
    assert knee(later + "armature = 0.02").kp == pytest.approx(0.02 * (20 * np.pi) ** 2)
    with pytest.raises(InputError, match="gives joint 'FL_hip' its armature"):
        knee(later.replace("armature = 0.01", ""))


def test_an_unknown_foot_lists_the_candidates(scene_of):
    with pytest.raises(InputError, match="ends of limbs are: FL_shin, FL_calf_1, FR_shin, FR_foot"):
        scene_of(mjcf().replace('name="FL_foot"', ""))


def test_a_tracking_tables_anchor_is_one_of_its_bodies(describe):
    table = DESCRIPTION + '[tracking]\nanchor = "base"\nbodies = ["FL_hip"]'
    with pytest.raises(InputError, match="'base' must also be among `bodies`"):
        load_robot(describe(mjcf(), table))


def test_g1s_tracking_table_is_what_its_task_tracks():
    tracking, motion = load_robot("g1").tracking, load_task("g1-track").motion
    assert (tracking.anchor, tuple(tracking.bodies)) == (motion.anchor, motion.bodies)


def test_a_long_robot_starts_with_its_feet_above_rough_ground(describe, make_env, monkeypatch):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")
    robot = describe(mjcf(length=0.45, leg=0.3), DESCRIPTION.replace("40.0", "80.0"))
    env = make_env("walk-rough", 48, overrides={"robot": robot})
    data = mujoco.MjData(env.scene.model)
    for data.qpos[:], bodies in zip(env.records["qpos"], env.records["body_pos_w"], strict=True):
        mujoco.mj_kinematics(env.scene.model, data)
        assert_allclose(data.xpos[1:], bodies, atol=1e-4)
    assert env.records["foot_height"].min() > -0.001


def test_ground_too_narrow_to_stand_on_is_refused():
    task = load_task("go2-walk-rough")
    task.terrain = Terrain(heights=np.zeros((101, 15), "f4"))
    with pytest.raises(InputError, match=r"covers 10 by 1\.4 m"):
        make(task)


@pytest.mark.parametrize(
    ("model", "setting", "counts"),
    [(urdf(), "", False), (mjcf(), 'foot_contact = "shapes"', False), (mjcf(), "", True)],
    ids=["urdf", "shapes", "body"],
)
def test_whether_a_shin_counts_as_the_foot(describe, make_env, monkeypatch, model, setting, counts):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")
    task = load_task("walk", describe(model, setting + DESCRIPTION))
    env = make_env(task.for_evaluation(), 1)
    for _ in range(15):
        env.step(np.zeros((1, 12)))
    assert (env.records["foot_force"] > 1).all()
    kneeling = np.array([[0, 0, 0.21, 1, 0, 0, 0] + [0, 0, -2.0] * 4], "f4")
    env.backend.reset(np.array([0]), kneeling, np.zeros((1, 18), "f4"))
    for _ in range(5):
        env.step(np.tile([0, -0.8, -0.4], (1, 4)) / env.action_scale)
    assert (env.records["foot_height"] > 0.05).all()
    assert (env.records["contact_force_w"][0, 3::3, 2] > 1).all()
    assert (env.records["foot_force"] > 0).tolist() == [[counts] * 4]


def test_a_copy_of_a_repaired_model_needs_no_repair(describe):
    robot = load_robot(describe(urdf(moments=(0.03, 0.01, 0.01))))
    with pytest.warns(UserWarning, match="impossible"):
        Path("copy.xml").write_text(self_contained_mjcf(Path(robot.model)))
    check_robot(build_scene(replace(robot, model="copy.xml"), Physics()))


def test_an_mjcf_loads_with_its_meshes_under_any_suffix(describe):
    describe(
        mjcf('<asset><mesh file="tetra.obj"/></asset>', base='<geom type="mesh" mesh="tetra"/>')
    )
    assert load_robot_model(Path("dog.xml").rename("dog.mjcf")).compile().nmesh == 1


def test_an_attribute_that_mujoco_has_dropped_is_named(scene_of):
    with pytest.raises(InputError, match="has no `sensornoise`: delete it"):
        scene_of(mjcf('<option><flag sensornoise="enable"/></option>'))


def test_a_fixed_joint_may_mimic_another(scene_of):
    cover = link("cover", 0.1) + joint("base", "cover").replace(
        "<parent", '<mimic joint="FL_hip"/><parent'
    )
    assert scene_of(urdf(cover)).model.neq == 0


def test_a_model_in_place_of_a_description_points_to_init():
    with pytest.raises(InputError, match=r"footfall robot init dog\.urdf"):
        load_robot("dog.urdf")


def test_the_menagerie_needs_its_package(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco_menagerie", None)
    (tmp_path / "dog.toml").write_text(f'model = "menagerie:unitree_go2"\n{DESCRIPTION}')
    with pytest.raises(InputError, match="--extra menagerie"):
        load_robot(str(tmp_path / "dog.toml"))


@pytest.mark.skipif(not SHARED.is_dir(), reason="the makers' models are not beside this checkout")
@pytest.mark.parametrize(
    ("file", "note", "mass"),
    [
        ("t1/t1_29dof.xml", "only visual", 34.51),
        ("anymal_c/anymal_c.urdf", "impossible|range", 52.13),
    ],
)
def test_published_models_load(file, note, mass):
    with pytest.warns(UserWarning, match=note):
        model = load_robot_model(SHARED / file).compile()
    assert model.body_mass.sum() == pytest.approx(mass, abs=0.01)
