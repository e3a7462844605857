import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from footfall_env_core import InputError
from footfall_env_core.errors import RunError
from footfall_env_core.term import Hook, hook_state


@hook_state(level=0, episodes=np.zeros(2, int))
def curriculum(batch, rise=0.5):
    if batch.truncated.any():
        batch.state.level += rise
        batch.state.episodes[0] += batch.truncated.sum()
        batch.set("rewards.gait.weight", 3 + batch.state.level)
        batch.set("events.command.limits", (0, 0, batch.state.level))
    return {"level": batch.state.level, "drawn": batch.rng.random(), "steps": batch.steps}


def test_a_hook_changes_weights_and_parameters_and_logs(make_env, quiet_task, roll):
    quiet_task.episode_s = 0.04
    plain = roll(make_env(quiet_task), 2)
    quiet_task.hooks["curriculum"] = Hook(curriculum)
    env = make_env(quiet_task, overrides={"hooks.curriculum.rise": 0.25})
    results = roll(env, 4)
    assert [result.log["metric/level"] for result in results] == [0, 0.25, 0.25, 0.5]
    assert results[1].log["reward/gait"] == plain[1].log["reward/gait"]
    assert not env.records["command"][:, :2].any()
    assert 0 < np.abs(env.records["command"][:, 2]).max() <= 0.5
    assert env.task.rewards["gait"].weight == 3


def reweigh(batch):
    batch.set("rewards.gait.weight", 2 * batch.get("rewards.gait.weight"))
    batch.set("rewards.track_velocity.std", 0.1)
    return batch.values["reward/gait"].mean()


def test_a_change_counts_from_the_next_step(make_env, quiet_task, roll):
    plain = roll(make_env(quiet_task), 3)
    quiet_task.hooks["reweigh"] = Hook(reweigh)
    results = roll(make_env(quiet_task), 3)
    for factor, ours, usual in zip((1, 2, 4), results, plain, strict=True):
        assert ours.log["reward/gait"] == pytest.approx(factor * usual.log["reward/gait"])
        assert ours.log["metric/reweigh"] == pytest.approx(ours.log["reward/gait"])
    assert results[1].log["reward/track_velocity"] < plain[1].log["reward/track_velocity"]


def test_state_and_changes_are_saved(make_env, quiet_task, roll):
    quiet_task.hooks["curriculum"], quiet_task.episode_s = Hook(curriculum), 0.06
    env, other = make_env(quiet_task), make_env(quiet_task, seed=1)
    start, first = env.state_dict(), roll(env, 4)
    other.load_state_dict(env.state_dict())
    assert [r.log for r in roll(env, 4)] == [r.log for r in roll(other, 4)]
    assert other.state_dict()["fields"]["hook/curriculum/episodes"].tolist() == [8, 0]
    env.load_state_dict(start)  # Going back undoes the changes.
    assert [r.log for r in roll(env, 4)] == [r.log for r in first]
    assert len({r.log["metric/drawn"] for r in first}) == 4


def weaken(batch, robot):
    batch.envs.kp_scale[0] = 0.01
    batch.envs.friction[1] = robot.standing_height


def test_a_hooks_physical_parameters_reach_the_engine(make_env, quiet_task):
    quiet_task.hooks["weaken"], quiet_task.terminations = Hook(weaken), {}
    env = make_env(quiet_task)
    for _ in range(25):
        env.step(np.zeros((4, 12)))
    assert_array_equal(env.records["base_height"] < 0.15, [True, False, False, False])
    assert_allclose(env.parameters().friction[1], env.scene.standing_qpos[2])


def test_hooks_are_off_in_evaluation(make_env, quiet_task, roll):
    quiet_task.hooks["reweigh"] = Hook(reweigh)
    assert "metric/reweigh" not in roll(make_env(quiet_task.for_evaluation()), 1)[0].log


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda batch: batch.set("rewards.gate.weight", 1), "Did you mean 'rewards.gait.weight'"),
        (lambda batch: batch.set("physics.dt", 0.001), "cannot set physics.dt"),
        (lambda batch: batch.set("rewards.track_velocity.std", -1), "> 0"),
        (lambda batch: batch.envs.qvel.fill(0), "read-only"),
        (lambda batch: setattr(batch.state, "level", 1), "unknown state 'level'"),
        (lambda batch: batch.envs.qpos, "only a number"),
    ],
)
def test_a_mistake_names_the_hook(make_env, quiet_task, roll, function, message):
    quiet_task.hooks["mine"] = Hook(function)
    with pytest.raises((InputError, RunError), match=f"hook 'mine'.*{message}"):
        roll(make_env(quiet_task), 1)
