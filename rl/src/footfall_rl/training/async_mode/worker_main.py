"""The entry point of the collector's process."""

import pickle
from typing import Any

from footfall_rl.machine.torch_loading import load_torch


def main(connection: Any) -> None:
    # Read before the slow imports, since the learner waits until a large message has been taken.
    assignment = connection.recv_bytes()
    load_torch()
    from footfall_rl.training.async_mode import worker

    worker.serve(connection, pickle.loads(assignment))
