"""The built-in terms give what docs/reference/terms.md says."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from footfall_env_core import Task, load_task
from footfall_env_core.motion.reference import Motion
from footfall_env_core.physics import Terrain
from footfall_env_core.term import Event, Metric, Observation, Reward, bodies, contact_sensor
from footfall_env_core.terms import (
    contacts,
    costs,
    effort,
    motors,
    observations,
    terminations,
    terrain,
    tracking,
)

STILL = (0.0, 0.0, 0.0)


def named(*terms):
    return {term.function.__name__: term for term in terms}


def logged(result):
    return {name.rpartition("/")[2]: value for name, value in result.log.items()}


def assert_values(found, expected, atol):
    for name, value in expected.items():
        assert_allclose(np.squeeze(found[name]), value, rtol=1e-5, atol=atol, err_msg=name)


def test_the_terms_of_walking(make_env, by_term):
    task = load_task("go2-walk")
    task.rewards["torque"] = Reward(effort.torque, 1.0)
    task.rewards["power"] = Reward(effort.power, 1.0)
    settings = {f"rewards.{name}.weight": 50.0 for name in task.rewards}  # 1 over the control step
    settings |= {
        "rewards.track_velocity.std": 0.4,
        "rewards.track_yaw_rate.std": 0.3,
        "rewards.joint_limits.free_share": 1.0,
        "actions.max_delay_steps": 0,
        "events.start.joint_pos": 0.0,
        "events.start.drop_height": 0.1,
        "events.command.limits": (1.0, 0.0, 1.0),
        "events.command.nonzero_chance": (1.0, 1.0, 1.0),
        "events.command.standing_chance": 0.0,
        "events.clock.frequency_hz": 2.0,
        "randomisation.friction.bounds": (0.5, 0.5),
        "randomisation.mass.base_scale": (2.0, 2.0),
        "randomisation.mass.link_scale": (1.5, 1.5),
        "randomisation.centre_of_mass.offset": (0.01, 0.0, 0.0),
        "randomisation.gains.scale": (0.75, 0.75),
        "randomisation.push.interval_s": (0.01, 0.01),
        "randomisation.push.velocity": STILL,
        "randomisation.push.spin": (0.0, 0.0, 1.0),
    }
    env = make_env(task, num_envs=1, overrides=settings)
    env.reset()
    default_pose, phase = env.records["joint_pos"][0].copy(), env.records["gait_phase"][0]
    result = env.step(np.full((1, 12), 0.1))

    def now(name):
        return env.records[name][0]

    gravity, lin_vel, ang_vel = now("gravity_b"), now("lin_vel_b"), now("ang_vel_b")
    slip = np.linalg.norm(now("command")[:2] - lin_vel[:2])
    turn, angle = abs(now("command")[2] - ang_vel[2]), 2 * np.pi * (phase + 2.0 * 0.02)
    expected = {name: now(name) for name in ("joint_vel", "base_height", "foot_height", "command")}
    expected |= {
        "lin_vel": lin_vel,
        "ang_vel": ang_vel,
        "gravity": gravity,
        "joint_offsets": now("joint_pos") - default_pose,
        "last_action": 0.1,
        "foot_contact": 0,
        "dynamics": (0.5, 2.0, 0),
        "clock": (np.sin(angle), np.cos(angle)),
        "tilt": gravity[:2] @ gravity[:2],
        "bounce": lin_vel[2] ** 2,
        "wobble": ang_vel[:2] @ ang_vel[:2],
        "action_rate": 12 * 0.1**2,
        "joint_limits": 0,
        "fell": 0,
        "torque": now("joint_torque") @ now("joint_torque"),
        "power": abs(now("joint_torque") * now("joint_vel")).sum(),
        "velocity_error": slip,
        "track_velocity": np.exp(-((slip / 0.4) ** 2)),
        "yaw_rate_error": turn,
        "track_yaw_rate": np.exp(-((turn / 0.3) ** 2)),
    }
    assert_values(by_term(env, result.obs) | logged(result), expected, atol=1e-5)
    assert (now("mass_scale")[1], now("kp_scale")[0], now("kd_scale")[0]) == (1.5, 0.75, 0.75)
    drawn = [np.flatnonzero(now(name)).tolist() for name in ("com_offset", "command", "push_w")]
    assert drawn == [[0], [0, 2], [5]]


@contact_sensor
def carried(env):
    return env.foot_ground_force_w[:, 2].sum()


@pytest.mark.slow
def test_contacts_motors_and_terrain_as_a_robot_stands(make_env, by_term):
    task = Task(
        robot="go2",
        terrain=Terrain(kinds=("noise",), levels=2, tile_size=3.0, noise_height=0.001),
        randomisation=named(
            Event(motors.joint_friction, on="reset", bounds=(0.25, 0.25)),
            Event(motors.torque_limit, on="reset", bounds=(0.75, 0.75)),
            Event(motors.latency, on="reset", bounds_s=(0.01, 0.01)),
        ),
        observations=named(
            Observation(motors.motor_dynamics),
            Observation(contacts.feet_on_ground),
            Observation(observations.base_height),
            terrain.height_scan(rows=3, columns=2, spacing=0.1, noise=0.0),
        ),
        rewards={},
        metrics=named(
            Metric(carried),
            Metric(costs.contacts, bodies=bodies(".*_calf")),
            Metric(contacts.ground_contacts, bodies=bodies(".*_calf")),
            Metric(costs.feet_too_close, gap=1.0),
            Metric(terminations.touched, bodies=bodies(".*_hip")),
        ),
    )
    env = make_env(task, num_envs=1)
    standing_height = by_term(env, env.reset())["base_height"]
    *_, result = [env.step(np.zeros((1, 12))) for _ in range(50)]
    found = by_term(env, result.obs) | logged(result)
    expected = {"motor_dynamics": (0.5, 0.75, 0.25), "feet_on_ground": 1, "feet_too_close": 1}
    expected |= {"contacts": 4, "ground_contacts": 0, "touched": 0}
    expected |= {"scan": (standing_height - found["base_height"]).item()}
    assert_values(found, expected, atol=0.005)
    assert found["carried"] == pytest.approx(15 * 9.81, rel=0.1)


@pytest.mark.slow
def test_the_terms_of_tracking_on_a_robot_that_starts_on_its_clip(make_env, by_term):
    rewards = (tracking.track_anchor_position, tracking.track_anchor_orientation)
    rewards += (tracking.track_body_positions, tracking.track_body_orientations)
    start = {"position": STILL, "rotation": STILL, "joint_pos": 0.0, "from_beginning": True}
    tracked = ("pelvis", "torso_link", "left_ankle_roll_link", "right_ankle_roll_link")
    task = Task(
        robot="g1",
        motion=Motion(bodies=tracked, anchor="torso_link", files=("squat",)),
        events=named(
            Event(tracking.start_on_clip, on="reset", **start),
            Event(tracking.advance, on="step"),
            Event(tracking.aim_at_reference, on="action"),
        ),
        observations=named(
            *map(Observation, (tracking.anchor_position, tracking.anchor_orientation)),
            Observation(tracking.reference_joint_pos),
        ),
        rewards={},
        metrics=named(
            *(Metric(reward, std=0.5) for reward in rewards),
            *map(Metric, (tracking.body_position_error, tracking.at_clip_end)),
            Metric(tracking.strayed_in_height, bodies=bodies("torso_link"), limit=0.25),
        ),
    )
    env = make_env(task, num_envs=1)
    reference = by_term(env, env.reset())["reference_joint_pos"]
    result = env.step(np.zeros((1, 29)))
    expected = {reward.__name__: 1 for reward in rewards}
    expected |= {"anchor_position": 0, "anchor_orientation": (1, 0, 0, 1, 0, 0)}
    expected |= {"body_position_error": 0, "at_clip_end": 0, "strayed_in_height": 0}
    assert_values(by_term(env, result.obs) | logged(result), expected, atol=0.02)
    assert_allclose(env.records["target"], reference, atol=1e-6)
    assert env.records["frame"][0] == 2
