import shutil
from pathlib import Path

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

from footfall_console.cli import main
from footfall_env_core import load_task, mirror
from footfall_env_core.errors import InputError
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.scene.building import lowest_point
from footfall_env_core.task import Gains
from footfall_rl import train
from footfall_rl.playback.visual_shapes import visual_shapes
from footfall_rl.playback.visuals import drawn_spec
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.snapshot.capture import Snapshot
from footfall_rl.runs.snapshot.stored import Manifest

SHARED = Path(__file__).parents[3] / "shared" / "robots"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def spec_of(name):
    return mujoco.MjSpec.from_file(load_robot(name).model)


def scene_of(description):
    return build_scene(load_robot(description), Physics())


def drafted(spec, output="robot.toml"):
    Path("model.xml").write_text(spec.to_xml())
    assert main(["robot", "init", "model.xml", "--output", output]) == 0
    return scene_of(output)


def kp_of(scene):
    return scene.model.actuator_gainprm[:, 0]


@pytest.mark.parametrize("name", ["go1", "go2", "g1"])
def test_a_draft_needs_no_names_to_find_what_was_tuned(name):
    spec, tuned = spec_of(name), scene_of(name)
    for kind, elements in (("link", spec.bodies[1:]), ("axis", spec.joints), ("s", spec.geoms)):
        for index, element in enumerate(elements):
            old, element.name = element.name, f"{kind}{index}"
            for exclusion in spec.excludes if kind == "link" else []:
                for field in ("bodyname1", "bodyname2"):
                    if getattr(exclusion, field) == old:
                        setattr(exclusion, field, element.name)
    scene = drafted(spec, "in/a/folder.toml")
    assert scene.foot_geoms == tuned.foot_geoms
    assert (mirror.joints(scene), mirror.feet(scene)) == (mirror.joints(tuned), mirror.feet(tuned))
    assert_allclose(
        scene.default_pose[:12], tuned.default_pose[:12], atol=0.4 if "go" in name else 0.03
    )
    assert_allclose(np.log2(kp_of(scene) / kp_of(tuned))[:12], 0, atol=0.7)
    feet = np.mean([scene.standing.geom_xpos[foot].mean(0) for foot in scene.foot_geoms], axis=0)
    centre = np.average(scene.standing.xipos, axis=0, weights=scene.model.body_mass)
    assert_allclose(centre[:2], feet[:2], atol=0.003)


def test_a_humanoids_draft_has_the_bodies_to_track_and_flat_soles():
    spec = spec_of("g1")
    # Its arms start in a T, and its toes point down.
    spec.body("left_shoulder_roll_link").quat = (1, 0.9, 0, 0)
    spec.body("right_shoulder_roll_link").quat = (1, -0.9, 0, 0)
    for side in ("left", "right"):
        spec.body(f"{side}_ankle_pitch_link").quat = (1, 0, 0.1, 0)
    scene = drafted(spec)
    assert scene.robot.tracking == load_robot("g1").tracking
    assert scene.robot.mirror == [("left_", "right_")]
    assert_allclose(scene.standing.body("left_ankle_roll_link").xmat[8], 1, atol=2e-4)
    assert 0.15 < scene.standing.body("left_wrist_yaw_link").xpos[1] < 0.25


def test_gains_follow_weight_and_size():
    spec = spec_of("go2")
    small = drafted(spec)
    for body in spec.bodies[1:]:
        body.pos, body.ipos, body.mass = 2 * body.pos, 2 * body.ipos, 8 * body.mass
        body.fullinertia, body.inertia = 32 * body.fullinertia, 32 * body.inertia
    for geom in spec.geoms:
        geom.pos, geom.size, geom.fromto = 2 * geom.pos, 2 * geom.size, 2 * geom.fromto
    large = drafted(spec, "large.toml")
    assert_allclose(kp_of(large), 16 * kp_of(small), rtol=0.05)
    assert large.standing_qpos[2] == pytest.approx(2 * small.standing_qpos[2], rel=0.01)


def test_knees_bend_the_way_that_their_limits_allow():
    spec = spec_of("go2")
    for leg in ("RL", "RR"):
        spec.joint(f"{leg}_calf_joint").range = (0.5, 2.7)
        spec.joint(f"{leg}_thigh_joint").range = (-2, 2)
    scene = drafted(spec)
    assert np.sign(scene.default_pose[2::3]).tolist() == [-1, -1, 1, 1]
    soles = [lowest_point(scene.model, scene.standing, foot) for (foot,) in scene.foot_geoms]
    assert_allclose(soles, 0, atol=1e-3)


