import mujoco
import numpy as np
import pytest

from footfall_env_backends.conformance import Subject
from footfall_env_backends.engines.mujoco import MujocoBackend
from footfall_env_core.backend import EngineOptions, PhysicsState
from footfall_env_core.physics import Physics, Terrain
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene


@pytest.mark.parametrize("substeps", [1, 2, 3, 4])
def test_forces_stay_those_of_the_last_substep_through_long_episodes_and_resets(substeps):
    scene = build_scene(load_robot("go2"), Physics(dt=0.02 / substeps))
    backend, state = MujocoBackend(scene, 2, 1, EngineOptions()), PhysicsState.zeros(scene, 2)
    references, rng = [mujoco.MjData(scene.model) for _ in range(2)], np.random.default_rng(0)
    for step in range(600):
        for env in {0: (0, 1), 37: (1,)}.get(step, ()):
            backend.reset(np.array([env]), scene.standing_qpos[None], np.zeros((1, 18)))
            mujoco.mj_resetData(scene.model, references[env])
            references[env].qpos[:] = scene.standing_qpos
        targets = (scene.default_pose + rng.uniform(-0.1, 0.1, (2, 12))).astype(np.float32)
        backend.step(targets)
        backend.read(state)
        for data, target, forces in zip(references, targets, state.contact_force_w, strict=True):
            data.ctrl[:] = target
            mujoco.mj_step(scene.model, data, nstep=substeps)
            mujoco.mj_rnePostConstraint(scene.model, data)
            np.testing.assert_allclose(forces, data.cfrc_ext[1:, 3:], atol=1e-2)


def test_a_batch_wide_enough_for_threads_reads_as_a_narrow_one():
    scene = build_scene(load_robot("go2"), Physics())
    qvel = np.random.default_rng(0).uniform(-1, 1, (130, 18))

    def stepped(qvel):
        count = len(qvel)
        backend = MujocoBackend(scene, count, 2, EngineOptions())
        backend.reset(np.arange(count), np.tile(scene.standing_qpos, (count, 1)), qvel)
        for _ in range(3):
            backend.step(np.tile(scene.default_pose, (count, 1)))
        backend.read(state := PhysicsState.zeros(scene, count))
        return state

    for whole, *halves in zip(stepped(qvel), stepped(qvel[:65]), stepped(qvel[65:]), strict=True):
        assert whole.any()
        np.testing.assert_array_equal(whole, np.concatenate(halves))


@pytest.mark.parametrize(("cell_size", "warnings"), [(0.02, 1), (0.1, 0)])
def test_contacts_that_a_fine_heightfield_loses_are_reported_once(cell_size, warnings, recwarn):
    terrain = Terrain(heights=np.zeros((60, 60), np.float32), cell_size=cell_size)
    with Subject("mujoco") as subject:
        rig = subject.rig(build_scene(load_robot("go2"), Physics(), terrain))
        rig.qpos[:, :7] = (0, 0, 0.057, 0, 1, 0, 0)  # on its back
        rig.start().run(10)
    assert sum("lost some contacts" in str(each.message) for each in recwarn) == warnings
