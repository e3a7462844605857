"""However a clip is turned, moved or ordered, it is read right, or a message names the flag."""

import pickle
import re
from dataclasses import replace
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs
from numpy.testing import assert_allclose

from footfall_env_core import InputError, vectors
from footfall_env_core.clips import generated
from footfall_env_core.clips.formats.joint_orders import columns_of
from footfall_env_core.clips.loading import load_clips, refuse_doubts
from footfall_env_core.clips.poser import Poser
from footfall_env_core.motion.clip_options import METRES, ClipOptions
from footfall_env_core.physics import Physics
from footfall_env_core.robots import Motor, load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.scene.building import scene_of_spec

G1_ISAAC = [0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 22, 4, 10]
G1_ISAAC += [16, 23, 5, 11, 17, 24, 18, 25, 19, 26, 20, 27, 21, 28]
USUAL = {"quaternions": "xyzw", "joint_order": "mujoco", "up": "z", "units": "m"}


@pytest.fixture(scope="module")
def poser():
    return Poser(build_scene(load_robot("g1"), Physics()))


@pytest.fixture(scope="module")
def motions(poser):
    stepping = generated.stepping(poser).qpos[60:120:2]
    # Nearly straight joints fit their limits in any order.
    straight = np.tile([0, 0, 0.79, 1, 0, 0, 0, *np.linspace(0, 0.05, 29)], (5, 1))
    lying = moved(np.tile(stepping[0], (5, 1)), vectors.from_axis_angle((1, 0, 0), np.pi / 2))
    lying[:, 1:3] = (0, 0.25)
    return {"stepping": stepping, "straight": straight, "lying": lying}


@pytest.fixture(scope="module")
def load(poser, tmp_path_factory):
    path = tmp_path_factory.mktemp("clips") / "clip.csv"

    def save_and_load(table, robot=poser, **options):
        np.savetxt(path, table, delimiter=",")
        return load_clips([str(path)], robot, ClipOptions(fps=25, **options))[0]

    return save_and_load


def moved(qpos, turn=(1, 0, 0, 0), shift=(0, 0, 0)):
    position = np.transpose(vectors.rotate(turn, qpos[:, :3].T)) + shift
    return np.hstack([position, np.transpose(vectors.multiply(turn, qpos[:, 3:7].T)), qpos[:, 7:]])


def heading(degrees):
    return vectors.from_axis_angle((0, 0, 1), np.radians(degrees))


def saved(qpos, quaternions="xyzw", joint_order="mujoco", up="z", units="m"):
    if up == "y":
        qpos = moved(qpos, vectors.from_axis_angle((1, 0, 0), -np.pi / 2))
    quat = qpos[:, [3 + "wxyz".index(axis) for axis in quaternions]]
    joints = qpos[:, 7:][:, G1_ISAAC if joint_order == "isaac" else np.s_[:]]
    return np.hstack([qpos[:, :3] / METRES[units], quat, joints])


def test_isaacs_order_follows_from_the_tree(poser):
    assert columns_of(poser.scene, "isaac").tolist() == G1_ISAAC
    go2 = build_scene(load_robot("go2"), Physics())
    assert columns_of(go2, "isaac").tolist() == [0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11]


@settings(derandomize=True, max_examples=120, deadline=None, database=None)
@given(
    motion=st.sampled_from(["stepping", "straight"]),
    degrees=st.sampled_from([0, 90, 180, -90]) | st.integers(-180, 180),
    shift=st.tuples(st.floats(-9, 9), st.floats(-9, 9), st.just(0) | st.floats(-0.7, 0.7)),
    quaternions=st.sampled_from(["xyzw", "wxyz"]),
    joint_order=st.sampled_from(["mujoco", "isaac"]),
    other=st.sampled_from([{}, {}, {"up": "y"}, {"units": "ft"}, {"units": "cm"}]),
)
@pytest.mark.slow
def test_a_clip_is_read_right_or_warned_of_and_flags_are_obeyed(
    load, motions, motion, degrees, shift, quaternions, joint_order, other
):
    if "units" in other:  # A clip that is both low and in feet looks like any other.
        shift = (*shift[:2], 0)
    qpos = moved(motions[motion], heading(degrees), shift)
    truth = USUAL | {"quaternions": quaternions, "joint_order": joint_order} | other
    table = saved(qpos, **truth)
    assert_allclose(load(table, **truth).qpos, qpos, atol=1e-9)
    # A user who answers each flag that is named comes to the right clip.
    flags = {}
    while True:
        try:
            clip = load(table, **flags)
            if np.allclose(clip.qpos, qpos, atol=1e-9):
                return
            said = " ".join(clip.warnings)
        except InputError as error:
            said = str(error)
        named = {name: truth[name] for name in truth if f"--{name.replace('_', '-')}" in said}
        assert named.keys() - flags.keys(), said
        flags |= named


