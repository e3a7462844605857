"""Gradients of terms and of whole steps, and a window against the env's own steps."""

import copy
import itertools
import math

import numpy as np
import pytest
import torch

from footfall_env_core import DifferentiableEnv, InputError, load_task
from footfall_env_core.draws import within
from footfall_env_core.env.assets import Assets
from footfall_env_core.errors import RunError
from footfall_env_core.gradients.analysis import NoGradientError, analyse
from footfall_env_core.gradients.window import Window
from footfall_env_core.physics import Box, Terrain
from footfall_env_core.term import Event, Hook, Observation, Reward, state
from footfall_env_core.terms import contacts, costs, effort, feet, terrain
from footfall_env_core.vectors import rotate, row4

ENVS = 21  # The last group has spare lanes at any width.
KNOTS = np.array([0.0, 0.3, -0.2, 0.8, 0.1])


def softened(x, by=0.5):
    return x if x > 0 else by * math.expm1(x)


def loops_and_branches(env, robot, limit=0.05):
    total = 0.0
    for joint, angle in enumerate(env.joint_pos):
        offset = angle - robot.default_pose[joint]
        if joint % 3 == 0 or abs(offset) < limit:
            continue
        if offset > 0.25 and env.joint_vel[joint] > 0:
            break
        total += softened(offset) * (joint + 1)
    for height in env.foot_height:
        if height > 0.02:
            return total + height
    step = 0
    while step < 3 and total > 0.5:
        total, step = total / 2, step + 1
    return total


def whole_arrays(env):
    speeds = np.zeros((4, 3))
    speeds[:] = env.joint_vel.reshape(4, 3)
    if env.gravity_b[0] > 0:
        speeds[1] *= 2.0
    fast = np.where(np.abs(speeds) >= 0.5, speeds, 0.0)
    lean = np.sqrt(np.sum(np.cross(env.gravity_b, np.array((0.0, 0.0, 1.0))) ** 2))
    spread = np.clip(env.joint_pos, -1.0, 1.0).std() + np.tanh(fast).max()
    return spread + lean + speeds[np.argmax(env.foot_height)].sum() * 0.1


def many_functions(env):
    x, y, z = rotate(row4(env.body_quat_w, 3), (0.3, 0.1, 0.5))
    rooted = math.log(x) if x > 0.1 else math.sqrt(0.2 - x)  # Each is NaN on the other's side.
    place = (y + 1) % 0.37 * 10
    knot = KNOTS[int(place)] + (place - math.floor(place)) * (
        KNOTS[int(place) + 1] - KNOTS[int(place)]
    )
    return rooted + knot + math.atan2(y, x) + math.asin(z) * math.tan(x) + (1 + x) ** (2 + y)


@state("filtered", 2, dtype=np.float64)
@state("is_odd", dtype=bool)
def remembers(env, dt):
    env.is_odd = not env.is_odd
    env.filtered[int(env.is_odd)] += (env.lin_vel_b[2] - env.filtered[0]) * 20 * dt
    return env.filtered[0] * env.filtered[1]


def noisy_height(env):
    return (env.base_height * (1 + within(env, 0.9)), env.foot_force[0] * 0.01)


def drags(env):
    env.push_w[0], env.push_w[5] = -0.1 * env.qvel[0], -0.1 * env.qvel[5]


OWN_REWARDS = {
    function.__name__: Reward(function, 1.0)
    for function in (loops_and_branches, whole_arrays, many_functions, remembers)
}
BUILT_IN_REWARDS = {
    "torque": Reward(effort.torque, -1e-3),
    "acceleration": Reward(effort.joint_acceleration, -1e-6),
    "slip": Reward(feet.slip, -1.0),
}


@pytest.fixture
def task():
    """go2-walk, with every way in which a gradient can travel."""
    task = load_task("go2-walk")
    task.reward_floor = None
    task.rewards |= copy.deepcopy(OWN_REWARDS | BUILT_IN_REWARDS)
    task.observations["noisy_height"] = Observation(noisy_height, width=2, history=2)
    task.observations["ang_vel"].history, task.observations["ang_vel"].delay = 3, (0, 2)
    task.events["drag"] = Event(drags, on="step")
    return task


@pytest.fixture
def under_way(make_env, roll):
    def start(task, **options):
        env = make_env(task, ENVS, backend="lockstep", **options)
        for actions in 0.3 * np.random.default_rng(0).normal(size=(12, ENVS, env.num_actions)):
            env.step(actions)
        return env

    return start


