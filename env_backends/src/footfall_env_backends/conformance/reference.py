"""The expected results: plain `mj_step`, one env at a time, sharing no code with an adapter."""

from typing import Any

import mujoco
import numpy as np

from footfall_env_core.backend import Floats, Parameters, PhysicsState
from footfall_env_core.scene import Scene


def simulate(
    scene: Scene, qpos: Floats, qvel: Floats, targets: Floats, steps: int, parameters: Parameters
) -> PhysicsState:
    state = PhysicsState.zeros(scene, len(qpos))
    for env in range(len(qpos)):
        model = _recompile(scene, parameters, env)
        data = mujoco.MjData(model)
        data.qpos[:], data.qvel[:], data.ctrl[:] = qpos[env], qvel[env], targets[env]
        mujoco.mj_step(model, data, nstep=steps * scene.physics.substeps)
        state.qpos[env], state.qvel[env] = data.qpos, data.qvel
        state.joint_torque[env] = data.actuator_force
        state.contact_force_w[env] = _contact_forces(model, data)[1:]
    return state


def _recompile(scene: Scene, parameters: Parameters, env: int) -> Any:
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
    return spec.compile()


def _contact_forces(model: Any, data: Any) -> Any:
    forces, wrench = np.zeros((model.nbody, 3)), np.zeros(6)
    for index, contact in enumerate(data.contact):
        mujoco.mj_contactForce(model, data, index, wrench)
        on_second = wrench[:3] @ contact.frame.reshape(3, 3)
        first, second = model.geom_bodyid[contact.geom]
        forces[first] -= on_second
        forces[second] += on_second
    return forces
