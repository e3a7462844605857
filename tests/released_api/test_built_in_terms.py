"""Tasks that a user assembles from the built-in terms, naming every parameter."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose

from footfall_env_core import Task, load_task
from footfall_env_core.physics import Terrain
from footfall_env_core.term import Event, Metric, Observation, Termination, bodies, root_body
from footfall_env_core.terms import (
    costs,
    gait,
    observations,
    randomisation,
    terminations,
    terrain,
    tracking,
    velocity,
)

STILL = (0.0, 0.0, 0.0)
# Each term's arguments in order, for those who call it from a term of their own.
SIGNATURES = {
    costs: {
        "tilt": "env",
        "bounce": "env",
        "wobble": "env",
        "action_rate": "env",
        "joint_limits": "env robot free_share",
        "lenient_knees": "scene",
        "posture": "env robot importance",
        "contacts": "env bodies threshold",
        "foot_tilt": "env robot",
        "feet_too_close": "env robot gap",
        "foot_lift": "env",
    },
    gait: {
        "alternating_feet": "scene",
        "advance_clock": "env dt frequency_hz",
        "clock": "env out",
        "step_in_time": "env offsets swing_height",
    },
    observations: {
        "lin_vel": "env out",
        "ang_vel": "env out",
        "gravity": "env out",
        "joint_offsets": "env robot out",
        "joint_vel": "env out",
        "last_action": "env out",
        "base_height": "env out",
        "foot_height": "env out",
        "foot_contact": "env out",
        "dynamics": "env out",
    },
    randomisation: {
        "scatter_start": "env robot joint_pos velocity drop_height",
        "friction": "env bounds",
        "mass": "env base_scale link_scale",
        "centre_of_mass": "env offset bodies",
        "joint_zero": "env offset",
        "gains": "env scale",
        "push": "env dt interval_s velocity spin",
    },
    terminations: {"fell": "env robot tilt_deg height_share", "touched": "env bodies threshold"},
    terrain: {
        "height_scan": "rows columns spacing noise",
        "scan": "env robot ground points out",
        "climb_levels": "env ground promote_at demote_at",
        "measure_progress": "env dt",
        "terrain_level": "env",
    },
    tracking: {
        "start_on_clip": "env robot motion position rotation joint_pos velocity spin "
        "free_share from_beginning",
        "advance": "env motion",
        "aim_at_reference": "env robot motion",
        "at_clip_end": "env motion",
        "reference_joint_pos": "env motion out",
        "reference_joint_vel": "env motion out",
        "anchor_position": "env motion out",
        "anchor_orientation": "env motion out",
        "body_poses": "env motion out",
        "track_anchor_position": "env motion std",
        "track_anchor_orientation": "env motion std",
        "track_body_positions": "env motion std",
        "track_body_orientations": "env motion std",
        "track_body_lin_vel": "env motion std",
        "track_body_ang_vel": "env motion std",
        "track_feet": "env robot motion std load",
        "body_position_error": "env motion",
        "strayed_in_height": "env motion bodies limit",
        "strayed_in_tilt": "env motion limit",
    },
    velocity: {
        "draw_command": "env dt limits hold_s nonzero_chance standing_chance",
        "command": "env out",
        "velocity_error": "env",
        "yaw_rate_error": "env",
        "track_velocity": "env std",
        "track_yaw_rate": "env std",
    },
}


def named(*terms):
    return {term.function.__name__: term for term in terms}


def first_step(env):
    """Each observation and each value of the only env, by its term's name."""
    env.reset()
    row = env.step(np.full((1, env.num_actions), 0.1)).obs["critic"][0]
    widths = env.spec.observations["critic"]
    found = dict(zip(widths, np.split(row, np.cumsum(list(widths.values()))[:-1]), strict=True))
    return found | {name.split("/")[1]: values[0] for name, values in env.term_values().items()}


