"""Records a player or a clip as a video, with no display."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import imageio_ffmpeg
import mujoco

from footfall_env_core.errors import RunError, first_line
from footfall_env_core.scene import GROUND, Scene
from footfall_rl.deploy.playback.visuals import GHOST_RGBA

if TYPE_CHECKING:
    from footfall_rl.deploy.playback.player import Player

Poses = tuple[Any, Any]  # the robot's qpos, and its ghost's or None

_WIDTH, _HEIGHT = 640, 480
_STEPS_PER_FRAME = 2
_CAMERA_EASING = 0.2


def record(player: "Player", spec: Any, path: Path, seconds: float) -> None:
    frame_s = _STEPS_PER_FRAME * player.env.spec.control_dt

    def poses() -> Iterator[Poses]:
        for _ in range(max(1, round(seconds / frame_s))):
            for _ in range(_STEPS_PER_FRAME):
                player.step()
            yield player.qpos, player.reference_qpos

    write_video(poses(), player.env.scene, spec, path, 1 / frame_s)


def write_video(poses: Iterable[Poses], scene: Scene, spec: Any, path: Path, fps: float) -> None:
    model = _lit(spec).compile()
    data, ghost, camera = mujoco.MjData(model), mujoco.MjData(model), mujoco.MjvCamera()
    camera.distance = 0.9 + 2.0 * scene.standing_qpos[2]
    camera.azimuth, camera.elevation = 135.0, -18.0
    draft = path.with_stem(f"{path.stem}.partial")
    writer = imageio_ffmpeg.write_frames(str(draft.absolute()), (_WIDTH, _HEIGHT), fps=fps)
    try:
        with closing(writer), mujoco.Renderer(model, _HEIGHT, _WIDTH) as renderer:
            writer.send(None)
            for frame, (qpos, reference) in enumerate(poses):
                camera.lookat += (_CAMERA_EASING if frame else 1) * (qpos[:3] - camera.lookat)
                renderer.update_scene(_posed(model, data, qpos), camera)
                if reference is not None:
                    _add_ghost(renderer.scene, model, _posed(model, ghost, reference))
                writer.send(renderer.render())
        draft.replace(path)
    except OSError as error:
        raise RunError(f"cannot write {path}: {first_line(error)}") from None
    finally:
        draft.unlink(missing_ok=True)


def _lit(spec: Any) -> Any:
    """With a sky, a light and a chequered floor, against which movement shows."""
    kind, pattern = mujoco.mjtTexture, mujoco.mjtBuiltin
    sky = {"rgb1": (0.55, 0.7, 0.9), "rgb2": (0.95, 0.96, 1.0), "width": 64, "height": 64}
    spec.add_texture(
        name="sky", type=kind.mjTEXTURE_SKYBOX, builtin=pattern.mjBUILTIN_GRADIENT, **sky
    )
    floor = {"rgb1": (0.42, 0.47, 0.54), "rgb2": (0.5, 0.55, 0.62), "width": 256, "height": 256}
    spec.add_texture(
        name="chequers", type=kind.mjTEXTURE_2D, builtin=pattern.mjBUILTIN_CHECKER, **floor
    )
    material = spec.add_material(name="chequers", texuniform=True, texrepeat=(2, 2), specular=0)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "chequers"
    spec.geom(GROUND).material, spec.geom(GROUND).rgba = "chequers", (1, 1, 1, 1)
    sun = spec.worldbody.add_light(dir=(0.5, 0.2, -1.0), diffuse=(0.6, 0.6, 0.6), castshadow=False)
    sun.type = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
    spec.visual.headlight.ambient, spec.visual.headlight.diffuse = (0.2,) * 3, (0.3,) * 3
    spec.visual.global_.offwidth, spec.visual.global_.offheight = _WIDTH, _HEIGHT
    spec.stat.extent = 2.0  # Clipping planes follow it, and a large terrain would inflate it.
    return spec


def _posed(model: Any, data: Any, qpos: Any) -> Any:
    data.qpos[:] = qpos
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    mujoco.mj_camlight(model, data)
    return data


def _add_ghost(scene: Any, model: Any, data: Any) -> None:
    first, moving = scene.ngeom, mujoco.mjtCatBit.mjCAT_DYNAMIC
    mujoco.mjv_addGeoms(model, data, mujoco.MjvOption(), mujoco.MjvPerturb(), moving, scene)
    for geom in scene.geoms[first : scene.ngeom]:
        geom.rgba, geom.transparent = GHOST_RGBA, 1
