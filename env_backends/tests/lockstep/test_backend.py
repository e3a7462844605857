from dataclasses import replace

import mujoco
import numpy as np
import pytest

from footfall_env_backends.engines.lockstep.backend import LockstepBackend, LockstepBareStep
from footfall_env_core import make, registry
from footfall_env_core.backend import BodyMotion, EngineOptions, PhysicsState
from footfall_env_core.errors import RunError, UnsupportedError
from footfall_env_core.physics import Physics
from footfall_env_core.scene.building import scene_of_mjcf


def arm(options="", root='<joint type="free"/>', joint="", geom=""):
    return f"""{options}<worldbody><body>{root}<geom name="foot" type="box" size=".1 .1 .1"/>
        <body pos=".3 0 0"><joint name="a" {joint}/><geom size=".05"/>
        <body pos=".3 0 0"><joint name="b"/><geom size=".05 .05 .05" {geom}/>
        </body></body></body></worldbody>"""


@pytest.mark.parametrize(
    ("mjcf", "name"),
    [
        (arm(geom='adhesion="2"'), "adhesion"),
        (arm(geom='surfacevel="1 0 0 0 0 0"'), "surface velocities"),
        (arm(joint='stiffness="3" springyield="1"'), "yielding springs"),
        (arm(joint='range="-1 1" margin="0.1"'), "contact margins"),
        (arm(root='<joint type="free" stiffness="1"/>'), "on the free joint"),
        (arm(root='<joint type="free" frictionloss="1"/>'), "on the free joint"),
        (arm('<option solmix="series"/>'), "solmix"),
    ],
    ids=lambda value: "" if "<" in value else value,
)
def test_what_it_lacks_is_refused_by_name(scene_of, mjcf, name):
    with pytest.raises(UnsupportedError, match=f"Lockstep does not support .*{name}"):
        LockstepBackend(scene_of(mjcf, collisions="all"), 1, 1, EngineOptions())


@pytest.mark.parametrize(
    "addition",
    [
        '<option actuatorgroupdisable="0"/>',
        '<default><general gear="2"/></default>',
        '<default><general ctrlrange="-1 1"/></default>',
    ],
)
def test_other_servos_are_refused(scene_of, addition):
    # Building a scene would take these out of a robot's model.
    scene = scene_of(arm(), collisions="all")
    scene = replace(scene, xml=scene.xml.replace("<worldbody>", f"{addition}<worldbody>"))
    with pytest.raises(UnsupportedError, match=r"Lockstep does not support .*plain position servo"):
        LockstepBackend(scene, 1, 1, EngineOptions())


def test_a_model_that_is_no_robot_is_refused(tmp_path):
    path = tmp_path / "cart.xml"
    body = '<body><joint type="slide"/><geom size=".1"/></body>'
    path.write_text(f"<mujoco><worldbody>{body}</worldbody></mujoco>")
    with pytest.raises(UnsupportedError, match="other than one hinged robot"):
        LockstepBareStep(scene_of_mjcf(str(path), Physics()), 1, 1, EngineOptions())


def test_too_many_self_contacts_are_an_error(tumbling_g1):
    with pytest.raises(RunError, match=r"Raise engine\.contact_capacity above 1"):
        tumbling_g1.run(contact_capacity=1)


def test_the_bare_step_does_the_same_work(tumbling_g1):
    batch, ids = tumbling_g1, np.arange(len(tumbling_g1.qpos))
    bare = LockstepBareStep(batch.scene, len(ids), 1, EngineOptions())
    bare.set_parameters(ids, batch.parameters)
    bare.load(batch.qpos, batch.qvel, batch.targets)
    bare.step()
    np.testing.assert_array_equal(bare.by_env(bare.joints["rate"]), batch.run().qvel[:, 6:])


@pytest.mark.parametrize("task", ["go2-walk", "go1-walk-rough", "g1-walk"])
def test_what_it_publishes_is_what_the_env_would_read_and_derive(task):
    with make(task, "lockstep", 11) as env:
        env.reset()
        for action in np.random.default_rng(0).uniform(-1, 1, (5, 11, env.num_actions)):
            env.step(action)
        env.backend.read(state := PhysicsState.zeros(env.scene, 11))
        for name, array in state._asdict().items():
            np.testing.assert_array_equal(env.records[name], array)
        assert_bodies_follow_from(env.scene, state, [env.records[n] for n in BodyMotion._fields])


def test_welded_bodies_and_shared_ones_are_published(scene_of, at_rest):
    scene = scene_of(
        """<worldbody><body><freejoint/><geom name="foot" size=".1"/>
        <body pos=".3 0 0" euler="1 2 3"><geom size=".05"/>
        <joint name="a" pos="0 .1 0" ref=".2"/><joint name="b" axis="1 1 0"/></body>
        <body pos="0 .3 0" euler="0 1 0"><geom size=".05"/>
        <body pos="0 .2 .1"><joint name="c" axis="0 1 0"/><geom size=".05"/></body>
        </body></body></worldbody>"""
    )
    batch = at_rest(scene, [(1, 2, 3, 1, 2, 3, 4)] * 3)
    batch.qvel[:] = np.random.default_rng(0).uniform(-3, 3, batch.qvel.shape)
    backend, state = batch.start(), PhysicsState.zeros(scene, 3)
    bodies = BodyMotion(*(np.zeros((3, 4, width), np.float32) for width in (3, 4, 3, 3)))
    backend.publish_to(state, bodies)
    np.testing.assert_array_equal(batch.advance(backend, 3).qpos, state.qpos)
    assert_bodies_follow_from(scene, state, bodies)


def assert_bodies_follow_from(scene, state, bodies):
    model, data, velocity = scene.model, mujoco.MjData(scene.model), np.zeros(6)
    for env, (data.qpos[:], data.qvel[:]) in enumerate(zip(state.qpos, state.qvel, strict=True)):
        mujoco.mj_forward(model, data)
        pos, quat, lin_vel, ang_vel = (array[env] for array in bodies)
        np.testing.assert_allclose(pos, data.xpos[1:], atol=1e-5)
        np.testing.assert_allclose(abs((quat * data.xquat[1:]).sum(axis=1)), 1, atol=1e-5)
        for body in range(1, model.nbody):
            mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, body, velocity, 0)
            np.testing.assert_allclose(
                (*ang_vel[body - 1], *lin_vel[body - 1]), velocity, atol=1e-4
            )


def test_an_env_that_diverges_is_reset_and_the_terms_never_see_it():
    with make("g1-walk", "lockstep", 5) as env:
        env.reset()
        env.backend.push(np.array([2]), np.full((1, 6), np.nan, np.float32))
        with pytest.warns(RuntimeWarning, match="the physics went non-finite"):
            result = env.step(np.zeros((5, env.num_actions)))
        assert result.terminated.tolist() == [False, False, True, False, False]
        assert np.isfinite(result.final_obs["critic"]).all()
        assert not env.step(np.zeros((5, env.num_actions))).terminated.any()


@pytest.mark.slow
@pytest.mark.parametrize("task", registry.names(registry.TASKS))
def test_every_task_earns_what_it_does_on_mujoco(task):
    def first_rewards(backend):
        clips = {"motion.files": ["stepping"]} if "track" in task else {}
        with make(task, backend, 32, overrides=clips) as env:
            env.reset()
            actions = np.random.default_rng(0).uniform(-0.3, 0.3, (8, 32, env.num_actions))
            return np.array([env.step(action).reward for action in actions])

    ours, theirs = first_rewards("lockstep"), first_rewards("mujoco")
    assert theirs.any()
    assert np.quantile(abs(ours - theirs), 0.9) < 1e-4
