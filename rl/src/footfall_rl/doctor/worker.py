"""The process that checks one subject: `python -m footfall_rl.doctor.worker SUBJECT DEVICE`.

Like the engines' conformance, it prints the names of its checks, and then each one's outcome.
"""

import os
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from functools import partial

import msgspec

from footfall_rl.doctor.outcomes import attempt
from footfall_rl.doctor.subjects import LEARNERS, RANKS
from footfall_rl.machine.ranks import is_leader
from footfall_rl.machine.torch_loading import load_torch

_RANK_TIMEOUT_S = 90.0


def main(subject: str, requested: str) -> None:
    load_torch()
    import torch

    from footfall_rl.distributed import join_group
    from footfall_rl.doctor import learners
    from footfall_rl.machine.placement import place_learner

    torch.set_num_threads(1)
    if subject == RANKS:
        device = place_learner(torch.device(requested).type).device
        with join_group(device, _RANK_TIMEOUT_S) as group:
            _run({algo: partial(learners.ranks_agree, algo, device, group) for algo in LEARNERS})
        return
    device = place_learner(requested).device
    checks = {
        "against the CPU": learners.against_the_cpu,
        "captured against eager": learners.captured_against_eager,
        "checkpoint between devices": learners.checkpoint_between_devices,
        "a short run": learners.short_run,
        "published sizes": learners.published_sizes,
    }
    _run({name: partial(check, subject, device) for name, check in checks.items()})


def _run(checks: Mapping[str, Callable[[], str]]) -> None:
    def send(message: object) -> None:
        if is_leader():
            os.write(sys.stdout.fileno(), msgspec.json.encode(message) + b"\n")

    send({"checks": list(checks)})
    for name, check in checks.items():
        with redirect_stdout(sys.stderr):
            outcome = attempt(name, check)
        send(outcome)


if __name__ == "__main__":
    main(*sys.argv[1:])
