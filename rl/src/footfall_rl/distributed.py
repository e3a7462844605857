"""The ranks of a distributed job. A lone process is a group of one, where nothing is sent."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from footfall_env_core.errors import RunError, first_line
from footfall_rl.machine import ranks


class ProcessGroup:
    def __init__(self, rank: int = 0, size: int = 1) -> None:
        self.rank, self.size = rank, size

    @property
    def is_leader(self) -> bool:
        return self.rank == 0

    def mean(self, tensor: Tensor) -> Tensor:
        """Average over ranks, in place."""
        self._exchange(dist.all_reduce, tensor)
        return tensor.div_(self.size) if self.size > 1 else tensor

    def max(self, tensor: Tensor) -> Tensor:
        self._exchange(dist.all_reduce, tensor, dist.ReduceOp.MAX)
        return tensor

    def highest(self, value: int) -> int:
        return value if self.size == 1 else int(self.max(torch.tensor(value)))

    def lowest(self, value: int) -> int:
        return -self.highest(-value)

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value, on the leader."""
        values = [value] * self.size
        self._exchange(dist.gather_object, value, values if self.is_leader else None)
        return values

    def broadcast(self, value: Any) -> Any:
        """The leader's value, on every rank."""
        values = [value]
        self._exchange(dist.broadcast_object_list, values, device=torch.device("cpu"))
        return values[0]

    def _exchange(self, collective: Callable[..., object], *arguments: Any, **options: Any) -> None:
        try:
            if self.size > 1:
                collective(*arguments, **options)
        except RuntimeError as error:
            cause = first_line(error)
            raise RunError(f"rank {self.rank} lost contact with another rank: {cause}") from error


@contextmanager
def join_group(device: torch.device, timeout_s: float) -> Iterator[ProcessGroup]:
    """The group that `torchrun` set up, if any."""
    size = ranks.in_job()
    if size == 1:
        yield ProcessGroup()
        return
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, timeout=timedelta(seconds=timeout_s))
    try:
        yield ProcessGroup(dist.get_rank(), size)
    finally:
        dist.destroy_process_group()
