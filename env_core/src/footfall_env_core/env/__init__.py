"""Runs a task on a backend, as a batch of envs."""
