"""The backward pass of one control step, against float64 finite differences of `mj_step`."""

import dataclasses

import mujoco
import numpy as np
import pytest

from footfall_env_backends.conformance import reference, scenes
from footfall_env_core.backend import ContactForces, MotorParameters, PhysicsState
from footfall_env_core.gradients.engine import Ports
from footfall_env_core.gradients.scripts import Line, Part, Script, Scripts
from footfall_env_core.physics import STALL_RATIO, Physics, Terrain
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene

INPUTS = ("qpos", "qvel", "targets", "earlier_targets", "push_w")
# How much each result counts, so that all matter about alike.
STATE = {"qpos": 10.0, "qvel": 1.0}
BODIES = {"body_pos_w": 10.0, "body_quat_w": 3.0, "body_lin_vel_w": 1.0, "body_ang_vel_w": 0.3}
FORCES = dict.fromkeys(("contact_force_w", "ground_force_w", "foot_ground_force_w"), 0.01)
TORQUES = {"joint_torque": 0.1}
EVERYTHING = STATE | BODIES | FORCES | TORQUES
DIRECTIONS, NUDGE = 4, 1e-7


class Step:
    """One step of a batch, and a random linear function of its results for each env."""

    def __init__(self, batch, results=EVERYTHING, *, varies_motors=False):
        scene, envs, self.rng = batch.scene, len(batch.qpos), np.random.default_rng(1)
        self.batch, self.motors = batch, MotorParameters.nominal(scene, envs)
        bodies = (envs, len(scene.body_names))
        self.arrays = arrays = {
            **PhysicsState.zeros(scene, envs)._asdict(),
            **ContactForces.zeros(scene, envs)._asdict(),
            **{name: np.zeros((*bodies, 3 + ("quat" in name)), np.float32) for name in BODIES},
            "targets": np.float32(batch.targets),
            "earlier_targets": self.draw(batch.targets - 0.5, batch.targets + 0.5),
            "delays": self.draw(0, np.full((envs, 1), 0.02 * varies_motors)),
            "push_w": self.draw(-0.1, np.full((envs, 6), 0.1)),
        }
        ranges = [(0, 1), (0, 0.5), (0.5, 2), (0.1, 1.2)] if varies_motors else []
        for values, bounds in zip(self.motors, ranges, strict=False):
            values[:] = self.rng.uniform(*bounds, values.shape)
        self.inputs = {name: arrays[name].copy() for name in INPUTS}
        self.inputs |= {"qpos": batch.qpos, "qvel": batch.qvel}
        self.weights = {
            name: size * self.rng.normal(size=arrays[name].shape) for name, size in results.items()
        }

    def draw(self, low, high):
        return np.float32(self.rng.uniform(low, high))

    def pull_back(self, threads=1):
        """Lockstep's gradients of the function, by each input."""
        envs, backend = len(self.batch.qpos), self.batch.start()
        backend.set_motors(np.arange(envs), self.motors)
        maker = Scripts(envs, 1, threads)
        cells = {
            name: maker.cells(maker.groups, self.arrays[name][0].size)
            for name in (*INPUTS, *EVERYTHING)
        }
        cells["state"] = maker.cells(
            maker.groups, self.batch.scene.model.nq + self.batch.scene.model.nv
        )
        group, lane = np.divmod(np.arange(envs), maker.lanes)
        for name, weights in self.weights.items():
            cells[name][group, :, lane] = weights.reshape(envs, -1)
        engine = backend.differentiate(Ports(self.arrays, cells), 1, maker.launcher.threads)
        Script(maker, Part([Line(engine.step), Line(engine.pull_back)])).run()
        cells["qpos"], cells["qvel"] = np.split(cells["state"], [self.batch.scene.model.nq], 1)
        return {name: cells[name][group, :, lane] for name in INPUTS}

    def errors(self):
        """For each env, the relative error of the slopes along a few random directions."""
        gradients, errors = self.pull_back(), []
        for env in range(len(self.batch.qpos)):
            model = reference._recompile(self.batch.scene, self.batch.parameters, self.motors, env)
            model.opt.tolerance, model.opt.iterations, model.opt.ls_iterations = 1e-15, 100, 100
            at = {name: np.float64(values[env]) for name, values in self.inputs.items()}
            ours, theirs = np.zeros((2, DIRECTIONS))
            for k in range(DIRECTIONS):
                along = {name: self.rng.normal(size=x.shape) for name, x in at.items()}
                along["qpos"] *= 0.02  # A contact is stiff, and would hide all else.
                ours[k] = sum(gradients[name][env] @ along[name] for name in at)
                ahead, behind = (
                    self.value(model, env, {name: at[name] + size * along[name] for name in at})
                    for size in (NUDGE, -NUDGE)
                )
                theirs[k] = (ahead - behind) / (2 * NUDGE)
            errors.append(
                np.linalg.norm(ours - theirs) / np.linalg.norm(theirs) if theirs.any() else None
            )
        return np.array([error for error in errors if error is not None])

    def value(self, model, env, inputs):
        results = step_in_mujoco(self.batch.scene, model, inputs, self.arrays["delays"][env, 0])
        return sum(np.sum(weights[env] * results[name]) for name, weights in self.weights.items())


