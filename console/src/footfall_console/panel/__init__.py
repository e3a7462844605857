"""What the panel looks like: pure functions from the state of a run to styled lines."""
