import numpy as np
import pytest

from footfall_env_core import InputError
from footfall_env_core.term import Hook
from footfall_env_core.terms import curricula


def stand(env, steps):
    return [env.step(np.zeros((env.num_envs, 12))).log for _ in range(steps)]


def test_a_ramp_ends_at_the_weight_that_the_flags_give_and_resumes_midway(make_env, quiet_task):
    weight = {"rewards.posture.weight": 3.0}
    whole = stand(make_env(quiet_task, overrides=weight), 9)
    quiet_task.hooks["share"] = Hook(
        curricula.ramp, settings=tuple(weight), after_steps=2, over_steps=4, first_share=0.2
    )
    first, second = (make_env(quiet_task, overrides=weight) for _ in range(2))
    ramped = stand(first, 4)
    second.load_state_dict(first.state_dict())
    ramped += stand(second, 5)
    shares = [0.2, 0.2, 0.4, 0.6, 0.8, 1, 1, 1, 1]
    assert [log["metric/share"] for log in ramped] == pytest.approx(shares)
    # A hook runs after its step is scored.
    earned = [a["reward/posture"] / b["reward/posture"] for a, b in zip(ramped, whole, strict=True)]
    assert earned[1:] == pytest.approx(shares[:-1])


@pytest.mark.parametrize(
    ("path", "message"),
    [("rewards.postur.weight", "Did you mean"), ("rewards.posture.enabled", "not a number")],
)
def test_a_ramp_names_a_setting_that_it_cannot_scale(make_env, quiet_task, path, message):
    quiet_task.hooks["share"] = Hook(curricula.ramp, settings=(path,), over_steps=4)
    with pytest.raises(InputError, match=message):
        stand(make_env(quiet_task), 1)


@pytest.mark.parametrize(("tolerance", "last_share"), [(0.001, 0.1), (1.0, 1.0)])
def test_commands_widen_only_while_they_are_followed(make_env, quiet_task, tolerance, last_share):
    quiet_task.events["command"].parameters["hold_s"] = (0.1, 0.1)
    quiet_task.hooks["share"] = Hook(
        curricula.widen_commands, first_share=0.1, share_per_s=2.0, tolerance=tolerance
    )
    env = make_env(quiet_task, num_envs=32)
    stand(env, 1)
    assert 0.05 < np.abs(env.records["command"][:, 0]).max() <= 0.11
    assert stand(env, 150)[-1]["metric/share"] == pytest.approx(last_share)
    assert np.abs(env.records["command"][:, 0]).max() == pytest.approx(1.0 * last_share, rel=0.1)
