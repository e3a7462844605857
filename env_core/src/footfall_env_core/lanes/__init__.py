"""A small language for code in which every number is a SIMD register, with an env in each lane.

Python runs such code once, and each operation writes LLVM instructions. So a Python `if` or `for`
is decided while compiling, and `when` and `loop` are the branches and loops of the running code.
Vectors and matrices are NumPy arrays of `Lanes`.

Nothing is reordered or approximated, so a lane's result does not depend on the register's width.
"""

from footfall_env_core.lanes.flow import Variable as Variable
from footfall_env_core.lanes.flow import each as each
from footfall_env_core.lanes.flow import either as either
from footfall_env_core.lanes.flow import loop as loop
from footfall_env_core.lanes.flow import repeat as repeat
from footfall_env_core.lanes.flow import when as when
from footfall_env_core.lanes.reverse import pull_back as pull_back
from footfall_env_core.lanes.values import Index as Index
from footfall_env_core.lanes.values import Lanes as Lanes
from footfall_env_core.lanes.values import Mask as Mask
from footfall_env_core.lanes.values import Number as Number
from footfall_env_core.lanes.values import Vector as Vector
from footfall_env_core.lanes.values import clip as clip
from footfall_env_core.lanes.values import constant as constant
from footfall_env_core.lanes.values import exp as exp
from footfall_env_core.lanes.values import floor as floor
from footfall_env_core.lanes.values import maximum as maximum
from footfall_env_core.lanes.values import minimum as minimum
from footfall_env_core.lanes.values import nearest_integer as nearest_integer
from footfall_env_core.lanes.values import sqrt as sqrt
from footfall_env_core.lanes.values import vector as vector
from footfall_env_core.lanes.values import where as where