def slope_errors(env, value, steps=3):
    """For each env, autograd's slopes along random actions against central differences."""
    rng, start, tensors = np.random.default_rng(1), env.state_dict(), DifferentiableEnv(env, steps)
    actions, *directions = rng.normal(size=(4, steps, ENVS, env.num_actions)).astype(np.float32)
    leaf = torch.tensor(0.3 * actions, requires_grad=True)
    sum(value(tensors.step(each)) for each in leaf).sum().backward()

    def total(actions):
        env.load_state_dict(start)
        return sum(np.float64(value(env.step(each))) for each in actions)

    ours = np.einsum("sej,dsej->de", leaf.grad.numpy(), directions)
    theirs = (
        np.array(
            [total(0.3 * actions + 2e-3 * d) - total(0.3 * actions - 2e-3 * d) for d in directions]
        )
        / 4e-3
    )
    return np.linalg.norm(ours - theirs, axis=0) / np.linalg.norm(theirs, axis=0)


@pytest.mark.parametrize("name", [*OWN_REWARDS, *BUILT_IN_REWARDS, "gait", "action_rate"])
def test_the_gradient_of_a_reward(task, under_way, name):
    for other, reward in task.rewards.items():
        reward.weight *= other == name
    assert np.nanmedian(slope_errors(under_way(task), lambda result: result.reward)) < 0.01


@pytest.mark.parametrize("name", ["ang_vel", "noisy_height", "last_action"])
def test_the_gradient_of_an_observation(task, under_way, column, name):
    env = under_way(task)
    errors = slope_errors(env, lambda result: column(env, result.obs, name, "actor").sum(1), 4)
    assert np.median(errors) < 0.01


def test_the_gradient_of_tracking(under_way):
    task = load_task("g1-mimic")
    task.motion.files, task.reward_floor = ("squat",), None
    errors = slope_errors(
        under_way(task), lambda result: result.reward + 1e-3 * result.obs["actor"].sum(1), 2
    )
    assert np.median(errors) < 0.01


@pytest.mark.slow
def test_the_gradient_of_rewards_and_a_scan_on_boxes(under_way, column):
    task = load_task("go2-walk-rough")
    tiles = itertools.product(np.arange(-1, 1, 0.2), repeat=2)
    boxes = [
        Box(x, y, 0.17, 0.17, 0.01 + 0.005 * (i % 5), yaw=i % 7) for i, (x, y) in enumerate(tiles)
    ]
    task.terrain, task.reward_floor = Terrain(boxes=boxes), None
    env = under_way(task)

    def value(result):
        return result.reward + column(env, result.obs, "height_scan", "critic").mean(1)

    assert np.median(slope_errors(env, value)) < 0.03


def scaled_by_ground(env, ground):
    """Its slope is the height of the ground, so the backward pass must find that too."""
    total = 0.0
    for k in range(4):
        total += env.qvel[6 + k] * terrain.height_at(ground, 0.9 * env.qpos[7 + k], 0.2 * k - 0.3)
    return total


@pytest.mark.slow
def test_the_backward_pass_finds_the_same_box_as_the_term(under_way):
    task = load_task("go2-walk")
    rows = np.random.default_rng(0).uniform((-2, -0.5, 0.2, 0.2), (2, 0.5, 1, 1), (40, 4))
    # They are overhead, where no robot touches them.
    boxes = [Box(*row, 3 + i / 5, 2.0, yaw=i % 7) for i, row in enumerate(rows)]
    task.terrain, task.reward_floor = Terrain(boxes=[b for b in boxes if abs(b.x) > 0.9]), None
    task.rewards = {"scaled": Reward(scaled_by_ground, 1.0)}
    assert np.median(slope_errors(under_way(task), lambda result: result.reward)) < 0.03


def scribbles(env):
    qvel, qpos = env.qvel, env.qpos  # Assigning to them directly is refused.
    qvel[:3] *= 0.5
    qpos[7:] *= 0.9


@pytest.mark.parametrize("moment", ["step", "action"])
def test_writing_the_envs_copy_of_the_state_changes_neither_physics_nor_gradient(
    task, under_way, moment
):
    task.events["scribbles"] = Event(scribbles, on=moment)
    assert np.median(slope_errors(under_way(task), lambda result: result.reward)) < 0.01


