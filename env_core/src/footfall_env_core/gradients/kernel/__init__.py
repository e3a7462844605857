"""The machine code of a window, which is the same for every task and robot."""

from footfall_env_core.backend import Kernel

WINDOW = Kernel("the gradients of terms", __name__, "routines")
