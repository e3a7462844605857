"""Robots, tasks and the vectorised environment of Footfall."""
