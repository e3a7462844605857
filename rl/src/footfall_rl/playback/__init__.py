"""Shows a trained policy, in a browser or as a video."""
