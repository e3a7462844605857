"""How far off-policy actions reach, and what their noise and entropy settings come to."""

import dataclasses
import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from footfall_env_core import load_task
from footfall_env_core.env.plan import Plan
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_rl.algorithms import load_algorithm
from footfall_rl.algorithms.base import Problem
from footfall_rl.distributed import ProcessGroup
from footfall_rl.resolve import Request, read_settings
from footfall_rl.storage.replay import Batch

off_policy = pytest.mark.parametrize("algo", ["fast_sac", "flash_sac", "fast_td3"])


@pytest.fixture(scope="module")
def plan():
    task = load_task("g1-track")
    return Plan(task, build_scene(load_robot(task.robot), task.physics))


def tracking_settings(algo, preset="gpu", **changes):
    config = read_settings(Request(flags={"task": "g1-track", "algo": algo, "preset": preset}))
    return dataclasses.replace(config.learner, replay_steps=1, **changes)


def build_learner(settings, algo, spec):
    problem = Problem(spec, 1, torch.device("cpu"), ProcessGroup())
    return load_algorithm(algo).Learner(settings, problem)


@torch.no_grad()
def action_at(output, actor, spec):
    """The mean action when every output of the network is `output`."""
    head = [layer for layer in actor.modules() if isinstance(layer, torch.nn.Linear)][-1]
    head.weight.zero_()
    head.bias.fill_(output)
    return actor(torch.zeros(1, spec.width("actor")))[0]


@off_policy
@pytest.mark.parametrize("preset", ["cpu", "gpu"])
def test_tracking_actions_reach_each_joints_farther_limit(plan, algo, preset):
    actor = load_algorithm(algo).Actor(tracking_settings(algo, preset), plan.spec)
    low, high = (plan.robot[0]["joint_limits"] - plan.robot[0]["default_pose"][:, None]).T
    for side in (-1, 1):
        reach = action_at(side * 1e3, actor, plan.spec).numpy() * plan.action_scale
        np.testing.assert_allclose(reach, side * np.maximum(-low, high), rtol=1e-5)


@off_policy
def test_an_action_range_narrows_the_reach(plan, algo):
    actor = load_algorithm(algo).Actor(tracking_settings(algo, action_range=1.5), plan.spec)
    expected = torch.full((29,), 1.5)
    if algo == "fast_sac":  # The others leave it to the env to clip a range that a joint lacks.
        expected = expected.minimum(torch.tensor(plan.spec.action_limit))
    assert_close(action_at(0.5, actor, plan.spec), expected * math.tanh(0.5))


@pytest.mark.parametrize("algo", ["flash_sac", "fast_td3"])
@pytest.mark.parametrize("step", [0, 10**6], ids=["warm-up", "later"])
def test_a_far_limit_widens_neither_small_actions_nor_noise(spec, algo, step):
    spec = dataclasses.replace(spec, action_limit=(2.0, 22.0))
    narrow = {"exploration_std": (0.1, 0.1)} if algo == "fast_td3" else {}
    settings, classes = tracking_settings(algo, **narrow), load_algorithm(algo)
    torch.manual_seed(0)
    actor, explorer = classes.Actor(settings, spec), classes.Explorer(settings, spec, 10_000)
    slope = {"flash_sac": 0.25, "fast_td3": 2.0}[algo]
    assert (action_at(0.01, actor, spec) / 0.01).tolist() == pytest.approx([slope] * 2, rel=1e-3)
    near, far = explorer.act(actor, torch.zeros(10_000, 2), None, step).action.std(0).tolist()
    assert far == pytest.approx(near, rel=0.05)


def test_flash_sac_starts_near_the_default_pose_and_learns_how_far_to_stretch(plan):
    torch.manual_seed(0)
    learner = build_learner(
        tracking_settings("flash_sac", precision="fp32"), "flash_sac", plan.spec
    )
    obs, privileged = (torch.randn(64, plan.spec.width(group)) for group in ("actor", "critic"))
    action, stretch = learner.actor(obs).detach(), learner.actor.log_stretch.detach().clone()
    assert action.std() < 0.3
    batch = Batch(obs, privileged, action, torch.ones(64), torch.ones(64), obs, privileged)
    learner.update(batch, with_actor=True)
    assert (learner.actor.log_stretch != stretch).all()


def test_flash_sac_aims_for_the_same_noise_whatever_the_limits(spec):
    spec = dataclasses.replace(spec, action_limit=(2.0, 22.0))
    learner = build_learner(tracking_settings("flash_sac"), "flash_sac", spec)
    # A standard deviation of 0.15 of a range of 2, as a share of each limit.
    entropy = torch.distributions.Normal(0, 0.3 / torch.tensor([2.0, 22.0])).entropy().sum()
    assert learner.temperature.loss(entropy).item() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(("changes", "per_joint"), [({}, 0.56), ({"entropy_unit": "action"}, -0.5)])
def test_fast_sac_tracks_with_the_published_entropy_in_radians(plan, changes, per_joint):
    settings = tracking_settings("fast_sac", **changes)
    temperature = build_learner(settings, "fast_sac", plan.spec).temperature
    target = -temperature.loss(torch.zeros(())) / temperature.alpha
    assert target.item() / 29 == pytest.approx(per_joint, abs=0.005)
