"""A camera that follows the robot, without the sway of its steps."""

import math
from typing import Any

import mujoco
import numpy as np

from footfall_env_core.rotations import to_matrix
from footfall_env_core.scene import Scene
from footfall_env_core.state import ground_of
from footfall_env_core.terms.terrain import height_at
from footfall_rl.playback.video_options import VideoOptions

FIELD_OF_VIEW = 30.0  # in degrees, from the top of the picture to its bottom
# Time constants. A stride is shorter than the last two, so it does not rock the picture.
_TRAVEL_S, _HEIGHT_S, _TURN_S = 0.35, 1.0, 0.8
_MARGIN = 1.4  # around the robot, for its limbs to swing in
_JUMP = 0.5  # of the robot's size: further than this in one frame is a reset, and the camera cuts


class FollowCamera:
    def __init__(self, scene: Scene, options: VideoOptions, frame_s: float) -> None:
        centre, self.radius = bounding_sphere(scene)
        self._rise = centre[2] - scene.standing_qpos[2]
        self._azimuth, self._elevation = options.angles
        self._ground = ground_of(scene) if scene.terrain.is_rough else None
        self._travel = -np.expm1(-frame_s / np.array((_TRAVEL_S, _TRAVEL_S, _HEIGHT_S)))
        self._turn = -math.expm1(-frame_s / _TURN_S)
        self._last: Any = None
        self._smooth, self._smoother, self._heading = np.zeros(3), np.zeros(3), 0.0
        width, height = options.size
        half_view = math.tan(math.radians(FIELD_OF_VIEW / 2)) * min(1, width / height)
        self.view = mujoco.MjvCamera()
        self.view.distance = options.distance or _MARGIN * self.radius / half_view

    def follow(self, qpos: Any) -> None:
        target = qpos[:3] + np.array((0, 0, self._rise))
        east, north, _ = to_matrix(qpos[3:7])[:, 0]
        # If the base points straight up or down, its heading means nothing.
        heading, certainty = math.atan2(north, east), east**2 + north**2
        cuts = self._last is None or np.linalg.norm(target - self._last) > _JUMP * 2 * self.radius
        if cuts:
            self._smooth, self._smoother, self._heading = target.copy(), target.copy(), heading
        self._last = target
        self._smooth += self._travel * (target - self._smooth)
        self._smoother += self._travel * (self._smooth - self._smoother)
        # Smoothing twice lags twice as far, so this keeps a robot at steady speed in the middle.
        self.view.lookat = 2 * self._smooth - self._smoother
        self._heading += self._turn * certainty * math.remainder(heading - self._heading, math.tau)
        # MuJoCo's azimuth is the direction in which the camera looks.
        self.view.azimuth = math.degrees(self._heading) + self._azimuth + 180
        wanted = -max(self._elevation, self._elevation_over_ground())
        self.view.elevation += (1 if cuts else self._travel[0]) * (wanted - self.view.elevation)

    def _elevation_over_ground(self) -> float:
        """The least elevation, in degrees, from which no hill hides the robot."""
        if (ground := self._ground) is None:
            return 0.0
        view = self.view
        away, azimuth = np.linspace(0.1, 1, 24) * view.distance, math.radians(view.azimuth)
        points = view.lookat[:2] - np.outer(away, (math.cos(azimuth), math.sin(azimuth)))
        heights = np.array([height_at(ground, x, y) for x, y in points])
        rise = heights + 0.3 * self.radius - view.lookat[2]
        return math.degrees(np.arctan2(rise, away).max())


def bounding_sphere(scene: Scene) -> tuple[Any, float]:
    """The centre and radius of a sphere around the standing robot."""
    own = scene.model.geom_bodyid > 0
    # The bodies count too, since many models have collision shapes only on their feet.
    bodies = scene.standing.xipos[1:]
    centres = np.vstack((scene.standing.geom_xpos[own], bodies))
    radii = np.r_[scene.model.geom_rbound[own], np.zeros(len(bodies))]
    top = (centres[:, 2] + radii).max()
    centre = np.array((0, 0, top / 2))
    return centre, float((np.linalg.norm(centres - centre, axis=1) + radii).max())
