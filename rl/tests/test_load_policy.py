from pathlib import Path

import numpy as np
import pytest
import torch

import footfall_rl
from footfall_env_core import InputError, load_task, make
from footfall_rl.runs.policy import load_policy

INCLUDED = Path(footfall_rl.__file__).with_name("pretrained") / "go2-walk"


@pytest.fixture(scope="module")
def policy():
    return load_policy(str(INCLUDED))


def test_the_included_policy_walks(policy):
    with make(load_task("go2-walk").for_evaluation(), num_envs=4, threads=1) as env:
        obs, errors = env.reset(), []
        for _ in range(75):
            obs = env.step(policy(obs)).obs
            errors.append(env.term_values()["metric/velocity_error"])
    assert np.mean(errors[50:]) < 0.2


def test_it_takes_a_dict_an_array_or_a_row(policy):
    obs = np.random.default_rng(0).normal(size=(3, 47))
    actions = policy({"actor": obs, "critic": None})
    assert (actions.shape, actions.dtype) == ((3, 12), np.float32)
    # The same order on both sides: on two threads, torch rounds a row by its place in the batch.
    view = obs.astype(np.float32)[::-1]
    np.testing.assert_array_equal(policy(view), policy({"actor": obs[[2, 1, 0]]}))
    np.testing.assert_allclose([policy(row.tolist()) for row in obs], actions, atol=1e-4)


@pytest.mark.parametrize(
    ("obs", "message"),
    [
        (np.zeros((3, 62)), r"shape \(envs, 47\), and was given \(3, 62\).*ang_vel 3, gravity 3"),
        (np.zeros((1, 3, 47)), r"was given \(1, 3, 47\)"),
        ({"critic": 0}, r"reads the group 'actor', and was given \['critic'\]"),
        (object(), "After a step, pass result.obs"),
    ],
)
def test_wrong_observations_are_named(policy, obs, message):
    with pytest.raises(InputError, match=message):
        policy(obs)


def test_loading_builds_no_env_and_draws_no_random_numbers(algo, run, monkeypatch):
    assert run.train("--steps", 48, algo=algo) == 0
    monkeypatch.delattr("footfall_rl.spec.build_env")
    before = torch.get_rng_state()
    assert load_policy(run.folder)(np.ones((2, 47))).any()
    assert torch.equal(torch.get_rng_state(), before)


def test_a_folder_that_is_no_run_is_named(tmp_path):
    with pytest.raises(InputError, match="is not a run folder"):
        load_policy(tmp_path)
