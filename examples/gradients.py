"""Teach Go2 to walk by backpropagating through the physics: gradients.py [WINDOWS]"""

import sys

import torch
from torch import nn

import footfall_env_core

WINDOW, GAMMA = 16, 0.9

torch.manual_seed(0)
torch.set_num_threads(1)
env = footfall_env_core.make("go2-walk", "lockstep", num_envs=64, overrides={"reward_floor": None})
env = footfall_env_core.DifferentiableEnv(env, window=WINDOW)
width = env.spec.width("actor")
policy = nn.Sequential(nn.Linear(width, 128), nn.ELU(), nn.Linear(128, env.num_actions))
nn.init.zeros_(policy[-1].weight)
optimiser = torch.optim.Adam(policy.parameters(), lr=3e-3, betas=(0.7, 0.95))
# Joint speeds are some ten times as large as the other observations.
scale = torch.cat(
    [
        torch.full((size,), 0.1 if name == "joint_vel" else 1.0)
        for name, size in env.spec.observations["actor"].items()
    ]
)

obs = env.reset()
for window in range(int(sys.argv[1]) if sys.argv[1:] else 600):
    total, error = 0.0, 0.0
    for step in range(WINDOW):
        result = env.step(policy(obs["actor"] * scale))
        obs = result.obs
        total = total + GAMMA**step * result.reward.mean()
        error += result.log["metric/velocity_error"] / WINDOW
    optimiser.zero_grad()
    (-total).backward()  # through the rewards, the physics, the observations and the policy
    nn.utils.clip_grad_norm_(policy.parameters(), 1.0)
    optimiser.step()
    obs = env.detach()
    if window % 50 == 49:
        print(f"window {window + 1}: return {total.item():.3f}, velocity error {error:.2f} m/s")
env.close()