@pytest.mark.parametrize("quaternions", ["xyzw", "wxyz"])
@pytest.mark.parametrize("degrees", [0, 90, 170])
def test_an_offset_never_decides_the_quaternion_order(load, motions, quaternions, degrees):
    for height in (-0.7, -0.35, 0, 0.5):
        qpos = moved(motions["stepping"], heading(degrees), (0, 0, height))
        assert_allclose(load(saved(qpos, quaternions)).qpos, qpos, atol=1e-9)


def test_a_robot_that_lies_on_the_ground_is_not_stood_up(load, motions):
    assert_allclose(load(saved(motions["lying"])).qpos, motions["lying"], atol=1e-9)


def test_what_the_data_cannot_settle_is_named_with_its_flag(load, motions):
    table = saved(moved(motions["straight"], heading(180)), "wxyz", "isaac")
    joints, quaternions = load(table).warnings
    assert re.search("mujoco was assumed.*--joint-order", joints)
    assert re.search("xyzw was assumed.*--quaternions", quaternions)
    with pytest.raises(InputError, match=r"(?s)--joint-order mujoco or.*--quaternions xyzw or"):
        refuse_doubts([load(table)])
    assert load(table, quaternions="wxyz", joint_order="isaac").warnings == ()
    assert load(saved(motions["stepping"])).warnings == ()


def test_a_flag_that_the_data_contradicts_is_obeyed_aloud(load, motions):
    table = saved(moved(motions["stepping"], heading(60)))
    clip = load(table, quaternions="wxyz")
    assert_allclose(clip.qpos, table, atol=1e-9)
    assert "--quaternions wxyz was obeyed, though xyzw fits it better." in clip.warnings


@pytest.mark.parametrize("ground", [False, True])
def test_y_up_is_named(load, motions, ground):
    with pytest.raises(InputError, match=r"y seems to be up.*--up y"):
        load(saved(motions["straight"], up="y"), ground=ground)


def test_grounding_says_how_far_it_moved_and_questions_a_long_way(load, motions):
    qpos = motions["stepping"]
    near = load(saved(moved(qpos, shift=(0, 0, -0.04))), ground=True)
    assert near.warnings == ("--ground raised it by 4.0 cm.",)
    far = load(saved(qpos, units="ft"), ground=True)
    assert re.match(r"--ground lowered it by 1\d\d\.\d cm. That is far", far.warnings[-1])
    assert far.doubts[-1].flag == "--units ft or m"


def test_degrees_are_read_with_their_flag(load, motions):
    table = saved(motions["stepping"])
    table[:, 7:] = np.degrees(table[:, 7:])
    assert_allclose(load(table, angles="degrees").qpos, motions["stepping"], atol=1e-9)


def test_another_robots_clip_is_refused_though_it_has_as_many_joints(load, motions, poser):
    # The same robot, with its arms and waist listed before its legs.
    root = ElementTree.fromstring(poser.scene.xml)
    pelvis = root.find("worldbody/body")
    pelvis.insert(0, waist := pelvis.findall("body")[-1])
    del pelvis[len(pelvis) - 1 - list(pelvis)[::-1].index(waist)]
    other = Poser(replace(poser.scene, xml=ElementTree.tostring(root, "unicode")))
    table = saved(motions["stepping"])
    with pytest.raises(InputError, match="fit g1 far better than this robot"):
        load(table, other)
    own = table[:, [*range(7), *range(19, 36), *range(7, 19)]]
    assert load(own, other).warnings == ()
    assert_allclose(load(table, other, joint_order="mujoco").qpos[:, 7:], table[:, 7:])


