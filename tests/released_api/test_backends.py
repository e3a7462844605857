from importlib.metadata import entry_points

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from footfall_env_backends.conformance import CHECKS, Subject
from footfall_env_backends.features import refuse_unsupported
from footfall_env_core import ArrayEnv, Backend, EngineOptions, InputError, load_task
from footfall_env_core import backend as contract
from footfall_env_core.backend import Capabilities, Parameters, PhysicsState

ENTRY_POINTS = """
[footfall.backends]
plain = outside_package:Plain
declared = outside_package:Declared
staged = outside_package:Staged

[footfall.capabilities]
plain = outside_package:ABOUT

[footfall.bare_steps]
plain = outside_package:Bare
"""


@pytest.fixture(autouse=True)
def outside_package(install):
    install(ENTRY_POINTS)


def registered(group, name):
    return entry_points(group=f"footfall.{group}")[name].load()


@pytest.mark.parametrize("name", ["plain", "declared", "staged"])
def test_an_outside_adapter_runs_a_task(make_env, name):
    env, actions = make_env(backend=name), np.zeros((2, 12))
    env.reset()
    assert_allclose(env.backend.friction, env.parameters().friction)
    env.records["push_w"][0, 2] = 3.0
    env.step(actions)
    assert env.records["qvel"][0, 2] > 2 > env.records["qvel"][1, 2]
    assert_allclose(env.records["body_pos_w"][:, 0], env.records["qpos"][:, :3])
    saved, continued = env.state_dict(), env.step(actions)
    env.load_state_dict(saved)
    assert_array_equal(env.step(actions).obs["critic"], continued.obs["critic"])
    assert env.diagnostics()["physics_mode"] == "eager (by hand)"
    assert "env_step.physics.outside" in env.perf.totals_ms()


def test_an_env_is_built_around_an_adapter(scene):
    task, backend = load_task("go2-walk"), registered("backends", "plain")(scene, 1, 1, None)
    with ArrayEnv(task, scene, backend, 1, 7, 1) as env:
        first = env.reset()["actor"]
        assert (env.task, env.scene, env.backend) == (task, scene, backend)
    assert backend.closed
    env = ArrayEnv(task=task, scene=scene, backend=backend, num_envs=1, seed=7, threads=1)
    assert_array_equal(env.reset()["actor"], first)


def test_an_adapter_is_given_its_options(make_env):
    backend = make_env(backend="plain", engine=EngineOptions(contact_capacity=9)).backend
    assert (backend.threads, backend.options.contact_capacity) == (1, 9)


@pytest.mark.parametrize("name", ["mujoco", "staged"])
def test_the_contract_by_keyword(scene, name):
    build, ids = registered("backends", name), np.arange(2)
    backend = build(scene=scene, num_envs=2, threads=1, options=EngineOptions())
    state = PhysicsState.zeros(scene=scene, num_envs=2)
    qpos = np.tile(scene.standing_qpos, (2, 1))
    backend.set_parameters(ids=ids, parameters=Parameters.nominal(scene=scene, num_envs=2))
    backend.reset(ids=ids, qpos=qpos, qvel=state.qvel)
    backend.push(ids=ids[1:], velocity_w=np.float32([[1, 0, 0, 0, 0, 0]]))
    saved = backend.state_dict()
    backend.step(targets=qpos[:, 7:])
    backend.read(out=state)
    assert state.joint_torque.any()
    backend.load_state_dict(state=saved)
    backend.read(out=state)
    assert state.qvel[:, 0].tolist() == [0, 1]
    assert (backend.execution().device, backend.capabilities().cuda) == ("cpu", False)
    backend.close()


def test_the_protocols_name_their_methods():
    assert Backend is contract.Backend
    shared = {"step", "set_parameters", "close"}
    assert shared | {"load"} <= set(dir(contract.BareStep))
    assert shared | {"read", "reset", "push", "state_dict", "load_state_dict"} <= set(dir(Backend))
    assert {"capabilities", "execution"} <= set(dir(Backend))


def test_bare_steps(scene):
    qpos = scene.standing_qpos[None] + np.eye(19, dtype=np.float32)[2]
    for name in ("mujoco", "plain"):
        bare = registered("bare_steps", name)(scene, 1, 1, EngineOptions())
        bare.set_parameters(ids=np.arange(1), parameters=Parameters.nominal(scene, 1))
        bare.load(qpos=qpos, qvel=np.zeros((1, 18), np.float32), targets=qpos[:, 7:])
        bare.step()
        bare.close()
    assert bare.state.qvel[0, 2] == pytest.approx(-9.81 * 0.02, rel=1e-3)


@pytest.mark.parametrize("group", ["backends", "capabilities", "bare_steps"])
def test_the_engines_stay_registered(group):
    engines = {"mujoco", "motrix", "mjwarp", "newton", "genesis"}
    assert engines <= entry_points(group=f"footfall.{group}").names


def test_states_and_parameters_unpack(scene):
    shapes = [array.shape for array in PhysicsState.zeros(scene, 2)]
    assert shapes == [(2, 19), (2, 18), (2, 12), (2, 13, 3)]
    friction, mass_scale, com_offset, kp_scale, kd_scale = Parameters.nominal(scene, 2)
    assert friction.tolist() == [1, 1]
    assert_array_equal(mass_scale, np.ones((2, 13)))
    assert_array_equal(com_offset, np.zeros((2, 13, 3)))
    assert_array_equal([kp_scale, kd_scale], np.ones((2, 2, 12)))


def test_an_undeclared_feature_is_refused(make_env):
    scene = make_env(backend="plain", overrides={"physics.collisions": "all"}).scene
    with pytest.raises(InputError, match="Bare does not support self-collision"):
        refuse_unsupported(scene=scene, capabilities=Capabilities("Bare", ()))


def test_a_subject(scene):
    options = EngineOptions(graph="off")
    with Subject("plain", options, True) as subject:
        assert (subject.name, subject.options, subject.mujoco_contacts) == ("plain", options, True)
        assert subject.capabilities.engine == "Outside"
        backend = subject.rig(scene, 5).backend
        assert backend.options.contact_capacity == 5
        assert subject.rig(scene=scene, contact_capacity=5).backend is backend
    assert backend.closed


def test_the_checks_pass_and_fail_outside_adapters():
    checks = {check.__name__: check for check in CHECKS}
    with Subject(backend="plain", options=None, mujoco_contacts=False) as subject:
        checks["check_a_written_state_reads_back"](subject)
        checks["check_a_push_adds_world_velocity"](subject)
        checks["check_the_backend_describes_itself"](subject)
        with pytest.raises(AssertionError):
            checks["check_kp"](subject)
