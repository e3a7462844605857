"""Each test spoils a generated clip as recordings are spoiled, and measures it with MuJoCo."""

from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from footfall_env_core import InputError, vectors
from footfall_env_core.clips import generated
from footfall_env_core.clips.clip import Clip, describe_reference
from footfall_env_core.clips.files import load_file
from footfall_env_core.clips.library import MotionLibrary
from footfall_env_core.clips.poser import Poser
from footfall_env_core.clips.repair import repair_clip
from footfall_env_core.clips.repair.skeleton import Skeleton
from footfall_env_core.motion.clip_options import ClipOptions
from footfall_env_core.motion.reference import Motion
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.scene.building import lowest_point

SAMPLES = Path(__file__).parents[3] / "shared" / "motions"
FPS = 50.0


@pytest.fixture(scope="module")
def scene():
    return build_scene(load_robot("g1"), Physics(collisions="all"))


@pytest.fixture(scope="module")
def poser(scene):
    return Poser(scene)


@pytest.fixture(scope="module")
def steps(poser):
    """Four steps in place, ending with both feet down."""
    return generated.stepping(poser).qpos[:151]


@pytest.fixture(scope="module")
def repair(scene):
    skeleton = Skeleton(scene)
    return lambda qpos, fps=FPS: repair_clip(as_clip(scene, qpos, fps), skeleton, FPS)


def as_clip(scene, qpos, fps=FPS):
    return Clip("clip", "generated", fps, scene.joint_names, qpos)


def standing(scene, frames=100):
    return np.tile(scene.standing.qpos, (frames, 1))


def column(scene, joint):
    return 7 + scene.joint_names.index(f"{joint}_joint")


def measure(scene, qpos, read):
    data, values = mujoco.MjData(scene.model), []
    for row in qpos:
        data.qpos = row
        mujoco.mj_kinematics(scene.model, data)
        values.append(np.array(read(scene.model, data)))
    return np.array(values)


def soles(scene, qpos):
    def read(model, data):
        return [min(lowest_point(model, data, geom) for geom in foot) for foot in scene.foot_geoms]

    return measure(scene, qpos, read)


def foot_centres(scene, qpos):
    return measure(scene, qpos, lambda _, data: data.geom_xpos[scene.foot_geoms].mean(axis=1))


def deepest_contact(scene, qpos):
    def read(model, data):
        mujoco.mj_collision(model, data)
        return -data.contact.dist.min(initial=0)

    return measure(scene, qpos, read).max()


def acceleration(values):
    return np.abs(np.diff(values, 2, axis=0)) * FPS**2


def said(clip):
    return "\n".join(clip.changes)


@pytest.mark.parametrize("make", [generated.squat, generated.stepping])
def test_a_clean_clip_is_left_as_recorded(poser, repair, make):
    clean = make(poser).qpos
    clip = repair(clean)
    assert_array_equal(clip.qpos, clean)
    assert describe_reference([clip]) == "as recorded"


@pytest.mark.parametrize("frames", [slice(0, 1), slice(70, 71), slice(70, 72), slice(150, 151)])
def test_a_spike_is_dropped(scene, steps, repair, frames):
    qpos = steps.copy()
    qpos[frames, column(scene, "left_elbow")] += 0.8
    qpos[frames, 0] += 0.1
    turn = vectors.from_axis_angle((0, 0, 1), 0.5)
    qpos[frames, 3:7] = np.transpose(vectors.multiply(turn, qpos[frames, 3:7].T))
    clip = repair(qpos)
    assert_allclose(clip.qpos, steps, atol=0.02)
    assert "moving left_elbow_joint by 0.80 rad" in said(clip)


def test_a_joint_that_leaps_and_stays_gets_there_gradually(scene, repair):
    qpos, joint = standing(scene), column(scene, "left_shoulder_yaw")
    qpos[50:, joint] += 1.0
    clip = repair(qpos)
    assert_allclose(clip.qpos[[0, 30, 70, -1], joint], (0, 0, 1, 1), atol=0.01)
    assert np.abs(clip.qvel()).max() < 6


