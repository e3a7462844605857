"""The collector's side of async mode."""

import pickle
import traceback
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Any

import torch

from footfall_env_core.env.assets import Assets
from footfall_env_core.errors import InputError
from footfall_env_core.system.progress import reporting_to
from footfall_env_core.system.shared_memory import attach
from footfall_rl.algorithms import load_algorithm
from footfall_rl.runs.snapshot.stored import open_snapshot
from footfall_rl.training.async_mode import messages
from footfall_rl.training.async_mode.shared_memory import Exchange
from footfall_rl.training.collector import LocalCollector


@dataclass(frozen=True)
class Assignment:
    # The task is rebuilt from these two, since its terms need not pickle.
    settings: dict[str, Any]
    snapshot: Path
    assets: Assets
    seed: int
    threads: int
    first_step: int
    state: dict[str, Any] | None


def serve(connection: Any, assignment: Assignment) -> None:
    def send(message: object) -> None:
        # Not `connection.send`, through which torch would put tensors in shared segments.
        connection.send_bytes(pickle.dumps(message))

    phases: list[str | None] = [None]

    @contextmanager
    def announce(text: str) -> Iterator[None]:
        phases.append(text)
        send(messages.PhaseChanged(text))
        yield
        phases.pop()
        send(messages.PhaseChanged(phases[-1]))

    warnings.showwarning = lambda message, *_, **__: send(messages.Warned(str(message)))
    try:
        with reporting_to(announce):
            _collect(connection, send, assignment)
    except Exception as error:
        cause = str(error)
        if not hasattr(error, "exit_status"):  # It was not written for users.
            frame = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"{type(error).__name__}: {error} ({frame.filename}:{frame.lineno})"
        with suppress(OSError):
            send(messages.Failed(cause, isinstance(error, InputError)))


def _collect(connection: Any, send: Any, assignment: Assignment) -> None:
    config = open_snapshot(assignment.snapshot, assignment.settings)
    config = replace(config, assets=assignment.assets)
    # It acts on the CPU. A second process on the GPU would only take turns with the learner.
    device, step = torch.device("cpu"), assignment.first_step
    seed, threads, state = assignment.seed, assignment.threads, assignment.state
    torch.set_num_threads(threads)
    torch.manual_seed(seed)
    collector = LocalCollector(
        config, seed=seed, threads=threads, device=device, first_step=step, state=state
    )
    if state is not None and "rng" in state:
        torch.set_rng_state(state["rng"])
    with closing(collector):
        actor = load_algorithm(config.algo).Actor(config.learner, collector.handshake.spec)
        collector.publish(actor, changed=True)
        send(collector.handshake)
        exchange: Exchange | None = None
        learned, last_step_at = step, perf_counter()
        allowed = step  # the first step that may not be taken yet
        while True:
            while step >= allowed or connection.poll():
                with collector.perf.scope("wait"):
                    message = connection.recv()
                match message:
                    case messages.Attach(handle, shapes):
                        exchange, last_step_at = Exchange(shapes, attach(handle)), perf_counter()
                        collector.take_timings()
                    case messages.Learned(learned, buffer) if exchange is not None:
                        allowed = learned + exchange.shapes.slots
                        if buffer is not None:
                            with collector.perf.scope("load_weights"):
                                exchange.read_weights(buffer, actor)
                            send(messages.BufferFreed(buffer))
                    case messages.SendState():
                        state = collector.state_dict() | {"rng": torch.get_rng_state()}
                        send(messages.State(state))
                    case messages.Finish():
                        return
            assert exchange is not None
            taken = collector.next_step()
            with collector.perf.scope("pack"):
                exchange.slot(step).copy_(taken.rows)
            wall_ms, last_step_at = 1e3 * (perf_counter() - last_step_at), perf_counter()
            timings = collector.take_timings() | {"wall": wall_ms}
            send(messages.Stepped(taken.log, timings, step - learned))
            step += 1
