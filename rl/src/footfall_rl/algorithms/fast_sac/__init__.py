"""FastSAC: soft actor-critic with layer-normalised networks and averaged categorical critics."""
