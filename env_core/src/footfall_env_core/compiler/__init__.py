"""Turns terms into machine code, and runs them over all envs."""