def drags_from_a_hook(batch):
    batch.envs.push_w[:, :3] = -0.5 * batch.envs.qvel[:, :3]


def test_a_hook_that_feeds_the_state_back_is_named(task, under_way):
    task.hooks["drag"] = Hook(drags_from_a_hook)
    tensors = DifferentiableEnv(under_way(task), 1)
    with pytest.warns(UserWarning, match=r"hook has written env\.push_w.*an event"):
        tensors.step(torch.zeros(ENVS, 12))


def changes_the_limit(batch):
    batch.set("rewards.loops_and_branches.limit", 0.3 if batch.steps % 2 else 0.0)
    batch.set("rewards.loops_and_branches.weight", 1.0 + batch.steps % 3)


def test_each_step_has_the_weights_and_parameters_that_hooks_gave_it(task, under_way):
    for name, reward in task.rewards.items():
        reward.weight *= name == "loops_and_branches"
    task.hooks["changes"] = Hook(changes_the_limit)
    assert np.nanmedian(slope_errors(under_way(task), lambda result: result.reward)) < 0.01


def test_the_floor_and_a_reset_cut_the_gradient(task, under_way):
    task.reward_floor, task.episode_s = 0.125, 13 * 0.02
    tensors = DifferentiableEnv(under_way(task), 2)
    actions = torch.full((2, ENVS, 12), 0.1, requires_grad=True)
    first, second = map(tensors.step, actions)
    assert first.truncated.all()
    assert 0 < (second.reward > 0.125).sum() < ENVS
    second.reward.sum().backward()
    assert not actions.grad[0].any()
    assert torch.equal(actions.grad[1].any(dim=1), second.reward > 0.125)


@pytest.mark.parametrize(
    "name", ["go2-walk", pytest.param("go2-walk-robust", marks=pytest.mark.slow)]
)
def test_a_window_steps_exactly_as_the_env_does(under_way, name):
    task = load_task(name)
    task.episode_s = 0.3
    task.randomisation["push"].parameters["interval_s"] = (0.05, 0.1)
    task.randomisation["mass"].on = "reset"
    env, twin = under_way(task), under_way(task, threads=1)
    tensors = DifferentiableEnv(twin, 20)
    for actions in np.random.default_rng(0).normal(size=(20, ENVS, 12)).astype(np.float32):
        theirs, ours = env.step(actions), tensors.step(torch.from_numpy(actions))
        for group in theirs.obs:
            np.testing.assert_array_equal(ours.obs[group].numpy(), theirs.obs[group])
            np.testing.assert_array_equal(ours.final_obs[group].numpy(), theirs.final_obs[group])
        for field in ("reward", "terminated", "truncated"):
            np.testing.assert_array_equal(getattr(ours, field).numpy(), getattr(theirs, field))
        assert ours.log == pytest.approx(theirs.log, rel=1e-4, abs=1e-7)


@pytest.mark.parametrize("steps", [2**31 + 5, 2**32 + 1])
def test_an_endless_episode_never_times_out(make_env, steps):
    env = make_env(backend="lockstep", overrides={"episode_s": steps * 0.02})
    assert not DifferentiableEnv(env, 1).step(torch.zeros(4, 12)).truncated.any()


def test_an_env_that_diverges_is_reset_and_has_no_gradient(under_way):
    env = under_way("go2-walk")
    tensors, actions = DifferentiableEnv(env, 3), torch.zeros(3, ENVS, 12, requires_grad=True)
    results = [tensors.step(actions[0])]
    env.records["push_w"][4] = np.inf
    with pytest.warns(RuntimeWarning, match="the physics went non-finite"):
        results += map(tensors.step, actions[1:])
    sum(result.reward.sum() + result.obs["actor"].sum() for result in results).backward()
    assert results[1].terminated.nonzero().tolist() == [[4]]
    assert env.nonfinite_resets == 1
    assert actions.grad.isfinite().all()
    assert actions.grad.any(dim=2).sum() == 3 * ENVS - 1


def spoilt(env, at=-1):
    return math.nan if env.step == at else env.base_height


