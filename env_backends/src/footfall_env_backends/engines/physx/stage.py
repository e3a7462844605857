"""A scene as a USD stage: the solver's settings, the ground, one robot, and who may touch whom."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from footfall_env_backends.engines.physx import articulation, paths, shapes
from footfall_env_backends.engines.physx.usda import prim, targets
from footfall_env_backends.features import has_self_collision, robot_geoms
from footfall_env_core.scene import Scene
from footfall_env_core.scene.boxes import box_geoms

_SPACING = 3.0  # m
_HEADER = '#usda 1.0\n(\nmetersPerUnit = 1\nkilogramsPerUnit = 1\nupAxis = "Z"\n)\n'
_GPU_BUFFERS = (
    *("MaxRigidContactCount", "MaxRigidPatchCount", "FoundLostPairsCapacity"),
    *("FoundLostAggregatePairsCapacity", "TotalAggregatePairsCapacity"),
)
_FEWEST_GPU_PAIRS = 2**19  # PhysX's own room for contacts


def usd_text(scene: Scene, num_envs: int, gpu_contacts: int | None) -> str:
    """The stage as text. `gpu_contacts` is the room for each env's contacts, or None on the CPU."""
    model = scene.model
    children = [
        _solver(model, None if gpu_contacts is None else gpu_contacts * num_envs),
        *shapes.materials(model),
        shapes.ground(model),
        prim("Xform", paths.env(0), children=articulation.robot(scene)),
        *_collision_groups(model, num_envs),
    ]
    return _HEADER + prim("Xform", paths.WORLD, children=children)


def env_origins(scene: Scene, num_envs: int) -> list[tuple[float, float, float]]:
    """On a plane envs stand apart, which spares the broad phase. They share other ground."""
    side = math.ceil(math.sqrt(num_envs))
    spacing = 0.0 if scene.model.nhfield or len(box_geoms(scene.model)) else _SPACING
    # In rows on both sides of the first, since float32 is finest there.
    line = [spacing * (-1) ** index * math.ceil(index / 2) for index in range(side)]
    return [(line[env % side], line[env // side], 0.0) for env in range(num_envs)]


def _solver(model: Any, gpu_contacts: int | None) -> str:
    strength = np.linalg.norm(model.opt.gravity)
    gravity = {
        "vector3f physics:gravityDirection": model.opt.gravity / (strength or 1),
        "float physics:gravityMagnitude": strength,
    }
    settings = {
        # TGS would split each substep further, and so integrate unlike the other engines.
        "uniform token physxScene:solverType": '"PGS"',
        "uint physxScene:timeStepsPerSecond": round(1 / model.opt.timestep),
        # By default, friction may act at a corner that is 4 cm off the ground, and steer a slide.
        "float physxScene:frictionOffsetThreshold": 0.0005,
        "bool physxScene:enableGPUDynamics": gpu_contacts is not None,
        # So that an env's contacts are solved in an order that does not depend on the others.
        "bool physxScene:enableEnhancedDeterminism": gpu_contacts is None,
        "bool physxScene:enableSceneQuerySupport": False,
        "bool physxScene:disableSleeping": True,  # A sleeping robot reports no contacts.
        "bool physxScene:invertCollisionGroupFilter": True,
    }
    if gpu_contacts is not None:
        size = max(gpu_contacts, _FEWEST_GPU_PAIRS)
        settings |= {f"uint physxScene:gpu{name}": str(size) for name in _GPU_BUFFERS}
    return prim("PhysicsScene", "solver", gravity, {"PhysxSceneAPI": settings})


def _collision_groups(model: Any, num_envs: int) -> Iterator[str]:
    """A shape touches only the groups that its own lists, so envs pass through each other."""
    yield _group("ground_group", [paths.GROUND], [])
    if not has_self_collision(model):  # Clones join their source's group.
        yield _group("robots", [paths.env(0)], ["ground_group"])
        return
    # A clone is no prim, so its shapes cannot be found below it and must each be named.
    colliders = [paths.shape(model, geom) for geom in robot_geoms(model)]
    for env in range(num_envs):
        members = [f"{paths.env(env)}/{collider}" for collider in colliders]
        yield _group(f"group_{env}", members, ["ground_group", f"group_{env}"])


def _group(name: str, members: list[str], touches: list[str]) -> str:
    properties = {
        "rel collection:colliders:includes": targets(members),
        "rel physics:filteredGroups": targets(f"{paths.WORLD}/{other}" for other in touches),
    }
    return prim("PhysicsCollisionGroup", name, properties)
