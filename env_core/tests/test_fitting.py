import re
from pathlib import Path
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

from footfall_env_core import InputError, load_task, make, settings
from footfall_env_core.clips import generated
from footfall_env_core.clips.poser import Poser
from footfall_env_core.drafting import draft_robot
from footfall_env_core.drafting.text import to_toml
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot, match_names
from footfall_env_core.scene import build_scene
from footfall_env_core.state import robot_constants
from footfall_env_core.terms import costs


def spec_of(name):
    return mujoco.MjSpec.from_file(load_robot(name).model)


def resized(spec, factor):
    for body in spec.bodies[1:]:
        body.pos, body.ipos = body.pos * factor, body.ipos * factor
        body.mass *= factor**3
        body.inertia, body.fullinertia = body.inertia * factor**5, body.fullinertia * factor**5
    for geom in spec.geoms:
        geom.pos, geom.size, geom.fromto = (
            geom.pos * factor,
            geom.size * factor,
            geom.fromto * factor,
        )
    return spec


def anonymous(spec):
    for exclusion in spec.excludes:
        spec.delete(exclusion)
    for kind, elements in (("link", spec.bodies[1:]), ("axis", spec.joints), ("s", spec.geoms)):
        for index, element in enumerate(elements):
            element.name = f"{kind}.{index}"
    return spec


def with_knee_reversed(spec):
    knee = spec.joint("right_knee_joint")
    knee.axis, knee.range = -knee.axis, -knee.range[::-1]
    return spec


@pytest.fixture
def describe(tmp_path):
    def draft(spec, name="robot"):
        model, description = tmp_path / f"{name}.xml", tmp_path / f"{name}.toml"
        model.write_text(spec.to_xml())
        description.write_text(to_toml(draft_robot(model), model.name))
        return str(description)

    return draft


def scene_of(task):
    return build_scene(load_robot(task.robot), task.physics, gains=task.gains)


def parameters(term, scene):
    return {k: v(scene) if callable(v) else v for k, v in term.parameters.items()}


def test_walk_on_go2_has_the_values_that_were_tuned():
    fitted = load_task("walk")
    del fitted.rewards["swing"]  # Go2 itself needs no such lead.
    assert settings.flatten(fitted) == settings.flatten(load_task("go2-walk"))


@pytest.mark.parametrize(
    ("factor", "frequency_hz", "swing_height", "speed"),
    [(0.25, 5, 0.015, 0.55), (4, 1.25, 0.24, 1)],
)
def test_a_gait_scales_as_a_pendulum(describe, factor, frequency_hz, swing_height, speed):
    task = load_task("walk", describe(resized(spec_of("go2"), factor)))
    assert task.events["clock"].parameters["frequency_hz"] == frequency_hz
    assert task.rewards["gait"].parameters["swing_height"] == swing_height
    # A small robot is asked for less and held to less error. A large one gets no allowance.
    assert task.evaluation.events["command"].parameters["limits"][0] == speed
    assert task.evaluation.limits["velocity_error"] == pytest.approx(0.15 * speed)


def test_softer_motors_get_larger_actions(describe):
    description = Path(describe(spec_of("go2")))
    description.write_text(re.sub("kp = .*", "kp = 17.5", description.read_text()))
    assert load_task("walk", description).actions.scale == pytest.approx(0.35 * 2**0.5, abs=0.01)


def test_a_biped_needs_no_names_to_walk_as_g1_does(describe):
    tuned, fitted = load_task("g1-walk"), load_task("walk", describe(anonymous(spec_of("g1"))))
    ours, theirs = scene_of(fitted), scene_of(tuned)
    for kind in ("rewards", "terminations", "events"):
        assert getattr(fitted, kind).keys() == getattr(tuned, kind).keys()
        for name, term in getattr(fitted, kind).items():
            wanted = parameters(getattr(tuned, kind)[name], theirs)
            for key, value in parameters(term, ours).items():
                assert_allclose(value, wanted[key], err_msg=f"{name}.{key}")
    moved = fitted.training["cpu.ppo"]["learner.joints"]
    assert match_names(moved, ours.joint_names, "joint") == list(range(12))


def test_only_a_waist_that_would_topple_is_stiffened(describe):
    assert load_task("walk", describe(spec_of("g1"))).gains == {}
    waist = load_task("walk", "g1").gains["waist"]
    assert (waist.joints, waist.kp, waist.kd) == ("waist_roll_joint|waist_pitch_joint", 200, 5)


def test_a_knee_is_asked_to_fold_its_own_way(describe):
    task = load_task("walk", describe(with_knee_reversed(spec_of("g1"))))
    given = parameters(task.rewards["knees"], scene_of(task))
    assert (given["knees"].tolist(), given["signs"]) == ([3, 9], (1, -1))
    assert given["offsets"].tolist() == [0.5, 0]


def test_a_task_of_ones_own_is_fitted_through_the_one_that_it_loads(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from footfall_env_core import load_task\n"
        "def wrapped(robot='left alone'):\n"
        "    assert robot == 'left alone'\n"
        "    return load_task('walk-rough')\n"
    )
    task = load_task(f"{tmp_path / 'mine.py'}:wrapped", "g1")
    assert (task.robot, task.rewards["edges"].parameters["from_riser"]) == ("g1", 0.15)
    assert load_task("walk").robot == "go2"


