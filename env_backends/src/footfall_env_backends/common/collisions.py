"""MuJoCo's rules on which of a robot's bodies can touch."""

from typing import Any


def bodies_can_touch(model: Any, first: int, second: int) -> bool:
    """Whether two bodies may collide: not if welded, parent and child, or excluded by the model."""
    low, high = sorted((int(first), int(second)))
    welds = model.body_weldid[[low, high]]
    parents = model.body_weldid[model.body_parentid[welds]]
    adjoin = welds[0] in (welds[1], parents[1]) or parents[0] == welds[1]
    return not adjoin and (low << 16) + high not in model.exclude_signature
