"""What a clip does next. An export stores this for each frame."""

from typing import TYPE_CHECKING

from footfall_env_core import mirror
from footfall_env_core.motion.reference import Reference
from footfall_env_core.settings import Natural
from footfall_env_core.state import Env, RobotConstants, Values
from footfall_env_core.term import observation, role
from footfall_env_core.vec_env import Mirror
from footfall_env_core.vectors import put, rotate_back, row3, subtract, yaw_part

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene

_ROOT, _FOOT = 9, 6  # columns of `clip_ahead`


def ahead_width(scene: "Scene") -> int:
    """The width of `clip_ahead`."""
    return _ROOT + _FOOT * len(scene.foot_geoms)


def ahead_mirror(scene: "Scene") -> Mirror:
    """The mirror rule of `clip_ahead`."""
    root = mirror.signs(1, -1, 1, -1, 1, -1, 1, -1, 1)(scene)
    partners = mirror.feet(scene).source
    columns = tuple(_FOOT * foot + column for foot in partners for column in range(_FOOT))
    return mirror.concatenate([root, Mirror(columns, (1.0, -1.0, 1.0) * 2 * len(partners))])


@role("from_clip")
@observation(ahead_width, ahead_mirror)
def clip_ahead(
    env: Env, robot: RobotConstants, motion: Reference, out: Values, steps: Natural
) -> None:
    """The reference's root and feet, `steps` frames ahead or at the clip's end, in SI units.

    The root has its velocity, its spin, gravity's x and y, and its height. Each foot has its x and
    y from the root, its height, and its velocity. Spin and gravity are in the root's own frame, and
    the rest is turned to the heading that the reference's root has now.
    """
    now = motion.qpos[env.frame]
    heading = yaw_part((now[3], now[4], now[5], now[6]))
    frame = min(env.frame + steps, motion.last_frame[env.frame])
    qpos, qvel = motion.qpos[frame], motion.qvel[frame]
    gravity = rotate_back((qpos[3], qpos[4], qpos[5], qpos[6]), (0.0, 0.0, -1.0))
    put(out, rotate_back(heading, qvel))
    put(out, (qvel[3], qvel[4], qvel[5]), 3)
    out[6], out[7], out[8] = gravity[0], gravity[1], qpos[2]
    for foot in range(len(robot.foot_body)):
        for k in range(len(motion.bodies)):
            if motion.bodies[k] == robot.foot_body[foot]:
                start, place = _ROOT + _FOOT * foot, row3(motion.pos_w[frame], k)
                put(out, rotate_back(heading, subtract(place, qpos)), start)
                out[start + 2] = place[2]
                put(out, rotate_back(heading, row3(motion.lin_vel_w[frame], k)), start + 3)
