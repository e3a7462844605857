"""Tells Footfall's own terms, hooks and tasks from a user's."""


def is_built_in(function: object) -> bool:
    """Whether this package defines the function."""
    return str(getattr(function, "__module__", "")).startswith("footfall_env_core.")
