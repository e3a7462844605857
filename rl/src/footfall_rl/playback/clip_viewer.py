"""Shows a clip in the browser, with no physics and no policy."""

from typing import Any

from footfall_env_core.clips.clip import Clip
from footfall_env_core.scene import Scene
from footfall_rl.playback.figure import FIGURE_RGB, figure_beside
from footfall_rl.playback.slider import Slider
from footfall_rl.playback.stage import Stage

_AZIMUTH = -60.0  # in degrees, from which the camera starts


class ClipViewer(Stage):
    """Plays a clip in a loop. `ghost` has the same frames as the clip."""

    def __init__(
        self, clip: Clip, ghost: Clip | None, scene: Scene, model: Any, host: str, port: int
    ) -> None:
        super().__init__(scene, model, host, port, 1 / clip.fps, has_ghost=ghost is not None)
        self._clip, self._ghost_clip = clip, ghost
        self._figure = figure_beside(clip, scene, _AZIMUTH)
        if self._figure is not None:
            self.bones = self.server.scene.add_line_segments(
                "/world/person", self._figure[0], FIGURE_RGB, line_width=6
            )
        gui = self.server.gui
        self.time = Slider(gui, "time (s)", 0.0, clip.duration_s, 1 / clip.fps, 0.0)
        self.paused = gui.add_checkbox("paused", False)

    def advance(self) -> None:
        clip, ghost = self._clip, self._ghost_clip
        self.time.box.disabled = not self.paused.value  # Each frame would overwrite the typing.
        frame = round(self.time.value * clip.fps) % clip.frames
        if not self.paused.value:
            frame = (frame + 1) % clip.frames
            self.time.value = frame / clip.fps
        if self._figure is not None:
            self.bones.points = self._figure[frame]
        self.show(clip.qpos[frame], None if ghost is None else ghost.qpos[frame], ground=0.0)
