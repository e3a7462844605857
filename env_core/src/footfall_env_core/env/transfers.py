"""Moves several tensors between the host and a device in one pinned copy, without waiting."""

from collections.abc import Sequence

import torch
from torch import Tensor

_ALIGNMENT = 16  # bytes, as vectorised kernels expect


def upload(tensors: Sequence[Tensor], device: torch.device) -> list[Tensor]:
    """Copy the tensors to `device`. The originals may be changed as soon as this returns."""
    sizes = [-(-each.nbytes // _ALIGNMENT) * _ALIGNMENT for each in tensors]
    # torch reuses a pinned block only once the copy from it has ended.
    staging = torch.empty(sum(sizes), dtype=torch.uint8, pin_memory=device.type == "cuda")
    for part, source in zip(_carve(staging, sizes, tensors), tensors, strict=True):
        part.copy_(source)
    return _carve(staging.to(device, non_blocking=True), sizes, tensors)


class Download:
    """Starts copying tensors of one type to the host, as they will be after the queued work."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self._shapes, self._device = [each.shape for each in tensors], tensors[0].device
        flat = torch.cat([each.flatten() for each in tensors])
        self._host = flat.to("cpu", non_blocking=True)
        self._has_arrived: torch.cuda.Event | None = None
        if flat.is_cuda:
            # A blocking event sleeps, and so leaves its core to the physics.
            self._has_arrived = torch.cuda.Event(blocking=True)
            self._has_arrived.record(torch.cuda.current_stream(flat.device))

    def result(self) -> list[Tensor]:
        if self._has_arrived is not None:
            with torch.cuda.device(self._device):  # A new thread would open a context on GPU 0.
                self._has_arrived.synchronize()
        parts = torch.split(self._host, [shape.numel() for shape in self._shapes])
        return list(map(Tensor.view, parts, self._shapes))


def _carve(memory: Tensor, sizes: list[int], like: Sequence[Tensor]) -> list[Tensor]:
    return [
        part.view(each.dtype)[: each.numel()].view(each.shape)
        for part, each in zip(torch.split(memory, sizes), like, strict=True)
    ]
