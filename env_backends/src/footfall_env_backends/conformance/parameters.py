"""Every randomised parameter."""

import numpy as np

from footfall_env_backends.conformance import scenes
from footfall_env_backends.conformance.rig import (
    ALL,
    ONE_SECOND,
    Subject,
    assert_near,
    assert_unchanged,
)
from footfall_env_core.backend import Parameters

_STEPS = 10


def _vary(subject: Subject, name: str, low: float, high: float) -> None:
    """Give every env and every body or joint a value of its own, on a tumbling robot."""
    rig = subject.rig(scenes.flat("go2")).tumble()
    rig.qvel[:, 3:6] *= 3
    nominal = rig.expected(_STEPS)
    values = getattr(rig.parameters, name)
    values[:] = np.random.default_rng(1).uniform(low, high, values.shape)
    state = rig.assert_flies_as_expected(_STEPS)
    effect = np.abs(state.qpos - nominal.qpos).max(axis=1)
    assert (effect > 1e-3).all(), f"{name} had no effect"


def check_mass_scales_inertia_too(subject: Subject) -> None:
    _vary(subject, "mass_scale", 0.5, 2.0)


def check_centre_of_mass_keeps_the_origin_velocity(subject: Subject) -> None:
    _vary(subject, "com_offset", -0.03, 0.03)


def check_kp(subject: Subject) -> None:
    _vary(subject, "kp_scale", 0.3, 1.5)


def check_kd(subject: Subject) -> None:
    _vary(subject, "kd_scale", 1.0, 4.0)


def check_friction_sets_the_sliding_distance(subject: Subject) -> None:
    """Lying on its back, the robot slides v^2 / (2 mu g), on either side of the floor's own mu."""
    rig = subject.rig(scenes.flat("go2"))
    rig.qpos[:, 2:7], rig.qvel[:, 0] = (0.06, 0, 1, 0, 0), -2.0
    rig.parameters.friction[:] = (0.3, 0.6, 1.0, 1.25)
    distance = -rig.start().run(ONE_SECOND).qpos[:, 0]
    expected = 2.0**2 / (2 * 9.81 * rig.parameters.friction)
    assert_near(distance, expected, 0.03, "sliding distance")
    assert (np.diff(distance) < 0).all(), f"more friction did not slide less: {distance}"


def check_parameters_are_absolute_local_and_lasting(subject: Subject) -> None:
    rig = subject.rig(scenes.flat("go2")).tumble()
    nominal = rig.start().run(_STEPS)
    chosen = np.array([1, 2])
    rig.parameters.mass_scale[chosen, 0], rig.parameters.kp_scale[chosen] = 2.0, 0.5
    rig.parameters.com_offset[chosen, 0] = 0.03
    for _ in range(5):
        rig.backend.set_parameters(chosen, Parameters(*(p[chosen] for p in rig.parameters)))
    assert_unchanged(rig, rig.run(0), nominal, ALL)
    state = rig.reset(ALL).run(_STEPS)
    assert_near(state.qpos, rig.expected(_STEPS).qpos, 1e-4, "qpos after a reset")
    assert_unchanged(rig, state, nominal, [0, 3])


def check_parameters_change_in_mid_flight(subject: Subject) -> None:
    rig = subject.rig(scenes.flat("go2")).tumble()
    rig.qpos, rig.qvel, *_ = rig.start().run(2)
    rig.parameters.com_offset[:, 0] = 0.03
    rig.backend.set_parameters(ALL, rig.parameters)
    assert_near(rig.run(_STEPS).qpos, rig.expected(_STEPS).qpos, 1e-4, "qpos")
