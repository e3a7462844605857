"""Retargeting, on BVH files that are written here from a known motion of G1."""

import pickle
import re
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from footfall_env_core import InputError, rotations
from footfall_env_core.clips import generated
from footfall_env_core.clips.files import find_motion_files, load_file
from footfall_env_core.clips.formats.bvh_file import read_bvh
from footfall_env_core.clips.loading import load_clips, prepare_clips, refuse_doubts
from footfall_env_core.clips.poser import Poser
from footfall_env_core.motion.clip_options import ClipOptions
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene

WALK = Path(__file__).parents[3] / "shared" / "motions" / "cmu_12_01_walk.bvh"
SIDES = {"Left": "left", "Right": "right"}
Y_UP = np.array([(0, 1, 0), (0, 0, 1), (1, 0, 0)], float)


@pytest.fixture(scope="module")
def poser():
    return Poser(build_scene(load_robot("g1"), Physics(collisions="all")))


@pytest.fixture(scope="module")
def motion(poser):
    """A step with each foot, while the waist turns and each arm does something else."""
    qpos, names = generated.stepping(poser).qpos[55:116].copy(), poser.scene.joint_names
    wave = np.sin(np.linspace(0, np.pi, len(qpos)))
    for joint, angle in {
        "waist_yaw": 0.3 * wave,
        "left_shoulder_pitch": -1.2 * wave,
        "left_shoulder_roll": 0.2,
        "left_elbow": -0.5 * wave,
        "right_shoulder_roll": -0.2 - 0.6 * wave,
    }.items():
        qpos[:, 7 + names.index(f"{joint}_joint")] += angle
    return qpos


@dataclass
class Node:
    name: str
    parent: str | None
    positions: np.ndarray
    rotations: np.ndarray  # from the default pose


def person(scene, qpos):
    """A skeleton with ball joints, which stands where the robot's bodies are."""
    data, standing = mujoco.MjData(scene.model), scene.standing

    def node(name, parent, body, shift=(0, 0, 0), turning_with=None):
        positions, turns = [], []
        for data.qpos in (standing.qpos, *qpos):
            mujoco.mj_kinematics(scene.model, data)
            own, turn = (
                data.body(each).xmat.reshape(3, 3) @ standing.body(each).xmat.reshape(3, 3).T
                for each in (body, turning_with or body)
            )
            positions.append(data.body(body).xpos + own @ shift)
            turns.append(turn)
        return Node(name, parent, np.array(positions), np.array(turns))

    nodes = [node("Hips", None, "pelvis"), node("Chest", "Hips", "torso_link")]
    nodes.append(node("Head", "Chest", "torso_link", (0, 0, 0.3)))
    for side, part in SIDES.items():
        outwards = 0.054 if side == "Left" else -0.054
        for name, parent, body, shift, turning_with in (
            ("Thigh", "Hips", "hip_pitch", (0, outwards, 0), "hip_yaw"),
            ("Shin", side + "Thigh", "knee", (0, 0, 0), "knee"),
            ("Foot", side + "Shin", "ankle_pitch", (0, 0, 0), "ankle_roll"),
            ("Toe", side + "Foot", "ankle_roll", (0.1, 0, -0.03), "ankle_roll"),
            ("UpperArm", "Chest", "shoulder_roll", (0, 0, 0), "shoulder_yaw"),
            ("ForeArm", side + "UpperArm", "elbow", (0, 0, 0), "elbow"),
            ("Hand", side + "ForeArm", "wrist_yaw", (0, 0, 0), "wrist_yaw"),
        ):
            bodies = f"{part}_{body}_link", shift, f"{part}_{turning_with}_link"
            nodes.append(node(side + name, parent, *bodies))
    return nodes


