"""What Lockstep cannot simulate."""

from footfall_env_backends.catalogue import LOCKSTEP
from footfall_env_backends.common.plain_scenes import unsupported_features
from footfall_env_core.scene import Scene


def unsupported(scene: Scene) -> list[str]:
    return unsupported_features(scene, LOCKSTEP)