def step_in_mujoco(scene, model, inputs, delay_s):
    data, turn = mujoco.MjData(model), np.empty(9)
    data.qpos[:], data.qvel[:] = inputs["qpos"], inputs["qvel"]
    mujoco.mj_normalizeQuat(model, data.qpos)
    mujoco.mju_quat2Mat(turn, data.qpos[3:7])
    data.qvel[:6] += [*inputs["push_w"][:3], *inputs["push_w"][3:] @ turn.reshape(3, 3)]
    gains, biases = model.actuator_gainprm.copy(), model.actuator_biasprm.copy()
    for substep in range(scene.physics.substeps):
        share = np.clip(delay_s / model.opt.timestep - substep, 0, 1)
        data.ctrl[:] = (1 - share) * inputs["targets"] + share * inputs["earlier_targets"]
        if scene.physics.torque_speed_limit:
            stall, rate = STALL_RATIO * model.actuator_forcerange[:, 1], data.qvel[6:]
            slope = stall / scene.no_load_speed
            wanted = gains[:, 0] * (data.ctrl - data.qpos[7:]) + biases[:, 2] * rate
            is_limited = abs(wanted + slope * rate) > stall
            line = np.column_stack((np.sign(wanted + slope * rate) * stall, 0 * stall, -slope))
            model.actuator_gainprm[is_limited], model.actuator_biasprm[is_limited, :3] = (
                0,
                line[is_limited],
            )
        mujoco.mj_step(model, data)
        model.actuator_gainprm[:], model.actuator_biasprm[:] = gains, biases
    between = reference._forces_between_geoms(data)
    on_geoms = between[model.geom_bodyid == 0].sum(axis=0)
    results = {
        "qpos": data.qpos,
        "qvel": data.qvel,
        "joint_torque": data.actuator_force.copy(),
        "contact_force_w": reference._on_bodies(scene, between.sum(axis=0)),
        "ground_force_w": reference._on_bodies(scene, on_geoms),
        "foot_ground_force_w": np.array([on_geoms[foot].sum(axis=0) for foot in scene.foot_geoms]),
    }
    for update in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel):
        update(model, data)
    spin, arm = data.cvel[1:, :3], data.xpos[1:] - data.subtree_com[1]
    speed = data.cvel[1:, 3:] + np.cross(spin, arm)
    return results | dict(zip(BODIES, (data.xpos[1:], data.xquat[1:], speed, spin), strict=True))


def assert_agrees(errors):
    assert np.median(errors) < 1e-3
    assert np.quantile(errors, 0.9) < 1e-2


# A body's quaternion may have either sign on either engine, so its test is among the terms'.
UNSIGNED = {name: size for name, size in EVERYTHING.items() if name != "body_quat_w"}


@pytest.mark.parametrize(
    ("kinds", "collisions"),
    [(["sphere", "capsule"], "all"), (["box", "cylinder", "ellipsoid"], "ground")],
)
def test_random_trees(tumbling_tree, kinds, collisions):
    rng = np.random.default_rng(0)
    batches = [tumbling_tree(rng, kinds, collisions)[::3] for _ in range(8)]
    errors = [Step(batch, UNSIGNED).errors() for batch in batches]
    on_ground, within = np.hstack([batch.count_contacts() for batch in batches])
    assert max(map(np.median, errors)) < 1e-3, "one tree disagrees throughout"
    assert (on_ground > 0).sum() > 40
    assert_agrees(np.concatenate(errors)[on_ground > 0])
    if collisions == "all":
        assert (within > 0).sum() > 10
        assert_agrees(np.concatenate(errors)[within > 0])


