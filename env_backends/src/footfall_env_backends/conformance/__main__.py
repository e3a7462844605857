"""Runs every check on one backend, and prints each result as a line of JSON.

Standard output has nothing else. The first line, {"checks": [...], "device": ...}, comes before
anything compiles. Each of the others has a `check`, its `status` ("passed", "failed" or "not run"),
a `detail` and its `seconds`. The exit status is 1 if a check failed, and 2, with no JSON, if the
backend or the device cannot be used.
"""

import argparse
import functools
import json
import os
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any
from unittest import SkipTest

from footfall_env_backends.common import devices
from footfall_env_backends.conformance import CHECKS, ground_forces, motors, scenes
from footfall_env_backends.conformance.many_envs import ManyEnvs
from footfall_env_backends.conformance.rig import NUM_ENVS, Subject, strict_subject
from footfall_env_core import registry
from footfall_env_core.backend import ContactSensor, EngineOptions
from footfall_env_core.errors import InputError

Check = Callable[[], str | None]  # It may return a line on what it measured.

# The other checks need Go2 on a plane alone. These go last, so that a run that is cut short has
# spent little time compiling: first G1 on a plane, then a new scene or buffer size for each.
_COMPILE_MORE = (
    *("free_fall", "standing", "heightfield", "self_collision_and_exclusions", "importer_traps"),
    *("ground_forces", "frictionless_self_contacts", "declared_features_act_in_flight"),
    *("declared_shapes_collide", "torque_falls_with_speed", "ground_boxes"),
    "contact_overflow",
)
_LONGEST_DETAIL = 300


def main() -> int:
    parser = argparse.ArgumentParser(f"python -m {__package__}", description=__doc__)
    parser.add_argument("backend")
    parser.add_argument("--device", default="auto", help="auto, cpu or cuda:N")
    parser.add_argument("--num-envs", type=int, default=4096, help="for the two large checks")
    args = parser.parse_args()
    if args.num_envs < NUM_ENVS:
        parser.error(f"--num-envs must be at least {NUM_ENVS}, got {args.num_envs}.")
    if not __debug__:
        parser.error("the checks are assertions, so run without -O or PYTHONOPTIMIZE.")

    # Only results go to standard output. All else that is printed, even natively, goes to stderr.
    results = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    try:
        options, no_graph = _choose_options(args.backend, args.device)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_status
    failed = False
    with strict_subject(args.backend, options) as subject:
        checks = _plan(subject, args.num_envs, no_graph)
        header = {"checks": list(checks), "device": options.device}
        print(json.dumps(header), file=results, flush=True)
        for name, check in checks.items():
            result = {"check": name, **_run(check)}
            print(json.dumps(result), file=results, flush=True)
            failed |= result["status"] == "failed"
    return int(failed)


def _choose_options(backend: str, requested: str) -> tuple[EngineOptions, str | None]:
    """Options that allow no fallback, and the reason if graphs do not apply."""
    registry.require_backend(backend)
    capabilities = registry.backend_capabilities(backend)
    devices.check_options(EngineOptions(requested), capabilities)
    available = capabilities.devices()
    device = devices.choose_device(requested, available)
    if not capabilities.graphs:
        return EngineOptions(device), f"{capabilities.engine} has no graph capture"
    if available[device].startswith(devices.EAGER):
        return EngineOptions(device, "off"), available[device].removeprefix(devices.EAGER)
    return EngineOptions(device, "on"), None


def _plan(subject: Subject, num_envs: int, no_graph: str | None) -> dict[str, Check]:
    def device() -> None:
        # The first line names the device before anything compiles. This holds the engine to it.
        actual = subject.rig(scenes.flat("go2")).backend.execution().device
        assert actual == subject.options.device, f"the engine runs on {actual}"

    def graph_equals_eager() -> str:
        if no_graph:
            raise SkipTest(no_graph)
        return many.check_graph_equals_eager()

    def sensed_ground_forces() -> None:
        ground_forces.check_ground_forces(subject)
        if not isinstance(subject.rig(scenes.flat("go2")).backend, ContactSensor):
            raise SkipTest(f"{subject.capabilities.engine} reports no ground forces")

    def if_declared(check: Callable[[Subject], None]) -> None:
        wanted = motors.CHECKED_FEATURES.get(check)
        if wanted and not any(name in subject.capabilities.features for name in wanted):
            raise SkipTest(f"{subject.capabilities.engine} refuses {', '.join(wanted)}")
        check(subject)

    many = ManyEnvs(subject, num_envs)
    plan: dict[str, Check] = {
        "device": device,
        "many_envs": many.check_many_envs,
        "graph_equals_eager": graph_equals_eager,
    }
    for check in CHECKS:
        plan[check.__name__.removeprefix("check_")] = functools.partial(if_declared, check)
    plan["ground_forces"] = sensed_ground_forces
    last = {name: plan.pop(name) for name in _COMPILE_MORE}
    return plan | last


def _run(check: Check) -> dict[str, Any]:
    start = time.perf_counter()
    try:
        status, detail = "passed", check() or ""
    except SkipTest as reason:
        status, detail = "not run", str(reason)
    except Exception as error:
        traceback.print_exc()
        status, detail = "failed", f"{type(error).__name__}: {error}"
    line = " ".join(detail.split())[:_LONGEST_DETAIL]
    return {"status": status, "detail": line, "seconds": round(time.perf_counter() - start, 3)}


if __name__ == "__main__":
    sys.exit(main())
