"""The memory that learner and collector share: a ring of steps, and two copies of the weights.

It holds no locks, so neither side can die holding one. Messages say who may touch what.
"""

import mmap
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from footfall_rl.nn.memory import actor_tensors


class Shapes(NamedTuple):
    slots: int
    num_envs: int
    row_width: int
    weights: int

    @property
    def nbytes(self) -> int:
        return 4 * (self.slots * self.num_envs * self.row_width + 2 * self.weights)


class Exchange:
    def __init__(self, shapes: Shapes, memory: mmap.mmap) -> None:
        self.shapes = shapes
        floats = torch.from_numpy(np.frombuffer(memory, np.float32))
        self._weights = floats[: 2 * shapes.weights].view(2, -1)
        self._ring = floats[2 * shapes.weights :].view(shapes.slots, shapes.num_envs, -1)

    def slot(self, step: int) -> Tensor:
        return self._ring[step % self.shapes.slots]

    def write_weights(self, buffer: int, actor: nn.Module) -> None:
        """Copy the actor's tensors to a buffer. Its counts travel as floats too."""
        self._weights[buffer] = torch.cat([tensor.flatten() for tensor in actor_tensors(actor)])

    def read_weights(self, buffer: int, actor: nn.Module) -> None:
        tensors = actor_tensors(actor)
        parts = torch.split(self._weights[buffer], [tensor.numel() for tensor in tensors])
        for tensor, part in zip(tensors, parts, strict=True):
            tensor.copy_(part.view_as(tensor))