def bvh_text(nodes, order="ZXY", axes=Y_UP, scale=100, fps=50, *, shifts=False, lead_in=False):
    """The nodes as a BVH. Their first frame is its zero pose, and only with `lead_in` a frame."""
    lines, columns = ["HIERARCHY"], []
    i, j, k = ("XYZ".index(axis) for axis in order)
    sign = 1 if (j - i) % 3 == 1 else -1

    def write(node, parent):
        shift, turn = node.positions, node.rotations
        if parent is not None:
            shift = np.einsum("fji,fj->fi", parent.rotations, shift - parent.positions)
            turn = parent.rotations.swapaxes(1, 2) @ turn
        shift, turn = scale * shift @ axes.T, axes @ turn @ axes.T
        channels = [f"{axis}rotation" for axis in order]
        if shifts or parent is None:
            channels = ["Xposition", "Yposition", "Zposition", *channels]
            columns.extend(shift.T)
        columns.append(np.degrees(np.arctan2(-sign * turn[:, j, k], turn[:, k, k])))
        columns.append(np.degrees(np.arcsin((sign * turn[:, i, k]).clip(-1, 1))))
        columns.append(np.degrees(np.arctan2(-sign * turn[:, i, j], turn[:, i, i])))
        lines.extend([f"{'JOINT' if parent else 'ROOT'} {node.name}", "{"])
        lines.append("OFFSET {:.6f} {:.6f} {:.6f}".format(*shift[0]))
        lines.append(f"CHANNELS {len(channels)} {' '.join(channels)}")
        children = [child for child in nodes if child.parent == node.name]
        for child in children:
            write(child, node)
        lines.extend(["}"] if children else ["End Site", "{", "OFFSET 0 0 0", "}", "}"])

    write(next(node for node in nodes if node.parent is None), None)
    rows = np.transpose(columns)[not lead_in :]
    lines += ["MOTION", f"Frames: {len(rows)}", f"Frame Time: {1 / fps:.6f}"]
    return "\n".join([*lines, *(" ".join(f"{value:.6f}" for value in row) for row in rows)]) + "\n"


@pytest.fixture(scope="module")
def nodes(poser, motion):
    return person(poser.scene, motion)


