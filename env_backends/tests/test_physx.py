"""What the conformance suite does not ask of PhysX. `footfall install physx` must have run."""

import dataclasses
import itertools
from contextlib import ExitStack, closing
from pathlib import Path

import mujoco
import numpy as np
import pytest

from footfall_env_backends.catalogue import PHYSX
from footfall_env_backends.common.plain_scenes import unsupported_features
from footfall_env_backends.conformance import reference, scenes
from footfall_env_backends.conformance.rig import ALL, NUM_ENVS, Rig, assert_near, weight
from footfall_env_backends.engines.physx import paths, stage
from footfall_env_backends.engines.physx.worlds import LACKING
from footfall_env_backends.physx_process import ENVIRONMENT
from footfall_env_core import make, registry
from footfall_env_core.backend import EngineOptions, MotorParameters, PhysicsState
from footfall_env_core.errors import InputError, RunError
from footfall_env_core.physics import Physics, Terrain
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.system import cuda_support

engines = pytest.mark.engines


@pytest.fixture
def build():
    with ExitStack() as stack:

        def rig(scene, num_envs=NUM_ENVS, **settings):
            options = EngineOptions(**settings)
            backend = registry.load_backend("physx", options)(scene, num_envs, 1, options)
            return Rig(scene, stack.enter_context(closing(backend)), num_envs)

        yield rig


def edited(edit, scene=None):
    scene = scene or scenes.flat("go2")
    spec = mujoco.MjSpec.from_string(scene.xml)
    edit(spec)
    spec.compile()
    return dataclasses.replace(scene, xml=spec.to_xml())


@engines
def test_every_subset_restarts_from_the_state_that_was_set(build):
    # PhysX sorts envs by name, so that 10 comes before 2.
    rig, chosen = build(scenes.flat("go2"), 12), (0, 2, 10, 11)
    rig.tumble()
    first, second = rig.expected(1), rig.expected(2)
    subsets = (c for size in range(1, 5) for c in itertools.combinations(chosen, size))
    for ids in map(np.array, subsets):
        rig.start().run(1)
        rig.backend.reset(ids, rig.qpos[ids], rig.qvel[ids])
        state = rig.run(0)
        assert_near(state.qpos[ids], rig.qpos[ids], 0, "qpos")
        assert_near(state.qvel[ids], rig.qvel[ids], 0, "qvel")
        expected = PhysicsState(*map(np.copy, second))
        expected.qpos[ids], expected.qvel[ids] = first.qpos[ids], first.qvel[ids]
        state = rig.run(1)
        assert_near(state.qpos, expected.qpos, 1e-5, "qpos, a step later")
        assert_near(state.qvel, expected.qvel, 1e-3, "qvel, a step later")


@engines
def test_a_foot_is_not_pulled_back_to_where_it_stood_before_a_reset(build):
    rig = build(dataclasses.replace(scenes.flat("go2"), physics=Physics(control_dt=0.005)))
    rig.qpos, rig.qvel, *_ = rig.start().run(400)
    rig.qpos[:, 0] += (0, 0.001, 0.02, 1)
    rig.backend.reset(np.arange(NUM_ENVS), rig.qpos, rig.qvel)
    forces = rig.run(1).contact_force_w
    assert_near(forces - forces[0], 0, 0.1, "the forces after a move")


@engines
@pytest.mark.parametrize("collisions", ["ground", "all"])
@pytest.mark.parametrize("is_rough", [False, True])
def test_envs_in_one_place_pass_through_each_other(build, collisions, is_rough):
    terrain = scenes.rough().terrain if is_rough else None
    scene = build_scene(load_robot("go2"), Physics(collisions=collisions), terrain)
    rig, origins = build(scene).stand(height=0.04), np.array(stage.env_origins(scene, NUM_ENVS))
    rig.qpos[:, :3] -= origins
    rig.qpos[:, 0] += 0.05 * np.arange(NUM_ENVS)
    together = rig.start().run(25)
    assert together.contact_force_w[..., 2].sum(axis=1).min() > 50
    rig.qpos[:-1, 2] += 20
    assert_near(rig.start().run(25).qpos[-1], together.qpos[-1], 1e-4, "the last env, alone")


def sprung():
    return scenes.featured(("joint springs",))


@engines
@pytest.mark.parametrize("scene", [scenes.rough, scenes.slippery, scenes.speed_limited, sprung])
def test_an_overflow_inside_the_engine_stays_in_its_env(build, scene):
    """The suite's own push never reaches PhysX, since it is beyond the speed of its slides."""
    rig, third = build(scene()).stand(height=0.02), np.array([2])
    undisturbed, fresh = rig.start().run(20), rig.start().run(12)
    rig.start().run(2)
    rig.backend.push(third, np.array([[0, 0, 0, 9e5, 9e5, 9e5]], np.float32))
    assert np.isfinite(rig.run(6).qpos).all(axis=1).tolist() == [True, True, False, True]
    undisturbed.qpos[2] = fresh.qpos[2]
    rig.backend.reset(third, rig.qpos[third], rig.qvel[third])
    assert_near(rig.run(12).qpos, undisturbed.qpos, 1e-4, "qpos")


