import numpy as np
import pytest

from footfall_env_core import ArrayEnv, InputError, load_task
from footfall_env_core.errors import UnsupportedError
from footfall_env_core.physics import Physics
from footfall_env_core.robots import Motor, Robot
from footfall_env_core.scene.building import build_scene, lowest_point
from footfall_env_core.term import Event, Metric, Observation, bodies
from footfall_env_core.terms import contacts, costs


def pose(env, joints, height):
    env.qpos[2] = height
    env.qpos[7:] = joints


def hold(env, joints):
    env.target[:] = joints


@pytest.fixture
def settle(make_env, monkeypatch):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")  # A new layout would compile every term.

    def run(backend, joints, height, steps, **metrics):
        task = load_task("go2-walk")
        task.physics.collisions, task.randomisation, task.terminations = "all", {}, {}
        task.events["start"] = Event(pose, on="reset", joints=joints, height=height)
        task.events["hold"] = Event(hold, on="action", joints=joints)
        task.observations["feet"] = Observation(contacts.feet_on_ground)
        task.metrics = {
            "calves": Metric(costs.contacts, bodies=bodies(".*_calf")),
            "shins": Metric(contacts.ground_contacts, bodies=bodies(".*_calf")),
            "self": Metric(contacts.self_collisions),
            **metrics,
        }
        env = make_env(task, num_envs=1, backend=backend)
        for _ in range(steps):
            result = env.step(np.zeros((1, 12)))
        counts = {name: result.log[f"metric/{name}"] for name in task.metrics}
        return counts | {"feet": result.obs["critic"][0, -4:].sum()}

    return run


@pytest.mark.parametrize("backend", ["mujoco", "lockstep"])
def test_terms_tell_feet_from_shins_and_the_ground_from_the_robot(settle, backend):
    standing = settle(backend, (0.0, 0.9, -1.8) * 4, 0.3, 20)
    assert standing == {"calves": 4, "feet": 4, "shins": 0, "self": 0}
    kneeling = settle(backend, (0.0, 0.0, -2.2) * 4, 0.25, 10)
    assert kneeling == {"calves": 4, "feet": 0, "shins": 4, "self": 0}
    crossed_in_the_air = settle(backend, (-0.7, 0.9, -1.8, 0.7, 0.9, -1.8) * 2, 3.0, 10)
    assert crossed_in_the_air == {"calves": 4, "feet": 0, "shins": 0, "self": 4}


class WithoutSensor:
    def __init__(self, backend):
        for name in ("step", "read", "reset", "set_parameters", "push", "capabilities"):
            setattr(self, name, getattr(backend, name))


def test_an_engine_without_the_sensor_refuses_only_the_tasks_that_need_it(
    make_env, quiet_task, monkeypatch
):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")
    env = make_env(num_envs=1)
    quiet_task.metrics["self"] = Metric(contacts.self_collisions)
    parts = (quiet_task, env.scene, WithoutSensor(env.backend), 1, 0, 1)
    with pytest.raises(UnsupportedError, match="no contact sensor, which self_collisions"):
        ArrayEnv(*parts)
    quiet_task.metrics["self"].enabled = False
    assert ArrayEnv(*parts).reset()["actor"].any()


def forgets_the_sensor(env):
    return env.foot_ground_force_w[0, 2]


@pytest.mark.parametrize(
    ("term", "collisions", "message"),
    [
        (Metric(contacts.self_collisions), "ground", "always be 0.*Set it to 'all'"),
        (Metric(contacts.ground_contacts, bodies=bodies(".*")), "feet", "Set it to 'ground'"),
        (Metric(contacts.ground_contacts, bodies=".*_calf"), "all", r"pass bodies\('.*_calf'\)"),
        (Metric(forgets_the_sensor), "ground", "put @contact_sensor above"),
    ],
)
def test_a_contact_term_that_cannot_work_is_refused(
    make_env, quiet_task, term, collisions, message
):
    quiet_task.metrics["mine"], quiet_task.physics.collisions = term, collisions
    with pytest.raises(InputError, match=message):
        make_env(quiet_task)


@pytest.mark.parametrize("backend", ["mujoco", "lockstep"])
def test_net_forces_tell_a_self_contact_from_the_ground(settle, backend):
    def touches(joints, height):
        term = Metric(contacts.touches_itself, threshold=1.0, outline=contacts.body_outlines)
        return settle(backend, joints, height, 15, touches=term)["touches"]

    assert not touches((0.0, 0.9, -1.8) * 4, 0.3), "standing"
    assert not touches((0.0, 0.0, -2.2) * 4, 0.25), "kneeling"
    assert not touches((0.0, 1.57, -2.7) * 4, 0.1), "lying"
    assert touches((-0.7, 0.9, -1.8, 0.7, 0.9, -1.8) * 2, 3.0)


@pytest.mark.slow
def test_g1_track_charges_for_the_self_contacts_that_a_sensor_finds(make_env):
    task = load_task("g1-track")
    task.metrics["sensed"] = Metric(contacts.self_collisions, threshold=10.0)
    env, rng, steps = make_env(task, num_envs=32, backend="lockstep"), np.random.default_rng(0), []
    for _ in range(100):
        env.step(rng.normal(0, 0.5, (32, 29)))
        values = env.term_values()
        steps.append((values["reward/self_contact"], values["metric/sensed"]))
    cost, sensed = np.concatenate(steps, axis=1)
    assert np.count_nonzero(sensed) > 100
    assert not cost[sensed == 0].any()
    assert np.isclose(cost[sensed > 0], -10 * 0.02).mean() > 0.85


def test_an_outline_reaches_as_low_as_its_shapes(tmp_path):
    kinds = ("sphere", "capsule", "box")
    geoms = "".join(
        f'<body pos="0 0 {i}"><joint name="{kind}"/>'
        f'<geom name="{kind}" type="{kind}" size=".1 .2 .3" pos=".1 0 .2" euler="20 50 0"/></body>'
        for i, kind in enumerate(kinds)
    )
    root = '<freejoint/><geom size="1" contype="0" conaffinity="0"/>'
    path = tmp_path / "robot.xml"
    path.write_text(f"<mujoco><worldbody><body>{root}{geoms}</body></worldbody></mujoco>")
    scene = build_scene(Robot(str(path), ["box"], [Motor(".*", 1.0, 0.01)]), Physics())
    _, _, z, radius, body = contacts.body_outlines(scene).T
    assert set(body) == {1, 2, 3}
    for index, kind in enumerate(kinds, start=1):
        lowest = lowest_point(scene.model, scene.standing, scene.model.geom(kind).id)
        origin = scene.standing.xpos[index + 1, 2]
        assert origin + (z - radius)[body == index].min() == pytest.approx(lowest, abs=1e-5)