@pytest.mark.parametrize("module", SIGNATURES, ids=lambda module: module.__name__)
def test_terms_take_their_arguments_in_order(module):
    for name, arguments in SIGNATURES[module].items():
        names = arguments.split()
        bound = inspect.signature(getattr(module, name)).bind(*names)
        assert list(bound.arguments) == names, name


def test_the_walking_terms(make_env):
    task = Task(
        robot="go2",
        terrain=Terrain(kinds=("noise",), levels=2, tile_size=3.0, noise_height=0.001),
        events=named(
            Event(
                randomisation.scatter_start, "reset", joint_pos=0.0, velocity=0.0, drop_height=0.1
            ),
            Event(
                velocity.draw_command,
                "step",
                limits=(1.0, 0.0, 1.0),
                hold_s=(5.0, 5.0),
                nonzero_chance=(1.0, 1.0, 1.0),
                standing_chance=0.0,
            ),
            Event(gait.advance_clock, "step", frequency_hz=2.0),
            Event(terrain.measure_progress, "step"),
        ),
        randomisation=named(
            Event(randomisation.friction, "startup", bounds=(0.5, 0.5)),
            Event(randomisation.mass, "startup", base_scale=(2.0, 2.0), link_scale=(1.5, 1.5)),
            Event(
                randomisation.centre_of_mass, "startup", offset=(0.01, 0.0, 0.0), bodies=root_body
            ),
            Event(randomisation.gains, "startup", scale=(0.75, 0.75)),
            Event(randomisation.joint_zero, "startup", offset=0.01),
            Event(
                randomisation.push,
                "step",
                interval_s=(0.01, 0.01),
                velocity=STILL,
                spin=(0.0, 0.0, 1.0),
            ),
            Event(terrain.climb_levels, "reset", promote_at=0.7, demote_at=0.4),
        ),
        observations=named(
            *(Observation(getattr(observations, name)) for name in SIGNATURES[observations]),
            Observation(velocity.command),
            Observation(gait.clock),
            terrain.height_scan(rows=3, columns=2, spacing=0.1, noise=0.0),
        ),
        rewards={},
        terminations=named(
            Termination(terminations.fell, tilt_deg=60.0, height_share=0.5),
            Termination(terminations.touched, bodies=root_body, threshold=1.0),
        ),
        metrics=named(
            *map(Metric, (costs.tilt, costs.bounce, costs.wobble, costs.action_rate)),
            *map(Metric, (costs.foot_tilt, costs.foot_lift, terrain.terrain_level)),
            *map(Metric, (velocity.velocity_error, velocity.yaw_rate_error)),
            Metric(costs.joint_limits, free_share=1.0),
            Metric(costs.posture, importance=costs.lenient_knees),
            Metric(costs.contacts, bodies=bodies(".*"), threshold=1.0),
            Metric(costs.feet_too_close, gap=1.0),
            Metric(velocity.track_velocity, std=0.4),
            Metric(velocity.track_yaw_rate, std=0.3),
            Metric(gait.step_in_time, offsets=gait.alternating_feet, swing_height=0.1),
        ),
    )
    env = make_env(task, num_envs=1)
    found = first_step(env)
    state = {name: env.records[name][0] for name in env.records.names}
    gravity, lin_vel, ang_vel = state["gravity_b"], state["lin_vel_b"], state["ang_vel_b"]
    slip = np.linalg.norm(state["command"][:2] - lin_vel[:2])
    turn, angle = abs(state["command"][2] - ang_vel[2]), 2 * np.pi * state["gait_phase"]
    offsets = state["joint_pos"] - env.scene.default_pose
    expected = {
        name: state[name] for name in ("joint_vel", "base_height", "foot_height", "command")
    }
    expected |= {
        "lin_vel": lin_vel,
        "ang_vel": ang_vel,
        "gravity": gravity,
        "joint_offsets": offsets - state["joint_bias"],
        "last_action": 0.1,
        "foot_contact": 0,
        "dynamics": (0.5, 2.0, 0),
        "clock": (np.sin(angle), np.cos(angle)),
        "tilt": gravity[:2] @ gravity[:2],
        "bounce": lin_vel[2] ** 2,
        "wobble": ang_vel[:2] @ ang_vel[:2],
        "action_rate": 0.12,
        "foot_lift": state["foot_height"].max(),
        "feet_too_close": 1,
        "posture": np.exp(-(offsets**2) @ ([1, 1, 0.1] * 4)),
        "velocity_error": slip,
        "track_velocity": np.exp(-((slip / 0.4) ** 2)),
        "yaw_rate_error": turn,
        "track_yaw_rate": np.exp(-((turn / 0.3) ** 2)),
    }
    expected |= dict.fromkeys(("fell", "touched", "contacts", "joint_limits", "terrain_level"), 0)
    for name, value in expected.items():
        assert_allclose(found[name], value, atol=1e-5, err_msg=name)
    assert_allclose(found["scan"], [-0.1] * 6, atol=0.01)
    assert found["foot_tilt"] > 1 > found["step_in_time"] > 0
    assert (state["mass_scale"][1], state["kp_scale"][0], state["kd_scale"][0]) == (1.5, 0.75, 0.75)
    assert np.flatnonzero(state["com_offset"]).tolist() == [0]
    assert np.flatnonzero(state["push_w"]).tolist() == [5]
    assert 0 < abs(state["joint_bias"]).max() <= 0.01
    assert state["distance_commanded"] == pytest.approx(0.02 * abs(state["command"][0]))
    assert gait.alternating_feet(env.scene).tolist() == [0.5, 0, 0, 0.5]