@pytest.mark.parametrize("results", [STATE, BODIES, FORCES, TORQUES], ids=lambda each: min(each))
def test_each_result_of_a_quadruped(rollout, results):
    batch = rollout(build_scene(load_robot("go2"), Physics(dt=0.01)), envs=4, flail=1.2)[::2]
    assert_agrees(Step(batch[batch.count_contacts()[0] > 0], results).errors())


@pytest.mark.parametrize("states", ["tumbling_g1", "slippery_g1"])
def test_a_humanoid_that_falls_on_itself(request, states):
    batch = request.getfixturevalue(states)
    touching = batch[batch.count_contacts()[1] > 0][::4]
    assert len(touching.qpos) > 15
    assert_agrees(Step(touching, UNSIGNED).errors())


def test_weak_late_motors_with_friction_on_their_torque_speed_lines(slippery_g1):
    physics = dataclasses.replace(slippery_g1.scene.physics, torque_speed_limit=True)
    scene = dataclasses.replace(slippery_g1.scene, physics=physics)
    scene.__dict__["no_load_speed"] = scene.no_load_speed / 4
    step = Step(dataclasses.replace(slippery_g1, scene=scene)[::13], UNSIGNED, varies_motors=True)
    assert_agrees(step.errors())


def test_feet_on_bumpy_ground(rollout):
    scene = scenes.rough()
    start = np.tile(scene.standing_qpos, (8, 1))
    start[:, :2] = np.random.default_rng(0).uniform(-1.4, 1.4, (8, 2))
    start[:, 2] += start[:, :2] @ scenes.SLOPE + 0.04
    batch = rollout(scene, envs=8, start=start, flail=0.2)[::3]
    errors = Step(batch, UNSIGNED).errors()
    # The normal of a contact with a triangle's edge turns, and the backward pass holds it.
    assert np.median(errors) < 5e-3
    assert errors.max() < 0.2


@pytest.mark.parametrize("robot", ["go2", "g1"])
def test_feet_on_the_faces_and_edges_of_stairs(tumbling_down_stairs, robot):
    batch = tumbling_down_stairs(robot, envs=8, collisions="feet")[8:72]
    errors = Step(batch[batch.count_contacts()[0] > 0], UNSIGNED).errors()
    assert len(errors) > 30
    assert_agrees(errors)


@pytest.mark.parametrize("is_rough", [False, True])
def test_a_mesh_on_one_corner(scene_of, shapes, at_rest, is_rough):
    """With one vertex down, both engines choose the same contact."""
    # MuJoCo integrates a body without children by another rule.
    child = '<body><joint name="spin"/><geom size="0.01"/></body>'
    body = f'<body><freejoint/><geom name="foot" {shapes.geoms["mesh"]}/>{child}</body>'
    ground = Terrain(heights=np.zeros((4, 4), np.float32), cell_size=2.0) if is_rough else None
    scene = scene_of(f"{shapes.asset}<worldbody>{body}</worldbody>", ground, dt=0.02)
    quats = np.random.default_rng(0).normal(size=(16, 4))
    batch, data = (
        at_rest(scene, [(0.5, -0.4, 0.03, *quat) for quat in quats]),
        mujoco.MjData(scene.model),
    )
    for qpos in batch.qpos:
        data.qpos[:] = qpos
        mujoco.mj_forward(scene.model, data)
        qpos[2] -= data.contact.dist.min() + 0.0005
    batch.qvel[:, 2] = -0.3
    assert (batch.count_contacts()[0] == 1).mean() > 0.9
    assert_agrees(Step(batch, STATE | FORCES).errors())


def test_an_envs_gradient_depends_on_no_other_not_even_one_that_is_nan(tumbling_g1):
    step = Step(tumbling_g1[::7])
    usual = step.pull_back()
    step.batch.qvel = step.batch.qvel.copy()
    step.batch.qvel[::3] = np.nan
    for name, spoilt in step.pull_back(threads=2).items():
        np.testing.assert_array_equal(spoilt[1::3], usual[name][1::3])
        assert np.isfinite(usual[name]).all()
