"""Records a player or a clip as a video, with no display."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from footfall_env_core.scene import Scene
from footfall_rl.playback.encoding import encode
from footfall_rl.playback.rendering import Poses, render
from footfall_rl.playback.video_options import VideoOptions

if TYPE_CHECKING:
    from footfall_rl.playback.player import Player


def record(player: "Player", spec: Any, path: Path, seconds: float, options: VideoOptions) -> None:
    poses, fps = play(player, seconds)
    write_video(poses, player.env.scene, spec, path, fps, options)


def play(player: "Player", seconds: float, near_fps: float = 25) -> tuple[Iterator[Poses], float]:
    """A pose for each frame, and the frame rate. A frame lasts a whole number of control steps."""
    control_dt = player.env.spec.control_dt
    steps = max(1, round(1 / (near_fps * control_dt)))
    fps = 1 / (steps * control_dt)

    def poses() -> Iterator[Poses]:
        for _ in range(max(1, round(seconds * fps))):
            for _ in range(steps):
                player.step()
            yield player.qpos, player.reference_qpos

    return poses(), fps


def write_video(
    poses: Iterable[Poses],
    scene: Scene,
    spec: Any,
    path: Path,
    fps: float,
    options: VideoOptions,
    figure: Any = None,
) -> None:
    with closing(render(poses, scene, spec, options, fps, figure)) as frames:
        encode(frames, options.size, fps, path)
