"""Gives a student run its teacher: the checks, the observations and the stored copy."""
