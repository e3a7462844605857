"""One control step on a plane, against `mj_step` from the same states."""

import dataclasses
import itertools
from pathlib import Path

import mujoco
import numpy as np
import pytest

from footfall_env_backends.engines.mujoco import MujocoBackend
from footfall_env_core.physics import Physics
from footfall_env_core.robots import Motor, Robot, load_robot
from footfall_env_core.scene import build_scene

SOLIDS = ["box", "cylinder", "ellipsoid", "mesh"]
SHARED_ROBOTS = Path(__file__).parents[4] / "shared" / "robots"


def speed_errors(batch):
    return np.abs(batch.run().qvel - batch.run_mj_step().qvel).max(axis=1)


def assert_agrees(errors):
    assert np.median(errors) < 1e-3
    assert np.quantile(errors, 0.99) < 1e-2


@pytest.mark.parametrize(
    ("kinds", "collisions"),
    [(["sphere", "capsule"], "all"), (["box", "cylinder", "ellipsoid"], "ground")],
)
def test_random_trees(tumbling_tree, kinds, collisions):
    rng, errors, contacts = np.random.default_rng(0), [], []
    for _ in range(12):
        batch = tumbling_tree(rng, kinds, collisions)
        errors.append(speed_errors(batch))
        contacts.append(batch.count_contacts())
    on_ground, within = np.hstack(contacts)
    assert np.mean(on_ground > 0) > 0.4
    assert np.mean(within > 0) > 0.1 or collisions == "ground"
    assert_agrees(np.concatenate(errors))
    assert max(map(np.median, errors)) < 1e-3, "one tree disagrees throughout"


@pytest.mark.parametrize("robot", ["go2", "go1"])
def test_quadrupeds_that_fall(rollout, robot):
    batch = rollout(build_scene(load_robot(robot), Physics(dt=0.01)), flail=1.2)
    assert (batch.qpos[:, 2] < 0.15).mean() > 0.1
    assert_agrees(speed_errors(batch))


@pytest.mark.parametrize("states", ["tumbling_g1", "slippery_g1"])
def test_a_humanoid_that_falls_on_itself(request, states):
    batch = request.getfixturevalue(states)
    on_ground, within = batch.count_contacts()
    assert np.mean(on_ground > 4) > 0.05
    assert np.mean(within > 1) > 0.1
    ours, theirs = batch.run(), batch.run_mj_step()
    assert_agrees(np.abs(ours.qvel - theirs.qvel).max(axis=1))
    assert_agrees(np.abs(ours.joint_torque - theirs.joint_torque).max(axis=1) / 10)
    assert_agrees(np.abs(ours.contact_force_w - theirs.contact_force_w).max(axis=(1, 2)) / 100)


def test_hard_problems_converge(rollout, tumbling_g1):
    """With friction in every joint, full Newton steps cycle, and the line search must end that."""
    spec = mujoco.MjSpec.from_string(tumbling_g1.scene.xml)
    for joint in spec.joints[1:]:
        joint.frictionloss = 0.3
    batch = rollout(dataclasses.replace(tumbling_g1.scene, xml=spec.to_xml()), 48, steps=120)
    errors = np.abs(batch.run().qvel - batch.run(engine=MujocoBackend).qvel).max(axis=1)
    assert np.mean(errors > 1e-2) < 0.003


def test_a_grazing_contact_is_decided_by_rounding_in_mujoco_too(scene_of, at_rest):
    """The worst cases: a contact's damper acts in full from the first nanometre of overlap."""
    ball = '<worldbody><body><freejoint/><geom name="foot" size="0.05"/></body></worldbody>'
    scene = scene_of(ball, control_dt=0.005)
    batch = at_rest(scene, [(0, 0, 0.05 + gap, 1, 0, 0, 0) for gap in (1e-7, -1e-7)])
    batch.qvel[:, 2] = -1
    clear, touching = batch.run_mj_step().qvel[:, 2]
    assert touching - clear > 0.4
    np.testing.assert_allclose(batch.run().qvel[:, 2], (clear, touching), atol=1e-5)


def test_a_quadruped_on_ice(rollout):
    batch = rollout(build_scene(load_robot("go2"), Physics()))
    batch.parameters.friction[:] = 0.06
    assert_agrees(speed_errors(batch))


@pytest.mark.parametrize("friction", [0.05, 0.1, 3.0])
def test_extremes_of_friction(tumbling_g1, friction):
    batch = tumbling_g1[np.arange(0, len(tumbling_g1.qpos), 2)]
    batch.parameters.friction[:] = friction
    assert np.median(speed_errors(batch)) < 1e-2


