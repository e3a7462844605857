"""Terms that were written as for Isaac Lab."""

import numpy as np
import pytest

from footfall_env_core.term import Reward

torch = np  # Only the name is recognised, and this package's tests run without torch.


def column_of_a_batch(env):
    return env.lin_vel_b[:, 1]


def column_of_each_body(env):
    return env.body_pos_w[:, :, 2].sum()


def sum_over_axis(env):
    return np.sum(np.square(env.joint_vel), axis=1)


def sum_over_dim(env):
    return env.joint_vel.sum(dim=-1)


def with_torch(env):
    return torch.norm(env.joint_vel)


def from_the_scene(env):
    return env.scene["robot"].data.root_lin_vel_b[2]


def from_a_manager(env):
    return env.command_manager.get_command("twist")[0]


def past_the_end(env):
    return env.body_pos_w[:, 7].sum()


def failure_of(function, make_env, task):
    task.rewards["mine"] = Reward(function, 1.0)
    with pytest.raises(Exception) as caught:  # noqa: PT011
        make_env(task).step(np.zeros((4, 12)))
    return " ".join([str(caught.value), *getattr(caught.value, "__notes__", ())])


@pytest.mark.parametrize("is_plain", ["0", "1"])
@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (column_of_a_batch, "Write `env.lin_vel_b[1]`"),
        (column_of_each_body, "leave out the first `:`"),
        (sum_over_axis, "with no `axis=1`"),
        (sum_over_dim, "with no `axis=1` or `dim=1`"),
        (with_torch, "uses NumPy and `math`"),
        (from_the_scene, "There is no `env.scene`"),
        (from_a_manager, "The command is `env.command`"),
    ],
)
def test_a_habit_is_named(function, advice, is_plain, make_env, quiet_task, monkeypatch):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", is_plain)
    assert advice in failure_of(function, make_env, quiet_task)


def test_another_mistake_is_not_blamed_on_a_habit(make_env, quiet_task):
    message = failure_of(past_the_end, make_env, quiet_task)
    assert "out of bounds" in message
    assert "batch" not in message
