"""Proximal policy optimisation, with a mirror-symmetric actor."""

from footfall_rl.algorithms.ppo.settings import PPO, PpoSettings

__all__ = ["PPO", "PpoSettings"]