@pytest.mark.slow
def test_a_robot_with_as_many_joints_as_gmts_keeps_its_own_pickles(motions, poser, tmp_path):
    spec = mujoco.MjSpec.from_string(poser.scene.xml)
    absent = [13, 14, 20, 21, 27, 28]  # as on Unitree's G1 of 23 joints
    for actuator in spec.actuators:
        spec.delete(actuator)
    for joint in absent:
        spec.delete(spec.joint(poser.scene.joint_names[joint]))
    small = Poser(replace(poser.scene, xml=spec.to_xml()))
    table = saved(motions["stepping"])
    joints = np.delete(table[:, 7:], absent, axis=1)
    data = {"fps": 25, "root_pos": table[:, :3], "root_rot": table[:, 3:7], "dof_pos": joints}
    (path := tmp_path / "own.pkl").write_bytes(pickle.dumps(data))
    (clip,) = load_clips([str(path)], small, ClipOptions())
    assert clip.format == "gmr"
    assert_allclose(clip.qpos[:, 7:], joints)


def save_table(path, qpos, joints, root="x,y,z,qw,qx,qy,qz"):
    np.savetxt(path, qpos, delimiter=",", header=",".join([root, *joints]), comments="")
    return [str(path)]


def test_isaac_sorts_siblings_by_name():
    go1 = build_scene(load_robot("go1"), Physics())
    assert go1.joint_names[0] == "FR_hip_joint"
    names = [go1.joint_names[joint] for joint in columns_of(go1, "isaac")]
    assert names[:5] == [
        *(f"{leg}_hip_joint" for leg in ("FL", "FR", "RL", "RR")),
        "FL_thigh_joint",
    ]


def test_a_header_that_the_quaternions_contradict_is_doubted(poser, motions, tmp_path):
    qpos = moved(motions["stepping"], vectors.from_axis_angle((0, 0, 1), 1.5))
    files = save_table(
        tmp_path / "a.csv", qpos[:, [0, 1, 2, 4, 5, 6, 3, *range(7, 36)]], poser.scene.joint_names
    )
    with pytest.raises(InputError, match="fit xyzw, against its header"):
        refuse_doubts(load_clips(files, poser, ClipOptions(fps=25)))
    (clip,) = load_clips(files, poser, ClipOptions(fps=25, quaternions="xyzw"))
    assert_allclose(clip.qpos, qpos, atol=1e-9)


def test_a_clip_that_names_fewer_joints_leaves_the_rest_in_the_default_pose(
    poser, motions, tmp_path
):
    names, qpos, options = poser.scene.joint_names, motions["stepping"], ClipOptions(fps=25)
    (clip,) = load_clips(save_table(tmp_path / "a.csv", qpos[:, :20], names[:13]), poser, options)
    assert_allclose(clip.qpos[:, :20], qpos[:, :20])
    assert (clip.qpos[:, 20:] == poser.scene.default_pose[13:]).all()
    assert "it lacks the joints waist_roll_joint" in clip.warnings[0]
    for columns in (names[:11], [*names[:-1], "right_wirst_yaw_joint"]):
        files = save_table(tmp_path / "b.csv", qpos[:, : 7 + len(columns)], columns)
        with pytest.raises(InputError, match="it lacks the robot's joint right_"):
            load_clips(files, poser, options)


def test_a_g1_with_more_joints_takes_g1_s_clips(poser, motions, tmp_path):
    robot = load_robot("g1")
    spec = mujoco.MjSpec.from_file(robot.model)
    jaw = spec.body("left_wrist_yaw_link").add_body(name="jaw")
    jaw.add_geom(size=(0.02, 0.02, 0.02), mass=0.1)
    jaw.add_joint(name="jaw_joint")
    motors = [*robot.motors, Motor("jaw_joint", 1.0, 0.001)]
    scene = scene_of_spec(spec, structs.replace(robot, motors=motors), Physics())
    qpos = motions["stepping"]
    np.savetxt(
        path := tmp_path / "a.csv", qpos[:, [0, 1, 2, 4, 5, 6, 3, *range(7, 36)]], delimiter=","
    )
    (clip,) = load_clips([str(path)], Poser(scene), ClipOptions(fps=25, quaternions="xyzw"))
    assert clip.joint_names == scene.joint_names
    assert_allclose(clip.with_joints(poser.scene.joint_names).qpos, qpos)