def test_jitter_goes_and_a_fast_wave_stays(scene, repair):
    qpos, joint = standing(scene), column(scene, "left_elbow")
    wave = 0.6 + 0.7 * np.sin(2 * np.pi * 2.5 * np.arange(100) / FPS)  # 11 rad/s
    qpos[:, joint] = wave + 0.04 * (-1) ** np.arange(100)
    clip = repair(qpos)
    assert_allclose(clip.qpos[5:-5, joint], wave[5:-5], atol=0.015)
    assert "spikes" not in said(clip)


def test_a_quaternion_that_changes_sign_is_no_spike(steps, repair):
    qpos = steps.copy()
    qpos[40:43, 3:7] *= -1
    assert repair(qpos).changes == ()


def test_joints_are_brought_within_their_limits(scene, repair):
    qpos, joint = standing(scene), column(scene, "left_wrist_roll")
    qpos[:, joint] = np.linspace(1.5, 2.3, 100)
    clip = repair(qpos)
    assert clip.qpos[:, joint].max() == scene.model.joint("left_wrist_roll_joint").range[1]
    assert "left_wrist_roll_joint by 0.33 rad" in said(clip)


@pytest.mark.parametrize("fps", [30.0, 50.0, 120.0])
def test_drifting_height_is_grounded_smoothly_and_steps_keep_their_lift(scene, steps, repair, fps):
    qpos = steps.copy()
    qpos[:, 2] += 0.02 + 0.05 * np.cos(np.arange(len(qpos)) / 35)  # floats, then sinks
    repaired = repair(as_clip(scene, qpos).resampled(fps).qpos, fps).qpos
    heights = soles(scene, repaired)
    assert_allclose(heights.min(axis=1), 0, atol=0.003)
    assert heights.min() > -0.0005
    assert_allclose(heights, soles(scene, steps), atol=0.008)
    assert acceleration(repaired[:, 2]).max() < 2
    assert acceleration(repaired[:, 7:]).max() < 1.2 * acceleration(steps[:, 7:]).max()


def test_a_stance_on_tiptoe_with_one_foot_higher_is_levelled(scene, repair):
    qpos = standing(scene)
    qpos[:, 2] += 0.05
    qpos[:, [column(scene, f"{side}_ankle_pitch") for side in ("left", "right")]] += 0.3
    qpos[:, [column(scene, f"right_{j}") for j in ("hip_pitch", "knee", "ankle_pitch")]] += (
        np.array([-0.1, 0.2, -0.1])
    )
    assert np.diff(soles(scene, qpos)).min() > 0.015
    # A level foot has its centre one capsule's radius up.
    assert_allclose(foot_centres(scene, repair(qpos).qpos)[..., 2], 0.01, atol=0.001)


def test_a_low_step_is_not_taken_for_a_floating_foot(scene, steps, repair):
    qpos = steps[0] + 0.3 * (steps - steps[0])
    lift = np.ptp(soles(scene, qpos), axis=1).max()
    assert 0.02 < lift < 0.035
    qpos[:, 2] += 0.04
    assert soles(scene, repair(qpos).qpos).max() == pytest.approx(lift, rel=0.15)


def test_skating_feet_are_pinned(scene, repair):
    qpos = standing(scene)
    qpos[:, 0] += 0.03 * np.sin(np.arange(100) / 10)
    assert np.ptp(foot_centres(scene, repair(qpos).qpos), axis=0).max() < 0.004


def test_locked_knees_are_bent_a_little(scene, repair):
    qpos = standing(scene)
    qpos[:, 7:19], qpos[:, 2] = 0, 0.8
    repaired = repair(qpos).qpos
    assert_allclose(repaired[:, column(scene, "left_knee")], 0.24, atol=0.04)
    assert_allclose(soles(scene, repaired), 0, atol=0.001)


