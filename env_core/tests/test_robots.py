import itertools
from pathlib import Path

import msgspec
import mujoco
import numpy as np
import pytest

from footfall_env_core import InputError, mirror
from footfall_env_core.migrations import first_release
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene

REFERENCES = Path(__file__).parents[3] / "shared" / "robots"


def scene_of(name, **changes):
    return build_scene(msgspec.structs.replace(load_robot(name), **changes), Physics())


def inertia_matrix(body):
    axes = np.zeros(9)
    mujoco.mju_quat2Mat(axes, body.iquat)
    return axes.reshape(3, 3) @ np.diag(body.inertia) @ axes.reshape(3, 3).T


@pytest.mark.parametrize("name", ["go1", "go2", "g1"])
def test_model_matches_the_published_one(name):
    path = REFERENCES / name / f"{name}.xml"
    if not path.exists():
        pytest.skip("the reference models are not beside this checkout")
    scene, reference = scene_of(name), mujoco.MjModel.from_xml_path(str(path))
    model = scene.model
    assert scene.joint_names == tuple(reference.joint(i).name for i in range(1, reference.njnt))
    np.testing.assert_allclose(model.jnt_range[1:], reference.jnt_range[1:], atol=1e-5)
    assert model.body_mass.sum() == pytest.approx(reference.body_mass.sum(), abs=1e-5)

    ours, theirs = mujoco.MjData(model), mujoco.MjData(reference)
    angles = np.random.default_rng(0).uniform(*model.jnt_range[1:].T)
    ours.qpos[:] = theirs.qpos[:] = [0, 0, 1, 1, 0, 0, 0, *angles]
    mujoco.mj_kinematics(model, ours)
    mujoco.mj_kinematics(reference, theirs)
    for body in scene.body_names:
        assert model.body(body).mass == pytest.approx(reference.body(body).mass, abs=1e-6)
        expected = inertia_matrix(reference.body(body))
        np.testing.assert_allclose(
            inertia_matrix(model.body(body)), expected, atol=2e-4 * expected.max()
        )
        for field in ("xpos", "xmat", "xipos"):
            np.testing.assert_allclose(
                getattr(ours.body(body), field), getattr(theirs.body(body), field), atol=1e-5
            )


@pytest.mark.parametrize(
    ("name", "joints", "mass", "height"),
    [("go1", 12, 12.74, 0.287), ("go2", 12, 15.21, 0.284), ("g1", 29, 33.34, 0.757)],
)
def test_size_and_mass(name, joints, mass, height):
    scene = scene_of(name)
    assert (len(scene.joint_names), scene.model.nmesh) == (joints, 0)
    assert scene.model.body_mass.sum() == pytest.approx(mass, abs=0.01)
    assert scene.standing_qpos[2] == pytest.approx(height, abs=0.015)


def test_g1s_wrists_bend_to_their_limits_without_a_contact():
    scene = build_scene(load_robot("g1"), Physics(collisions="all"))
    model, data = scene.model, mujoco.MjData(scene.model)
    data.qpos[:] = scene.standing_qpos
    data.qpos[2] += 1
    for side, outwards in (("left", 1.0), ("right", -1.0)):
        data.joint(f"{side}_shoulder_roll_joint").qpos = outwards  # clear of the hips
    wrists = [model.joint(name) for name in scene.joint_names if "wrist" in name]
    for shares in itertools.product((-1, -0.5, 0, 0.5, 1), repeat=3):
        for joint, share in zip(wrists, 2 * shares, strict=True):
            data.qpos[joint.qposadr] = share * joint.range[1]
        mujoco.mj_fwdPosition(model, data)
        assert data.ncon == 0, shares


@pytest.mark.parametrize(
    ("description", "within"),
    [("g1", 1), ("go2", 3), (str(first_release.robot_file("g1")), 3)],
    ids=["g1", "go2", "first-release-g1"],
)
def test_a_model_chooses_whether_its_self_contacts_have_friction(description, within):
    model = build_scene(load_robot(description), Physics(collisions="all")).model
    data, dimensions = mujoco.MjData(model), set()
    for data.qpos[7:] in np.random.default_rng(0).uniform(*model.jnt_range[1:].T, (50, model.nu)):
        mujoco.mj_fwdPosition(model, data)
        is_within = (model.geom_bodyid[data.contact.geom] > 0).all(axis=1)
        dimensions |= set(zip(is_within.tolist(), data.contact.dim.tolist(), strict=True))
    assert dimensions == {(False, 3), (True, within)}


def test_gains_follow_from_motor_data():
    knee = scene_of("g1").model.actuator("left_knee_joint")
    assert knee.gainprm[0] == pytest.approx(99.10, abs=0.01)
    assert -knee.biasprm[2] == pytest.approx(6.309, abs=0.001)
    assert list(knee.forcerange) == [-139, 139]


@pytest.mark.parametrize("name", ["go1", "go2", "g1"])
def test_mirrored_joints_give_mirrored_feet(name):
    scene = scene_of(name)
    model, joints, feet = scene.model, mirror.joints(scene), mirror.feet(scene)

    def foot_positions(angles):
        data = mujoco.MjData(model)
        data.qpos[7:] = angles
        mujoco.mj_kinematics(model, data)
        return np.array([data.geom_xpos[foot].mean(axis=0) for foot in scene.foot_geoms])

    angles = np.random.default_rng(0).uniform(-1, 1, len(scene.joint_names))
    mirrored = foot_positions(angles[list(joints.source)] * joints.sign)
    np.testing.assert_allclose(
        mirrored, foot_positions(angles)[list(feet.source)] * (1, -1, 1), atol=1e-5
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('<freejoint name="root"/>', "", "needs a free joint"),
        ('name="FL_calf_joint"', 'name="FL_calf_joint" type="slide"', "'FL_calf_joint' is a slide"),
        ('name="FL_foot"', 'name="FL_toe"', "unknown foot shape 'FL_foot'"),
        ('name="FL_calf_joint"', 'name="FL_knee"', "'FL_knee' has no motor"),
        ("</mujoco>", "", "cannot load the model"),
        (
            "</mujoco>",
            '<custom><numeric name="footfall_self_friction" data="0.5"/></custom></mujoco>',
            'footfall_self_friction must have data="0" or data="1"',
        ),
    ],
)
def test_bad_models_are_refused_by_name(tmp_path, old, new, message):
    path = tmp_path / "robot.xml"
    path.write_text(Path(load_robot("go2").model).read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        scene_of("go2", model=str(path))


def test_a_lopsided_default_pose_is_refused():
    with pytest.raises(InputError, match="'FL_hip_joint' is not the mirror image"):
        mirror.joints(scene_of("go2", default_pose={".*_hip_joint": 0.1}))
