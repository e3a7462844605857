"""The expected results: plain `mj_step`, one env at a time, sharing no code with an adapter."""

from typing import Any

import mujoco
import numpy as np

from footfall_env_core.backend import (
    ContactForces,
    Floats,
    MotorParameters,
    Parameters,
    PhysicsState,
)
from footfall_env_core.scene import Scene


def simulate(
    scene: Scene,
    qpos: Floats,
    qvel: Floats,
    targets: Floats,
    steps: int,
    parameters: Parameters,
    motors: MotorParameters | None = None,
    contacts: ContactForces | None = None,
) -> PhysicsState:
    """The state after these control steps. The ground's forces go into `contacts`, if given."""
    state = PhysicsState.zeros(scene, len(qpos))
    for env in range(len(qpos)):
        model = _recompile(scene, parameters, motors, env)
        data = mujoco.MjData(model)
        data.qpos[:], data.qvel[:], data.ctrl[:] = qpos[env], qvel[env], targets[env]
        mujoco.mj_step(model, data, nstep=steps * scene.physics.substeps)
        between = _forces_between_geoms(data)
        state.qpos[env], state.qvel[env] = data.qpos, data.qvel
        state.joint_torque[env] = data.actuator_force
        state.contact_force_w[env] = _on_bodies(scene, between.sum(axis=0))
        if contacts is not None:
            on_geoms = between[model.geom_bodyid == 0].sum(axis=0)
            contacts.ground_force_w[env] = _on_bodies(scene, on_geoms)
            contacts.foot_ground_force_w[env] = [on_geoms[f].sum(axis=0) for f in scene.foot_geoms]
    return state


def _recompile(
    scene: Scene, parameters: Parameters, motors: MotorParameters | None, env: int
) -> Any:
    spec = mujoco.MjSpec.from_string(scene.xml)
    for geom in spec.geoms:
        geom.friction[0] = parameters.friction[env]
    for index, body in enumerate(spec.bodies[1:]):
        scale = parameters.mass_scale[env, index]
        body.mass, body.inertia = body.mass * scale, body.inertia * scale
        body.ipos = body.ipos + parameters.com_offset[env, index]
    for index, servo in enumerate(spec.actuators):
        servo.set_to_position(
            kp=servo.gainprm[0] * parameters.kp_scale[env, index],
            kv=-servo.biasprm[2] * parameters.kd_scale[env, index],
        )
    if motors is not None:
        for index, (joint, servo) in enumerate(zip(spec.joints[1:], spec.actuators, strict=True)):
            joint.frictionloss += motors.joint_friction[env, index]
            joint.damping[0] += motors.joint_damping[env, index]
            joint.armature *= motors.armature_scale[env, index]
            servo.forcerange = servo.forcerange * motors.torque_scale[env, index]
    return spec.compile()


def _forces_between_geoms(data: Any) -> Any:
    """(geoms, geoms, 3): the force of the first on the second, in the world frame."""
    model = data.model
    forces, wrench = np.zeros((model.ngeom, model.ngeom, 3)), np.zeros(6)
    for index, contact in enumerate(data.contact):
        mujoco.mj_contactForce(model, data, index, wrench)
        on_second = wrench[:3] @ contact.frame.reshape(3, 3)
        first, second = contact.geom
        forces[first, second] += on_second
        forces[second, first] -= on_second
    return forces


def _on_bodies(scene: Scene, on_geoms: Any) -> Any:
    forces = np.zeros((scene.model.nbody, 3))
    np.add.at(forces, scene.model.geom_bodyid, on_geoms)
    return forces[1:]
