"""`ContactSensor`, which is optional. A backend without it passes, unless it declares it."""

import numpy as np

from footfall_env_backends.conformance import scenes
from footfall_env_backends.conformance.rig import (
    LEGS,
    ONE_SECOND,
    Rig,
    Subject,
    assert_near,
    weight,
)
from footfall_env_core.backend import ContactForces, ContactSensor, Floats

_ROUNDING = 0.01  # newtons


def check_ground_forces(subject: Subject) -> None:
    if not isinstance(subject.rig(scenes.flat("go2")).backend, ContactSensor):
        assert not subject.capabilities.contact_sensor, "read_contacts is declared, but missing"
        return
    _check_feet_and_shins(subject)
    _check_feet_of_several_shapes(subject)
    if "self-collision" in subject.capabilities.features:
        _check_self_contact_in_the_air(subject)
    if "heightfields" in subject.capabilities.features:
        _check_heightfield(subject)
    if "boxes in the ground" in subject.capabilities.features:
        _check_boxes(subject)


def _check_feet_and_shins(subject: Subject) -> None:
    """Two envs stand and two kneel. Go2's feet and shins are shapes of the same bodies."""
    rig = subject.rig(scenes.flat("go2")).stand(height=0.002)
    rig.qpos[2:, 2], rig.qpos[2:, 7:] = 0.227, (0.0, 0.0, -2.0) * len(LEGS)
    rig.targets[:] = rig.qpos[:, 7:]
    net, (ground, feet) = _run(subject, rig, ONE_SECOND)
    calves = _calves(rig)
    assert_near(ground, net, _ROUNDING, "the ground's force, with no other contact")
    assert (ground[:, calves, 2] > 0.1 * weight(rig)[:, None]).all(), "a leg bears no weight"
    assert_near(feet[:2], ground[:2, calves], _ROUNDING, "the force on standing feet")
    assert not feet[2:].any(), "the force on a shin counts for its foot"

    rig.reset(np.array([0]))
    for before, after in zip((ground, feet), _read(rig), strict=True):
        assert not after[0].any(), "a ground force outlives a reset"
        assert_near(after[1:], before[1:], 0, "ground forces beside an env that was reset")


def _check_feet_of_several_shapes(subject: Subject) -> None:
    rig = subject.rig(scenes.flat("g1")).stand(height=0.002)
    net, (_, feet) = _run(subject, rig, 10)
    bodies = [rig.scene.model.geom_bodyid[foot[0]] - 1 for foot in rig.scene.foot_geoms]
    assert (feet[..., 2] > 0.1 * weight(rig)[:, None]).all(), "a foot bears no weight"
    assert_near(feet, net[:, bodies], _ROUNDING, "the force on all of a foot's shapes")


def _check_self_contact_in_the_air(subject: Subject) -> None:
    rig = subject.rig(scenes.self_colliding()).stand(height=8.0)
    hips = [rig.scene.joint_names.index(f"{leg}_hip_joint") for leg in LEGS[:2]]
    rig.parameters.kd_scale[:] = 10
    rig.targets[:, hips] = (-0.7, 0.7)
    net, (ground, feet) = _run(subject, rig, ONE_SECOND)
    assert (np.abs(net).max(axis=(1, 2)) > 1).all(), "the front legs do not press on each other"
    assert not ground.any(), "a self-contact counts as the ground's force on a body"
    assert not feet.any(), "a self-contact counts as the ground's force on a foot"


def _check_heightfield(subject: Subject) -> None:
    rig = subject.rig(scenes.rough()).stand(height=0.04)
    rig.qpos[:, :2] = ((2, 1), (-2, 1), (2, -1), (-1.5, -1))
    rig.qpos[:, 2] += rig.qpos[:, :2] @ scenes.SLOPE
    rig.parameters.kp_scale[:] = rig.parameters.kd_scale[:] = 4  # or the rear shins would touch
    ground, feet = _stand_on(subject, rig, "a heightfield")
    assert_near(feet, ground[:, _calves(rig)], _ROUNDING, "a heightfield's force on the feet")


def _check_boxes(subject: Subject) -> None:
    rig = subject.rig(scenes.boxes()).stand(height=scenes.PLATFORM_TOP + 0.01)
    _stand_on(subject, rig, "a box")


def _stand_on(subject: Subject, rig: Rig, surface: str) -> ContactForces:
    """The forces on robots that stand, with all of their contacts on this surface."""
    net, forces = _run(subject, rig, ONE_SECOND)
    ground, feet = forces
    assert (feet[..., 2].sum(axis=1) > 0.5 * weight(rig)).all(), "the feet bear no weight"
    assert_near(ground, net, _ROUNDING, f"{surface}'s force")
    return forces


def _run(subject: Subject, rig: Rig, steps: int) -> tuple[Floats, ContactForces]:
    """Run, and return `contact_force_w` and its parts, which must be MuJoCo's if contacts are."""
    _read(rig)  # Sensing may start with the first call.
    net, forces = rig.start().run(steps).contact_force_w, _read(rig)
    if subject.mujoco_contacts:
        expected = ContactForces.zeros(rig.scene, rig.num_envs)
        rig.expected(steps, contacts=expected)
        for name, ours, theirs in zip(ContactForces._fields, forces, expected, strict=True):
            assert_near(ours, theirs, 0.005 * weight(rig).max(), name)
    return net, forces


def _read(rig: Rig) -> ContactForces:
    """Read into strided views that hold NaN, so that a value that is never written shows."""
    assert isinstance(rig.backend, ContactSensor)
    zeros = ContactForces.zeros(rig.scene, 2 * rig.num_envs)
    out = ContactForces(*(np.full_like(array, np.nan)[::2] for array in zeros))
    rig.backend.read_contacts(out)
    return out


def _calves(rig: Rig) -> list[int]:
    return [rig.scene.body_names.index(f"{leg}_calf") for leg in LEGS]
