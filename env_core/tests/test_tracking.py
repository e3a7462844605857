from dataclasses import replace
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from footfall_env_core import InputError, load_task, vectors
from footfall_env_core.clips import checks, generated
from footfall_env_core.clips.library import MotionLibrary
from footfall_env_core.clips.poser import Poser
from footfall_env_core.compiler.program import Program
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.state import Fields
from footfall_env_core.task.clip_sampler import clip_sampler

NO_SCATTER = {
    f"events.start.{name}": (0, 0, 0) for name in ("position", "rotation", "velocity", "spin")
}
EXACT = NO_SCATTER | {
    "events.start.joint_pos": 0,
    "events.start.free_share": 1,
    "randomisation.push.enabled": False,
}


@pytest.fixture(scope="module")
def poser():
    return Poser(build_scene(load_robot("g1"), Physics()))


def play_back(env, change=lambda qpos, qvel: None):
    """Stand in for the physics with the reference itself, altered by `change`."""

    def read(out):
        frame = env.records["frame"]
        out.qpos[:], out.qvel[:] = (
            env.motion.reference.qpos[frame],
            env.motion.reference.qvel[frame],
        )
        out.contact_force_w[:] = 0
        change(out.qpos, out.qvel)

    env.backend.read = read
    return lambda: env.step(np.zeros((env.num_envs, 29)))


def test_debugging_terms_leaves_clips_compiled(poser, monkeypatch):
    clip = generated.squat(poser)
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")
    monkeypatch.delattr(Program, "_call_uncompiled")  # It would take a minute to pose this clip.
    assert_array_equal(generated.squat(Poser(poser.scene)).qpos, clip.qpos)


@pytest.mark.parametrize("build", [generated.squat, generated.stepping])
def test_generated_clips_are_physically_feasible(poser, build):
    clip, model = build(poser), poser.scene.model
    assert checks.find_flaws(clip, poser) == []
    heights, speeds = poser.derive(["foot_height", "foot_vel_w"], clip.qpos, clip.qvel())
    assert np.abs(heights.min(axis=1)).max() < 1e-3
    assert np.abs(speeds[..., :2]).max() < 0.01

    # The whole body's zero-moment point stays within the soles that are on the ground.
    data, centre, momentum, soles = mujoco.MjData(model), [], [], []
    for qpos, qvel, height in zip(clip.qpos, clip.qvel(), heights, strict=True):
        data.qpos[:], data.qvel[:] = qpos, qvel
        mujoco.mj_forward(model, data)
        mujoco.mj_subtreeVel(model, data)
        centre.append(data.subtree_com[1].copy())
        momentum.append(data.subtree_angmom[1].copy())
        down = [
            data.geom_xpos[foot, :2].mean(axis=0)
            for foot, h in zip(poser.scene.foot_geoms, height, strict=True)
            if h < 1e-3
        ]
        soles.append(
            (np.min(down, axis=0) - (0.085, 0.025), np.max(down, axis=0) + np.array((0.085, 0.025)))
        )
    centre, (low, high) = np.array(centre), np.transpose(soles, (1, 0, 2))
    force = np.gradient(np.gradient(centre, 0.02, axis=0), 0.02, axis=0) + np.array((0, 0, 9.81))
    torque = np.gradient(momentum, 0.02, axis=0) / model.body_mass.sum()
    zmp = centre[:, :2] - (centre[:, 2:] * force[:, :2] + torque[:, 1::-1] * (1, -1)) / force[:, 2:]
    assert np.maximum(low - zmp, zmp - high).max() <= 0


def test_the_stepping_clip_lifts_each_foot_for_over_five_seconds(poser):
    (heights,) = poser.derive(["foot_height"], generated.stepping(poser).qpos)
    assert_allclose(heights.max(axis=0), 0.10, atol=0.002)
    assert np.ptp(np.flatnonzero(heights.max(axis=1) > 0.05)) / 50 > 5


def test_observation_sets_and_action_scales(make_env):
    env = make_env("g1-track")
    assert (env.spec.width("actor"), env.spec.width("critic")) == (160, 286)
    blind = {f"observations.{name}.privileged": True for name in ("anchor_position", "lin_vel")}
    assert make_env("g1-track", overrides=blind).spec.width("actor") == 154
    env.step(np.ones((4, 29)))
    scale = env.records["target"][0] - env.scene.default_pose - env.records["joint_bias"][0]
    by_name = dict(zip(env.spec.joint_names, scale, strict=True))
    names = ("left_hip_pitch_joint", "left_knee_joint", "waist_roll_joint", "left_wrist_yaw_joint")
    assert_allclose([by_name[name] for name in names], (0.548, 0.351, 0.439, 0.0745), atol=1e-3)


