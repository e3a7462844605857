"""Draws poses as pictures, with no display."""

import math
from collections.abc import Generator, Iterable
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from footfall_env_core.scene import GROUND, Scene
from footfall_rl.playback.camera import FIELD_OF_VIEW, FollowCamera
from footfall_rl.playback.figure import FIGURE_RGB
from footfall_rl.playback.video_options import VideoOptions
from footfall_rl.playback.visuals import GHOST_RGBA

Poses = tuple[Any, Any]  # the robot's qpos, and its ghost's or None

_SKY_RGB = (0.86, 0.9, 0.95)
_GROUND_RGB = (0.5, 0.59, 0.7)
_SUN_AZIMUTH, _SUN_ELEVATION = 50.0, 48.0  # in degrees. The azimuth is from the camera's.
_MOST_EXTRAS = 10_000  # shapes of the ghost and the figure
_SUN_DISTANCE, _BONE_RADIUS = 6.0, 0.025  # in robot radii


def render(
    poses: Iterable[Poses],
    scene: Scene,
    spec: Any,
    options: VideoOptions,
    fps: float,
    figure: Any = None,
) -> Generator[NDArray[np.uint8], None, None]:
    """An RGB picture of each pose. `spec` is the scene as it is drawn.

    `figure` has the bones of a stick figure for each pose.
    """
    camera = FollowCamera(scene, options, 1 / fps)
    model = _staged(spec.copy(), scene, camera, options).compile()
    data, ghost = mujoco.MjData(model), mujoco.MjData(model)
    width, height = options.size
    with mujoco.Renderer(model, height, width, model.ngeom + _MOST_EXTRAS) as renderer:
        renderer.scene.flags[mujoco.mjtRndFlag.mjRND_FOG] = True
        renderer.scene.flags[mujoco.mjtRndFlag.mjRND_HAZE] = False
        for frame, (qpos, reference) in enumerate(poses):
            middle = qpos.copy()
            if figure is not None:
                middle[:2] = (qpos[:2] + figure[frame].mean(axis=(0, 1))[:2]) / 2
            camera.follow(middle)
            _move_sun(model, camera, middle[:3])
            renderer.update_scene(_posed(model, data, qpos), camera.view)
            # Decorations cast no shadow. The ground's own would speckle it.
            for geom in renderer.scene.geoms[: model.body_geomnum[0]]:
                geom.category = mujoco.mjtCatBit.mjCAT_DECOR
            if reference is not None:
                _add_ghost(renderer.scene, model, _posed(model, ghost, reference))
            if figure is not None:
                _add_figure(renderer.scene, figure[frame], _BONE_RADIUS * camera.radius)
            yield renderer.render()


def _staged(spec: Any, scene: Scene, camera: FollowCamera, options: VideoOptions) -> Any:
    """Add a light, and a tiled floor that shows movement and fades into the sky."""
    tile_m = 2.0 ** math.ceil(math.log2(camera.radius))  # 0.5 m for Go2, and 1 m for G1
    # On rough ground, strong tiles would hide the relief.
    _tile_ground(spec, tile_m, contrast=0.03 if scene.terrain.heights is None else 0.008)
    sky = {"rgb1": _SKY_RGB, "rgb2": _SKY_RGB, "width": 8, "height": 8}
    kind, flat = mujoco.mjtTexture.mjTEXTURE_SKYBOX, mujoco.mjtBuiltin.mjBUILTIN_FLAT
    spec.add_texture(name="footfall_sky", type=kind, builtin=flat, **sky)
    for light in spec.lights:
        spec.delete(light)
    sun = spec.worldbody.add_light(diffuse=(0.46, 0.45, 0.42), specular=(0.3,) * 3)
    sun.type, sun.castshadow = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, options.shadows
    visual, radius, distance = spec.visual, camera.radius, camera.view.distance
    visual.headlight.ambient, visual.headlight.diffuse = (0.46,) * 3, (0.3,) * 3
    visual.headlight.specular = (0.1,) * 3
    visual.global_.offwidth, visual.global_.offheight = options.size
    visual.global_.fovy = FIELD_OF_VIEW
    spec.stat.extent = 1.0  # The lengths below are multiples of it.
    visual.map.fogstart, visual.map.fogend = 1.5 * distance + 3 * radius, 3 * distance + 12 * radius
    visual.map.znear, visual.map.zfar = min(0.05 * distance, radius), 2 * visual.map.fogend
    visual.map.shadowclip = 1.6 * radius
    visual.quality.shadowsize = 1024 if min(options.size) <= 600 else 2048
    visual.rgba.fog = (*_SKY_RGB, 1.0)
    return spec


def _tile_ground(spec: Any, tile_m: float, contrast: float) -> None:
    spec.add_texture(
        name="footfall_tiles",
        type=mujoco.mjtTexture.mjTEXTURE_2D,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER,
        rgb1=np.subtract(_GROUND_RGB, contrast),
        rgb2=np.add(_GROUND_RGB, contrast),
        width=512,
        height=512,
    )
    repeats = (1 / tile_m,) * 2
    material = spec.add_material(name="footfall_tiles", texuniform=True, texrepeat=repeats)
    material.specular = 0
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "footfall_tiles"
    spec.geom(GROUND).material, spec.geom(GROUND).rgba = material.name, (1, 1, 1, 1)


def _move_sun(model: Any, camera: FollowCamera, target: Any) -> None:
    """Aim the sun at the side that the camera sees. Shadows fall only near its axis."""
    azimuth, elevation = np.radians((camera.view.azimuth + _SUN_AZIMUTH, _SUN_ELEVATION))
    direction = np.array((math.cos(azimuth), math.sin(azimuth), -math.tan(elevation)))
    model.light_dir[0] = direction * math.cos(elevation)
    model.light_pos[0] = target - _SUN_DISTANCE * camera.radius * model.light_dir[0]


def _posed(model: Any, data: Any, qpos: Any) -> Any:
    data.qpos[:] = qpos
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    mujoco.mj_camlight(model, data)
    return data


def _add_figure(scene: Any, bones: Any, radius: float) -> None:
    capsule, rgba = mujoco.mjtGeom.mjGEOM_CAPSULE, np.array((*FIGURE_RGB, 1), np.float32)
    for start, end in bones:
        geom = scene.geoms[scene.ngeom]
        mujoco.mjv_initGeom(geom, capsule, np.zeros(3), np.zeros(3), np.eye(3).ravel(), rgba)
        mujoco.mjv_connector(geom, capsule, radius, start, end)
        geom.category = mujoco.mjtCatBit.mjCAT_DYNAMIC  # so that it casts a shadow
        scene.ngeom += 1


def _add_ghost(scene: Any, model: Any, data: Any) -> None:
    first, moving = scene.ngeom, mujoco.mjtCatBit.mjCAT_DYNAMIC
    mujoco.mjv_addGeoms(model, data, mujoco.MjvOption(), mujoco.MjvPerturb(), moving, scene)
    for geom in scene.geoms[first : scene.ngeom]:
        geom.rgba, geom.transparent = GHOST_RGBA, 1
