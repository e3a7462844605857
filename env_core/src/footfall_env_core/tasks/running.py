"""The robust walking tasks, with commands that reach a run."""

from footfall_env_core.task import Recipe, Task
from footfall_env_core.tasks import robust
from footfall_env_core.tasks.fitting import anatomy_of, scaled
from footfall_env_core.tasks.style import human_cycle
from footfall_env_core.term import Hook, Reward
from footfall_env_core.terms import curricula, gait

_BACKWARD = 1.0  # m/s
_MARGIN = 0.3  # m/s: training goes this much faster than is scored, so that the top is familiar


def go2_run() -> Task:
    """Unitree Go2 runs at up to 3.5 m/s, through latency, weak motors and pushes."""
    task = robust.go2_walk_robust()
    # Without it, a sprint leaves the clock for shorter, quicker steps.
    steps = {name: task.rewards["gait"].parameters[name] for name in ("offsets", "swing_height")}
    task.rewards["swing"] = Reward(gait.swing_in_time, 8.0, **steps)
    _speed_up(task, 3.5, frequency_hz=3.0, duty_factor=0.5, duty_slope=0.04)
    # The weakest motors and slickest floors of walking could not carry a sprint.
    drawn = task.randomisation
    drawn["gains"].parameters["shared"] = (0.72, 1.1)
    drawn["torque_limit"].parameters["bounds"] = (0.72, 1.0)
    drawn["friction"].parameters["bounds"] = (0.35, 1.25)
    drawn["push"].parameters["velocity"] = (1.3, 1.3, 0.0)
    task.training["cpu.apg"] |= Recipe(steps=2_867_200, learner={"gradient_clip": 10.0})
    return task


def g1_run() -> Task:
    """Unitree G1 runs at up to 3 m/s, through latency, weak motors and pushes."""
    task, anatomy, frequency_hz = robust.g1_walk_robust(), anatomy_of("g1"), 1.6
    rewards = task.rewards
    rewards["scuffing"] = Reward(gait.scuffing, -6.0, offsets=gait.alternating_feet)
    _speed_up(task, 3.0, frequency_hz, duty_factor=0.5, duty_slope=0.06)
    rewards["cycle"] = human_cycle(
        anatomy, 2.5, knee=(0.55, 1.5), arm_swing=0.35, elbow=0.7, knee_importance=0.6
    )
    robust.move_joints(task, anatomy, *anatomy.shoulders, *anatomy.elbows)
    rewards["foothold"].parameters |= {"reach_s": 0.12, "lead_s": 0.2}
    rewards["impact"].parameters["free"] = scaled(2.2, anatomy.weight)
    rewards["sag"].parameters["height_share"] = 0.96
    for name in ("gait", "swing"):
        rewards[name].parameters["swing_height"] = 0.1
    del rewards["pitching"]  # A runner's feet trail it in flight.
    # It takes seconds to reach a new speed, and should not lunge or lean back for that.
    weights = {"velocity_error": -22.0, "yaw_rate_error": -20.0, "tilt": -50.0, "sag": -200.0}
    weights |= {"foothold": -12.0, "toppling": -90.0, "straight": -4.0}
    weights |= {"swing": 14.0, "gait": 6.0, "impact": -4.0, "landing": -3.0, "foot_tilt": -0.5}
    for name, weight in weights.items():
        rewards[name].weight = weight
    task.randomisation["friction"].parameters["bounds"] = (0.42, 1.0)
    task.randomisation["push"].parameters["interval_s"] = (1.5, 4.0)
    learner = {"clip_warmup": 0.4, "precision": "fp32"}
    task.training["cpu.apg"] |= Recipe(steps=6_963_200, learner=learner)
    return task


def _speed_up(
    task: Task, top_speed: float, frequency_hz: float, duty_factor: float, duty_slope: float
) -> None:
    """Ask for `top_speed`, in m/s, with a stance that shortens as the speed grows."""
    trained = top_speed + _MARGIN
    task.events["command"].parameters |= {
        "limits": (trained, 0.4, 0.8),
        "backward_share": scaled(1.1 * _BACKWARD, 1 / trained),
        "standing_chance": 0.1,
        "hold_s": (3.0, 7.0),
    }
    task.events["clock"].parameters["frequency_hz"] = frequency_hz
    for name in task.rewards.keys() & {"gait", "swing", "scuffing"}:
        task.rewards[name].parameters |= {"duty_factor": duty_factor, "duty_slope": duty_slope}
    task.hooks["command_share"] = Hook(
        curricula.widen_commands, first_share=0.4, share_per_s=0.01, tolerance=0.6
    )
    rules = task.evaluation
    assert rules is not None
    rules.events["command"].parameters |= {
        "limits": (top_speed, 0.3, 0.6),
        "backward_share": scaled(_BACKWARD, 1 / top_speed),
    }
    rules.settle_s, rules.verdict = 3.0, "runs"  # It starts from standing.
    rules.limits |= {"velocity_error": 0.2, "yaw_rate_error": 0.2}
