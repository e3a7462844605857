"""A small language for code in which every number is a SIMD register, with an env in each lane.

Python runs such code once, and each operation writes LLVM instructions. So a Python `if` or `for`
is decided while compiling, and `when` and `loop` are the branches and loops of the running code.
Vectors and matrices are NumPy arrays of `Lanes`.

Nothing is reordered or approximated, so a lane's result does not depend on the register's width.
"""

from footfall_env_core.lanes.flow import (
    Variable,
    each,
    either,
    loop,
    repeat,
    when,
)
from footfall_env_core.lanes.reverse import pull_back
from footfall_env_core.lanes.values import (
    Index,
    Lanes,
    Mask,
    Number,
    Vector,
    clip,
    constant,
    exp,
    floor,
    maximum,
    minimum,
    nearest_integer,
    sqrt,
    vector,
    where,
)

__all__ = [
    "Index",
    "Lanes",
    "Mask",
    "Number",
    "Variable",
    "Vector",
    "clip",
    "constant",
    "each",
    "either",
    "exp",
    "floor",
    "loop",
    "maximum",
    "minimum",
    "nearest_integer",
    "pull_back",
    "repeat",
    "sqrt",
    "vector",
    "when",
    "where",
]
