"""Fits a robot's joints to a log of the real one, which was recorded with its base fixed."""
