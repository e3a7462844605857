"""The flight of stairs on which any walker can be scored."""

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


def check_flight(task: Task, flight: Flight) -> None:
    """Refuse stairs of no sensible size, or a task that cannot be sent along any."""
    settings.override(flight, {}, "the ")
    check_fields(flight, "the ")
    if task.evaluation is None or not _command_events(task.for_evaluation()):
        raise InputError("only a task that follows commands can be sent along stairs.")


def as_scored(task: Task) -> Task:
    """The task as it is scored: `for_evaluation`, and on its evaluation's `flight` if it has one.

    There, robots are steered along the stairs unless they hold a command, and half go each way.
    """
    scored = task.for_evaluation()
    if (rules := scored.evaluation) is None or (flight := rules.flight) is None:
        return scored
    check_flight(task, flight)
    top = _lay_flight(scored, flight, descent_share=0.5)
    name, event = _command_events(scored).popitem()
    if "command" in event.parameters:
        speed = event.parameters["command"][0]
    else:
        limits = event.parameters["limits"]
        limits = limits(anatomy_of(task.robot).scene) if callable(limits) else limits
        speed = _SPEED_SHARE * limits[0]
        steering = (speed, 0.0, _MOST_YAW_RATE)
        scored.events[name] = Event(stairs.steer_along_flight, on="step", limits=steering)
    if speed < _SLOWEST:
        raise InputError(f"to take stairs, the forward command must be at least {_SLOWEST:g} m/s.")
    rules.completion = Metric(stairs.has_taken_flight, top=top, half_width=_WIDTH / 2)
    rules.verdict, rules.limits = "climbs", {}
    rules.minimums = {"success_rate": 0.9, "descent_rate": 0.9}
    scored.episode_s = rules.duration_s = round(_TIME_ALLOWED * top / speed, 1)
    scored.metrics["completed"] = rules.completion
    return scored


def as_played(task: Task) -> Task:
    """`for_evaluation`, with every robot at the foot of the evaluation's `flight` if it has one."""
    played = task.for_evaluation()
    if played.evaluation is not None and (flight := played.evaluation.flight) is not None:
        _lay_flight(played, flight, descent_share=0.0)
    return played


def _lay_flight(task: Task, flight: Flight, descent_share: float) -> float:
    """Put a task of `for_evaluation` on the stairs, and say how far along their landing is."""
    top = 2 * _APPROACH + (_STEPS - 1) * flight.tread
    # Each step is a slab that runs right under the landing, so that no seam lies where feet go.
    slabs = []
    for k in range(_STEPS):
        length = 2 * (top - _APPROACH - k * flight.tread)
        width = _WIDTH + 0.02 * (_STEPS - 1 - k)  # Sides in one plane would flicker when drawn.
        slabs.append(Box(top, 0.0, length, width, (k + 1) * flight.riser))
    task.terrain = Terrain(boxes=slabs)
    start = Event(stairs.face_flight, on="reset", top=top, descent_share=descent_share)
    task.events["face_flight"] = start
    # Over a tall step, the base of an upright robot is as low as that of a fallen one.
    task.terminations = {"fell": Termination(terminations.fell, tilt_deg=60.0, height_share=0.0)}
    return top


def _command_events(task: Task) -> dict[str, Event]:
    return with_role(task.events, "draws_command") | with_role(task.events, "holds_command")
