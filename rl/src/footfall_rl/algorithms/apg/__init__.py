"""Analytic policy gradients: learning from the physics' own derivatives."""

from footfall_rl.algorithms.apg.settings import APG, ApgSettings

__all__ = ["APG", "ApgSettings"]
