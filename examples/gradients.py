"""Teach Go2 to walk by backpropagating through the physics: `uv run examples/gradients.py`."""

import torch
from torch import nn

import footfall_env_core

WINDOW = 16
SCALES = {"joint_vel": 0.1, "last_action": 0.3, "ang_vel": 0.5}  # The other observations get 2.

torch.manual_seed(0)
torch.set_num_threads(1)
# A reward that the floor has raised would have no gradient.
env = footfall_env_core.make("walk", "lockstep", num_envs=32, overrides={"reward_floor": None})
env = footfall_env_core.DifferentiableEnv(env, window=WINDOW)
widths = env.spec.observations["actor"]
scale = torch.cat([torch.full((widths[name],), SCALES.get(name, 2.0)) for name in widths])
policy = nn.Sequential(nn.Linear(len(scale), 128), nn.ReLU(), nn.Linear(128, env.num_actions))
nn.init.zeros_(policy[-1].weight)
optimiser = torch.optim.Adam(policy.parameters(), lr=6e-3, betas=(0.7, 0.95))

obs, errors = env.reset(), []
for window in range(1, 901):
    total = 0.0
    for _ in range(WINDOW):
        result = env.step(policy(obs["actor"] * scale))
        obs, total = result.obs, total + result.reward.mean()
        errors.append(result.log["metric/velocity_error"])
    optimiser.zero_grad()
    (-total).backward()  # through the rewards, the physics, the observations and the policy
    nn.utils.clip_grad_norm_(policy.parameters(), 1.0)
    optimiser.step()
    obs = env.detach()
    if window % 100 == 0:
        print(f"window {window}: velocity error {sum(errors) / len(errors):.2f} m/s")
        errors.clear()
env.close()
