"""The flight of stairs on which any walker can be scored."""

from dataclasses import replace

from footfall_env_core import settings
from footfall_env_core.errors import InputError
from footfall_env_core.limits import check_fields
from footfall_env_core.physics import Box, Flight, Terrain
from footfall_env_core.task import Task
from footfall_env_core.tasks.fitting import anatomy_of
from footfall_env_core.term import Event, Metric, Termination, with_role
from footfall_env_core.terms import stairs, terminations

_STEPS = 10
_APPROACH, _WIDTH = 1.0, 4.0  # in m: the level ground before and after each flight, and its width
_SPEED_SHARE = 0.5  # of the fastest forward command that the task is scored on
_SLOWEST, _MOST_YAW_RATE = 0.05, 0.5  # in m/s and rad/s
_TIME_ALLOWED = 2.0  # times what the commanded speed would take


def put_on_flight(task: Task, flight: Flight, *, is_scored: bool = True) -> None:
    """Have a walking task's evaluation take place on these stairs.

    Scored robots are steered along them, and half go each way. Others start at the foot.
    """
    settings.override(flight, {}, "the ")
    check_fields(flight, "the ")
    rules = task.evaluation
    commands = with_role(task.events | rules.events, "draws_command") if rules else {}
    if rules is None or not commands:
        raise InputError("only a task that follows commands can be sent along stairs.")
    top = 2 * _APPROACH + (_STEPS - 1) * flight.tread
    # Each step is a slab that runs right under the landing, so that no seam lies where feet go.
    slabs = []
    for k in range(_STEPS):
        length = 2 * (top - _APPROACH - k * flight.tread)
        width = _WIDTH + 0.02 * (_STEPS - 1 - k)  # Sides in one plane would flicker when drawn.
        slabs.append(Box(top, 0.0, length, width, (k + 1) * flight.riser))
    task.terrain = Terrain(boxes=slabs)
    start = Event(stairs.face_flight, on="reset", top=top, descent_share=0.5 * is_scored)
    task.evaluation = rules = replace(
        rules,
        terrain=task.terrain,
        events=rules.events | {"face_flight": start},
        # Over a tall step, the base of an upright robot is as low as that of a fallen one.
        terminations={"fell": Termination(terminations.fell, tilt_deg=60.0, height_share=0.0)},
    )
    if is_scored:
        name, drawing = commands.popitem()
        limits = drawing.parameters["limits"]
        limits = limits(anatomy_of(task.robot).scene) if callable(limits) else limits
        speed = _SPEED_SHARE * limits[0]
        rules.events[name] = Event(
            stairs.steer_along_flight, on="step", limits=(speed, 0.0, _MOST_YAW_RATE)
        )
        rules.completion = Metric(stairs.has_taken_flight, top=top, half_width=_WIDTH / 2)
        rules.flight, rules.verdict, rules.limits = flight, "climbs", {}
        rules.minimums = {"success_rate": 0.9, "descent_rate": 0.9}
        allow_time_for(task, speed)


def allow_time_for(task: Task, forward: float) -> None:
    """Give robots that are scored on a flight the time that this speed, in m/s, needs."""
    if (rules := task.evaluation) is None or rules.flight is None or rules.completion is None:
        return
    if forward < _SLOWEST:
        raise InputError(f"to take stairs, the forward command must be at least {_SLOWEST:g} m/s.")
    rules.duration_s = round(_TIME_ALLOWED * rules.completion.parameters["top"] / forward, 1)
