"""Networks, distributions and optimisers that the algorithms share."""

from footfall_rl.nn.gaussian import Gaussian
from footfall_rl.nn.networks import Normaliser, mlp
from footfall_rl.nn.optimiser import Adam

__all__ = ["Adam", "Gaussian", "Normaliser", "mlp"]