@pytest.fixture(scope="module")
def load(poser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bvh")

    def save_and_load(content, skeleton=None, poser=poser, **options):
        (folder / "clip.bvh").write_bytes(content.encode() if isinstance(content, str) else content)
        if skeleton is not None:
            (folder / "map.toml").write_text(skeleton)
            options["skeleton"] = str(folder / "map.toml")
        (clip,) = load_clips([str(folder / "clip.bvh")], poser, ClipOptions(**options))
        return clip

    return save_and_load


@pytest.fixture(scope="module")
def plain(load, nodes):
    return load(bvh_text(nodes))


def feet_and_overlap(clip, scene):
    """The speeds of the feet's capsule ends on the ground, their depth, and any overlap."""
    model, data = scene.model, mujoco.MjData(scene.model)
    geoms, ends, overlap = np.concatenate(scene.foot_geoms), [], 0.0
    for data.qpos in clip.qpos:
        mujoco.mj_fwdPosition(model, data)
        half = data.geom_xmat[geoms][:, 2::3] * model.geom_size[geoms, 1:2]
        centres = data.geom_xpos[geoms] - model.geom_size[geoms, :1] * (0, 0, 1)
        ends.append(np.concatenate([centres + half, centres - half]))
        overlap = max([overlap, *(-c.dist for c in data.contact if c.geom[0] > 0)])
    heights = np.array(ends)[..., 2]
    speeds = clip.fps * np.linalg.norm(np.diff(ends, axis=0)[..., :2], axis=-1)
    standing = np.maximum(heights[1:], heights[:-1]) < 0.003
    return speeds[standing], -heights.min(), overlap


def test_a_robots_own_motion_comes_back(plain, motion, poser):
    assert (plain.format, plain.fps, plain.frames, plain.warnings) == ("bvh", 50, len(motion), ())
    assert_allclose(plain.qpos[:, 7:], motion[:, 7:], atol=0.15)
    assert_allclose(plain.qpos[:, 2:7], motion[:, 2:7], atol=0.03)
    slides, sink, overlap = feet_and_overlap(plain, poser.scene)
    assert slides.max() < 0.02
    assert max(sink, overlap) < 0.001
    found, errors = plain.retargeting.found, plain.retargeting.errors
    assert found["left_arm"] == "LeftUpperArm, LeftForeArm, LeftHand"
    assert (found["up"], found["units"][:2], found["rest_pose"]) == ("y", "cm", "arms down")
    assert 0 < errors.bone_angle_deg < 3


def renamed(nodes, rename):
    return [replace(n, name=rename(n.name), parent=n.parent and rename(n.parent)) for n in nodes]


def nameless(nodes):
    numbers = {node.name: f"bone {index}" for index, node in enumerate(nodes)}
    return renamed(nodes[::-1], numbers.get)


def with_any_frames(nodes):
    """Each joint has axes of its own, so the zero pose is a tangle."""
    turns = rotations.from_rotation_vector(np.random.default_rng(0).normal(size=(len(nodes), 3)))
    pairs = zip(nodes, rotations.to_matrix(turns), strict=True)
    return [replace(node, rotations=node.rotations @ turn) for node, turn in pairs]


def under_a_root(nodes):
    hips = nodes[0]
    far = np.full_like(hips.positions, 3.0)
    root = Node("Reference", None, far, np.broadcast_to(np.eye(3), hips.rotations.shape))
    return [root, replace(hips, parent="Reference"), *nodes[1:]]


def with_twist_bones(nodes):
    by_name, result = {node.name: node for node in nodes}, []
    for node in nodes:
        if node.name.endswith(("Shin", "Foot", "ForeArm", "Hand")):
            parent = by_name[node.parent]
            halfway = (node.positions + parent.positions) / 2
            result.append(Node(f"{node.parent}Twist", node.parent, halfway, parent.rotations))
            node = replace(node, parent=result[-1].name)
        result.append(node)
    return result


def moved(nodes, turn=(0, 0, 0), shift=(0, 0, 0)):
    """The motion turned and shifted, with the zero pose as it was."""
    turn = rotations.to_matrix(rotations.from_rotation_vector(np.array(turn, float)))
    return [
        replace(
            node,
            positions=np.vstack([node.positions[:1], node.positions[1:] @ turn.T + shift]),
            rotations=np.vstack([node.rotations[:1], turn @ node.rotations[1:]]),
        )
        for node in nodes
    ]


def with_a_spread_leap(nodes):
    behind = np.outer([0.9, 0.55, 0.35, 0.2, 0.1], (1, 0, 0))
    return [
        replace(
            node,
            positions=np.insert(node.positions, 1, node.positions[1] - behind, axis=0),
            rotations=np.insert(node.rotations, [1] * len(behind), node.rotations[1], axis=0),
        )
        for node in nodes
    ]


CONVENTIONS = {
    "a leap over several frames": lambda nodes: bvh_text(with_a_spread_leap(nodes)),
    "XYZ in metres with z up": lambda nodes: bvh_text(nodes, "XYZ", np.eye(3), 1),
    "YXZ in no unit": lambda nodes: bvh_text(nodes, "YXZ", scale=17.7),
    "no names, and the right first": lambda nodes: bvh_text(nameless(nodes)),
    "no rest pose": lambda nodes: bvh_text(with_any_frames(nodes), "ZYX"),
    "a root that stays": lambda nodes: bvh_text(under_a_root(nodes), shifts=True),
    "twist bones": lambda nodes: bvh_text(nameless(with_twist_bones(nodes))),
    "elsewhere": lambda nodes: bvh_text(moved(nodes, (0, 0, 2.5), (4, -7, 0.6))),
    "a first pose": lambda nodes: bvh_text(moved(nodes, (0, 0, 1), (1, 0, 0)), lead_in=True),
}


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_conventions_give_the_same_clip(convention, load, nodes, plain):
    clip = load(CONVENTIONS[convention](nodes))
    assert clip.warnings == ()
    assert_allclose(clip.qpos, plain.qpos, atol=0.05)


def test_a_slower_rate_and_a_part_keep_their_times(load, poser, motion, plain):
    clip = load(bvh_text(person(poser.scene, motion[::2]), fps=25), start=0.2, end=2)
    assert clip.warnings == ("it ends at 1.20 s, before --end 2.",)
    assert_allclose(clip.qpos[3:, 7:], plain.qpos[13:, 7:], atol=0.05)


def test_feet_that_skate_and_sink_are_planted(load, nodes, poser):
    drift = np.linspace(0, 1, len(nodes[0].positions))[:, None] * (0.1, 0.05, -0.03)
    clip = load(bvh_text([replace(node, positions=node.positions + drift) for node in nodes]))
    slides, sink, _ = feet_and_overlap(clip, poser.scene)
    assert len(slides) > 4 * clip.frames
    assert slides.max() < 0.02
    assert sink < 0.001


def test_a_glide_is_kept_and_reported(load, nodes, poser):
    drift = np.linspace(0, 1, len(nodes[0].positions))[:, None] * (1.0, 0, 0)
    clip = load(bvh_text([replace(node, positions=node.positions + drift) for node in nodes]))
    assert clip.qpos[-1, 0] == pytest.approx(1, abs=0.1)
    assert clip.retargeting.errors.slide_m_s > 0.2
    assert "standing feet slide at" in clip.warnings[0]


def test_limbs_stay_clear_and_within_limits_and_speeds(load, poser, motion):
    qpos, column = motion.copy(), lambda name: 7 + poser.scene.joint_names.index(f"{name}_joint")
    qpos[:, column("right_shoulder_roll")] = 0.15
    qpos[:, column("left_hip_roll")] -= 0.33
    qpos[:, column("left_ankle_roll")] += 0.33
    qpos[:, column("waist_pitch")] += np.linspace(0, 0.9, len(qpos))
    qpos[30:, column("left_shoulder_pitch")] -= 1.5
    robot = poser.scene.robot
    slow = [msgspec.structs.replace(motor, speed=6.0) for motor in robot.motors]
    own = Poser(build_scene(msgspec.structs.replace(robot, motors=slow), poser.scene.physics))
    clip = load(bvh_text(person(poser.scene, qpos)), poser=own)
    assert feet_and_overlap(replace(clip, qpos=qpos), poser.scene)[2] > 0.03
    assert feet_and_overlap(clip, poser.scene)[2] < 0.002
    joints = clip.qpos[:, 7:]
    assert_allclose(joints, poser.within_limits(joints), atol=1e-6)
    assert 4 < 50 * np.abs(np.diff(joints, axis=0)).max() <= 6 + 1e-9
    assert clip.retargeting.errors.worst_bone_angle_deg > 15


def swap_sides(name):
    return re.sub("Left|Right", lambda side: "Left" if side[0] == "Right" else "Right", name)


def draft_of(load, text, cause):
    with pytest.raises(InputError, match=cause) as error:
        load(text)
    return str(error.value).partition("\n\n")[2]


def test_swapped_names_are_refused_with_a_map_that_settles_them(load, nodes, plain):
    text = bvh_text(renamed(nodes, swap_sides))
    draft = draft_of(load, text, "disagree on which side is left.*--skeleton")
    assert 'left_leg = ["RightThigh", "RightShin", "RightFoot"]' in draft
    assert_array_equal(load(text, draft).qpos, plain.qpos)


def test_a_mirror_image_is_mirrored_back_only_by_a_map(load, nodes, plain):
    text = bvh_text(nodes, axes=Y_UP * [[-1], [1], [1]])
    clip = load(text, swap_sides(draft_of(load, text, "mirror image")))
    assert "mirrored back" in clip.warnings[0]
    assert_allclose(clip.qpos, plain.qpos, atol=1e-3)


def test_sides_that_nothing_tells_are_refused(load, nodes):
    by_name = {node.name: node for node in nodes}
    stiff = [node for node in nodes if not node.name.endswith("Toe")]
    for index, node in enumerate(stiff):
        if node.name.endswith("Shin"):
            ends = (by_name[node.name.replace("Shin", end)].positions for end in ("Thigh", "Foot"))
            stiff[index] = replace(node, positions=sum(ends) / 2)
    draft_of(load, bvh_text(nameless(stiff), shifts=True), "tell left from right")


def test_other_bodies_are_refused(load, nodes):
    arms = [node for node in nodes if "Arm" in node.name or "Hand" in node.name]
    draft_of(load, bvh_text([n for n in nodes if all(n is not a for a in arms)]), "no pair")
    wings = renamed(arms, lambda name: name if name == "Chest" else f"Second{name}")
    draft_of(load, bvh_text(nodes + wings), "3 pairs of limbs")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("LeftShin", "LeftShn", "unknown joint 'LeftShn'. Did you mean 'LeftShin'"),
        ("LeftShin", "RightShin", "the map has 'RightShin' twice"),
        ("LeftShin", "Head", "'Head' does not hang from 'LeftThigh'"),
        ("left_arm", "left_wing", "unknown field `left_wing`"),
        ('"LeftShin", ', "", "length 3"),
    ],
)
def test_a_wrong_map_is_refused(load, nodes, old, new, message):
    skeleton = "".join(
        f'{part}_leg = ["{side}Thigh", "{side}Shin", "{side}Foot"]\n'
        f'{part}_arm = ["{side}UpperArm", "{side}ForeArm", "{side}Hand"]\n'
        for side, part in SIDES.items()
    )
    with pytest.raises(InputError, match=f"map.toml does not fit: .*{message}"):
        load(bvh_text(nodes), skeleton.replace(old, new))