@pytest.mark.parametrize("solid", SOLIDS)
def test_a_ball_meets_a_solid_of_the_same_robot(scene_of, at_rest, shapes, solid):
    """An arm swings its ball down onto the base's shape, in mid-air."""
    scene = scene_of(
        f"""{shapes.asset}<worldbody><body><freejoint/><geom name="foot" {shapes.geoms[solid]}/>
        <body pos="0.3 0 0.09"><joint name="roll" axis="1 0 0"/><geom size="0.02"/>
        <body><joint name="swing" axis="0 -1 0"/><geom size="0.03" pos="-0.28 0.01 0"/>
        </body></body></body></worldbody>""",
        collisions="all",
    )
    batch = at_rest(scene, [(0, 0, 9, 1, 0, 0, 0)])
    batch.targets[:, 1] = 0.5
    ours, theirs = batch.run(15), batch.run_mj_step(15)
    assert theirs.qpos[0, 8] < 0.1
    np.testing.assert_allclose(ours.qpos, theirs.qpos, atol=2e-3)
    np.testing.assert_allclose(ours.contact_force_w, theirs.contact_force_w, atol=0.5)


@pytest.mark.parametrize(
    "kinds",
    [*itertools.combinations_with_replacement(SOLIDS, 2), ("capsule", "mesh"), ("sphere", "mesh")],
    ids="-".join,
)
def test_solids_of_the_same_robot_touch_where_mujocos_do(scene_of, at_rest, shapes, kinds):
    """The second turns on a gimbal beside the first, which it just enters or just misses."""
    allowance = {"mesh": 0.015, "ellipsoid": -0.005, "sphere": -0.01}
    distance = 0.15 + sum(allowance.get(kind, 0) for kind in kinds)
    gimbal = "".join(f'<joint name="{x}" axis="{x}"/>' for x in ("1 0 0", "0 1 0", "0 0 1"))
    scene = scene_of(
        f"""{shapes.asset}<worldbody><body><freejoint/>
        <geom name="foot" {shapes.geoms[kinds[0]]} euler="0.3 0.5 0.2"/>
        <body pos="{distance} 0.05 0.04"><joint name="between"/>
        <inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/><body>{gimbal}
        <geom {shapes.geoms[kinds[1]]}/></body>
        </body></body></worldbody>""",
        collisions="all",
        control_dt=0.005,
    )
    batch = at_rest(scene, [(0, 0, 9, 1, 0, 0, 0)] * 600)
    batch.qpos[:, 7:] = batch.targets[:] = np.random.default_rng(0).uniform(-3, 3, (600, 4))
    model, data, gaps = scene.model, mujoco.MjData(scene.model), []
    for data.qpos[:] in batch.qpos:
        mujoco.mj_kinematics(model, data)
        gaps.append(mujoco.mj_geomDistance(model, data, 1, 2, 1.0, None))
    gaps = np.array(gaps)
    ours, theirs = (s.contact_force_w[:, 2] for s in (batch.run(), batch.run(engine=MujocoBackend)))
    is_clear, is_shallow = abs(gaps) > 1e-4, (gaps < -1e-4) & (gaps > -0.005)
    assert min(is_shallow.sum(), (gaps > 0).sum()) > 20
    np.testing.assert_array_equal(ours.any(axis=1)[is_clear], gaps[is_clear] < 0)
    errors = np.linalg.norm(ours - theirs, axis=1)[is_shallow]
    assert np.median(errors / np.linalg.norm(theirs[is_shallow], axis=1)) < 0.1


def test_a_mesh_comes_to_rest_on_a_face(scene_of, at_rest, shapes):
    body = f'<body><freejoint/><geom name="foot" {shapes.geoms["mesh"]}/></body>'
    scene = scene_of(f"{shapes.asset}<worldbody>{body}</worldbody>")
    batch = at_rest(scene, [(0, 0, 0.08, 1, tilt, -tilt, 0.3) for tilt in (0, 0.05, -0.1)])
    ours, theirs = batch.run(75), batch.run_mj_step(75)
    np.testing.assert_allclose(ours.qvel, 0, atol=1e-3)
    np.testing.assert_allclose(ours.qpos[:, 2], theirs.qpos[:, 2], atol=5e-4)


@pytest.mark.skipif(not SHARED_ROBOTS.is_dir(), reason="needs the makers' models in ../shared")
@pytest.mark.parametrize("name", ["g1", "go1", "go2"])
def test_the_makers_own_models(rollout, name):
    built_in = load_robot(name)
    motors = [Motor(".*", torque=25.0, armature=0.01, kp=40.0, kd=1.0)]
    robot = Robot(str(SHARED_ROBOTS / name / f"{name}.xml"), [], motors, built_in.default_pose)
    standing = build_scene(built_in, Physics()).standing_qpos
    batch = rollout(build_scene(robot, Physics()), 8, start=np.tile(standing, (8, 1)))
    assert batch.count_contacts()[0].mean() > 1
    assert_agrees(speed_errors(batch))