def test_torques_and_a_standing_keyframe_come_from_the_model():
    spec = spec_of("go2")
    hinge = {"trntype": mujoco.mjtTrn.mjTRN_JOINT}
    for leg in ("FL", "FR"):
        spec.add_actuator(
            target=f"{leg}_hip_joint", ctrlrange=(-2, 2), gear=[11, *[0] * 5], **hinge
        )
        servo = spec.add_actuator(
            target=f"{leg}_thigh_joint", ctrlrange=(-1, 1), forcerange=(-33, 33), **hinge
        )
        servo.set_to_position(kp=5)
        spec.joint(f"{leg}_calf_joint").actfrcrange = (-44, 44)
    for joint in spec.joints[1:]:
        if "calf" in joint.name or joint.name.startswith("R"):
            spec.add_actuator(target=joint.name, **hinge)
    for name, pose in (("lying", (0, 1.4, -2.7)), ("ready", (0, 0.85, -1.7))):
        spec.add_key(name=name, qpos=[0, 0, 0.3, 1, 0, 0, 0, *pose * 4])
    scene = drafted(spec)
    assert scene.model.actuator_forcerange[:3, 1].tolist() == [22, 33, 44]
    assert scene.default_pose.tolist() == [0, 0.85, -1.7] * 4
    text = Path("robot.toml").read_text()
    assert "From the model's keyframe 'ready'" in text
    assert text.count("From the model: torque") == 3
    assert text.count("weight and size: torque") == 1


def test_a_lopsided_robot_gets_no_mirror_map(capsys):
    spec = spec_of("go2")
    spec.body("FL_hip").pos += (0.08, 0, 0)
    assert drafted(spec).robot.mirror == []
    out, err = capsys.readouterr()
    assert ("--learner.symmetry false" in out, "8 cm from its mirror image" in err) == (True, True)


def test_a_draft_that_does_not_stand_is_written_and_said_to_need_an_edit(capsys):
    spec = spec_of("go2")
    for joint in spec.joints[1:]:
        joint.actfrcrange = (-1, 1)
    Path("weak.xml").write_text(spec.to_xml())
    assert main(["robot", "init", "weak.xml"]) == 2
    assert "robot.toml needs an edit" in capsys.readouterr().err
    assert load_robot("robot.toml").motors[0].torque == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("init ball.xml", "cannot find pairs of feet"),
        ("init nowhere.urdf", "cannot read nowhere.urdf"),
        ("init ball.xml --output taken.toml", "exists already"),
        ("init ball.xml --output robot.yaml", "must end in .toml"),
        ("check go2 --output a.toml", "--output is for init"),
        ("check ball.xml", "footfall robot init ball.xml"),
    ],
)
def test_mistakes_are_named(words, message, capsys):
    ball = '<body><freejoint/><geom size="1"/></body>'
    Path("ball.xml").write_text(f"<mujoco><worldbody>{ball}</worldbody></mujoco>")
    Path("taken.toml").touch()
    assert main(["robot", *words.split()]) == 2
    assert message in capsys.readouterr().err
    assert not Path("robot.toml").exists()


def test_check_explains_a_robot(capsys):
    assert main(["robot", "check", "g1"]) == 0
    out, err = capsys.readouterr()
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert lines[0].startswith("33.3 kg, 29 joints and 2 feet")
    assert (
        "left_knee_joint -0.09 to 2.88 0.669 139 0.0251 99.1 6.309 0 0 0 right_knee_joint" in lines
    )
    assert ("left_foot_inner*" in out, "-right_hip_roll_joint" in out, err) == (True, True, "")


def test_check_lists_the_names_that_a_description_gets_wrong(capsys):
    model = Path(shutil.copy(load_robot("g1").model, "."))
    text = Path(load_robot("g1").model).with_suffix(".toml").read_text()
    model.with_suffix(".toml").write_text(text.replace("_knee_joint", "_nee"))
    assert main(["robot", "check", "g1.toml"]) == 2
    out, err = capsys.readouterr()
    assert ("unknown joint '.*_nee'" in err, "left_knee_joint" in out) == (True, True)
    model.with_suffix(".toml").write_text(text.replace('"pelvis"', '"hips"'))
    assert main(["robot", "check", "g1.toml"]) == 0
    assert "bodies that the model lacks: hips" in capsys.readouterr().err


def test_a_runs_copy_keeps_the_whole_description(tmp_path):
    robot = drafted(spec_of("g1")).robot
    snapshot = Snapshot(Manifest(task=None))
    snapshot.add_robot("robot.toml", "robot.toml")
    with snapshot.staged() as folder:
        copy = load_robot(str(folder / "robot/robot.toml"))
    assert (copy.tracking, copy.motors) == (robot.tracking, robot.motors)
    assert copy.foot_contact == "shapes"


