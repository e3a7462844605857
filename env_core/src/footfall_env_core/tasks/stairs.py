"""Walking up and down a building's stairs, on a real robot."""

from typing import TYPE_CHECKING

from footfall_env_core.physics import Flight, Terrain
from footfall_env_core.registry import fits_robot
from footfall_env_core.task import Recipe, Task
from footfall_env_core.tasks import robust, walk
from footfall_env_core.tasks.fitting import anatomy_of, scaled, size_of, times
from footfall_env_core.tasks.rough import add_curriculum, guide_two_feet, to_scale
from footfall_env_core.term import Event, Reward
from footfall_env_core.terms import contacts, footing, gait, height_map, terrain

if TYPE_CHECKING:
    from footfall_env_core.scene.anatomy import Anatomy


@fits_robot
def stairs(robot: str = "go2") -> Task:
    """Your own robot, named by --robot, takes stairs: blind on four feet, with a map on two."""
    anatomy, task = anatomy_of(robot), robust.walk_robust(robot)
    (_on_two_feet if anatomy.is_biped else _on_four_feet)(task, anatomy)
    walk.widen_value_range(task)
    return task


def go2_stairs() -> Task:
    """Unitree Go2 feels its way up and down stairs, with no sight of them."""
    return stairs("go2")


def g1_stairs() -> Task:
    """Unitree G1 takes stairs, with a height map that is noisy, shifted and late."""
    return stairs("g1")


def _on_stairs(task: Task, tiles: Terrain, flight: Flight, scale: float) -> None:
    task.terrain = to_scale(tiles, scale)
    # Stairs are mostly taken forwards, and in one go.
    drawing = {"standing_chance": 0.1, "reversal_chance": 0.6, "hold_s": (3.0, 8.0)}
    task.events["command"].parameters |= drawing
    # A student must remember the last step to foresee the next, which is about a second later.
    task.training["cpu.distill"] = Recipe(
        num_envs=64,
        steps=2_048_000,
        learner={
            "memory_size": 128,
            "rollout_steps": 48,
            "initial_std": 0.05,
            "epochs": 1,
            "minibatches": 8,
        },
    )
    assert task.evaluation is not None
    task.evaluation.own_rough_ground = False
    task.evaluation.flight = Flight(*times(scale, flight.riser, flight.tread))


def _on_four_feet(task: Task, anatomy: "Anatomy") -> None:
    size, rewards = size_of(anatomy), task.rewards
    # A blind robot sticks at a flight's first and last steps, so there are many of those.
    tiles = Terrain(
        kinds=("flat", "stairs", "platforms", "stairs", "obstacles", "stairs"),
        levels=8,
        tile_size=4.0,
        easiest=0.25,
        step_height=0.21,
        platform_height=0.22,
        tread=(0.24, 0.32),
    )
    _on_stairs(task, tiles, Flight(0.17, 0.28), size.length)
    add_curriculum(task, promote_at=0.6, demote_at=0.3)
    # With less standing, a robot that has stopped may slowly tip over its feet.
    task.events["command"].parameters |= {
        "nonzero_chance": (0.95, 0.6, 0.6),
        "standing_chance": 0.2,
    }
    rewards["stand_still"].weight = -1.2
    # A foot that has met a riser needs time to get over it within the same swing.
    task.events["clock"].parameters["frequency_hz"] = scaled(1 / size.time, 1.7)
    task.randomisation["push"].parameters["velocity"] = times(size.speed, 1.0, 1.0, 0.0)
    task.randomisation["friction"].parameters["bounds"] = (0.35, 1.25)
    task.observations["height_scan"] = terrain.height_scan(spacing=scaled(size.length, 0.12))
    task.observations["height_scan"].privileged = True
    for observation in task.observations.values():
        if observation.history > 1:
            observation.history = 6
    # Over a tall step, the base of an upright robot is almost as low as that of a fallen one.
    task.terminations["fell"].parameters |= {"tilt_deg": 65.0, "height_share": 0.2}
    del rewards["swing"], rewards["tilt"], rewards["clearance"]
    ramp = task.hooks["cost_share"].parameters
    ramp["settings"] = tuple(path for path in ramp["settings"] if ".clearance." not in path)
    weights = {"gait": 3.0, "alive": 35.0, "velocity_error": -14.0, "smoothness": -0.1}
    for name, weight in weights.items():
        rewards[name].weight = weight
    rewards["gait"].parameters["swing_height"] = scaled(size.length, 0.1)
    span = scaled(size.length, 0.3)
    rewards |= {
        "lean": Reward(footing.lean, -20.0, span=span),
        "ride_height": Reward(
            footing.ride_height, scaled(size.length**-2, -100.0), span=span, height_share=1.1
        ),
        "trunk_too_low": Reward(
            footing.trunk_too_low,
            scaled(1 / size.length, -60.0),
            ends=_trunk_ends(anatomy),
            height=scaled(size.length, 0.18),
            reach=scaled(size.length, 0.15),
        ),
        "short_strides": Reward(
            footing.short_strides, scaled(1 / size.speed, -1.5), offsets=gait.alternating_feet
        ),
        "step_over": Reward(
            footing.step_over,
            scaled(1 / size.length, -35.0),
            offsets=gait.alternating_feet,
            swing_height=scaled(size.length, 0.08),
            reach=scaled(size.length, 0.15),
        ),
    }
    task.training["cpu.apg"] |= Recipe(
        steps=3_686_400,
        learner={
            "actor_hidden": (256, 128),
            "critic_hidden": (128, 128),
            "activation": "elu",
            "gamma": 0.97,
            "gae_lambda": 0.8,
            "averaging": 0.95,
            "precision": "auto",
        },
    )