@pytest.mark.parametrize("height", [0.07, 0.3])
def test_a_jump_is_kept_above_a_floating_stance(scene, repair, height):
    qpos = standing(scene, 150)
    qpos[:, 2] += 0.08 + np.maximum(height - 9.81 / 2 * (np.arange(150) / FPS - 1.5) ** 2, 0)
    clip = repair(qpos)
    heights = soles(scene, clip.qpos).min(axis=1)
    assert heights.max() == pytest.approx(height, abs=0.02)
    assert_allclose(heights[np.r_[:50, 100:150]], 0, atol=0.002)
    assert "kept a jump" in said(clip)


def test_a_rise_that_no_fall_explains_is_no_jump(scene, repair):
    qpos = standing(scene, 150)
    qpos[50:100, 2] += 0.07 * np.sin(np.pi * np.arange(50) / 50) ** 2
    assert soles(scene, repair(qpos).qpos).max() < 0.003


def test_a_robot_on_its_back_rests_on_its_body(scene, repair):
    qpos = standing(scene)
    qpos[:, 2], qpos[:, 3:7] = 0.2, vectors.from_axis_angle((0, 1, 0), -np.pi / 2)
    qpos[:, [column(scene, f"{side}_hip_pitch") for side in ("left", "right")]] = -1.2
    repaired = repair(qpos).qpos
    assert_allclose(repaired[:, 7:], qpos[:, 7:], atol=0.01)
    assert deepest_contact(scene, repaired) < 0.001
    assert deepest_contact(scene, repaired - 0.003 * np.eye(36)[2]) > 0.002


def test_a_hand_is_moved_out_of_the_hip(scene, repair):
    qpos = standing(scene)
    qpos[:, column(scene, "left_elbow")] = 1.2
    qpos[:, column(scene, "left_shoulder_roll")] -= 0.25 * np.sin(np.pi * np.arange(100) / 100) ** 2
    assert deepest_contact(scene, qpos) > 0.025
    clip = repair(qpos)
    assert deepest_contact(scene, clip.qpos) < 0.005
    assert_allclose(clip.qpos[:, :22], qpos[:, :22], atol=0.01)
    assert acceleration(clip.qpos[:, 7:]).max() < 5
    assert "inside itself" in said(clip)


@pytest.mark.parametrize(("frames", "fps"), [(2, 50.0), (3, 30.0), (5, 1.0), (40, 1000.0)])
def test_very_short_clips_are_grounded(scene, repair, frames, fps):
    qpos = standing(scene, frames)
    qpos[:, 2] += 0.03
    assert_allclose(soles(scene, repair(qpos, fps).qpos), 0, atol=0.001)


def test_a_robot_with_four_round_feet_is_grounded():
    go2 = build_scene(load_robot("go2"), Physics())
    qpos = standing(go2)
    qpos[:, 2] += 0.05
    qpos[:, 9] -= 0.15
    clip = repair_clip(as_clip(go2, qpos), Skeleton(go2), FPS)
    assert_allclose(soles(go2, clip.qpos), 0, atol=0.001)


@pytest.mark.parametrize("shape", ["box", "cylinder", "ellipsoid", "mesh"])
def test_feet_of_other_shapes_are_measured_as_mujoco_has_them(scene, steps, shape, tmp_path):
    robot = load_robot("g1")
    spec = mujoco.MjSpec.from_file(robot.model)
    corners = [(x, y, z) for x in (-0.02, 0.02) for y in (-0.01, 0.01) for z in (-0.08, 0.08)]
    spec.add_mesh(name="sole", uservert=np.ravel(corners))
    for geom in (geom for geom in spec.geoms if "_foot_" in geom.name):
        geom.type = getattr(mujoco.mjtGeom, f"mjGEOM_{shape.upper()}")
        if shape == "mesh":
            geom.meshname, geom.fromto[0], geom.pos = "sole", np.nan, (0.03, 0, -0.02)
    (tmp_path / "g1.xml").write_text(spec.to_xml())
    other = build_scene(type(robot)(str(tmp_path / "g1.xml"), robot.feet, robot.motors), Physics())
    qpos = steps[::10].copy()
    qpos[:, 3:7] = vectors.from_euler((0.2, 0.4, 0.0))
    assert_allclose(Skeleton(other).heights(qpos)[0], soles(other, qpos), atol=0.001)


