"""What the conformance suite cannot see through the `Backend` protocol."""

import dataclasses
import subprocess
import sys
from contextlib import closing

import mujoco
import numpy as np
import pytest

from footfall_env_backends.conformance import Subject, reference, scenes
from footfall_env_backends.conformance.rig import ALL, NUM_ENVS, assert_near
from footfall_env_backends.engines.physx.stage import env_origins
from footfall_env_core import registry
from footfall_env_core.backend import EngineOptions, MotorParameters
from footfall_env_core.physics import Physics

EXTRAS = [
    pytest.param(name, marks=pytest.mark.engines)
    for name in ("motrix", "mjwarp", "newton", "genesis", "physx")
]
every_engine = pytest.mark.parametrize("name", ["mujoco", *EXTRAS])


def native_body_positions(name, bare):
    """The last env's, from the engine's own forward kinematics, in the scene's order."""
    match name:
        case "mujoco":
            positions = bare._batch.bind("xpos")
            bare._batch.forward()
            return positions[-1, 1:]
        case "motrix":
            bare.model.forward_kinematic(bare.data)
            return bare.model.get_link_poses(bare.data)[-1, :, :3]
        case "mjwarp":
            import mujoco_warp

            worlds = bare._worlds
            mujoco_warp.kinematics(worlds.model, worlds.data)
            return worlds.data.xpos.numpy()[-1, worlds.solver_bodies()]
        case "newton":
            import newton

            state = bare._worlds._states[0]
            newton.eval_fk(bare._worlds._newton, state.joint_q, state.joint_qd, state)
            return state.body_q.numpy().reshape(NUM_ENVS, -1, 7)[-1, :, :3]
        case "genesis":
            bare.solver.set_qpos(bare.solver.get_qpos())  # which refreshes the poses
            return bare.solver.get_links_pos(bare.links)[-1].cpu().numpy()
        case "physx":
            (positions,) = bare.read("bodies", "position")
            return positions[-1].reshape(-1, 3) - env_origins(bare.scene, NUM_ENVS)[-1]


def build_bare(name, scene):
    return closing(registry.load_bare_step(name)(scene, NUM_ENVS, 1, EngineOptions()))


@every_engine
def test_the_engine_poses_g1_as_mujoco_does(name):
    scene = scenes.flat("g1")
    data = mujoco.MjData(scene.model)
    angles = np.random.default_rng(0).uniform(*scene.model.jnt_range[1:].T)
    data.qpos[:] = (1, 2, 3, 0.5, -0.5, 0.5, 0.5, *angles)
    mujoco.mj_kinematics(scene.model, data)
    qpos = np.tile(data.qpos, (NUM_ENVS, 1)).astype(np.float32)
    with build_bare(name, scene) as bare:
        bare.load(qpos, np.zeros((NUM_ENVS, scene.model.nv), np.float32), qpos[:, 7:])
        assert_near(native_body_positions(name, bare), data.xpos[1:], 1e-4, "body positions")


@every_engine
def test_the_bare_step_does_the_work_of_a_real_one(name):
    # An odd count, which would leave Newton's state in its other buffer.
    scene = dataclasses.replace(scenes.flat("go2"), physics=Physics(control_dt=0.015))
    with Subject("mujoco") as subject, build_bare(name, scene) as bare:
        rig = subject.rig(scene).tumble()
        rig.parameters.kp_scale[:] = 0.3
        bare.set_parameters(ALL, rig.parameters)
        bare.load(rig.qpos, rig.qvel, rig.targets)
        for _ in range(4):
            bare.step()
        data = mujoco.MjData(scene.model)
        data.qpos[:] = rig.expected(4).qpos[-1]
        mujoco.mj_kinematics(scene.model, data)
        assert_near(native_body_positions(name, bare), data.xpos[1:], 1e-4, "body positions")


TRAIN_BRIEFLY = """
import sys
import numpy as np
from footfall_env_core import make

name = sys.argv[1]
with make("go2-walk", name, 4, threads=1) as env:
    env.reset()
    for _ in range(30):
        result = env.step(np.zeros((4, env.num_actions)))
    assert env.nonfinite_resets == 0 and result.reward.min() > 0, result
    if name == "genesis":  # whose scenes crash a later first import of triton
        import torch
        torch.optim.Adam([torch.zeros(1, requires_grad=True)])
"""


@pytest.mark.parametrize("name", EXTRAS)
def test_a_task_runs_in_a_fresh_process_that_prints_nothing(name):
    done = subprocess.run(
        [sys.executable, "-c", TRAIN_BRIEFLY, name], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout == ""


# These servos come off their limits on the way. For PhysX's own rule there, see test_physx.py.
@pytest.mark.parametrize("name", ["mujoco", "lockstep", *EXTRAS[1:4]])
def test_a_torque_scale_leaves_a_joints_own_force_limit(name):
    with Subject(name) as subject:
        rig = subject.rig(scenes.featured(("joint force limits",))).tumble()
        rig.targets += 0.3
        motors = MotorParameters.nominal(rig.scene, NUM_ENVS)
        motors.torque_scale[:] = 0.1
        rig.backend.set_motors(ALL, motors)
        experiment = (rig.scene, rig.qpos, rig.qvel, rig.targets, 5, rig.parameters, motors)
        assert_near(rig.start().run(5).qpos, reference.simulate(*experiment).qpos, 1e-4, "qpos")
