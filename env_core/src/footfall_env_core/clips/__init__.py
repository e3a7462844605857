"""Reads, repairs and tabulates motion clips."""