def test_perfect_tracking_earns_every_reward(make_env, column):
    env = make_env("g1-track", num_envs=16, overrides=EXACT | {"rewards.feet.enabled": True})
    result = play_back(env)()
    for name, reward in env.task.rewards.items():
        if reward.weight > 0:
            assert result.log[f"reward/{name}"] == pytest.approx(0.02 * reward.weight, rel=1e-4)
    assert result.log["metric/body_position_error"] < 1e-5
    assert_allclose(
        column(env, result.obs, "anchor_orientation"), [(1, 0, 0, 1, 0, 0)] * 16, atol=0.02
    )


def test_a_shifted_and_turned_robot_loses_only_the_world_rewards(make_env, column):
    def move(qpos, qvel):
        turn = vectors.from_axis_angle((0, 0, 1), 0.4)
        qpos[:, 3:7] = np.transpose(vectors.multiply(turn, qpos[:, 3:7].T))
        qpos[:, 0] += 0.3

    env = make_env("g1-track", overrides=EXACT | {"motion.files": ["stepping"]})
    result = play_back(env, move)()
    earned = {
        name: result.log[f"reward/{name}"] / 0.02 / term.weight
        for name, term in env.task.rewards.items()
        if term.enabled
    }
    assert earned["anchor_position"] == pytest.approx(np.exp(-1), abs=0.01)
    assert earned["anchor_orientation"] == pytest.approx(np.exp(-1), abs=1e-3)
    assert (earned["body_positions"], earned["body_orientations"]) == pytest.approx(
        (1, 1), abs=1e-4
    )
    cos, sin = np.cos(0.4), np.sin(0.4)
    assert_allclose(
        column(env, result.obs, "anchor_position")[0], (-0.3 * cos, 0.3 * sin, 0), atol=0.01
    )
    assert_allclose(
        column(env, result.obs, "anchor_orientation")[0], (cos, sin, -sin, cos, 0, 0), atol=1e-3
    )


def test_rising_faster_than_the_reference_costs_its_speed(make_env):
    def rise(qpos, qvel):
        qvel[:, 2] += 0.7

    env = make_env("g1-mimic", overrides=EXACT | {"motion.files": ["squat"]})
    result = play_back(env, rise)()
    assert result.log["reward/vertical_speed"] == pytest.approx(0.02 * -4 * 0.7, rel=1e-3)


def test_actions_can_be_corrections_to_the_reference(make_env):
    env = make_env("g1-track", overrides={"events.aim_at_reference.enabled": True})
    wanted = env.motion.reference.qpos[env.records["frame"], 7:] + env.records["joint_bias"]
    env.step(np.zeros((4, 29)))
    assert_allclose(env.records["target"], wanted, atol=1e-6)


def test_g1_mimic_leads_the_reference_and_sees_what_a_controller_can_supply(make_env, column):
    env = make_env("g1-mimic", num_envs=256, overrides={"motion.files": ["stepping"]})
    assert list(env.spec.observations["actor"]) == [
        *("reference_joint_pos", "reference_joint_vel", "anchor_orientation", "ang_vel"),
        *("joint_offsets", "joint_vel", "last_action"),
    ]
    assert env.spec.width("actor") == 154
    assert (env.records["frame"] == 1).mean() == pytest.approx(0.1, abs=0.05)
    obs = env.observations()
    assert not column(env, obs, "last_action", "actor").any()
    # All that a controller needs to form the target is in the actor's observation.
    pose, speed = (column(env, obs, f"reference_joint_{part}", "actor") for part in ("pos", "vel"))
    wanted = pose + 0.05 * speed + 0.5 * env.action_scale
    result = env.step(np.full((256, 29), 0.5))
    bias = env.records["joint_bias"]
    wanted = (wanted + bias).clip(*env.scene.model.jnt_range[1:].T) - bias
    assert_allclose(env.records["target"] - bias, wanted, atol=1e-5)
    going = ~result.terminated
    last = column(env, result.obs, "last_action", "actor")
    assert_allclose(last[going], (wanted - env.scene.default_pose)[going], atol=1e-5)
    assert going.mean() > 0.9