@pytest.fixture
def floating(scene, steps, tmp_path):
    clip = as_clip(scene, steps + 0.04 * np.eye(36)[2]).resampled(30.0)
    (tmp_path / "floating.npz").write_bytes(clip.to_npz())
    return tmp_path / "floating.npz"


def library(scene, path, **settings):
    return MotionLibrary(
        Motion(bodies=("pelvis",), anchor="pelvis", files=(str(path),), **settings), scene
    )


@pytest.mark.filterwarnings("error")
def test_a_repair_is_reported_once_and_never_repeated(scene, poser, floating, tmp_path):
    with pytest.warns(UserWarning, match="the feet float by 4.0 cm"):
        assert library(scene, floating).clips[0].repair is None
    with pytest.warns(UserWarning, match="floating: repaired: .*were 4.1 cm from the ground"):
        (first,) = library(scene, floating, repair=True).clips
    # Lifted again, so that a second repair would show.
    lifted = replace(first, qpos=first.qpos + 0.03 * np.eye(36)[2])
    (stored := tmp_path / "stored.npz").write_bytes(lifted.to_npz())
    (again,) = library(scene, stored, repair=True).clips
    assert_array_equal(again.qpos, lifted.qpos)
    assert again.changes == first.changes
    with pytest.warns(UserWarning, match="repair is off, but this file holds a repaired clip"):
        library(scene, stored)
    with pytest.warns(UserWarning, match="--ground was not used"):
        assert_array_equal(
            library(scene, stored, repair=True, ground=True).clips[0].qpos, again.qpos
        )
    (recovered,) = load_file(stored, poser, ClipOptions(), as_recorded=True)
    assert (recovered.fps, recovered.repair) == (30, None)
    assert_array_equal(recovered.qpos, load_file(floating, poser, ClipOptions())[0].qpos)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        ({"repairs": np.zeros(2)}, "'repairs' is not a list of names"),
        ({"recorded_qpos": np.zeros((5, 9))}, "'recorded_qpos' has shape"),
        ({"recorded_qpos": np.full((5, 36), np.nan)}, "'recorded_qpos' is nan"),
        ({"recorded_fps": np.ones(2)}, "'recorded_fps' is not one number"),
    ],
)
def test_a_damaged_record_of_repair_is_refused(scene, poser, repair, tmp_path, spoil, message):
    path = tmp_path / "clip.npz"
    path.write_bytes(repair(standing(scene, 5) + 0.04 * np.eye(36)[2]).to_npz())
    np.savez(path, **dict(np.load(path)) | spoil)
    with pytest.raises(InputError, match=message):
        load_file(path, poser, ClipOptions())


@pytest.mark.skipif(not SAMPLES.exists(), reason="the sample clips are not beside this checkout")
@pytest.mark.parametrize(
    ("name", "jump"),
    [
        ("0807_yanjie_walk_001.pkl", 0),
        ("B_Fence2.csv", 0),
        ("J_Dance0_StepTouch.csv", 0.02),
        ("asap_cr7.pkl", 0.36),
    ],
)
def test_the_sample_clips_become_followable(scene, poser, repair, name, jump):
    (recorded,) = load_file(SAMPLES / name, poser, ClipOptions(fps=60))
    clip = repair(recorded.qpos, recorded.fps)
    lower = soles(scene, clip.qpos).min(axis=1)
    assert np.median(lower) < 0.002
    assert lower.min() > -0.0005
    assert lower.max() == pytest.approx(jump, abs=0.025)
    assert deepest_contact(scene, clip.qpos) < 0.005
    low, high = scene.model.jnt_range[1:].T
    assert_array_equal(clip.qpos[:, 7:], clip.qpos[:, 7:].clip(low, high))
    assert np.abs(clip.qvel()).max() < 17
    assert np.abs(clip.qvel()[0]).max() < 1.5
    assert (
        acceleration(clip.qpos[:, 2]).max() < acceleration(recorded.resampled(FPS).qpos[:, 2]).max()
    )