def test_the_tracking_terms(make_env, standing_clip):
    rewards = [name for name in SIGNATURES[tracking] if name.startswith("track_")]
    rewards.remove("track_feet")
    task = Task(
        robot="g1",
        motion=load_task("g1-track").motion,
        events=named(
            Event(
                tracking.start_on_clip,
                "reset",
                position=STILL,
                rotation=STILL,
                joint_pos=0.0,
                velocity=STILL,
                spin=STILL,
                free_share=1.0,
                from_beginning=True,
            ),
            Event(tracking.advance, "step"),
            Event(tracking.aim_at_reference, "action"),
        ),
        observations=named(
            *map(Observation, (tracking.reference_joint_pos, tracking.reference_joint_vel)),
            *map(Observation, (tracking.anchor_position, tracking.anchor_orientation)),
            Observation(tracking.body_poses, width=9 * 14),
        ),
        rewards={},
        terminations=named(
            Termination(tracking.strayed_in_height, bodies=bodies("torso_link"), limit=0.25),
            Termination(tracking.strayed_in_tilt, limit=0.8),
        ),
        metrics=named(
            *(Metric(getattr(tracking, name), std=3.0) for name in rewards),
            Metric(tracking.track_feet, std=3.0, load=330.0),
            *map(Metric, (tracking.body_position_error, tracking.at_clip_end)),
        ),
    )
    env = make_env(task, num_envs=1, overrides=standing_clip)
    found = first_step(env)
    expected = dict.fromkeys((*rewards, "track_feet"), 1)
    expected |= dict.fromkeys(("strayed_in_height", "strayed_in_tilt", "at_clip_end"), 0)
    expected |= dict.fromkeys(("reference_joint_vel", "anchor_position", "body_position_error"), 0)
    expected |= {
        "reference_joint_pos": env.scene.default_pose,
        "anchor_orientation": (1, 0, 0, 1, 0, 0),
    }
    for name, value in expected.items():
        assert_allclose(found[name], value, atol=0.05, err_msg=name)
    assert_allclose(found["body_poses"][3:6], 0, atol=1e-6)  # the anchor itself
    assert env.records["frame"][0] == 2
