"""Turns per-env parameters and motors into fields of a MuJoCo model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.backend import MotorParameters, Parameters

RANDOMISED_FIELDS = (
    *("geom_friction", "pair_friction", "body_mass", "body_inertia", "body_ipos"),
    *("actuator_gainprm", "actuator_biasprm"),
)
MOTOR_FIELDS = ("dof_frictionloss", "dof_damping", "dof_armature", "actuator_forcerange")


def randomised_fields(model: Any, parameters: Parameters) -> dict[str, NDArray[np.float64]]:
    """Each field that the parameters change, with a leading axis over their envs."""
    count = len(parameters.friction)
    fields = {name: np.repeat(getattr(model, name)[None], count, 0) for name in RANDOMISED_FIELDS}
    # On the ground too, since a contact takes the larger of its two shapes' coefficients.
    fields["geom_friction"][..., 0] = parameters.friction[:, None]
    fields["pair_friction"][..., :2] = parameters.friction[:, None, None]
    fields["body_mass"][:, 1:] *= parameters.mass_scale
    fields["body_inertia"][:, 1:] *= parameters.mass_scale[..., None]
    fields["body_ipos"][:, 1:] += parameters.com_offset
    fields["actuator_gainprm"][..., 0] *= parameters.kp_scale
    fields["actuator_biasprm"][..., 1] *= parameters.kp_scale
    fields["actuator_biasprm"][..., 2] *= parameters.kd_scale
    return {name: values for name, values in fields.items() if values.size}


def motor_fields(model: Any, motors: MotorParameters) -> dict[str, NDArray[np.float64]]:
    """Each field of a MuJoCo model that the motors change, with a leading axis over their envs."""
    count = len(motors.torque_scale)
    fields = {name: np.repeat(getattr(model, name)[None], count, 0) for name in MOTOR_FIELDS}
    fields["dof_frictionloss"][:, 6:] += motors.joint_friction
    fields["dof_damping"][:, 6:] += motors.joint_damping
    fields["dof_armature"][:, 6:] *= motors.armature_scale
    fields["actuator_forcerange"] *= motors.torque_scale[..., None]
    return fields
