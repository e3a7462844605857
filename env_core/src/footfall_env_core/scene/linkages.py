"""Closed chains and coupled joints: which joints they tie, and the angles that satisfy them."""

import copy
from collections.abc import Iterable
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]

_CLOSED = 1e-4  # in m or rad: a gap that counts as none
_ITERATIONS, _LONGEST_STEP = 30, 0.3
# How readily a joint gives way, against a free one.
_SPRUNG, _DRIVEN = 1e-3, 1e-5
_TIE = 1e-6  # A constraint that changes by less than this for a joint's turn does not involve it.
_EQUALITY = int(mujoco.mjtConstraint.mjCNSTR_EQUALITY)


def has_linkages(model: Any) -> bool:
    return bool(model.eq_active0.any() or model.tendon_limited.any())


def linked_groups(model: Any) -> list[set[int]]:
    """The sets of joints, by MuJoCo's ids, that move together in a loop or a coupling."""
    if not has_linkages(model):
        return []
    linkages = Linkages(model, held=())
    # Off the angles at which it is drawn, where a loop may be at a dead centre.
    angles = model.qpos0[7:] + 0.01 * np.cos(np.arange(model.njnt - 1))
    rows = [
        set((1 + np.flatnonzero(abs(row) > 0.02 * abs(row).max() + _TIE)).tolist())
        for row in linkages.constraints(angles, with_limits=False)[1]
    ]
    for tendon in np.flatnonzero(model.tendon_limited):
        wraps = slice(model.tendon_adr[tendon], model.tendon_adr[tendon] + model.tendon_num[tendon])
        is_joint = model.wrap_type[wraps] == int(mujoco.mjtWrap.mjWRAP_JOINT)
        rows.append(set(model.wrap_objid[wraps][is_joint].tolist()))
    groups: list[set[int]] = []
    for row in filter(None, rows):
        joined = row.union(*(group for group in groups if group & row))
        groups = [*(group for group in groups if not group & row), joined]
    return groups


class Linkages:
    """Moves the joints that are not held, as little as it takes to satisfy every constraint."""

    def __init__(self, model: Any, held: Iterable[int]) -> None:
        """`held` has MuJoCo's ids of joints."""
        self._model = model = copy.copy(model)
        off = mujoco.mjtDisableBit
        model.opt.disableflags |= int(off.mjDSBL_CONTACT) | int(off.mjDSBL_FRICTIONLOSS)
        model.opt.jacobian = mujoco.mjtJacobian.mjJAC_DENSE
        self._data = mujoco.MjData(model)
        self._is_held = np.isin(np.arange(1, model.njnt), list(held))
        self._mobility = np.where(model.jnt_stiffness[1:] > 0, _SPRUNG, 1.0)

    def close(self, angles: NDArray[Any], *, may_yield: bool = False) -> Doubles:
        """With `may_yield`, held joints move too, where nothing else closes a loop."""
        closed = self._descend(angles, 0.0)
        if may_yield and self.gap(closed) > _CLOSED:
            return self._descend(closed, _DRIVEN)
        return closed

    def gap(self, angles: Doubles) -> float:
        """The most by which a loop is open, or a coupling missed, in m or rad."""
        return float(np.abs(self.constraints(angles, with_limits=False)[0]).max(initial=0))

    def follow(self, angles: Doubles, rates: NDArray[Any]) -> Doubles:
        """The nearest velocities that keep the loops closed."""
        _, jacobian = self.constraints(angles, with_limits=False)
        return np.asarray(rates - self._correction(jacobian, jacobian @ rates, _DRIVEN))

    def constraints(self, angles: Doubles, *, with_limits: bool) -> tuple[Doubles, Doubles]:
        """Each constraint's error, and its derivatives by the hinges' angles."""
        model, data = self._model, self._data
        data.qpos[7:] = angles
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_tendon(model, data)
        mujoco.mj_makeConstraint(model, data)
        rows = np.flatnonzero((data.efc_type == _EQUALITY) | with_limits)
        return data.efc_pos[rows], data.efc_J.reshape(-1, model.nv)[rows, 6:]

    def _descend(self, angles: NDArray[Any], held_mobility: float) -> Doubles:
        angles = np.array(angles, np.float64)
        for _ in range(_ITERATIONS):
            errors, jacobian = self.constraints(angles, with_limits=True)
            step = self._correction(jacobian, errors, held_mobility)
            if (longest := np.abs(step).max()) < 1e-6:
                break
            angles -= step * min(1.0, _LONGEST_STEP / longest)
        return angles

    def _correction(self, jacobian: Doubles, errors: Doubles, held_mobility: float) -> Doubles:
        scale = np.sqrt(np.where(self._is_held, held_mobility, self._mobility))
        # A planar loop has rows that no joint moves, and that CAD's rounding leaves a little open.
        scaled = jacobian * scale
        damped = scaled @ scaled.T + 1e-11 * np.eye(len(errors))
        correction: Doubles = scale * (scaled.T @ np.linalg.solve(damped, errors))
        return correction