def add_second_hinge(spec):
    """To the last body, so that its servo is the last too."""
    spec.bodies[-1].add_joint(name="twist", axis=(0, 0.6, 0.8), pos=(0.02, 0, -0.03), armature=0.01)
    servo = spec.add_actuator(target="twist", trntype=mujoco.mjtTrn.mjTRN_JOINT)
    servo.set_to_position(kp=5, kv=0.2)
    servo.forcerange = (-10, 10)


def add_massless_frame(spec):
    carried = spec.body("FL_calf").add_body(pos=(0, 0.1, 0)).add_body(pos=(0.1, 0, 0))
    carried.add_geom(size=(0.03, 0.03, 0.03), mass=0.5, contype=0, conaffinity=0)


def drag_the_base(spec):
    spec.joints[0].damping[0], spec.joints[0].armature = 0.05, 0.1


def tilt_gravity(spec):
    spec.option.gravity = (1, -2, -3)


@engines
@pytest.mark.parametrize(
    "edit", [add_second_hinge, add_massless_frame, drag_the_base, tilt_gravity]
)
def test_an_unusual_model_flies_as_on_mujoco(build, edit):
    build(edited(edit)).tumble().assert_flies_as_expected(25)


@engines
def test_a_servo_with_less_damping_than_a_drive_adds_by_itself(build):
    rig = build(scenes.flat("go2")).tumble()
    rig.parameters.kd_scale[:] = np.array([0, 0.05, 0.1, 0.15])[:, None]
    rig.assert_flies_as_expected(10)


@engines
def test_a_torque_scale_leaves_a_joints_own_force_limit(build):
    rig = build(scenes.featured(("joint force limits",))).tumble()
    rig.targets += 3  # so that every servo stays at its limit
    motors = MotorParameters.nominal(rig.scene, NUM_ENVS)
    motors.torque_scale[:] = 0.1
    rig.backend.set_motors(ALL, motors)
    experiment = (rig.scene, rig.qpos, rig.qvel, rig.targets, 2, rig.parameters, motors)
    assert_near(rig.start().run(2).qpos, reference.simulate(*experiment).qpos, 1e-4, "qpos")


@engines
def test_a_servo_is_at_its_limit_only_if_it_ends_the_step_there(build):
    rig = build(dataclasses.replace(scenes.flat("go2"), physics=Physics(control_dt=0.005)))
    model, calf = rig.stand(height=8.0).scene.model, 2
    rig.parameters.mass_scale[:] = 1e4  # which leaves the calf a flywheel
    rig.parameters.mass_scale[:, 1 + calf] = 1
    mujoco.mj_forward(model, data := mujoco.MjData(model))
    inertia = data.M[model.M_rowadr[6 + calf] + model.M_rownnz[6 + calf] - 1]
    dt, limit = model.opt.timestep, model.actuator_forcerange[calf, 1]
    kp, kd = -model.actuator_biasprm[calf, 1:3]
    springs = limit * np.array([0.5, 1.05, 1.15, 2])  # MuJoCo gives the last three the limit
    rig.targets[:, calf] += springs / kp
    torques = rig.start().run(1).qvel[:, 6 + calf] * inertia / dt
    damped = springs * inertia / (inertia + dt * kd)
    assert list(damped > limit) == [False, False, False, True]
    assert_near(torques, np.minimum(damped, limit), 0.05, "the calf's torque")


@engines
def test_the_base_turns_over_and_over(build):
    rig = build(scenes.flat("go2")).tumble()
    rig.qvel[:, 3:6] *= 8
    rig.assert_flies_as_expected(50)


@engines
def test_a_hinge_stops_at_its_limits_and_one_without_goes_past_a_turn(build):
    def free_a_thigh(spec):
        spec.joint("FL_thigh_joint").limited = mujoco.mjtLimited.mjLIMITED_FALSE

    rig = build(edited(free_a_thigh)).stand(height=20.0)
    rig.parameters.kd_scale[:] = 4
    rig.targets[:, :2] = ((-2, -8), (2, 8), (-2, 14), (2, -14))
    angles = rig.start().run(75).qpos[:, 7:9]
    assert_near(angles[:, 0], np.tile(rig.scene.model.jnt_range[1], 2), 1e-3, "the hip")
    assert_near(angles[:, 1], rig.targets[:, 1], 0.01, "the thigh")


@engines
def test_a_heightfield_has_the_triangles_of_mujocos(build):
    """Each cell is a saddle, with a ridge along one diagonal or a valley along the other."""
    heights = 0.2 * (np.indices((3, 3)).sum(axis=0) % 2).astype(np.float32)
    terrain = Terrain(heights=heights, cell_size=4.0)
    rig = build(build_scene(load_robot("go2"), Physics(), terrain)).stand(height=0.22)
    rig.qpos[:, :2] = ((2, 2), (-2, 2), (2, -2), (-2, -2))
    assert_near(rig.start().run(50).qpos[:, 2], rig.expected(50).qpos[:, 2], 0.03, "heights")


