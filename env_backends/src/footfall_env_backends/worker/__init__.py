"""Runs a backend in a process of its own, through shared memory."""