def test_a_person_who_lies_is_not_stood_up(load, poser):
    lying = moved(person(poser.scene, [poser.scene.standing.qpos] * 20), (0, -np.pi / 2, 0))
    text = bvh_text(moved(lying, shift=(2, 0, 0.05)))
    with pytest.raises(InputError, match=r"or lie on the floor\. Set it with --up"):
        refuse_doubts([load(text)])
    clip = load(text, up="y")
    assert not clip.doubts
    assert clip.qpos[:, 2].max() < 0.2


@pytest.mark.slow
def test_a_robot_with_fewer_joints_is_fitted_with_its_own(load, poser, motion, tmp_path):
    robot, qpos = poser.scene.robot, motion.copy()
    spec = mujoco.MjSpec.from_file(robot.model)
    for joint in spec.joints:
        if re.search("wrist|waist_(roll|pitch)", joint.name):
            spec.delete(joint)
    (tmp_path / "stiff.xml").write_text(spec.to_xml())
    stiff = msgspec.structs.replace(
        robot, model=str(tmp_path / "stiff.xml"), motors=robot.motors[:4]
    )
    qpos[:, 7 + poser.scene.joint_names.index("waist_pitch_joint")] = 0.4
    own = Poser(build_scene(stiff, poser.scene.physics))
    clip = load(bvh_text(person(poser.scene, qpos)), poser=own)
    # Its pelvis takes a share of the bow that its waist cannot make.
    assert rotations.to_rotation_vector(clip.qpos[:, 3:7])[:, 1].min() > 0.1
    assert clip.retargeting.errors.bone_angle_deg < 8
    assert feet_and_overlap(clip, own.scene)[0].max() < 0.02


