"""What the browser viewers share: the server, the ground and the robot."""

import io
import logging
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from contextlib import redirect_stdout
from typing import Any

import mujoco
import numpy as np
import trimesh
import viser

from footfall_env_core.physics import Terrain
from footfall_env_core.scene import Scene
from footfall_env_core.scene.model_files import mesh_arrays
from footfall_rl.playback.origins import refusing_foreign_origins
from footfall_rl.playback.visuals import GHOST_RGBA, HIDDEN_GROUP, box_colours

_GROUND_RGB = (70, 84, 102)


class Stage(ABC):
    """The world moves under the robot, so that the camera keeps it in view and is free to orbit."""

    def __init__(
        self, scene: Scene, model: Any, host: str, port: int, step_s: float, *, has_ghost: bool
    ) -> None:
        self._model, self._data, self._step_s = model, mujoco.MjData(model), step_s
        logging.getLogger("websockets.server").addFilter(_is_worth_logging)
        with refusing_foreign_origins(host), redirect_stdout(io.StringIO()):  # viser's banner
            self.server = server = viser.ViserServer(host, port, label="Footfall", verbose=False)
        server.gui.configure_theme(show_logo=False, show_share_button=False)
        height = float(scene.standing_qpos[2])
        server.initial_camera.position = tuple((0.45 + 1.25 * height) * np.array((0.7, -1.3, 0.75)))
        server.initial_camera.look_at = (0.0, 0.0, 0.8 * height)
        self._world = server.scene.add_frame("/world", show_axes=False)
        self._add_ground(scene.terrain)
        self._add_boxes(scene)
        self._robot = self._add_figure("robot", None)
        self._ghost = self._add_figure("ghost", GHOST_RGBA) if has_ghost else []

    def run(self) -> None:
        """Play in real time, or as near to it as the engine can, until interrupted."""
        due = time.monotonic()
        while True:
            self.advance()
            due = max(due + self._step_s, time.monotonic())
            time.sleep(max(0.0, due - time.monotonic()))

    @abstractmethod
    def advance(self) -> None:
        """Move on by one step, and `show` it."""

    def show(self, qpos: Any, ghost_qpos: Any, ground: float) -> None:
        with self.server.atomic():
            self._world.position = -np.array((*qpos[:2], ground))
            self._pose(self._robot, qpos)
            if self._ghost:
                self._pose(self._ghost, ghost_qpos)

    def close(self) -> None:
        with redirect_stdout(io.StringIO()):  # viser's message on stopping
            self.server.stop()

    def _add_ground(self, terrain: Terrain) -> None:
        scene = self.server.scene
        if terrain.heights is None:
            scene.add_grid("/world/ground", infinite_grid=True, cell_size=0.25, section_size=1.0)
            return
        rows, columns = terrain.heights.shape
        x, y = (np.indices((rows, columns)).T - (rows / 2 - 0.5, columns / 2 - 0.5)).T
        vertices = np.stack([x * terrain.cell_size, y * terrain.cell_size, terrain.heights], -1)
        corner = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1, 1)
        faces = corner + np.array([(0, columns, columns + 1), (0, columns + 1, 1)])
        scene.add_mesh_simple(
            "/world/ground",
            vertices.reshape(-1, 3),
            faces.reshape(-1, 3),
            color=_GROUND_RGB,
            flat_shading=True,
        )

    def _add_boxes(self, scene: Scene) -> None:
        """One mesh holds all of a colour, since a browser is slow with thousands."""
        data, parts = scene.standing, defaultdict(list)
        for geom, rgb in box_colours(scene.model).items():
            box = _shape(scene.model, geom)
            box.vertices = box.vertices @ data.geom_xmat[geom].reshape(3, 3).T
            parts[tuple(round(255 * part) for part in rgb)].append(
                box.apply_translation(data.geom_xpos[geom])
            )
        for index, (color, boxes) in enumerate(parts.items()):
            mesh = trimesh.util.concatenate(boxes)
            self.server.scene.add_mesh_simple(
                f"/world/boxes/{index}", mesh.vertices, mesh.faces, color=color, flat_shading=True
            )

    def _add_figure(self, name: str, rgba: tuple[float, ...] | None) -> list[Any]:
        """A frame for each body, with its shapes below it."""
        model, scene = self._model, self.server.scene
        bodies = range(1, model.nbody)
        frames = [scene.add_frame(f"/world/{name}/{body}", show_axes=False) for body in bodies]
        for geom in np.flatnonzero((model.geom_bodyid > 0) & (model.geom_group < HIDDEN_GROUP)):
            shape, (*rgb, alpha) = _shape(model, geom), rgba or model.geom_rgba[geom].tolist()
            scene.add_mesh_simple(
                f"/world/{name}/{model.geom_bodyid[geom]}/{geom}",
                shape.vertices,
                shape.faces,
                color=tuple(round(255 * part) for part in rgb),
                opacity=alpha if rgba else None,
                cast_shadow=not rgba,
                flat_shading=len(shape.vertices) <= 8,
                position=model.geom_pos[geom],
                wxyz=model.geom_quat[geom],
            )
        return frames

    def _pose(self, frames: list[Any], qpos: Any) -> None:
        self._data.qpos[:] = qpos
        mujoco.mj_kinematics(self._model, self._data)
        for body, frame in enumerate(frames, start=1):
            frame.position, frame.wxyz = self._data.xpos[body].copy(), self._data.xquat[body].copy()


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Browsers open spare connections and drop them. viser hides that only after a first page."""
    return record.getMessage() != "opening handshake failed"


def _shape(model: Any, geom: Any) -> Any:
    size = model.geom_size[geom]
    match mujoco.mjtGeom(model.geom_type[geom]):
        case mujoco.mjtGeom.mjGEOM_MESH:
            return trimesh.Trimesh(*mesh_arrays(model, model.geom_dataid[geom]), process=False)
        case mujoco.mjtGeom.mjGEOM_BOX:
            return trimesh.creation.box(2 * size)
        case mujoco.mjtGeom.mjGEOM_CAPSULE:
            return trimesh.creation.capsule(2 * size[1], size[0], count=(12, 12))
        case mujoco.mjtGeom.mjGEOM_CYLINDER:
            return trimesh.creation.cylinder(size[0], 2 * size[1])
        case mujoco.mjtGeom.mjGEOM_ELLIPSOID:
            return trimesh.creation.icosphere(2).apply_scale(size)
    return trimesh.creation.icosphere(2, size[0])
