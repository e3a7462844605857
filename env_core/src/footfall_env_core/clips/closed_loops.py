"""Makes a clip keep to a robot's linkages, which repair and retargeting know nothing of."""

from dataclasses import replace

from footfall_env_core.clips.clip import Clip
from footfall_env_core.scene import Scene
from footfall_env_core.scene.joint_tree import joint_above, joint_moving, path_to
from footfall_env_core.scene.linkages import Linkages


def with_loops_closed(clip: Clip, scene: Scene) -> Clip:
    """The feet and the tracked bodies stay where they can. The rods and their motors follow."""
    if scene.linkages is None:
        return clip
    model, tracking = scene.model, scene.robot.tracking
    ends = [joint_above(model, foot[0]) for foot in scene.foot_geoms]
    tracked = scene.present(tracking.bodies if tracking else ())
    ends += [joint_moving(model, model.body(name).id) for name in tracked]
    linkages = Linkages(model, held=[joint for end in ends for joint in path_to(model, end)])
    qpos = clip.qpos.copy()
    for frame in qpos:
        frame[7:] = linkages.close(frame[7:], may_yield=True)
    return replace(clip, qpos=qpos)
