"""Ways for an episode to fail."""

import math

from footfall_env_core.settings import Fraction, Positive
from footfall_env_core.state import Env, RobotConstants, Values
from footfall_env_core.terms.costs import contacts


def fell(
    env: Env, robot: RobotConstants, tilt_deg: Positive = 60.0, height_share: Fraction = 0.5
) -> bool:
    """The base tilts over `tilt_deg` degrees, or is below `height_share` of its standing height.

    `bad_orientation` and `root_height_below_minimum` in Isaac Lab.
    """
    tilted = -env.gravity_b[2] < math.cos(math.radians(tilt_deg))
    return bool(tilted or env.base_height < height_share * robot.standing_height)


def touched(env: Env, bodies: Values, threshold: Positive = 1.0) -> bool:
    """Any of these bodies has a net contact force above `threshold`, in N.

    `terminate_after_contacts_on` in legged_gym, `illegal_contact` in Isaac Lab.
    """
    return contacts(env, bodies, threshold) > 0
