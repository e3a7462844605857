"""Learners, runners, checkpoints and evaluation for Footfall."""
