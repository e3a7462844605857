"""The training loop, and the collectors that feed it."""