@pytest.mark.skipif(not SHARED.is_dir(), reason="the makers' models are not beside this checkout")
@pytest.mark.parametrize(
    ("file", "knee", "torque"),
    [("anymal_c/anymal_c.urdf", "LF_KFE", 80), ("t1/t1_29dof.xml", "Left_Knee_Pitch", 65)],
)
def test_published_models_are_drafted(file, knee, torque):
    assert main(["robot", "init", str(SHARED / file)]) == 0
    robot = load_robot("robot.toml")
    (motor,) = (motor for motor in robot.motors if knee in motor.joints)
    assert (motor.torque, 0.6 < abs(robot.default_pose[knee]) < 1.3) == (torque, True)


@pytest.mark.extras
def test_models_and_meshes_come_from_the_menagerie_package(tmp_path, monkeypatch, capsys):
    import mujoco_menagerie

    # A cache that holds the model already, so that nothing is downloaded.
    monkeypatch.delenv("MENAGERIE_ROOT", raising=False)
    monkeypatch.setenv("MENAGERIE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("MENAGERIE_BASE_URL", (tmp_path / "nothing").as_uri())
    folder = mujoco_menagerie.Cache().model_path(mujoco_menagerie.get("unitree_go2"))
    folder.mkdir(parents=True)
    (folder / ".complete").touch()
    spec = spec_of("go2")
    spec.add_mesh(name="shell", uservert=np.eye(4, 3).ravel())
    spec.bodies[1].add_geom(
        type=mujoco.mjtGeom.mjGEOM_MESH, meshname="shell", contype=0, conaffinity=0
    )
    (folder / "go2.xml").write_text(spec.to_xml())

    assert main(["robot", "init", "menagerie:unitree_go2"]) == 0
    assert 'model = "menagerie:unitree_go2"' in Path("robot.toml").read_text()
    assert drawn_spec(scene_of("go2"), "go2", None).compile().nmesh == 1
    with pytest.raises(InputError, match="cannot get menagerie:unitree_go1"):
        drawn_spec(scene_of("go1"), "go1", Path("menagerie:unitree_go1"))
    with monkeypatch.context() as patch:
        patch.delattr(mujoco_menagerie.Cache, "resolve")  # Unasked, it tries no download.
        shown = drawn_spec(scene_of("go1"), "go1", None).compile()
    assert shown.nmesh == len(visual_shapes("go1", scene_of("go1").body_names))
    for name, message in (("unitree_go3", "Did you mean"), ("unitree_go2/legs", "no entry point")):
        assert main(["robot", "init", f"menagerie:{name}", "--output", "other.toml"]) == 2
        assert message in capsys.readouterr().err


@pytest.mark.slow
def test_a_drafted_biped_trains_walk_as_a_biped_and_keeps_it(run):
    drafted(spec_of("g1"))
    Path("mine.py").write_text(
        "from footfall_env_core import load_task\nwalk = lambda: load_task('walk')"
    )
    assert run.train("--robot", "robot.toml", "--steps", 64, task="mine.py:walk") == 0
    assert [path.name for path in (run.folder / "task").iterdir()] == ["mine.py"]
    Path("model.xml").unlink()
    assert run.resume("--steps", 128) == 0
    config = RunFolder(run.folder).load_config()
    assert config.env.events["clock"].parameters["frequency_hz"] == 1.7
    assert config.learner.joints.count("|") == 11


@pytest.mark.slow
def test_holding_the_default_pose_gets_up_only_from_some_falls():
    task = load_task("go2-getup")
    task.actions.scale, task.gains["stiff"] = 1e-6, Gains(".*", kp=100.0, kd=2.0)
    scores = train(task, steps=64, num_envs=8, threads=1, run_dir="run").summary["evaluation"]
    assert 0.05 < scores["success_rate"] == 1 - scores["fall_rate"] < 0.6
    assert not scores["gets_up"]
    assert scores["failures"]["down"]["first_s"] == 3.02


def test_any_command_gives_a_models_warnings_as_sentences(capsys):
    spec = spec_of("g1")
    spec.option.gravity = (0, 0, -3.7)
    with pytest.warns(UserWarning, match="gravity"):
        drafted(spec)
    capsys.readouterr()
    assert main(["motion", "inspect", "squat", "--robot", "robot.toml"]) == 0
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("warning: ")
    assert "gravity" in line
