"""The actor and the critic in machine code, with an env in each lane."""

from footfall_env_core.backend import Kernel

NETWORKS = Kernel("the policy", __name__, "routines")