def _trunk_ends(anatomy: "Anatomy") -> tuple[float, float]:
    """How far the base's own shapes reach behind and ahead of it, in m. At least to the feet."""
    scene = anatomy.scene
    balls = contacts.body_outlines(scene)
    feet = [scene.standing.geom_xpos[foot, 0].mean() for foot in scene.foot_geoms]
    places = [*balls[balls[:, 4] == 0, 0], *feet]
    return round(float(min(places)), 2), round(float(max(places)), 2)


def _on_two_feet(task: Task, anatomy: "Anatomy") -> None:
    size, drawn = size_of(anatomy), task.randomisation
    tiles = Terrain(
        kinds=("flat", "stairs", "stairs", "stairs"),
        levels=8,
        tile_size=6.0,
        easiest=0.1,
        step_height=0.18,
        tread=(0.28, 0.36),
    )
    _on_stairs(task, tiles, Flight(0.15, 0.3), size.length)
    add_curriculum(task, promote_at=0.5, demote_at=0.2)
    task.events["command"].parameters |= {
        "limits": (*times(size.speed, 1.1, 0.45), 0.9),
        "backward_share": 0.85,
        "nonzero_chance": (0.95, 0.5, 0.6),
    }
    task.observations["height_scan"] = height_map.height_map(spacing=scaled(size.length, 0.06))
    task.observations["height_scan"].noise = scaled(size.length, 0.02)
    drift = times(size.length, 0.03, 0.03, 0.03)
    drawn["map_offset"] = Event(height_map.shift_map, on="reset", offset=drift)
    # Between two steps there is no room to catch what can be caught on a floor.
    pushes = {"velocity": times(size.speed, 0.5, 0.5, 0.0), "interval_s": (3.0, 8.0)}
    drawn["push"].parameters |= pushes
    drawn["friction"].parameters["bounds"] = (0.5, 1.1)
    drawn["gains"].parameters["shared"] = (0.85, 1.1)
    drawn["torque_limit"].parameters["bounds"] = (0.85, 1.0)
    task.terminations["fell"].parameters["height_share"] = 0.5
    guide_two_feet(task, anatomy, edge_weight=-60.0)
    if "cycle" in task.rewards:  # It is that of level walking.
        task.rewards["cycle"].weight = scaled(0.3, task.rewards["cycle"].weight)
    task.rewards["velocity_error"].weight = scaled(1 / size.speed, -28.0)
    task.training["cpu.apg"] |= Recipe(steps=4_096_000)
