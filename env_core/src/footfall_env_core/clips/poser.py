"""Runs the env's kinematics kernel over the frames of a clip."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.compiler.binding import BoundTerm
from footfall_env_core.compiler.program import Program
from footfall_env_core.kinematics import KINEMATICS
from footfall_env_core.scene import Scene
from footfall_env_core.state import EnvRecords, robot_constants
from footfall_env_core.term import Term

_CHUNK = 1024


class Poser:
    def __init__(self, scene: Scene) -> None:
        self.scene, self.robot = scene, robot_constants(scene)
        self.feet, self._limits = self.robot[0]["foot_body"], self.robot[0]["joint_limits"].T
        self._records = EnvRecords(scene, _CHUNK)
        stages = {"pose": [BoundTerm("kinematics", Term(part), scene) for part in KINEMATICS]}
        unused = np.zeros((_CHUNK, 1), np.float32)  # Kinematics write no output.
        self._program = Program(stages, self._records, self.robot, unused, 1)

    def within_limits(self, joints: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(joints.clip(*self._limits))

    def derive(
        self,
        fields: Sequence[str],
        qpos: NDArray[Any],
        qvel: NDArray[Any] | None = None,
        only: Any = slice(None),
    ) -> list[NDArray[np.float32]]:
        """The named fields of the env's state, for each frame. `only` picks bodies or feet."""
        records = self._records
        results = [
            np.empty((len(qpos), *records[name][0, only].shape), np.float32) for name in fields
        ]
        for start in range(0, len(qpos), _CHUNK):
            count = min(_CHUNK, len(qpos) - start)
            frames = slice(start, start + count)
            records["qpos"][:count] = qpos[frames]
            records["qvel"][:count] = 0 if qvel is None else qvel[frames]
            self._program.run("pose", np.arange(count))
            for result, name in zip(results, fields, strict=True):
                result[frames] = records[name][:count, only]
        return results
