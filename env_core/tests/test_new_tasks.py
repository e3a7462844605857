"""Nothing that a task's author wrote is ignored, and no setting leaves another one wrong."""

import inspect
from dataclasses import replace

import numpy as np
import pytest

from footfall_env_core import EngineOptions, load_task, make
from footfall_env_core.env.assets import Assets
from footfall_env_core.env.factory import build_env
from footfall_env_core.errors import InputError
from footfall_env_core.physics import Terrain
from footfall_env_core.task.description import describe, rebuild
from footfall_env_core.term import Event, Observation, observation, role, state
from footfall_env_core.terms import gait, velocity

STAIRS = {"terrain.kinds": "stairs", "terrain.levels": 1}


@pytest.fixture
def uncompiled(monkeypatch):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")


def test_rough_ground_gets_a_step_that_suits_it_unless_one_was_chosen(uncompiled):
    def step_of(task, **overrides):
        with make(task, num_envs=1, overrides=overrides) as env:
            return env.scene.model.opt.timestep

    assert step_of("go2-walk") == 0.01
    assert step_of("go2-walk", **STAIRS) == 0.005
    assert step_of("go2-walk", **STAIRS, **{"physics.dt": 0.01}) == 0.01
    task = load_task("go2-walk")
    task.terrain = Terrain(heights=np.zeros((40, 40), np.float32))
    assert step_of(task) == 0.005
    task.physics.dt = 0.02
    assert step_of(task) == 0.02


@pytest.mark.parametrize("name", ["go2-walk", "g1-walk", "go2-getup"])
def test_a_flat_task_on_rough_ground_is_scored_there(name):
    task = load_task(name)
    task.terrain.friction = 0.3
    assert task.for_evaluation().terrain == Terrain()
    task.terrain.kinds = ("stairs",)
    assert task.for_evaluation().terrain == Terrain(kinds=("stairs",))


def test_a_task_that_was_stored_without_that_rule_keeps_its_plane():
    task = load_task("go2-walk")
    task.terrain.kinds = ("stairs",)
    description, _ = describe(task)
    del description["fields"]["evaluation"]["fields"]["own_rough_ground"]
    assert rebuild(description).for_evaluation().terrain == Terrain()


def test_settings_for_tiles_are_refused_with_a_grid_of_ones_own(uncompiled):
    heights = np.zeros((40, 40), np.float32)
    with pytest.raises(InputError, match=r"terrain\.levels would have no effect"):
        Terrain(heights=heights, levels=6, tile_size=5)
    task = load_task("go2-walk")
    task.terrain = replace(Terrain(heights=heights), friction=1.0)
    with pytest.raises(InputError, match=r"terrain\.tile_size would have no effect"):
        make(task, num_envs=1, overrides={"terrain.tile_size": 4})


@pytest.mark.parametrize(
    ("setting", "message"),
    [("step_height", "step_height would have no effect"), ("friction", "'friction' replaces")],
)
def test_a_setting_of_the_plane_that_does_nothing_is_named(setting, message):
    with pytest.warns(UserWarning, match=message):
        make("go2-walk", num_envs=1, overrides={f"terrain.{setting}": 0.05}).close()


def test_pushes_come_when_their_interval_is_longer_than_an_episode(make_env):
    def pushes_a_second(interval_s):
        overrides = {"randomisation.push.interval_s": interval_s, "episode_s": 1.0}
        env, count = make_env(num_envs=64, backend="mujoco", overrides=overrides), 0
        for _ in range(100):
            env.step(np.zeros((64, 12)))
            count += env.records["push_w"].any(axis=1).sum()
        return count / (64 * 2.0)

    assert pushes_a_second((1.0, 1.5)) == pytest.approx(1 / 1.25, rel=0.2)


@pytest.mark.parametrize("score", ["completion_rate", "mean_return"])
def test_a_limit_on_a_score_that_should_be_high_is_refused(score):
    task = load_task("g1-mimic")
    task.evaluation.limits = {score: 0.9}
    with pytest.raises(InputError, match=rf"minimums=\{{'{score}': 0\.9\}}"):
        make(task, num_envs=1)
    task.evaluation.limits, task.evaluation.minimums = {}, {"fall_rate": 0.1}
    with pytest.raises(InputError, match=r"limits=\{'fall_rate': 0\.1\}"):
        make(task, num_envs=1)
    task.evaluation.minimums = {"completion": 0.9}
    with pytest.raises(InputError, match=r"evaluation\.minimums: 'completion'"):
        make(task, num_envs=1)


@observation(4)
def three_of_four(env, out):
    for axis in range(3):
        out[axis] = env.gravity_b[axis]


@pytest.mark.parametrize("is_compiled", [False, True])
def test_an_observation_must_fill_every_column(is_compiled, monkeypatch, make_env):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", str(int(not is_compiled)))
    task = load_task("go2-walk")
    task.observations["short"] = Observation(three_of_four)
    with pytest.raises(InputError, match=r"declares 4 columns, and leaves out\[3\] unwritten"):
        make_env(task)
    assert not as_stored(task, 1).observations()["actor"][:, -1].any()


def test_checking_the_observations_changes_no_episode(make_env, roll):
    checked, task = make_env(), load_task("go2-walk")
    ours, theirs = (
        roll(env, 3)[-1].obs["actor"] for env in (checked, as_stored(task, checked.num_envs))
    )
    np.testing.assert_array_equal(ours, theirs)


def as_stored(task, num_envs):
    env = build_env(task, Assets(), "mujoco", num_envs, 0, 1, EngineOptions())
    env.reset()
    return env


def test_a_floor_that_clips_every_step_is_named_and_logged(make_env, roll):
    with pytest.warns(UserWarning, match=r"reward_floor clips .* rewards\.action_rate"):
        results = roll(make_env(num_envs=8, overrides={"rewards.action_rate.weight": -1e3}), 12)
    assert {result.log["metric/reward_floor_share"] for result in results} == {1.0}
    env = make_env(num_envs=8)
    assert env.step(np.zeros((8, 12))).log["metric/reward_floor_share"] == 0


def test_a_changed_copy_of_a_term_keeps_its_role():
    source = inspect.getsource(velocity.draw_command).replace("else 0.0", "else 0.01")
    for text in (source, source.replace('@role("draws_command")', "")):
        exec(text, names := dict(vars(velocity)))
        event = Event(names["draw_command"], on="step", limits=(1, 1, 1), hold_s=(1, 2))
        assert event.role == "draws_command"
    assert Event(state("command", 2)(lambda env, limits=1: None), on="step").role is None
    with pytest.raises(InputError, match="needs a parameter 'frequency_hz'"):
        role("advances_clock")(lambda env: None)
    with pytest.raises(InputError, match="Did you mean 'draws_command'"):
        role("draw_command")


def test_the_gait_phase_is_as_the_reference_says(make_env):
    env = make_env("g1-walk", 16)
    phases = env.records["gait_phase"][np.abs(env.records["command"]).max(axis=1) > 0.1]
    assert ((phases >= -2) & (phases < -1)).all()
    assert phases.size > 4
    # A foot swings while sin 2π(phase + offset) is positive.
    for name, first in (("g1-walk", ["right"]), ("go2-walk", ["FR", "RL"])):
        scene = make_env(name, 1).scene
        feet = np.array(scene.robot.feet)[gait.alternating_feet(scene) == 0]
        assert sorted(foot.partition("_")[0] for foot in feet) == first
