"""Takes a trained policy out of training: export and playback."""