@pytest.mark.parametrize("kind", ["rewards", "observations"])
def test_a_term_that_goes_non_finite_is_named(make_env, kind):
    task = load_task("go2-walk")
    task.rewards["spoilt"], task.observations["spoilt"] = (
        Reward(spoilt, 1.0),
        Observation(spoilt, width=1),
    )
    getattr(task, kind)["spoilt"].parameters["at"] = 1
    tensors = DifferentiableEnv(make_env(task, backend="lockstep"), 1)
    with pytest.warns(RuntimeWarning, match=f"{kind[:-1]}/spoilt.* went non-finite") as caught:
        result = tensors.step(torch.zeros(4, 12))
    assert len(caught) == 1
    assert result.terminated.all()
    assert all(map(math.isfinite, [*result.log.values(), *result.obs["actor"].flatten()]))


def test_misuse_is_named(under_way, make_env):
    tensors, actions = (
        DifferentiableEnv(under_way("go2-walk"), 1),
        torch.zeros(ENVS, 12, requires_grad=True),
    )
    result = tensors.step(actions)
    with pytest.raises(InputError, match="window of 1 steps is full"):
        tensors.step(actions)
    tensors.detach()
    with pytest.raises(InputError, match=r"Call backward\(\) before detach"):
        result.reward.sum().backward()
    with pytest.raises(InputError, match="MuJoCo has no backward pass"):
        DifferentiableEnv(make_env())


def reads_past_the_end(env):
    return env.joint_pos[env.step]


def test_a_term_that_fails_is_named(make_env):
    task = load_task("go2-walk")
    task.rewards["careless"] = Reward(reads_past_the_end, 1.0)
    window = Window(make_env(task, backend="lockstep"), 1)
    window.env.records["step"][2] = 12
    with pytest.raises(RunError, match=r"reward/careless.* failed in env 2: IndexError"):
        window.step(0)


def open_loop(env):
    height = env.base_height
    while height > 0.01:
        height /= 2
    return height


def counted_loop(env):
    total = 0.0
    for _ in range(int(env.base_height * 10)):
        total += env.base_height
    return total


def median_speed(env):
    return np.median(env.joint_vel)


def through_a_helper(env):
    return 2 * masked(env)


def masked(env):
    return env.joint_vel[env.joint_vel > 0].sum()


@pytest.mark.parametrize(
    ("function", "line", "cause"),
    [
        (open_loop, open_loop.__code__.co_firstlineno + 2, "a loop whose length depends"),
        (counted_loop, counted_loop.__code__.co_firstlineno + 2, "whose length depends"),
        (median_speed, median_speed.__code__.co_firstlineno + 1, "a function that branches"),
        (through_a_helper, masked.__code__.co_firstlineno + 1, "picks by a mask"),
    ],
)
def test_a_term_that_cannot_be_traced_is_named_with_its_line(function, line, cause):
    task = load_task("go2-walk")
    task.rewards["own"] = Reward(function, 1.0)
    with pytest.raises(
        NoGradientError, match=rf"'reward/own', at .*test_gradients.py:{line}, .*{cause}"
    ):
        analyse(task, Assets())


def waits(env):
    while within(env, 1.0) > 0:
        env.command[0] += 0.1


def stiffens(env):
    env.kp_scale[0] = 1 + env.action[0] ** 2


def test_only_what_the_gradient_passes_through_must_be_traced():
    task = load_task("go2-walk")
    task.events["waits"] = Event(waits, on="step")
    task.rewards["touches"] = Reward(costs.contacts, -1.0, bodies=np.arange(3))
    assert analyse(task, Assets()).constant_rewards() == ["touches"]
    task.events["stiffens"] = Event(stiffens, on="action")
    with pytest.raises(NoGradientError, match=r"sets env\.kp_scale from the state or the action"):
        analyse(task, Assets())


@pytest.mark.parametrize("name", ["g1-track", "g1-walk-rough", "go2-getup", "go2-walk-robust"])
def test_every_built_in_term_can_be_traced(name):
    task = load_task(name)
    if task.motion:
        task.motion.files = ("squat",)
    if name == "go2-walk-robust":  # These are in no task.
        task.rewards |= {
            "air_time": Reward(feet.air_time, 1.0),
            "swing_height": Reward(feet.swing_height, 1.0),
            "ground": Reward(contacts.ground_contacts, 1.0, bodies=np.arange(3)),
            "itself": Reward(contacts.self_collisions, 1.0),
        }
        task.observations["feet"] = Observation(contacts.feet_on_ground)
    analysis = analyse(task, Assets())
    assert len(analysis.constant_rewards()) < len(task.rewards) / 2
