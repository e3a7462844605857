"""Turns terms into machine code, and runs them over all envs."""

import os


def terms_are_compiled() -> bool:
    """FOOTFALL_DEBUG_TERMS makes them run as plain Python."""
    return os.environ.get("FOOTFALL_DEBUG_TERMS", "0") in ("", "0")
