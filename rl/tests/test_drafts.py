"""Drafts of the robots that people build: geared, sprung, linked, six-legged and oddly drawn."""

import json
import re
from pathlib import Path

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

from footfall_console.cli import main
from footfall_env_core import EngineOptions, InputError, load_task, make, registry, rotations
from footfall_env_core.backend import PhysicsState
from footfall_env_core.clips.clip import Clip
from footfall_env_core.clips.loading import load_clips, prepare_clips
from footfall_env_core.clips.poser import Poser
from footfall_env_core.motion.clip_options import ClipOptions
from footfall_env_core.physics import Physics
from footfall_env_core.robot_checks import check_robot
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.scene.anatomy import Anatomy
from footfall_env_core.scene.model_files import load_robot_model
from footfall_env_core.terms.gait import alternating_feet
from footfall_rl.deploy.export.confirmation import require_confirmed
from footfall_rl.identification import identify, rig
from footfall_rl.identification.log import Log
from footfall_rl.playback.camera import bounding_sphere

JOINTS = ("roll", "hip", "knee", "ankle")
MOTOR = '<motor joint="{}" ctrlrange="-15 15"/>'
SOLE = '<geom name="S_sole" type="box" size=".08 .03 .01" pos="0 0 -.03"/>'
PLAY = '<joint name="S_play" axis="0 1 0" range="-.01 .01" damping=".01"/>'


def weight(mass, z=0.0):
    return f'<inertial mass="{mass}" pos="0 0 {z}" diaginertia=".002 .002 .001"/>'


def biped(actuator=MOTOR, driven=JOINTS, *, up=0.0, joint="", knee="", shin="", after=""):
    """4 kg, with legs of 0.4 m. Its trunk is `up` above its base's origin. S is each side."""
    leg = f"""<body name="S_pelvis" pos="0 Y {up - 0.06}">{weight(0.2)}
        <joint name="S_roll" axis="1 0 0" range="-.5 .5"/>
        <body name="S_thigh"><joint name="S_hip" axis="0 1 0" range="-1.5 1.5"/>{weight(0.4, -0.1)}
        <body name="S_shin" pos="0 0 -.2"><joint name="S_knee" axis="0 1 0" range="-2 2"/>{knee}
        {weight(0.2, -0.1)}{shin}
        <body name="S_foot" pos="0 0 -.2"><joint name="S_ankle" axis="0 1 0" range="-1.2 1.2"/>
        {weight(0.2)}{SOLE}</body></body></body></body>"""

    def both(text):
        sides = (("l_", ".08"), ("r_", "-.08"))
        return "".join(text.replace("S_", side).replace("Y", y) for side, y in sides)

    actuators = both("".join(actuator.format(f"S_{name}") for name in driven))
    return f"""<mujoco><compiler angle="radian"/><default><joint armature=".005" {joint}/></default>
        <worldbody><body name="trunk"><freejoint/>{weight(2, up)}
        <geom name="chest" type="box" pos="0 0 {up}" size=".06 .08 .06"/>{both(leg)}</body>
        </worldbody><actuator>{actuators}</actuator>{both(after) if "S_" in after else after}
        </mujoco>"""


def with_rods(rod_joint='axis="0 1 0"'):
    """Each ankle is turned by a crank below the knee, through a rod."""
    crank = f"""<body name="S_crank" pos="0 0 -.05"><joint name="S_drive" axis="0 1 0"/>
        {weight(0.05)}
        <body name="S_rod" pos="-.04 0 0"><joint name="S_link" {rod_joint}/>{weight(0.05, -0.07)}
        </body></body>"""
    loop = """<equality>
        <connect body1="S_rod" body2="S_foot" anchor="0 0 -.15"/></equality>"""
    return biped(driven=("roll", "hip", "knee", "drive"), shin=crank, after=loop)


def hexapod(inertia=6e-5):
    legs = ""
    for name, x, turn in (("f", 0.12, 0.7), ("m", 0, 1.57), ("h", -0.12, 2.44)):
        for side, sign in (("l", 1), ("r", -1)):
            part = f'<inertial mass=".03" pos="0 0 0" diaginertia="{inertia} {inertia} {inertia}"/>'
            legs += f"""<body name="{name}{side}_a" pos="{x} {0.07 * sign} 0"
                euler="0 0 {turn * sign}">
                <joint name="{name}{side}_swing" axis="0 0 1"/>{part}
                <body name="{name}{side}_b" pos=".04 0 0"><joint name="{name}{side}_lift"/>{part}
                <body name="{name}{side}_c" pos=".06 0 -.03"><joint name="{name}{side}_knee"/>{part}
                <geom size=".012" pos="0 0 -.14"/></body></body></body>"""
    return f"""<mujoco><compiler angle="radian"/>
        <default><joint axis="0 1 0" range="-2 2" actuatorfrcrange="-3 3"/></default>
        <worldbody><body name="trunk"><freejoint/>{weight(1.5)}{legs}</body></worldbody></mujoco>"""


