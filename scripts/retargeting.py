"""Measures the retargeting of BVH files: its speed, its error, and the slide and sink that remain.

    uv run scripts/retargeting.py walk.bvh dance.bvh --robots g1 t1.toml

Feet and overlaps are measured from MuJoCo's own contacts, in every frame, so nothing depends on
which feet the fit took to be planted. `speed` is the clip's length over the CPU time to load it,
once the robot has been set up.
"""

import argparse
import time
from pathlib import Path

import mujoco
import numpy as np

from footfall_env_core.clips.clip import Clip
from footfall_env_core.clips.files import load_file
from footfall_env_core.clips.poser import Poser
from footfall_env_core.motion.clip_options import ClipOptions
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import GROUND, Scene
from footfall_env_core.scene.building import build_quietly

TOUCHING = 0.003  # m: a point of a foot this near the ground, in two frames running, stands on it


def contact_measures(clip: Clip, scene: Scene) -> dict[str, float]:
    model = mujoco.MjModel.from_xml_string(scene.xml)
    ground, feet = model.geom(GROUND).id, [model.geom_bodyid[foot[0]] for foot in scene.foot_geoms]
    model.geom_margin[ground] = TOUCHING
    now, then = mujoco.MjData(model), mujoco.MjData(model)
    slides, sink, overlap, supported = [], 0.0, 0.0, 0
    for frame in range(clip.frames):
        now.qpos, then.qpos = clip.qpos[frame], clip.qpos[min(frame + 1, clip.frames - 1)]
        for data in (now, then):
            mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, now)
        fastest: dict[int, float] = {}
        for contact in now.contact:
            if contact.geom[0] != ground:
                overlap = max(overlap, -contact.dist)
                continue
            sink, body = max(sink, -contact.dist), model.geom_bodyid[contact.geom[1]]
            point = np.array((*contact.pos[:2], contact.dist))
            local = (point - now.xpos[body]) @ now.xmat[body].reshape(3, 3)
            moved = then.xpos[body] + then.xmat[body].reshape(3, 3) @ local
            if body in feet and moved[2] < TOUCHING:
                speed = clip.fps * float(np.linalg.norm((moved - point)[:2]))
                fastest[body] = max(fastest.get(body, 0.0), speed)
        slides += fastest.values()
        supported += bool(fastest)
    return {
        "standing %": 100 * supported / clip.frames,
        "slide cm/s": 100 * float(np.mean(slides)),
        "median cm/s": 100 * float(np.median(slides)),
        "p95 cm/s": 100 * float(np.percentile(slides, 95)),
        "sink mm": 1000 * sink,
        "overlap mm": 1000 * overlap,
    }


def measure(file: Path, poser: Poser) -> dict[str, float]:
    start = time.process_time()
    (clip,) = load_file(file, poser, ClipOptions())
    speed = clip.duration_s / (time.process_time() - start)
    assert clip.retargeting is not None
    errors = clip.retargeting.errors
    return {
        "length s": clip.duration_s,
        "speed x": speed,
        **contact_measures(clip, poser.scene),
        "joints rad/s": clip.fps * np.abs(np.diff(clip.qpos[:, 7:], axis=0)).max(),
        "bones deg": errors.bone_angle_deg,
        "worst deg": errors.worst_bone_angle_deg,
        "points cm": 100 * errors.position_m,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--robots", nargs="+", default=["g1"])
    arguments = parser.parse_args()
    width = max(len(file.stem) for file in arguments.files)
    for robot in arguments.robots:
        poser = Poser(build_quietly(load_robot(robot), Physics(collisions="all")))
        load_file(arguments.files[0], poser, ClipOptions(end=0.3))
        for index, file in enumerate(arguments.files):
            row = measure(file, poser)
            if index == 0:
                print(Path(robot).stem.ljust(width), *row, sep="  ")
            cells = [f"{value:{len(name)}.1f}" for name, value in row.items()]
            print(file.stem.ljust(width), *cells, sep="  ", flush=True)
        print()


if __name__ == "__main__":
    main()