def test_changing_the_robot_after_the_fit_works_with_a_warning(describe):
    task = load_task("walk")
    task.robot = describe(anonymous(spec_of("go1")))
    with pytest.warns(UserWarning, match="fitted to go2, and keeps those sizes for .*robot.toml"):
        make(task, num_envs=1).close()
    importance = parameters(task.rewards["posture"], scene_of(task))["importance"]
    assert importance.tolist() == [1, 1, 0.1] * 4


def test_a_task_for_one_robot_warns_of_another():
    with pytest.warns(UserWarning, match="fitted to go2, and keeps those sizes for go1"):
        make("go2-walk", num_envs=1, overrides={"robot": "go1"}).close()


def test_toes_are_no_part_of_a_leg(describe):
    spec, plain = spec_of("g1"), load_robot(describe(spec_of("g1"), "plain"))
    for side in ("left", "right"):
        toe = spec.body(f"{side}_ankle_roll_link").add_body(
            name=f"{side}_toe", pos=(0.16, 0, -0.025)
        )
        toe.add_joint(name=f"{side}_toe_joint", axis=(0, 1, 0), range=(-1, 1))
        toe.add_geom(
            name=f"{side}_tip", type=mujoco.mjtGeom.mjGEOM_SPHERE, size=(0.01, 0, 0), mass=0.01
        )
    robot = load_robot(describe(spec))
    assert robot.feet == plain.feet
    assert robot.default_pose == pytest.approx(plain.default_pose, abs=0.01)


def test_a_sole_is_level_however_its_frame_is_turned(describe):
    spec, turn = spec_of("g1"), np.array([1, 0, 1, 0]) / 2**0.5
    for side in ("left", "right"):
        ankle = spec.body(f"{side}_ankle_roll_link")
        sole = ankle.add_body(name=f"{side}_sole", quat=turn)
        sole.add_geom(
            name=f"{side}_pad", type=mujoco.mjtGeom.mjGEOM_BOX, size=(0.06, 0.03, 0.1), mass=0.01
        )
    task = load_task("walk", describe(spec))
    scene = scene_of(task)
    env = SimpleNamespace(body_quat_w=scene.standing.xquat[1:])
    robot = SimpleNamespace(foot_body=robot_constants(scene)[0]["foot_body"])
    assert costs.foot_tilt(env, robot) == pytest.approx(2, abs=0.01)
    assert costs.foot_tilt(env, robot, **task.rewards["foot_tilt"].parameters) < 0.01


def test_mimic_takes_its_bodies_and_sizes_from_the_robot(describe):
    task = load_task("mimic", describe(anonymous(resized(spec_of("g1"), 0.5))))
    scene, g1 = scene_of(task), load_task("g1-mimic")
    whole = scene_of(g1)
    assert [scene.body_names.index(name) for name in task.motion.bodies] == [
        whole.body_names.index(name) for name in g1.motion.bodies
    ]
    assert task.rewards["feet"].parameters == {"std": 0.03, "load": 41}
    limb = parameters(task.evaluation.terminations["limb_height"], scene)
    assert limb["limit"] == 0.125
    assert [whole.body_names[body] for body in limb["bodies"]] == [
        *("left_ankle_roll_link", "right_ankle_roll_link"),
        *("left_wrist_yaw_link", "right_wrist_yaw_link"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (r"(?s)\[tracking].*?hands = .*?]", "", r"no \[tracking] table"),
        ('"left_ankle_roll_link",', "", "add the feet .* left_ankle_roll_link"),
        ('"left_knee_link",', '"left_kne_link",', "Did you mean 'left_knee_link'"),
        ('"left_knee_link",', '"pelvis",', "'pelvis' twice"),
    ],
)
def test_mimic_says_what_a_description_lacks(describe, old, new, message):
    description = Path(describe(spec_of("g1")))
    description.write_text(re.sub(old, new, description.read_text()))
    with pytest.raises(InputError, match=message):
        load_task("mimic", description)


@pytest.mark.parametrize("build", [generated.squat, generated.stepping])
def test_the_built_in_clips_fit_another_biped(describe, build):
    spec = anonymous(resized(with_knee_reversed(spec_of("g1")), 0.5))
    poser = Poser(build_scene(load_robot(describe(spec)), Physics()))
    qpos = build(poser).qpos
    (heights,) = poser.derive(["foot_height"], qpos)
    assert_allclose(heights.min(axis=1), 0, atol=1e-3)
    assert_allclose(heights.max(axis=0), 0.05 * (build is generated.stepping), atol=1e-3)
    assert np.ptp(qpos[:, 2]) == pytest.approx(
        0.09 if build is generated.squat else 0.005, abs=1e-3
    )
    low, high = poser.robot[0]["joint_limits"].T
    assert ((low <= qpos[:, 7:]) & (qpos[:, 7:] <= high)).all()


def test_a_built_in_clip_that_the_legs_cannot_do_is_refused(describe):
    spec = spec_of("g1")
    for side in ("left", "right"):
        spec.joint(f"{side}_knee_joint").range = (0, 0.9)
    with pytest.raises(InputError, match="cannot do the built-in clip 'squat'"):
        generated.squat(Poser(build_scene(load_robot(describe(spec)), Physics())))


def test_a_leg_with_a_spare_joint_steps_smoothly(describe):
    spec = spec_of("g1")
    for side in ("left", "right"):
        foot = spec.body(f"{side}_ankle_pitch_link")
        foot.add_joint(name=f"{side}_spare", axis=(0, 1, 0), range=(-1, 1), armature=0.01)
    qpos = generated.stepping(Poser(build_scene(load_robot(describe(spec)), Physics()))).qpos
    assert np.abs(np.diff(qpos, axis=0)).max() < 0.12