def test_a_foot_that_should_be_up_costs_more_while_it_carries_weight(make_env, poser):
    overrides = EXACT | {"motion.files": ["stepping"], "rewards.feet.enabled": True}
    env = make_env("g1-track", num_envs=2, overrides=overrides)

    def read(out):
        out.qpos[:], out.contact_force_w[:] = poser.scene.standing.qpos, 0
        out.contact_force_w[1, poser.robot[0]["foot_body"], 2] = 165

    env.backend.read, env.records["frame"][:] = read, 45  # the first step's highest point
    env.step(np.zeros((2, 29)))
    unloaded = np.exp(-0.10 / 0.06)
    earned = env.term_values()["reward/feet"] / 0.02 / env.task.rewards["feet"].weight
    assert_allclose(earned, (unloaded, unloaded - 0.5), atol=0.01)


def test_a_mirrored_robot_on_a_mirrored_clip_gives_mirrored_observations(make_env):
    still = {"noise_scale": 0, "randomisation.joint_zero.enabled": False}
    env = make_env("g1-track", 2, overrides=EXACT | still | {"motion.files": ["stepping"]})
    rng = np.random.default_rng(0)

    def mirrored(values, name):
        return values[list(env.spec.mirrors[name].source)] * env.spec.mirrors[name].sign

    def disturb(qpos, qvel):
        qpos[0] += rng.uniform(-0.05, 0.05, qpos.shape[1])
        qpos[0, 3:7] /= np.linalg.norm(qpos[0, 3:7])
        qpos[1] = [*qpos[0, :7] * (1, -1, 1, 1, -1, 1, -1), *mirrored(qpos[0, 7:], "action")]

    env.records["frame"][:] = (160, 190)  # one step apart
    obs = play_back(env, disturb)().obs["critic"]
    assert_allclose(obs[1], mirrored(obs[0], "critic"), atol=0.02)


def test_terminations(make_env):
    def stray(qpos, qvel):
        qpos[0, 2] += 0.24
        qpos[1, 2] += 0.26
        qpos[2, 7 + 15] -= 2.0  # the left arm, raised
        qpos[3, 3:7] = vectors.from_axis_angle((0, 1, 0), 1.4)

    env = make_env("g1-track", overrides=EXACT | {"motion.files": ["stepping"]})
    assert play_back(env, stray)().terminated.tolist() == [False, True, True, True]
    values = env.term_values()
    assert values["termination/anchor_height"].tolist() == [0, 1, 0, 0]
    assert values["termination/anchor_tilt"].tolist() == [0, 0, 0, 1]


def test_a_travelling_clip_wraps_without_an_error_spike_or_a_termination(
    make_env, poser, tmp_path, column
):
    qpos = np.tile(poser.scene.standing.qpos, (61, 1))
    qpos[:, 0], qpos[:, 2] = np.linspace(0, 3, 61), np.linspace(0, 0.6, 61) ** 8 * 20 + qpos[:, 2]
    (tmp_path / "far.npz").write_bytes(replace(generated.squat(poser), qpos=qpos).to_npz())
    env = make_env("g1-track", overrides=EXACT | {"motion.files": [str(tmp_path)]})
    real_read, step = env.backend.read, play_back(env)
    env.records["frame"][:] = 60
    result = step()
    assert (env.records["frame"] < 60).all()
    assert np.abs(column(env, result.obs, "anchor_position")).max() < 0.07
    env.backend.read = real_read
    result = step()
    assert not result.terminated.any()
    assert result.log["reward/anchor_position"] > 0.95 * 0.5 * 0.02
    assert (env.records["step"] == 2).all()


def record_failures(motion, reference, frames):
    hook, failures = clip_sampler(motion), np.zeros(len(reference.bins))
    batch = SimpleNamespace(
        motion=reference,
        steps=1,
        envs=SimpleNamespace(frame=frames),
        terminated=np.ones(len(frames), bool),
        state=Fields({"failures": failures, "start_odds": reference.start_odds}),
    )
    hook.function(batch, **hook.parameters)
    return failures


