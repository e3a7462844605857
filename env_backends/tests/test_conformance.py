import pytest

from footfall_env_backends.conformance import CHECKS, Subject
from footfall_env_backends.conformance.motors import CHECKED_FEATURES
from footfall_env_backends.conformance.rig import strict_subject
from footfall_env_core.backend import EngineOptions

engines = pytest.mark.engines


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(("mujoco", EngineOptions()), id="mujoco"),
        pytest.param(("lockstep", EngineOptions()), id="lockstep"),
        pytest.param(("mujoco", EngineOptions(worker=True)), id="worker"),
        pytest.param(("motrix", EngineOptions()), id="motrix", marks=engines),
        pytest.param(("mjwarp", EngineOptions(graph="on")), id="mjwarp", marks=engines),
        pytest.param(("newton", EngineOptions(graph="on")), id="newton", marks=engines),
        pytest.param(("genesis", EngineOptions()), id="genesis", marks=engines),
        pytest.param(("physx", EngineOptions()), id="physx", marks=engines),
    ],
)
def subject(request):
    with strict_subject(*request.param) as subject:
        yield subject


@pytest.mark.parametrize("check", CHECKS)
def test_conformance(subject, check):
    check(subject)


@pytest.mark.parametrize("check", [c for c in CHECKS if c.__module__.endswith(".parameters")])
def test_the_suite_fails_a_backend_that_ignores_parameters(plugin, check):
    with Subject("forgetful") as subject, pytest.raises(AssertionError):
        check(subject)


@pytest.mark.parametrize("check", CHECKED_FEATURES)
def test_a_motor_check_fails_a_false_claim_and_passes_an_honest_gap(plugin, check):
    with Subject("ideal_motors") as subject, pytest.raises(AssertionError):
        check(subject)
    with Subject("motorless") as subject:
        check(subject)
