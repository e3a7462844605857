"""Recognises a term that was written for Isaac Lab or mjlab, by the way that it fails."""

import re
from collections.abc import Callable
from typing import Any

from footfall_env_core.compiler.sources import names_mentioned

_ONE_ENV = "A term sees one env, and not a batch"
_STATE = "The robot's state is on `env` itself, as in `env.lin_vel_b`"
_NAMES = {
    "scene": f"There is no `env.scene`. {_STATE}.",
    "sim": f"There is no `env.sim`. {_STATE}.",
    "command_manager": "There are no managers. The command is `env.command`.",
    "action_manager": "There are no managers. Read `env.action` and `env.previous_action`.",
    "num_envs": f"{_ONE_ENV}, so it has no `env.num_envs`. Return one env's value.",
    "step_dt": "For the control step, give the term an argument named `dt`.",
}
# numba's words and NumPy's for a leading `:` that leaves more indices than there are axes.
_EXTRA_INDEX = re.compile(
    r"[gs]etitem\((readonly )?(nestedarray\(\w+, \(\d+,\)\)|array\(\w+, 1d, \w\)), \w*Tuple\(slice"
    r"|[gs]etitem\(.*Tuple\((slice<[a-c:]+>, slice<[a-c:]+>, |slice<[a-c:]+> x 3)"
    r"|getitem\((float|int|bool)\d*, (\w*Tuple\()?slice"
    r"|too many indices for array|invalid index to scalar"
)
_EXTRA_AXIS = re.compile(r"axis 1 is out of bounds|keyword argument 'dim'|\bdim=")


def habit_behind(function: Callable[..., Any], report: str) -> str | None:
    """What to write here instead, if a habit explains the report of this function's failure."""
    for name, advice in _NAMES.items():
        if report == repr(name) or f"unknown state {name!r}" in report:
            return advice
    if "torch" in names_mentioned(function):
        return (
            f"{_ONE_ENV}, and uses NumPy and `math`. Write `np.sum(x)` for `torch.sum(x, dim=1)`."
        )
    if _EXTRA_INDEX.search(report):
        return (
            f"{_ONE_ENV}, so leave out the first `:`. Write `env.lin_vel_b[1]` for "
            "`env.lin_vel_b[:, 1]`."
        )
    if _EXTRA_AXIS.search(report):
        return f"{_ONE_ENV}, so write `np.sum(x)`, with no `axis=1` or `dim=1`."
    return None
