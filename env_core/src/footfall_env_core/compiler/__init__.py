"""Turns terms into machine code, and runs them over all envs."""

import os


def terms_are_compiled() -> bool:
    """False if FOOTFALL_DEBUG_TERMS asks for terms to run as plain Python."""
    return os.environ.get("FOOTFALL_DEBUG_TERMS", "0") in ("", "0")