def test_a_robot_that_is_no_humanoid_is_refused(load, nodes):
    with pytest.raises(InputError, match=r"two feet and a \[tracking\] table"):
        load(bvh_text(nodes), poser=Poser(build_scene(load_robot("go2"), Physics())))


def test_a_fit_is_not_repaired_again_even_from_its_file(plain, poser, tmp_path):
    (tmp_path / "clip.npz").write_bytes(pickle.loads(pickle.dumps(plain)).to_npz())
    (stored,) = load_file(tmp_path / "clip.npz", poser, ClipOptions())
    for clip in prepare_clips([plain, stored], poser, 50, repair=True):
        assert clip.warnings == ()
        assert_allclose(clip.qpos, plain.qpos, atol=1e-12)


def test_a_folder_gives_each_bvh_unless_it_was_converted(tmp_path):
    (tmp_path / "zoe").mkdir()
    for name in ("run.BVH", "walk.bvh", "walk.npz", "zoe/walk.bvh"):
        (tmp_path / name).touch()
    with pytest.warns(UserWarning, match="skipped walk.bvh"):
        motions, others = find_motion_files(tmp_path)
    assert ([file.name for file in motions], others) == (["run.BVH", "walk.npz", "walk.bvh"], [])


SMALL = """HIERARCHY
ROOT Hips
{
  OFFSET 0 0 0
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT Left Leg
  {
    OFFSET 2 0 0
    CHANNELS 3 Zrotation Xrotation Yrotation
    End Site
    {
      OFFSET 0 -3 0
    }
  }
}
MOTION
Frames: 2
Frame Time: 0.0333
0 0 0 0 0 0 0 0 0
1 5 0 90 90 0 0 0 0
"""


