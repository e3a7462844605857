"""Keeping the panel on a real terminal: modes, keys, signals and stray output."""
