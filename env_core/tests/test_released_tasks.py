"""Released tasks keep their observations, and built-in terms what they compute.

Stored runs and exported policies rely on both.
"""

from contextlib import ExitStack

import numpy as np
import pytest
from numpy.testing import assert_allclose

from footfall_env_core import Task, load_task, make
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
SMALL_TERRAIN = {"terrain.levels": 1, "terrain.tile_size": 2.0}
OBSERVATIONS = (
    *("lin_vel", "ang_vel", "gravity", "joint_offsets", "joint_vel", "last_action"),
    *("base_height", "foot_height", "foot_contact", "dynamics"),
)


@pytest.fixture(scope="module", autouse=True)
def uncompiled_terms():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FOOTFALL_DEBUG_TERMS", "1")
        yield


@pytest.fixture
def make_env():
    with ExitStack() as stack:

        def build(task="go2-walk", backend="mujoco", num_envs=2, **options):
            return stack.enter_context(make(task, backend, num_envs, threads=1, **options))

        yield build


@pytest.fixture(scope="module")
def standing_clip(uncompiled_terms, tmp_path_factory):
    """Settings for a short clip of G1, since the built-in ones need compiled terms."""
    with make("g1-walk", num_envs=1, threads=1) as env:
        row = env.scene.standing_qpos.copy()
    row[3:7] = (0, 0, 0, 1)
    path = tmp_path_factory.mktemp("clips") / "standing.csv"
    np.savetxt(path, np.tile(row, (8, 1)), delimiter=",")
    return {"motion.files": (str(path),), "motion.fps": 50.0, "motion.quaternions": "xyzw"}


def layout(env):
    return {group: list(terms.items()) for group, terms in env.spec.observations.items()}


@pytest.mark.parametrize("suffix", ["", "-rough"])
@pytest.mark.parametrize(
    ("name", "robot", "joints", "feet"),
    [
        ("walk", "go2", 12, 4),
        ("go1-walk", "go1", 12, 4),
        ("go2-walk", "go2", 12, 4),
        ("g1-walk", "g1", 29, 2),
    ],
)
def test_a_walk_keeps_its_observations(make_env, name, robot, joints, feet, suffix):
    env = make_env(name + suffix, num_envs=1, overrides=SMALL_TERRAIN)
    seen = [("ang_vel", 3), ("gravity", 3), ("joint_offsets", joints), ("joint_vel", joints)]
    seen += [("last_action", joints), ("command", 3), ("clock", 2)]
    hidden = [("lin_vel", 3), ("base_height", 1), ("foot_height", feet), ("foot_contact", feet)]
    hidden += [("dynamics", 3)]
    scan = [("height_scan", 35)] if suffix else []
    assert layout(env) == {"actor": seen + scan, "critic": seen + hidden + scan}
    assert (env.task.robot, env.num_actions) == (robot, joints)
    assert env.reset()["critic"].shape == (1, env.spec.width("critic"))


def test_tracking_keeps_its_observations(make_env, standing_clip):
    env = make_env("g1-track", num_envs=1, overrides=standing_clip)
    seen = [("reference_joint_pos", 29), ("reference_joint_vel", 29), ("anchor_position", 3)]
    seen += [("anchor_orientation", 6), ("lin_vel", 3), ("ang_vel", 3), ("joint_offsets", 29)]
    seen += [("joint_vel", 29), ("last_action", 29)]
    assert layout(env) == {"actor": seen, "critic": [*seen, ("body_poses", 126)]}
    assert env.reset()["actor"].shape == (1, 160)
    assert [clip.frames for clip in env.motion.clips] == [8]
    assert env.motion.reference.qpos.shape == (8, 36)
    assert (env.task.motion.anchor, len(env.task.motion.bodies)) == ("torso_link", 14)


def named(*terms):
    return {term.function.__name__: term for term in terms}


def first_step(env):
    """Each observation and each value of the only env, by its term's name."""
    env.reset()
    row = env.step(np.full((1, env.num_actions), 0.1)).obs["critic"][0]
    widths = env.spec.observations["critic"]
    found = dict(zip(widths, np.split(row, np.cumsum(list(widths.values()))[:-1]), strict=True))
    return found | {name.split("/")[1]: values[0] for name, values in env.term_values().items()}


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
            *(Observation(getattr(observations, name)) for name in OBSERVATIONS),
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
    parts = ("positions", "orientations", "lin_vel", "ang_vel")
    rewards = ["track_anchor_position", "track_anchor_orientation"]
    rewards += [f"track_body_{part}" for part in parts]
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
