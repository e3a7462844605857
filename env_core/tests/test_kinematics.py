from pathlib import Path

import msgspec
import mujoco
import numpy as np
import pytest

from footfall_env_core.compiler.binding import BoundTerm
from footfall_env_core.compiler.program import Program
from footfall_env_core.kinematics import KINEMATICS
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.state import EnvRecords, robot_constants
from footfall_env_core.term import Term


def derive(scene, qpos, qvel):
    envs = EnvRecords(scene, len(qpos))
    envs["qpos"][:], envs["qvel"][:] = qpos, qvel
    stages = {"only": [BoundTerm("kinematics", Term(part), scene) for part in KINEMATICS]}
    outputs = np.zeros((len(qpos), 1), np.float32)
    Program(stages, envs, robot_constants(scene), outputs, 1).run("only", np.arange(len(qpos)))
    return envs


def odd_robot(tmp_path):
    """Go2 with an off-centre hinge, a reference angle, and two joints on one body."""
    robot = load_robot("go2")
    extra = '<joint name="X_hip_joint" axis="0 0.6 0.8" pos="0.02 -0.03 0.05" ref="0.3"/>'
    xml = (
        Path(robot.model)
        .read_text()
        .replace('<joint name="FL_thigh', f'{extra}<joint name="FL_thigh')
    )
    (tmp_path / "odd.xml").write_text(xml)
    return msgspec.structs.replace(robot, model=str(tmp_path / "odd.xml"))


@pytest.mark.parametrize("name", ["go2", "g1", "odd"])
def test_poses_and_velocities_match_mujoco(name, tmp_path):
    scene = build_scene(odd_robot(tmp_path) if name == "odd" else load_robot(name), Physics())
    model, rng = scene.model, np.random.default_rng(0)
    qpos, qvel = rng.normal(size=(5, model.nq)), rng.normal(size=(5, model.nv))
    qpos[:, 3:7] /= np.linalg.norm(qpos[:, 3:7], axis=1, keepdims=True)
    envs = derive(scene, qpos, qvel)

    data, velocity = mujoco.MjData(model), np.zeros(6)
    for env in range(5):
        data.qpos[:], data.qvel[:] = qpos[env], qvel[env]
        mujoco.mj_forward(model, data)
        np.testing.assert_allclose(envs["body_pos_w"][env], data.xpos[1:], atol=1e-5)
        np.testing.assert_allclose(envs["body_quat_w"][env], data.xquat[1:], atol=1e-5)
        for body in range(1, model.nbody):
            mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, body, velocity, 0)
            np.testing.assert_allclose(
                envs["body_ang_vel_w"][env, body - 1], velocity[:3], atol=5e-5
            )
            np.testing.assert_allclose(
                envs["body_lin_vel_w"][env, body - 1], velocity[3:], atol=5e-5
            )
        if name == "go2":
            for foot, (geom,) in enumerate(scene.foot_geoms):
                mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_GEOM, geom, velocity, 0)
                np.testing.assert_allclose(envs["foot_vel_w"][env, foot], velocity[3:], atol=5e-5)
                sole = data.geom_xpos[geom, 2] - 0.022
                assert envs["foot_height"][env, foot] == pytest.approx(sole, abs=1e-5)


def test_frames_when_yawed_a_quarter_turn():
    scene = build_scene(load_robot("go2"), Physics())
    qpos, qvel = np.zeros((1, 19)), np.zeros((1, 18))
    qpos[0, 3:7] = (0.5**0.5, 0, 0, 0.5**0.5)
    qvel[0, :6] = (0, 1, 0, 0, -2, 0)
    envs = derive(scene, qpos, qvel)
    np.testing.assert_allclose(envs["lin_vel_b"][0], (1, 0, 0), atol=1e-6)
    np.testing.assert_allclose(envs["body_ang_vel_w"][0, 0], (2, 0, 0), atol=1e-6)
    np.testing.assert_allclose(envs["gravity_b"][0], (0, 0, -1), atol=1e-6)
