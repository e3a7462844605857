"""One robot on its ground, as the model that every engine gets."""

from footfall_env_core.scene.building import GROUND, Scene, build_scene

__all__ = ["GROUND", "Scene", "build_scene"]
