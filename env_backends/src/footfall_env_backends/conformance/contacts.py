"""Standing, contact forces, rough ground, self-collision and contact capacity."""

import numpy as np

from footfall_env_backends.conformance import scenes
from footfall_env_backends.conformance.rig import (
    LEGS,
    ONE_SECOND,
    Subject,
    assert_near,
    assert_same_stance,
    weight,
)
from footfall_env_core.errors import RunError, UnsupportedError
from footfall_env_core.scene import Scene

_RUBBING_STEPS = 15


def check_standing(subject: Subject) -> None:
    for robot in ("go2", "g1"):
        # At a distance of exactly zero, rounding would decide when the feet first touch.
        rig = subject.rig(scenes.flat(robot)).stand(height=0.002)
        state = rig.start().run(ONE_SECOND)
        assert_same_stance(state, rig.expected(ONE_SECOND), exact=subject.mujoco_contacts)


def check_settled_forces_and_torques(subject: Subject) -> None:
    rig = subject.rig(scenes.flat("go2"))
    rig.parameters.mass_scale[:, 0] = (0.5, 1.0, 1.2, 1.4)
    state = rig.start().run(3 * ONE_SECOND)
    total = state.contact_force_w.sum(axis=1) / weight(rig)[:, None]
    assert_near(total, np.tile((0, 0, 1), (len(total), 1)), 0.03, "total force over weight")
    spring = rig.scene.model.actuator_gainprm[:, 0] * (rig.targets - state.qpos[:, 7:])
    assert_near(state.joint_torque, spring, 0.03 * np.abs(spring).max(), "settled torque")


def check_forces_land_on_the_touching_body(subject: Subject) -> None:
    """Each env comes down on one outstretched leg."""
    rig = subject.rig(scenes.flat("go2")).stand(height=0.1)
    for env, leg in enumerate(LEGS):
        thigh = 7 + rig.scene.joint_names.index(f"{leg}_thigh_joint")
        rig.qpos[env, thigh : thigh + 2] = (0.5, -1.0)
    rig.targets[:] = rig.qpos[:, 7:]
    forces = rig.start().run(2).contact_force_w
    for env, leg in enumerate(LEGS):
        touching = [rig.scene.body_names[body] for body in np.flatnonzero(forces[env].any(axis=1))]
        assert touching == [f"{leg}_calf"], f"expected a force on {leg}_calf alone, not {touching}"
        assert forces[env, :, 2].sum() > 0, "the ground pulls"


def check_forces_are_in_the_world_frame(subject: Subject) -> None:
    """Friction opposes a slide along the world's x axis, whichever way the supine robot points."""
    rig = subject.rig(scenes.flat("go2"))
    half_yaw = np.arange(len(rig.qpos)) * np.pi / 4
    rig.qpos[:, 2:7], rig.qvel[:, 0] = (0.06, 0, 0, 0, 0), 3.0
    rig.qpos[:, 4], rig.qpos[:, 5] = np.cos(half_yaw), np.sin(half_yaw)
    rig.parameters.friction[:] = 0.2
    rig.start().run(5)
    total = np.sum([rig.run(1).contact_force_w.sum(axis=1) for _ in range(15)], axis=0)
    assert_near(total[:, :2] / total[:, 2:], np.tile((-0.2, 0), (len(total), 1)), 0.03, "drag")


def check_heightfield(subject: Subject) -> None:
    scene = scenes.rough()
    if refuses(subject, scene, "heightfields"):
        return
    rig = subject.rig(scene).stand(height=0.04)
    rig.qpos[:, :2] = ((2, 1), (-2, 1), (2, -1), (-1.5, -1))
    rig.qpos[:, 2] += rig.qpos[:, :2] @ scenes.SLOPE
    assert_same_stance(rig.start().run(ONE_SECOND), rig.expected(ONE_SECOND))


def check_ground_boxes(subject: Subject) -> None:
    """Robots stand on a platform, on a step and on the plane, and one is thrown at a face."""
    scene = scenes.boxes()
    if refuses(subject, scene, "boxes in the ground"):
        return
    rig = subject.rig(scene).stand(height=0.01)
    rig.qpos[:, :3] += ((0.9, 0.5, scenes.PLATFORM_TOP), (3, -1, 0.2), (-3, 0, 0), (0.55, -1, 0.2))
    rig.qvel[3, 1], rig.parameters.friction[3] = 2.0, 0.1
    state, expected = rig.start().run(ONE_SECOND), rig.expected(ONE_SECOND)
    assert_near(state.qpos[:3, :3], expected.qpos[:3, :3], 0.03, "base position")
    beyond_face = state.qpos[3, :2] @ (-np.sin(0.5), np.cos(0.5)) + 0.6
    assert beyond_face < -0.05, "a robot slid into the side of a box"
    assert state.qpos[3, 1] > -0.8, "a robot did not slide on a slippery box"


