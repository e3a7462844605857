"""MuJoCo contact sensors for the forces on each body and on each foot's shapes."""

from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from footfall_env_backends.features import solid_bodies
from footfall_env_core.backend import ContactForces
from footfall_env_core.scene import Scene

_FORCE = 1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE)
_NET_FORCE = 3  # MJCF's reduce="netforce": the sum of the matching contacts, in the world frame


class BodySensors:
    """The net contact force on each body, where `cfrc_ext` would add the pull of a closed chain.

    Adds the sensors to a spec that has none yet.
    """

    def __init__(self, scene: Scene, spec: Any) -> None:
        self._bodies, self._count = solid_bodies(scene.model) - 1, len(scene.body_names)
        for index in self._bodies:
            _add_sensor(spec, mujoco.mjtObj.mjOBJ_BODY, _named(spec, index), from_ground=False)

    def read(self, sensordata: NDArray[np.float64]) -> NDArray[np.float64]:
        forces, sensed = np.zeros((len(sensordata), self._count, 3)), len(self._bodies)
        forces[:, self._bodies] = sensordata[:, : 3 * sensed].reshape(-1, sensed, 3)
        return forces


class GroundSensors:
    """Adds the sensors to a spec, after those that it has.

    They run at every substep. An interval would add their history to MuJoCo's state, and a
    checkpoint would then load only into a backend that senses.
    """

    def __init__(self, scene: Scene, spec: Any) -> None:
        model = scene.model
        self._bodies = solid_bodies(model) - 1
        for index in self._bodies:
            _add_sensor(spec, mujoco.mjtObj.mjOBJ_BODY, _named(spec, index))
        for foot in scene.foot_geoms:
            for geom in foot:
                _add_sensor(spec, mujoco.mjtObj.mjOBJ_GEOM, model.geom(geom).name)
        # Where each foot's sensors start, and where the last foot's end.
        edges = np.cumsum([len(self._bodies), *map(len, scene.foot_geoms)])
        self._foot_starts, self._count = edges[:-1], edges[-1]

    def read(self, sensordata: NDArray[np.float64], out: ContactForces) -> None:
        forces = sensordata[:, -3 * self._count :].reshape(-1, self._count, 3)
        out.ground_force_w[:] = 0
        out.ground_force_w[:, self._bodies] = forces[:, : len(self._bodies)]
        out.foot_ground_force_w[:] = np.add.reduceat(forces, self._foot_starts, axis=1)


def _named(spec: Any, index: int) -> str:
    body = spec.bodies[index + 1]
    body.name = body.name or f"footfall_body_{index}"
    return str(body.name)


def _add_sensor(spec: Any, kind: Any, name: str, *, from_ground: bool = True) -> None:
    """A contact sensor reports the force of its first object on its second."""
    spec.add_sensor(
        type=mujoco.mjtSensor.mjSENS_CONTACT,
        objtype=mujoco.mjtObj.mjOBJ_BODY if from_ground else mujoco.mjtObj.mjOBJ_UNKNOWN,
        objname=spec.worldbody.name if from_ground else "",
        reftype=kind,
        refname=name,
        intprm=(_FORCE, _NET_FORCE, 1),
    )
