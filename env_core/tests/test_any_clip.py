"""The terms and the extra clips of the tasks that follow any clip."""

from dataclasses import replace

import numpy as np
import pytest

from footfall_env_core import load_task, make, rotations
from footfall_env_core.term import Metric
from footfall_env_core.terms import deviations

MIRRORED = np.array([1, -1, 1])


@pytest.fixture(scope="module")
def clip_file(tmp_path_factory):
    """Stepping, while it glides forwards at 0.5 m/s. It faces along y."""
    task = load_task("g1-mimic")
    task.motion.files, task.motion.start, task.motion.end = ("stepping",), 1.0, 2.0
    with make(task, "mujoco", 1, threads=1) as env:
        (clip,) = env.motion.clips
    qpos, turn = clip.qpos.copy(), rotations.from_rotation_vector(np.array([0, 0, np.pi / 2]))
    qpos[:, 0] += 0.5 * np.arange(len(qpos)) / clip.fps
    qpos[:, :3], qpos[:, 3:7] = (
        rotations.rotate(turn, qpos[:, :3]),
        rotations.multiply(turn, qpos[:, 3:7]),
    )
    path = tmp_path_factory.mktemp("clips") / "glide.npz"
    path.write_bytes(replace(clip, qpos=qpos, repair=None).to_npz())
    return path


@pytest.fixture(scope="module")
def env(clip_file):
    task = load_task("g1-mimic-any")
    task.motion.files, task.motion.repair = (str(clip_file),), False
    task.motion.speeds, task.noise_scale = (2.0,), 0.0
    task.metrics["capture"] = Metric(deviations.capture_point_error, lead_s=0.25)
    for event in task.randomisation.values():
        event.enabled = False
    with make(task, "mujoco", 2, threads=1) as env:
        env.reset()
        yield env


def observe(env, frames, change=lambda qpos, qvel: None):
    """The critic's observations by name, and the metrics, for robots put on these frames."""
    reference = env.motion.reference
    qpos, qvel = reference.qpos[frames].copy(), reference.qvel[frames].copy()
    change(qpos, qvel)
    env.backend.step = lambda _: env.backend.reset(np.arange(2), qpos, qvel)
    env.records["frame"][:] = frames
    env.step(np.zeros((2, env.num_actions)))
    values = env.term_values()
    env.records["frame"][:] = frames
    env.program.run("observe", np.arange(2))
    widths, rows = env.spec.observations["critic"], env.observations()["critic"]
    parts = np.split(rows, np.cumsum(list(widths.values()))[:-1], axis=1)
    return dict(zip(widths, parts, strict=True)) | values | {"all": rows}


def test_training_has_the_copies_and_evaluation_does_not(env):
    plain, fast, mirrored, _ = env.motion.clips
    np.testing.assert_allclose(fast.qpos, plain.qpos[::2], atol=1e-9)
    names, reference = env.task.motion.bodies, env.motion.reference
    swap = {"left": "right", "right": "left"}
    partners = ["_".join(swap.get(word, word) for word in name.split("_")) for name in names]
    images = reference.pos_w[reference.first_frames[2] :][: mirrored.frames]
    images = images[:, [names.index(name) for name in partners]] * MIRRORED
    np.testing.assert_allclose(images, reference.pos_w[: plain.frames], atol=1e-4)
    with make(env.task.for_evaluation(), "mujoco", 1, threads=1) as scored:
        assert len(scored.motion.clips) == 1


def test_errors_vanish_on_the_clip_wherever_the_robot_stands_and_faces(env):
    def move(qpos, qvel):
        turn = rotations.from_rotation_vector(np.array([0, 0, 0.7]))
        qpos[:, :2] += 3
        qpos[:, 3:7] = rotations.multiply(turn, qpos[:, 3:7])
        qvel[:, :3] = rotations.rotate(turn, qvel[:, :3])

    seen = observe(env, [10, 30], move)
    for name in ("joint_pos", "joint_vel", "position", "velocity", "tilt"):
        np.testing.assert_allclose(seen[f"{name}_errors"], 0, atol=1e-4, err_msg=name)
    np.testing.assert_allclose(seen["metric/capture"], 0, atol=1e-6)


def test_the_capture_point_leads_by_the_error_in_speed(env):
    def hurry(qpos, qvel):
        qvel[:, 1] += 0.4

    seen = observe(env, [10, 30], hurry)
    np.testing.assert_allclose(seen["metric/capture"], 2 * (0.4 * 0.25) ** 2, rtol=1e-3)
    np.testing.assert_allclose(seen["root_errors"], [[-0.4, 0, 0, 0]] * 2, atol=0.03)
    np.testing.assert_allclose(seen["velocity_errors"], 0, atol=1e-4)


def test_the_lookahead_is_in_the_clips_heading_and_stops_at_its_end(env):
    reference = env.motion.reference
    seen, last = observe(env, [5, 45]), reference.last_frame[0]
    np.testing.assert_allclose(seen["ahead_12"][:, 0], reference.qvel[[17, last], 1], atol=1e-5)
    feet = [env.task.motion.bodies.index(f"{side}_ankle_roll_link") for side in ("left", "right")]
    heights = reference.pos_w[[17, last]][:, feet, 2]
    np.testing.assert_allclose(seen["ahead_12"][:, [11, 17]], heights, atol=1e-6)
    assert (seen["ahead_12"][:, 10] > seen["ahead_12"][:, 16] + 0.1).all()


def test_the_mirror_rules_give_what_a_mirrored_robot_sees(env):
    joints, rule = env.spec.mirrors["action"], env.spec.mirrors["critic"]
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, (2, 29))

    def disturb(qpos, qvel):
        for state, offsets in zip((qpos, qvel), noise, strict=True):
            state[0, -29:] += offsets
            state[1, -29:] += offsets[list(joints.source)] * joints.sign

    own, image = observe(env, [20, env.motion.reference.first_frames[2] + 20], disturb)["all"]
    np.testing.assert_allclose(own[list(rule.source)] * rule.sign, image, atol=2e-3)