def test_starts_cover_every_clip_and_follow_the_failures(make_env):
    env = make_env("g1-track", num_envs=256)
    reference = env.motion.reference
    assert len(reference.bins) == 301 // 50 + 1 + 361 // 50 + 1
    assert set(reference.last_frame[env.records["frame"]]) == {300, 661}
    assert not np.isin(env.records["frame"], reference.first_frames).any()
    failures = record_failures(load_task("g1-track").motion, reference, np.full(900, 400))
    assert failures.sum() == pytest.approx(0.9)
    env.reset()
    ((low, high),) = reference.bins[failures > 0]
    in_bin = (low < env.records["frame"]) & (env.records["frame"] <= high)
    assert in_bin.mean() == pytest.approx(0.9 + 0.1 / 15, abs=0.05)


def test_looking_ahead_favours_the_bins_before_a_failure_within_its_clip(poser):
    motion = replace(load_task("g1-track").motion, look_ahead_bins=3, uniform_weight=1e-9)
    library = MotionLibrary(motion, poser.scene)
    record_failures(motion, library.reference, library.reference.bins[8, :1])  # clip 2's second bin
    odds = np.diff(library.reference.start_odds, prepend=0)
    assert_allclose(odds[6:10], (0, 0.8 / 1.8, 1 / 1.8, 0), atol=1e-4)


@pytest.mark.parametrize("steps", [1, 2])
def test_with_many_bins_the_odds_move_once_in_a_period_by_the_same_rule(
    make_env, monkeypatch, steps
):
    monkeypatch.setitem(clip_sampler.__globals__, "_BINS_PER_STEP", 2)  # 15 bins take 8 steps.
    seldom, at_once = make_env("g1-mimic"), make_env("g1-mimic")
    odds = [env.motion.reference.start_odds for env in (seldom, at_once)]
    for frames in np.random.default_rng(0).integers(660, size=(3, 8 // steps, 40)):
        for failed in frames:
            assert_allclose(*odds, rtol=1e-6)
            seldom._hooks.catch_up(steps, failed)
        assert not np.allclose(*odds, rtol=1e-2)
        at_once._hooks.catch_up(8, frames.ravel())
    assert_allclose(*odds, rtol=1e-6)


def test_a_state_saved_within_the_samplers_period_resumes_exactly(make_env, roll, monkeypatch):
    monkeypatch.setitem(clip_sampler.__globals__, "_BINS_PER_STEP", 1)
    env, other = make_env("g1-track"), make_env("g1-track", seed=1)
    roll(env, 40)
    other.load_state_dict(env.state_dict())
    before = env.motion.reference.start_odds.copy()
    roll(env, 6), roll(other, 6)
    assert (env.motion.reference.start_odds != before).any()
    assert_array_equal(env.motion.reference.start_odds, other.motion.reference.start_odds)


@pytest.mark.parametrize("version", [1, 2])
def test_state_restores_the_sampler_too(make_env, roll, version):
    env, other = make_env("g1-track"), make_env("g1-track", seed=1)
    roll(env, 40)
    state = env.state_dict()
    assert state["fields"]["hook/clip_sampler/failures"].any()
    if version == 1:
        fields = {name: value for name, value in state["fields"].items() if "hook/" not in name}
        fields["motion/failures"] = state["fields"]["hook/clip_sampler/failures"]
        state |= {"version": 1, "fields": fields}
        del state["settings"]
    other.load_state_dict(state)
    assert_array_equal(roll(env, 40)[-1].obs["actor"], roll(other, 40)[-1].obs["actor"])
    assert_array_equal(env.motion.reference.start_odds, other.motion.reference.start_odds)


@pytest.mark.parametrize("edit", ["disabled", "removed"])
def test_tracking_needs_an_event_that_starts_on_a_clip(make_env, edit):
    task = load_task("g1-track")
    task.events["start"].enabled = False
    if edit == "removed":
        del task.events["start"]
    with pytest.raises(InputError, match="start_on_clip"):
        make_env(task)


def test_a_reference_that_never_moves_is_warned_of(make_env):
    with pytest.warns(UserWarning, match="advance"):
        make_env("g1-track", overrides={"events.advance.enabled": False})


@pytest.mark.slow
def test_g1_walk_starts_upright_and_ends_when_it_falls(make_env):
    env = make_env("g1-walk")
    results = [env.step(np.zeros((4, 29))) for _ in range(200)]
    ends = np.array([result.terminated for result in results])
    assert not ends[:20].any()
    assert ends.any(axis=0).all()
    assert env.spec.mirrors
