"""The physics. Start at `step`."""
