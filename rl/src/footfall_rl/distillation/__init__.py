"""Gives a student run its teacher: the observations, and the stored copy."""
