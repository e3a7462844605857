"""PhysX's contact sensors: on each body that has shapes, and on the shapes of the feet."""

import itertools

import numpy as np

from footfall_env_backends.engines.physx import paths
from footfall_env_backends.engines.physx.worlds import Worlds
from footfall_env_core.backend import ContactForces, Floats, Ids

_NET = ("netNormalContactForce", "netFrictionContactForce")
_FROM_THE_GROUND = ("normalContactForceMatrix", "frictionContactForceMatrix")


class Contacts:
    def __init__(self, worlds: Worlds) -> None:
        self._worlds, self._bodies = worlds, paths.solid_bodies(worlds.scene.model)
        worlds.add_table("net", "CONTACT_SENSOR", map(paths.body, self._bodies))
        self._ground: ContactForces | None = None

    def fetch(self, net: Floats) -> None:
        """After a step: fill `net`, and keep the ground's forces if anything has asked for them."""
        net[:, self._bodies - 1] = self._forces("net", _NET)
        if self._ground is not None:
            forces, count = self._forces("ground", _FROM_THE_GROUND), len(self._bodies)
            self._ground.ground_force_w[:, self._bodies - 1] = forces[:, :count]
            self._ground.foot_ground_force_w[:] = self._is_part_of_foot @ forces[:, count:]

    def read_ground(self, out: ContactForces) -> None:
        if self._ground is None:
            self._ground = self._start_sensing()
        for ours, theirs in zip(self._ground, out, strict=True):
            theirs[:] = ours

    def clear(self, ids: Ids) -> None:
        for forces in self._ground or ():
            forces[ids] = 0

    def _start_sensing(self) -> ContactForces:
        worlds, scene = self._worlds, self._worlds.scene
        geoms = sorted(
            set(itertools.chain(*scene.foot_geoms)) & set(paths.robot_geoms(scene.model))
        )
        self._is_part_of_foot = np.array([np.isin(geoms, foot) for foot in scene.foot_geoms])
        sensors = [*map(paths.body, self._bodies), *(paths.shape(scene.model, g) for g in geoms)]
        worlds.add_table("ground", "CONTACT_SENSOR", sensors, against=paths.GROUND)
        return ContactForces.zeros(scene, worlds.num_envs)

    def _forces(self, table: str, attributes: tuple[str, str]) -> Floats:
        normal, friction = self._worlds.read(table, *attributes)
        return (normal + friction).reshape(len(normal), -1, 3)
