"""Sends a run's metrics and timings to the console, TensorBoard and W&B."""