@pytest.fixture
def draft(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def init(model, *edits):
        Path("robot.toml").unlink(missing_ok=True)
        Path("model.xml").write_text(model)
        assert main(["robot", "init", "model.xml"]) == 0
        text = Path("robot.toml").read_text()
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            assert old in text
            text = text.replace(old, new)
        Path("robot.toml").write_text(text)
        return build_scene(load_robot("robot.toml"), Physics())

    return init


@pytest.fixture
def walking(monkeypatch):
    """A few envs of the draft, whose terms run as Python."""
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")
    return lambda: make(load_task("walk", robot="robot.toml"), num_envs=4, threads=1)


def test_a_joint_without_an_actuator_stays_passive_and_has_no_action(draft, walking, capsys):
    scene = draft(biped(knee=PLAY))
    assert "passive, and have no action: l_play, r_play" in capsys.readouterr().out
    assert [knee.name for knee in Anatomy(scene).knees] == ["l_knee", "r_knee"]
    with walking() as env:
        env.reset()
        assert env.spec.joint_names == tuple(f"{s}_{name}" for s in "lr" for name in JOINTS)
        assert env.spec.observations["actor"]["joint_offsets"] == env.num_actions == 8
        assert env.spec.mirrors["action"].source == (4, 5, 6, 7, 0, 1, 2, 3)
        env.step(np.tile(np.eye(8)[3], (4, 1)))
        moved = env.records["target"][0] - scene.default_pose
        assert [scene.joint_names[j] for j in np.flatnonzero(abs(moved) > 1e-6)] == ["l_ankle"]
        assert not env.records["joint_torque"][:, [3, 8]].any()


def test_a_passive_joint_can_be_sprung(draft):
    entry = 'joints = "l_play|r_play"'
    sprung = f"{entry}\nstiffness = 30.0\nrest_angle = 0.2\nrange = [-1.0, 1.0]\ndamping = 0.3"
    scene = draft(biped(knee=PLAY), entry, sprung)
    joint = scene.model.joint("l_play")
    assert (joint.stiffness[0], joint.damping[0], *joint.range) == (30, 0.3, -1, 1)
    assert scene.default_pose[joint.id - 1] == scene.model.qpos_spring[joint.qposadr[0]] == 0.2


def test_a_spring_too_stiff_for_the_step_stays_stable(draft):
    toe = f"""<body pos="0 0 -.1"><joint name="S_toe" axis="0 1 0" stiffness="2000" armature="0"/>
        {weight(0.01)}</body>"""
    with pytest.warns(UserWarning, match="springs of l_toe, r_toe are too stiff"):
        scene = draft(biped(shin=toe))
    data = mujoco.MjData(scene.model)
    data.qpos[2], data.joint("l_toe").qpos = 5.0, 0.01
    mujoco.mj_step(scene.model, data, nstep=100)
    assert not data.warning.number.any()
    assert abs(data.joint("l_toe").qpos[0]) < 0.02


def test_a_coupled_joint_follows_its_leader(draft, walking):
    follows = "\n[[passive]]\n".join(
        f'joints = "{s}_ankle"\nfollows = "{s}_knee"\nratio = -0.5\noffset = 0.02' for s in "lr"
    )
    draft(biped(driven=JOINTS[:3]), 'joints = "l_ankle|r_ankle"', follows)
    with walking() as env:
        env.reset()
        for tolerance in (1e-5, 0.01, 0.01, 0.01):
            knee, ankle = env.records["joint_pos"][:, 2:4].T
            assert_allclose(ankle, 0.02 - 0.5 * knee, atol=tolerance)
            env.step(np.ones((4, 6)))
        assert np.ptp(knee) > 0.01


@pytest.mark.parametrize("rod_joint", ['axis="0 1 0"', 'type="ball"'])
def test_a_closed_chain_starts_closed_and_is_moved_by_its_own_motor(draft, walking, rod_joint):
    scene = draft(with_rods(rod_joint))
    assert {"l_drive", "l_knee"} <= set(Anatomy(scene).leg_joints) <= set(scene.motor_names)
    drive, ankle = (scene.joint_names.index(name) for name in ("l_drive", "l_ankle"))
    data = mujoco.MjData(scene.model)
    with walking() as env:
        env.reset()
        for qpos, qvel in zip(env.records["qpos"], env.records["qvel"], strict=True):
            data.qpos[:], data.qvel[:] = qpos, qvel
            mujoco.mj_forward(scene.model, data)
            assert abs(data.efc_pos[: data.ne]).max() < 1e-5
            assert abs(data.efc_vel[: data.ne]).max() < 1e-4
        angles = env.records["joint_pos"]
        assert np.ptp(angles[:, drive]) > 0.01
        assert_allclose(angles[:, ankle], angles[:, drive], atol=1e-3)  # It is a parallelogram.
        for _ in range(4):
            env.step(np.tile(np.eye(8)[3], (4, 1)))
        assert_allclose(angles[:, ankle], angles[:, drive], atol=0.02)


def test_a_chain_s_pull_is_no_contact_force(draft):
    scene = draft(with_rods())
    engine = registry.load_backend("mujoco", EngineOptions())(scene, 2, 1, EngineOptions())
    state, qpos = PhysicsState.zeros(scene, 2), np.tile(scene.standing_qpos, (2, 1))
    qpos[1, 2] += 2.0
    engine.reset(np.arange(2), qpos, state.qvel)
    for step in range(10):
        engine.step(scene.default_pose + np.c_[[0.0, 0.3 * (-1) ** step]])
    engine.read(state)
    feet = [scene.body_names.index(name) for name in ("l_foot", "r_foot")]
    assert state.contact_force_w[0, feet, 2].sum() == pytest.approx(9.81 * 4.2, rel=0.1)
    assert not np.delete(state.contact_force_w[0], feet, axis=0).any()
    assert not state.contact_force_w[1].any()


def test_a_clip_s_motors_follow_the_joints_that_they_drive(draft):
    scene = draft(with_rods())
    drive, ankle = (7 + scene.joint_names.index(name) for name in ("l_drive", "l_ankle"))
    qpos = np.tile(scene.standing.qpos, (10, 1))
    qpos[:, ankle] += np.linspace(0, 0.3, 10)
    clip = Clip("a", "csv", 50.0, scene.joint_names, qpos)
    (closed,) = prepare_clips([clip], Poser(scene), 50.0, repair=False)
    assert_allclose(closed.qpos[:, [drive, ankle]], qpos[:, [ankle, ankle]], atol=1e-3)


def test_a_fit_s_replay_starts_closed_whatever_the_encoder_offsets(draft):
    scene = identify.stand_scene(draft(with_rods()).robot, 0.005, {})
    still = np.tile(scene.default_pose[scene.motor_joints], (400, 1))
    log = Log(0.005 * np.arange(400), still, still, scene.motor_names, is_named=True)
    offsets = 0.1 * np.isin(scene.joint_names, "l_drive")
    variant = rig.Variant.of(scene)._replace(encoder_offset=offsets)
    first = rig.Rig(scene, "mujoco").replay(log, [variant], 0.01).angles[0, 0] - offsets
    drive, ankle = (scene.joint_names.index(name) for name in ("l_drive", "l_ankle"))
    assert_allclose(first[[drive, ankle]], scene.default_pose[drive] - 0.1, atol=1e-3)


def test_a_loop_that_cannot_close_is_refused(draft):
    entry = 'joints = "l_link|l_ankle|r_link|r_ankle"'
    scene = draft(
        with_rods(), entry, f"{entry}\n[[passive]]\njoints = '._ankle'\nrange = [0.5, 0.6]"
    )
    with pytest.raises(InputError, match=r"outside its range|stay .* open"):
        check_robot(scene)


def test_a_ball_joint_keeps_its_keyframe(draft):
    tail = f'<body name="tail" pos="-.1 0 0"><joint name="wag" type="ball"/>{weight(0.01)}</body>'
    quat = rotations.from_rotation_vector(np.array([0.2, -0.3, 0.4]))
    key = f'<keyframe><key qpos="0 0 1 1 0 0 0 {" ".join(map(str, quat))}{" 0 -.4 .8 -.4" * 2}"/>'
    Path("model.xml").write_text(
        biped(after=f"{key}</keyframe>").replace("<freejoint/>", f"<freejoint/>{tail}")
    )
    model = load_robot_model(Path("model.xml")).compile()
    data = mujoco.MjData(model)
    data.qpos[:] = model.key_qpos[0]
    mujoco.mj_kinematics(model, data)
    assert_allclose(data.body("tail").xquat, quat, atol=1e-5)
    assert data.joint("r_knee").qpos == 0.8


def test_a_model_s_own_servo_gains_are_taken(draft):
    servo = '<position joint="{}" kp="4" kv=".01" gear="2" forcerange="-2 2"/>'
    model = draft(biped(servo, joint='damping=".7"')).model
    assert_allclose(model.actuator_biasprm[:, 1:3], [(-16, -0.04)] * 8)
    assert_allclose(model.dof_damping[6:], 0.7)


def test_a_guessed_gain_overcomes_the_joint_s_damping(draft):
    model = draft(biped(joint='damping=".7"')).model
    assert (0.7 / model.actuator_gainprm[:, 0]).max() < 0.07


@pytest.mark.parametrize(
    ("actuator", "figure"),
    [
        ('<motor joint="{}" ctrlrange="-1000 1000"/>', "torque of 1000"),
        ('<position joint="{}" forcerange="-15 15"/>', "kp of 1 "),
        ('<position joint="{}" kp="1e4" forcerange="-15 15"/>', "kp of 10000"),
    ],
)
def test_a_placeholder_is_doubted_and_replaced(draft, capsys, actuator, figure):
    model = draft(biped(actuator)).model
    assert re.search(f"{figure}.* looks like a placeholder", capsys.readouterr().err)
    assert model.actuator_forcerange.max() < 20
    assert 2 < model.actuator_gainprm[:, 0].min() < model.actuator_gainprm[:, 0].max() < 20


def test_an_impossible_inertia_is_taken_from_the_shapes(draft):
    scene = draft(hexapod(inertia=0.006))
    assert scene.model.body("fl_c").inertia.max() < 1e-4
    assert scene.model.body("fl_c").mass == 0.03
    assert "fl_c" in scene.robot.unconfirmed["inertia"]


def keyframe(knee):
    leg = f" 0 {-knee / 2} {knee} {-knee / 2}"
    return f'<keyframe><key name="home" qpos="0 0 .4 1 0 0 0{leg * 2}"/></keyframe>'


def test_a_keyframe_with_a_bird_s_knees_is_taken(draft):
    assert draft(biped(after=keyframe(-1.44))).default_pose[2] == -1.44


def test_a_keyframe_that_is_passed_over_is_named_and_its_knees_keep_their_way(draft, capsys):
    assert -0.8 < draft(biped(after=keyframe(-0.3))).default_pose[2] < -0.5
    assert "not the keyframe 'home', since its knees are straight" in capsys.readouterr().err


def test_a_ball_at_the_end_of_a_shin_is_the_foot(draft):
    model = re.sub(r'<body name="._foot".*?</body>', "", biped(driven=JOINTS[:3]), flags=re.DOTALL)
    for side in "lr":
        shapes = f"""<geom name="{side}_a" type="capsule" size=".02" fromto="0 0 0 0 0 -.2"/>
            <geom name="{side}_b" size=".021" pos="0 0 -.2"/>"""
        model = model.replace(f'<joint name="{side}_knee"', f'{shapes}<joint name="{side}_knee"')
    assert draft(model).robot.feet == ["l_b", "r_b"]


@pytest.mark.parametrize("up", [0.45, 0.5, 0.6, -0.4])
def test_a_draft_does_not_depend_on_the_base_s_origin(draft, up):
    usual, moved = draft(biped(up=0.06)), draft(biped(up=up))
    assert usual.robot.base_origin is None
    assert (moved.robot.default_pose, moved.robot.motors) == (
        usual.robot.default_pose,
        usual.robot.motors,
    )
    for name in ("qpos", "xipos", "geom_xpos"):
        assert_allclose(getattr(moved.standing, name), getattr(usual.standing, name), atol=1e-6)


def test_a_description_with_its_base_at_the_soles_is_told_the_cure(draft):
    scene = draft(biped(up=0.5), "base_origin", "# base_origin")
    with pytest.raises(InputError, match=r"base_origin = \[0.000, 0.000, 0.500\]"):
        check_robot(scene)


@pytest.mark.parametrize("origin", ["1.0, 0.0, 0.0", "0.0, 0.0, 5.0", "0.0, 0.1, 0.0"])
def test_an_origin_outside_the_trunk_is_refused(draft, origin):
    scene = draft(biped(), "foot_contact", f"base_origin = [{origin}]\nfoot_contact")
    with pytest.raises(InputError, match=r"Set `base_origin = \[0.000, 0.000, 0.000\]"):
        check_robot(scene)


def test_a_clip_has_the_model_s_own_origin(draft):
    scene = draft(biped(up=0.5))
    quat = rotations.from_rotation_vector(np.array([0, 0.2, 0]))
    header = ",".join(["x,y,z,qw,qx,qy,qz", *scene.joint_names])
    np.savetxt(
        "a.csv",
        [[0, 0, 0, *quat, *scene.default_pose]] * 5,
        delimiter=",",
        header=header,
        comments="",
    )
    (clip,) = load_clips(["a.csv"], Poser(scene), ClipOptions(fps=30))
    assert_allclose(clip.qpos[0, :3], 0.44 * np.array([np.sin(0.2), 0, np.cos(0.2)]), atol=1e-6)


def test_a_video_frames_a_robot_whose_only_shapes_are_its_soles(draft):
    scene = draft(re.sub(r'<geom name="chest".*?/>', "", biped()))
    centre, radius = bounding_sphere(scene)
    assert np.linalg.norm(scene.standing.xipos[1:] - centre, axis=1).max() <= radius < 0.35


def test_a_payload_goes_on_the_trunk_of_a_base_that_is_a_mere_frame(draft, walking):
    trunk = f'<body name="shell">{weight(2)}</body>'
    draft(biped().replace(f"<freejoint/>{weight(2)}", f"<freejoint/>{weight(1e-6)}{trunk}"))
    task = load_task("walk", robot="robot.toml")
    task.randomisation["mass"].parameters["base_scale"] = (2.0, 2.0)
    with make(task, num_envs=1, threads=1) as env:
        assert env.records["mass_scale"][0, env.scene.body_names.index("shell")] == 2


def test_six_sprawling_legs_stand_as_drawn_and_step_as_two_tripods(draft):
    scene = draft(hexapod())
    assert not scene.default_pose.any()
    offsets = dict(zip(scene.robot.feet, alternating_feet(scene), strict=True))
    assert {foot for foot in offsets if offsets[foot]} == {"fl_c", "mr_c", "hl_c"}


def test_what_a_draft_made_up_holds_back_an_export_until_it_is_confirmed(draft):
    draft(biped('<motor joint="{}"/>'))
    own, stored = Path("robot.toml"), Path("stored.toml")
    stored.write_text(text := own.read_text())
    for is_bare_model in (True, False):
        with pytest.raises(InputError, match=r"made up: the torque of l_roll.* in robot\.toml"):
            require_confirmed(str(stored), own, is_bare_model=is_bare_model)
    own.write_text(confirmed := re.sub(r"torque = \[.*?\]", "", text, flags=re.DOTALL))
    require_confirmed(str(stored), own, is_bare_model=False)
    own.write_text(re.sub(r"torque = \d.*", "torque = 9.0", confirmed))
    with pytest.raises(InputError, match="has changed from what this run trained on"):
        require_confirmed(str(stored), own, is_bare_model=False)


@pytest.mark.slow
@pytest.mark.parametrize("model", [hexapod(), biped(knee=PLAY, up=0.5)], ids=["hexapod", "play"])
def test_a_draft_walks(draft, model):
    draft(model)
    assert main(["train", "walk", "--robot", "robot.toml", "--run-dir", "run"]) == 0
    assert json.loads(Path("run/summary.json").read_text())["evaluation"]["walks"]


@pytest.mark.slow
@pytest.mark.extras
def test_a_closed_chain_trains_on_mujoco_and_exports_its_motors(draft, capsys):
    draft(with_rods().replace(' ctrlrange="-15 15"', ""))
    words = "train walk --robot robot.toml --run-dir run --num-envs 32 --steps 2048"
    assert main(words.split()) == 0
    assert main(["export", "run"]) == 2
    assert "made up: the torque of" in capsys.readouterr().err
    text = re.sub(r"torque = \[.*?\]", "", Path("robot.toml").read_text(), flags=re.DOTALL)
    Path("robot.toml").write_text(text)
    assert main(["export", "run"]) == 0
    metadata, model = (
        json.loads(Path("run/policy.json").read_text()),
        mujoco.MjModel.from_xml_path("run/policy.xml"),
    )
    assert metadata["joint_names"] == [model.actuator(i).name for i in range(model.nu)]
    assert {
        len(metadata[key]) for key in ("kp", "default_pose", "joint_limits", "joint_names")
    } == {8}