@pytest.mark.parametrize(
    "content",
    [
        SMALL.encode(),
        ("\n" + SMALL + "\n \n").replace("\n", "\r\n").encode("utf-8-sig"),
        SMALL.replace("\n", "\r").encode("utf-16"),
        re.sub(r"\n *\{", " {", SMALL).replace("  ", "\t").replace(" 0", "\t0").encode(),
        SMALL.replace("End Site", "End site").replace("position", "Position").encode(),
    ],
    ids=["clean", "windows", "utf-16", "braces and tabs", "case"],
)
def test_a_bvh_is_read_however_it_was_saved(content, tmp_path):
    (tmp_path / "a.bvh").write_bytes(content)
    bvh = read_bvh(tmp_path / "a.bvh")
    assert (bvh.fps, bvh.joints[1].name) == (30, "Left Leg")
    assert_allclose(bvh.poses()[0][1], [(1, 5, 0), (1, 7, 0), (1, 7, -3)], atol=1e-12)


@pytest.mark.parametrize("shift", ["0 0 0", "2 0 0"], ids=["added", "in its place"])
def test_a_joints_position_may_add_to_its_offset_or_replace_it(shift, tmp_path):
    text = SMALL.replace("CHANNELS 3", "CHANNELS 6 Xposition Yposition Zposition")
    (tmp_path / "a.bvh").write_text(re.sub(r"(?m)^(\d.*)( 0 0 0)$", rf"\1 {shift}\2", text))
    assert_allclose(read_bvh(tmp_path / "a.bvh").poses()[0][0, 1], (2, 0, 0))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("HIERARCHY\n", "", "line 1: expected `HIERARCHY`, and found 'ROOT Hips'"),
        ("OFFSET 2 0 0", "OFFSET 2 0", "line 8: OFFSET has 2 values, and should have 3"),
        ("    OFFSET 2 0 0\n", "", "line 9: 'Left Leg' has no OFFSET"),
        ("OFFSET 2 0 0", "OFFSET 2 0 0\nOFFSET 2 0 0", "line 9: 'Left Leg' has a second OFFSET"),
        ("OFFSET 2 0 0", "OFFSET 2,5 0 0", "line 8: value 1 of OFFSET is '2,5'.*with a point"),
        ("CHANNELS 3", "CHANNELS 4", "line 9: CHANNELS gives the count '4', and lists 3"),
        ("3 Zrotation", "3 Wrotation", "line 9: 'Wrotation' is no channel"),
        ("3 Zrotation", "3 Xrotation", "line 9: CHANNELS lists Xrotation twice"),
        ("}\nMOTION", "MOTION", "line 15: expected .*`}`, and found 'MOTION'"),
        ("MOTION", "ROOT Other", "line 16: expected `MOTION`"),
        (SMALL[SMALL.index("  JOINT") :], "", "line 5: the file ends"),
        ("0.0333", "0", "line 18: Frame Time is 0"),
        ("Frames: 2", "Frames: 3", "line 17 says 3 frames, and 2 follow: it is cut short"),
        ("Frames: 2", "Frames: 900000", r"\(line 17\) cannot be 29,?970: the limit is 3,600"),
        ("90 90 0 0 0 0", "90 90", "line 20: a frame has 5 values, and should have 9"),
        ("90 90", "90 nan", "line 20: value 5 of a frame is 'nan'"),
        ("  JOINT", "JOINT a { OFFSET 0 0 0\n" * 1000 + "JOINT", "joints .* the limit is 1,000"),
    ],
    ids=lambda value: value[:24],
)
def test_a_malformed_bvh_gets_its_line_and_cause(load, old, new, message):
    with pytest.raises(InputError, match=f"cannot load .*clip.bvh: .*{message}"):
        load(SMALL.replace(old, new))


@pytest.mark.skipif(not WALK.exists(), reason="the sample clips are not beside this checkout")
def test_a_recorded_walk(poser):
    (clip,) = load_file(WALK, poser, ClipOptions())
    assert clip.warnings == ()
    assert clip.retargeting.found["right_arm"] == "RightArm, RightForeArm, RightHand"
    assert clip.retargeting.found["rest_pose"] == "T-pose"
    assert clip.retargeting.errors.bone_angle_deg < 6
    slides, sink, overlap = feet_and_overlap(clip, poser.scene)
    assert slides.mean() < 0.02
    assert max(sink, overlap) < 0.001
    assert 2.8 < clip.qpos[-1, 0] < 3.2
    assert np.abs(clip.qvel()[:, 6:]).max() < 8
