"""Lines a reference up with the robot, for the terms that compare the two."""

from footfall_env_core.motion.reference import Reference
from footfall_env_core.state import Env
from footfall_env_core.vectors import Quaternion, inverse, multiply, row4, yaw_part


def alignment(env: Env, motion: Reference) -> Quaternion:
    """The turn about the vertical that takes the reference anchor's heading to the robot's."""
    here = row4(env.body_quat_w, motion.bodies[motion.anchor])
    return yaw_part(multiply(here, inverse(row4(motion.quat_w[env.frame], motion.anchor))))
