"""Stored runs: their folders, checkpoints, policies and scores."""
