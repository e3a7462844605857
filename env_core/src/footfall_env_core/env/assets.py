"""Loads a task's scene and clips, which all of a run's envs then share."""

import json
from dataclasses import fields, replace
from typing import TYPE_CHECKING

from footfall_env_core.motion.clip_options import ClipOptions
from footfall_env_core.robots import load_robot
from footfall_env_core.task import Task
from footfall_env_core.task.description import describe

if TYPE_CHECKING:
    from footfall_env_core.clips.clip import Clip
    from footfall_env_core.scene import Scene

# The settings of a `Motion` that decide which clips are loaded, and what they hold.
_READING = ("files", "held_out", "repair", *(field.name for field in fields(ClipOptions)))


class Assets:
    """The scenes and clips of one robot, each loaded on first use. It pickles, for other processes.

    A variant of a task, such as its evaluation, gets another only where its settings differ.
    """

    def __init__(self) -> None:
        self._scenes: dict[str, Scene] = {}
        self._clips: dict[str, list[Clip]] = {}

    def scene(self, task: Task) -> "Scene":
        from footfall_env_core.scene import build_scene

        parts = (task.physics, task.terrain, task.gains)
        if (key := _key(parts)) not in self._scenes:
            self._scenes[key] = build_scene(load_robot(task.robot), *parts)
        return self._scenes[key]

    def clips(self, task: Task, threads: int = 1) -> list["Clip"]:
        """The clips as the task tracks them, or none if it tracks no motion.

        If they are not yet loaded, up to `threads` processes load them.
        """
        if task.motion is None:
            return []
        from footfall_env_core.clips.held_out import without_held_out
        from footfall_env_core.clips.loading import clips_to_track

        read = {name: getattr(task.motion, name) for name in _READING}
        if (key := _key((read, task.physics.control_dt))) not in self._clips:
            clips = clips_to_track(task.motion, self.scene(task), threads)
            if held_out := self.held_out_clips(task, threads):
                clips = without_held_out(clips, held_out)
            self._clips[key] = clips
        return self._clips[key]

    def held_out_clips(self, task: Task, threads: int = 1) -> list["Clip"]:
        """The clips that the task is only scored on, if it has any."""
        if task.motion is None or not task.motion.held_out:
            return []
        return self.clips(replace(task, motion=task.motion.held_out_part()), threads)


def _key(settings: object) -> str:
    return json.dumps(describe(settings)[0])