def check_self_collision_and_exclusions(subject: Subject) -> None:
    def cross_legs(scene: Scene) -> tuple[float, float]:
        """Swing the legs inwards, and return how far the front and rear pairs stop short."""
        rig = subject.rig(scene).stand(height=8.0)
        hips = [scene.joint_names.index(f"{leg}_hip_joint") for leg in LEGS]
        rig.parameters.kd_scale[:] = 10
        rig.targets[:, hips] = (-0.7, 0.7, -0.7, 0.7)
        shortfall = np.abs(rig.start().run(ONE_SECOND).qpos[0, 7:] - rig.targets[0])[hips]
        return shortfall[:2].mean(), shortfall[2:].mean()

    assert max(cross_legs(scenes.flat("go2"))) < 0.05, "legs collide without self-collision"
    if not refuses(subject, scenes.self_colliding(), "self-collision"):
        front, rear = cross_legs(scenes.self_colliding())
        assert front > 0.1, "the front legs passed through each other"
        assert rear < 0.05, "the rear legs collide, though they are excluded"


def check_frictionless_self_contacts(subject: Subject) -> None:
    """In the air, one thigh rubs along the other. On the ground, the same shapes still grip."""
    scene = scenes.slippery()
    if any(refuses(subject, scene, n) for n in ("self-collision", "frictionless self-contacts")):
        return
    rig = subject.rig(scene).stand(height=8.0)
    # Or the feet would knock together first, and engines differ on parallel capsules.
    knee = scene.joint_names.index("left_knee_joint")
    rig.qpos[:, 7 + knee] = rig.targets[:, knee] = rig.targets[0, knee] + 1.2
    for joint, push in (("roll", -0.6), ("pitch", 0.25)):
        hips = [scene.joint_names.index(f"{side}_hip_{joint}_joint") for side in ("left", "right")]
        rig.targets[:, hips] += (push, -push)
    ours, expected = rig.start().run(_RUBBING_STEPS), rig.expected(_RUBBING_STEPS)
    gripping = rig.expected(_RUBBING_STEPS, scenes.with_self_friction(scene))
    error, effect = (np.abs(state.qpos - expected.qpos).max() for state in (ours, gripping))
    assert error < effect / 4, f"off by {error:.2g}, where friction accounts for {effect:.2g}"

    rig.stand(height=0.002).qvel[:, 0] = 2.0
    rig.parameters.friction[:] = 0.2
    rig.start().run(2)
    total = np.sum([rig.run(1).contact_force_w.sum(axis=1) for _ in range(8)], axis=0)
    assert_near(total[:, 0] / total[:, 2], -0.2, 0.03, "the ground's drag")


def check_contact_overflow(subject: Subject) -> None:
    """With room for four contacts, G1 lies down as it does with plenty, or an error says why."""

    def lie_down(capacity: int | None) -> np.ndarray:
        rig = subject.rig(scenes.flat("g1"), capacity)
        rig.qpos[:, 2:7] = (0.06, 0.5**0.5, 0, -(0.5**0.5), 0)
        rig.qpos[:, 7:] = rig.targets[:] = 0
        return rig.start().run(10).qpos

    roomy = lie_down(None)
    try:
        assert_near(lie_down(4), roomy, 1e-3, "qpos with a capacity of 4")
    except RunError as error:
        message = str(error)
        if (
            subject.capabilities.contact_overflow != "error"
            or "engine.contact_capacity" not in message
        ):
            raise AssertionError(message) from None


def refuses(subject: Subject, scene: Scene, feature: str) -> bool:
    """Whether the backend lacks a feature, in which case it must refuse the scene by name."""
    if feature in subject.capabilities.features:
        return False
    message = "the scene was accepted"
    try:
        subject.rig(scene)
    except UnsupportedError as error:
        message = str(error)
    assert feature in message, f"{feature} is not declared, so it must be refused, but: {message}"
    return True
