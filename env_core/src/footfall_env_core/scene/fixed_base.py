"""Holds a robot's base still in the air, as on a test stand."""

from dataclasses import replace

import mujoco

from footfall_env_core.scene.building import Scene

# In kg and kg m². Its own weight moves such a base by under a millimetre in a minute.
_STAND_INERTIA = 1e10


def with_fixed_base(scene: Scene) -> Scene:
    """The same scene, whose base stays where it is put. Its state keeps its layout."""
    spec = mujoco.MjSpec.from_string(scene.xml)
    spec.joints[0].armature = _STAND_INERTIA
    # MuJoCo's solver measures its progress against the mean inertia, which is now the stand's.
    spec.option.tolerance *= scene.model.stat.meaninertia / spec.compile().stat.meaninertia
    return replace(scene, xml=spec.to_xml())
