"""The checks that every backend must pass. Each takes a `Subject` and raises if it fails.

@pytest.fixture(scope="module")
def subject():
    with Subject("my_engine") as subject:
        yield subject

@pytest.mark.parametrize("check", CHECKS)
def test_conformance(subject, check):
    check(subject)
"""

import inspect
from collections.abc import Callable

from footfall_env_backends.conformance import (
    contacts,
    ground_forces,
    motion,
    motors,
    parameters,
    recovery,
    scene_features,
)
from footfall_env_backends.conformance.rig import Subject

CHECKS: list[Callable[[Subject], None]] = [
    function
    for module in (motion, contacts, ground_forces, parameters, motors, recovery, scene_features)
    for name, function in vars(module).items()
    if inspect.isfunction(function) and name.startswith("check_")
]

__all__ = ["CHECKS", "Subject"]