@engines
@pytest.mark.parametrize("kind", ["SPHERE", "CAPSULE", "CYLINDER", "BOX", "ELLIPSOID"])
def test_a_heightfield_bears_the_whole_weight_on_any_foot(build, kind):
    def add_feet(spec):
        shape = getattr(mujoco.mjtGeom, f"mjGEOM_{kind}")
        for leg in ("FL", "FR", "RL", "RR"):
            foot = spec.body(f"{leg}_calf").add_geom(type=shape, size=(0.06, 0.05, 0.04))
            foot.pos, foot.contype, foot.conaffinity = (0, 0, -0.23), 1, 0

    heights = np.random.default_rng(0).uniform(0, 0.001, (51, 51)).astype(np.float32)
    ground = Terrain(heights=heights, cell_size=0.02)
    rig = build(edited(add_feet, build_scene(load_robot("go2"), Physics(), ground))).stand(0.1)
    rig.parameters.kp_scale[:] = rig.parameters.kd_scale[:] = 4
    rig.start().run(100)
    borne = np.mean([rig.run(1).contact_force_w[..., 2].sum(axis=1) for _ in range(30)], axis=0)
    assert_near(borne / weight(rig), 1, 0.003, "the share of the weight")


@engines
def test_a_worker_leaves_no_files(build, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    backend = build(scenes.rough()).backend
    pid = backend._worlds.process._worker._process.pid

    def files():
        return [*tmp_path.glob("ovphysx-*"), *Path("/dev/shm").glob(f"*-{pid}")]

    assert files()
    backend.close()
    assert not files()


@engines
def test_tracking_episodes_are_as_long_as_on_mujoco():
    """Without a policy the robot falls within seconds, and each env restarts within its clip."""

    def mean_length(backend):
        with make("g1-track", backend, 32, threads=1) as env:
            env.reset()
            ends = sum(
                env.step(np.zeros((32, env.num_actions))).log["episode/count"] for _ in range(200)
            )
            assert env.nonfinite_resets == 0
        return 32 * 200 / ends

    expected = mean_length("mujoco")
    assert 10 < expected < 100
    assert mean_length("physx") == pytest.approx(expected, rel=0.2)


@engines
@pytest.mark.skipif(cuda_support.count_driver_gpus() > 0, reason="needs a machine without a GPU")
def test_a_gpu_that_does_not_start_is_never_passed_over_in_silence(build, monkeypatch):
    monkeypatch.setattr(cuda_support, "count_driver_gpus", lambda: 1)
    with pytest.raises(InputError, match=r"cannot be 'cuda:0': PhysX could not start CUDA"):
        build(scenes.flat("go2"), device="cuda")
    with pytest.warns(RuntimeWarning, match="physics runs on the CPU"):
        rig = build(scenes.flat("go2"))
    assert rig.backend.execution().device == "cpu"
    rig.tumble().assert_flies_as_expected(5)


@engines
def test_an_error_that_the_engine_only_logs_stops_the_run(build, monkeypatch):
    usd = stage.usd_text(scenes.flat("go2"), NUM_ENVS, None)
    invalid = usd.replace("frictionOffsetThreshold = 0.0005", "frictionCorrelationDistance = 0")
    monkeypatch.setattr(stage, "usd_text", lambda *_: invalid)
    with pytest.raises(RunError, match=r"PhysX reports: .*invalid parameters"):
        build(scenes.flat("go2"))


@engines
def test_worker_python_names_another_environment(build, monkeypatch, tmp_path):
    python = str(ENVIRONMENT.python)
    monkeypatch.setenv("FOOTFALL_DATA_DIR", str(tmp_path))
    build(scenes.flat("go2"), worker_python=python).tumble().assert_flies_as_expected(1)


@pytest.mark.parametrize(
    ("field", "value", "name"),
    [
        ("stiffness", (0, 1, 0), "nonlinear joint springs or damping"),
        ("damping", (0, 0, 1), "nonlinear joint springs or damping"),
        ("actfrcrange", (-1, 2), "joint force limits that differ by direction"),
        ("ref", 0.2, "joint reference angles"),
    ],
)
def test_what_it_lacks_is_named(field, value, name):
    scene = edited(lambda spec: setattr(spec.joints[1], field, value))
    assert unsupported_features(scene, PHYSX, LACKING) == [name]


def test_the_stage_has_only_the_shapes_that_collide():
    scene = build_scene(load_robot("go2"), Physics(collisions="feet"))
    feet = [paths.shape(scene.model, geom).split("/")[1] for (geom,) in scene.foot_geoms]
    lines = stage.usd_text(scene, 1, None).splitlines()
    assert [line.split('"')[1] for line in lines if '"shape_' in line] == feet
