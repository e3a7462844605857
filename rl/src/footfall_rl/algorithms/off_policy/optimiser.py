"""SOAP with the weight decay that FastSAC and FastTD3 use."""

from collections.abc import Iterable

from torch import nn

from footfall_rl.nn.soap import Soap
from footfall_rl.training.distributed import ProcessGroup


class DecayingSoap(Soap):
    """The decay is apart from the gradient, as in AdamW."""

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        process_group: ProcessGroup,
        rate: float,
        weight_decay: float,
    ) -> None:
        super().__init__(parameters, process_group, rate)
        self._decay = weight_decay

    def step(self) -> None:
        if self._decay:
            self.weights *= 1 - self.rate * self._decay
        super().step()
