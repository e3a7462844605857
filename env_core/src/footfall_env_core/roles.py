"""The roles that a term can declare, by which exports, scores and checks recognise it."""

from typing import NamedTuple


class Role(NamedTuple):
    meaning: str
    parameters: tuple[str, ...] = ()  # that the term must have, since Footfall reads them


_SUPPLIED = Role("an observation that a controller supplies, just as the built-in one computes it")
_SUPPLIED_OBSERVATIONS = (
    *("lin_vel", "ang_vel", "gravity", "joint_offsets", "joint_vel", "last_action", "last_target"),
    *("command", "clock", "reference_joint_pos", "reference_joint_vel"),
    *("anchor_position", "anchor_orientation"),
    *("joint_pos_errors", "joint_vel_errors", "servo_errors"),
)
_FROM_KINEMATICS = Role(
    "an observation that exports work out as the built-in one does", ("bodies",)
)

ROLES = {
    "draws_command": Role(
        "an event that sets `env.command`. Exports and the viewer keep within its three limits",
        ("limits",),
    ),
    "holds_command": Role("an event that keeps `env.command` at one value", ("command",)),
    "advances_clock": Role(
        "an event that drives `env.gait_phase`, by the rule that exports reproduce",
        ("frequency_hz", "braking_cycles"),
    ),
    "advances_clip": Role("an event that plays a clip, a frame at each step"),
    "aims_at_reference": Role("an event that makes actions residuals on a clip", ("lead_s",)),
    "from_clip": Role("an observation of the clip alone, which exports store for each frame"),
    "pushes": Role(
        "an event on a timer, which must come due within an episode", ("interval_s", "start_midway")
    ),
    "sets_friction": Role("an event that replaces the ground's friction"),
    "sets_latency": Role("an event that sets `env.latency_s`", ("bounds_s",)),
    "scales": Role("an event whose parameters all bound factors, so that 80 is likely a slip"),
    "gait": Role("a reward with a phase for each foot, which symmetry must suit", ("offsets",)),
    "places_feet": Role("a reward whose lead for the feet follows the cadence", ("reach_s",)),
    "deadline": Role("a termination that is judged only after a time", ("after_s",)),
    "foot_lift": Role("a metric that is also reported for the clips, as `clip_NAME`"),
    "ground_contact": Role("a term that needs every shape to collide with the ground"),
    "self_contact": Role("a term that needs self-collision"),
    "ramp": Role("a hook that ends at a set control step", ("after_steps", "over_steps")),
    **dict.fromkeys(_SUPPLIED_OBSERVATIONS, _SUPPLIED),
    **dict.fromkeys(("position_errors", "velocity_errors", "tilt_errors"), _FROM_KINEMATICS),
}
