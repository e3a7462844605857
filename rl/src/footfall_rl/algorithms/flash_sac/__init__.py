"""FlashSAC: soft actor-critic with bounded weights, scaled rewards and noise held over steps."""
