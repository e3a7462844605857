import json
from contextlib import nullcontext
from dataclasses import replace

import mujoco
import numpy as np
import pytest

import footfall_rl
from footfall_console.cli import main
from footfall_env_core import load_task, make
from footfall_env_core.migrations import first_release
from footfall_env_core.system.progress import reporting_to
from footfall_env_core.term import Event, state
from footfall_rl.commands.score_tables import scores_table, side_by_side
from footfall_rl.runs.evaluation import missed_bounds
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.included import INCLUDED
from footfall_rl.runs.loading import open_policy, score_run
from footfall_rl.runs.outcomes import Means
from footfall_rl.runs.robustness.conditions import CONDITIONS, NOMINAL, Condition, conditions_for
from footfall_rl.runs.robustness.effort import Effort
from footfall_rl.runs.robustness.rows import is_settled, score_row
from footfall_rl.studies.groups import Group


def env_under(condition, num_envs=4):
    env = make(condition.task(load_task("go2-walk")), num_envs=num_envs, threads=1)
    condition.load(env)
    return env


@pytest.fixture(scope="module")
def included_scores():
    folder = RunFolder(INCLUDED / "go2-walk")
    config = replace(folder.load_config(), threads=1)
    config.env.evaluation.num_envs, config.env.evaluation.duration_s = 8, 2.6
    config.env.evaluation.limits["velocity_error"] = 0.06  # which some rows of each kind miss
    said = []
    with (
        open_policy(folder, config) as policy,
        reporting_to(lambda text: nullcontext(said.append(text)), said.append),
    ):
        return score_run(policy, "mujoco", robust=True) | {"said": said}


def test_every_condition_changes_the_scores_but_the_nominal_one(included_scores):
    table = included_scores["robust"]["conditions"]
    errors = [row["velocity_error"] for row in table.values()]
    assert len(set(errors)) == len(CONDITIONS)
    assert errors[0] == included_scores["velocity_error"]
    for mild, harsh in [("delay 10 ms", "delay 40 ms"), ("push 0.5 m/s", "push 1.5 m/s")]:
        assert table[mild]["velocity_error"] < table[harsh]["velocity_error"]


def test_the_verdict_rests_on_the_required_conditions_alone(included_scores):
    robust = included_scores["robust"]
    missed = {name: r["required"] for name, r in robust["conditions"].items() if not r["passes"]}
    assert set(missed.values()) == {True, False}
    assert robust["failed"] == [name for name, required in missed.items() if required]
    assert robust["fit_for_hardware"] is False
    for row in robust["conditions"].values():
        limits = {"velocity_error": 0.06, "yaw_rate_error": 0.15, "fall_rate": 0.02}
        assert row["missed"] == {name: most for name, most in limits.items() if row[name] > most}
        assert row["passes"] is not bool(row["missed"])
    named = included_scores | {"run": "mine"}
    for text in (scores_table([included_scores]), side_by_side([named], [Group({}, [])])):
        assert f"not fit for hardware. It fails: {robust['failed'][0]}" in text
        assert all(name in text for name in (*robust["conditions"], *robust["effort"]))
        assert f"{robust['conditions']['together']['velocity_error']:.3f} > 0.06" in text
    assert json.loads(json.dumps(robust, allow_nan=False)) == robust


def test_each_row_is_reported_before_the_next_begins(included_scores):
    said = included_scores["said"]
    for condition in CONDITIONS:
        report = said[said.index(f"Evaluating on mujoco: {condition.name}") + 1]
        assert report.startswith(f"{condition.name}: ")
    assert report.startswith("together: FAILS in 8 episodes")


@pytest.mark.parametrize(
    ("falls", "error", "is_final"),
    [
        (0, 0.10, True),
        (0, 0.14, False),
        (0, 0.16, False),
        (0, 0.20, True),
        (1, 0.10, False),
        (1, 0.20, False),  # An export still needs to know whether too many fall.
        (3, 0.10, False),
        (4, 0.10, True),
    ],
)
def test_the_first_episodes_settle_only_a_clear_row(falls, error, is_final):
    rules, means = load_task("go2-walk").evaluation, Means(32)
    means.add(error + 0.03 * (-1) ** np.arange(32), np.ones(32, bool))
    row = {"fall_rate": falls / 32, "velocity_error": error, "yaw_rate_error": 0, "episodes": 32}
    missed = missed_bounds(row, rules.limits, {})
    row |= {"missed": missed, "passes": not missed}
    assert is_settled(row, {"velocity_error": means}, rules, is_thorough=False) is is_final
    assert is_settled(row, {"velocity_error": means}, rules, is_thorough=True) is (falls == 4)


def test_a_row_in_doubt_and_the_hard_pushes_get_every_episode():
    folder = RunFolder(INCLUDED / "go2-walk")
    config = replace(folder.load_config(), threads=1)
    rules = config.env.evaluation
    rules.num_envs, rules.duration_s, rules.settle_s, rules.limits = 40, 0.1, 0.0, {}
    with open_policy(folder, config) as policy:

        def score(condition):
            return score_row(config, "mujoco", policy.actor, condition).values

        assert score(CONDITIONS[-1])["episodes"] == 40
        clear = score(NOMINAL)
        assert clear["episodes"] == 32
        rules.limits = {"velocity_error": clear["velocity_error"]}
        assert score(NOMINAL)["episodes"] == 40


def test_a_narrow_miss_is_settled_by_twice_the_episodes():
    folder = RunFolder(INCLUDED / "go2-walk")
    config = replace(folder.load_config(), threads=1)
    rules = config.env.evaluation
    rules.num_envs, rules.duration_s, rules.settle_s, rules.limits = 32, 0.1, 0.0, {}
    with open_policy(folder, config) as policy:
        error = score_row(config, "mujoco", policy.actor, NOMINAL).means["velocity_error"]
        rules.num_envs = 80
        rules.minimums = {"velocity_error": error.over() + 1.99 * error.standard_error()}
        row = score_row(config, "mujoco", policy.actor, NOMINAL).values
    assert (row["episodes"], row["passes"]) == (64, False)


@pytest.mark.slow
def test_a_payload_is_a_share_of_the_whole_robot():
    with env_under(Condition("", payload=0.4)) as env:
        env.reset()
        for _ in range(150):
            env.step(np.zeros((4, 12)))
        weight = 9.81 * env.scene.model.body_mass.sum()
        carried = env.records["contact_force_w"][:, :, 2].sum(axis=1)
        assert carried == pytest.approx(1.4 * weight, rel=0.02)
        assert env.task.physics.torque_speed_limit


@pytest.mark.parametrize(("duration_s", "due"), [(10.0, 100), (1.6, 40)])
def test_a_side_push_comes_in_time_from_the_left_and_the_right(duration_s, due):
    condition = Condition("", push=1.5, standing=True)
    with env_under(condition) as env:
        env.reset()
        env.task.evaluation.duration_s = duration_s
        push = condition.pusher(env)
        for step in range(due + 1):
            env.step(np.zeros((4, 12)))
            assert (np.abs(env.records["lin_vel_b"][:, 1]).max() > 1) == (step == due)
            push(step, None)
        assert not env.records["command"].any()
        # The legs have taken up some of it in the one step since.
        expected = [(0, 1.3)] * 2 + [(0, -1.3)] * 2
        np.testing.assert_allclose(env.records["lin_vel_b"][:, :2], expected, atol=0.2)


def test_only_a_task_with_commands_is_told_to_stand():
    assert conditions_for(load_task("go2-walk")) == list(CONDITIONS)
    assert conditions_for(load_task("go2-getup")) == [c for c in CONDITIONS if not c.standing]


def test_effort_agrees_with_every_substep_of_plain_mujoco():
    policy = footfall_rl.load_policy("go2-walk")
    with make(load_task("go2-walk").for_evaluation(), num_envs=4, threads=1) as env:
        obs, effort, model, records = env.reset(), Effort(env), env.scene.model, env.records
        data, torques, powers, speeds, targets = mujoco.MjData(model), [], [], [], []
        for step in range(150):
            starts = records["qpos"].copy(), records["qvel"].copy()
            obs = env.step(policy(obs)).obs
            effort.record(step, np.full(4, step >= 50))
            targets.append(records["target"].copy())
            for start in zip(*starts, records["target"], strict=True) if step >= 50 else ():
                data.qpos, data.qvel, data.ctrl = start
                for _ in range(env.task.physics.substeps):
                    rates = data.qvel[6:].copy()
                    mujoco.mj_step(model, data)
                    torques.append(data.actuator_force.copy())
                    powers.append(np.abs(data.actuator_force * rates).sum())
                    speeds.append(np.hypot(*data.qvel[:2]))
        scores = effort.scores()
    transport = np.sum(powers) / (9.81 * model.body_mass.sum() * np.sum(speeds))
    assert scores["peak_torque"] == pytest.approx(np.abs(torques).max(), rel=0.01)
    assert scores["rms_torque"] == pytest.approx(np.sqrt(np.mean(np.square(torques))), rel=0.02)
    assert scores["cost_of_transport"] == pytest.approx(transport, rel=0.02)
    assert scores["action_jitter"] == pytest.approx(
        np.sqrt(np.mean(np.diff(targets[48:], 2, axis=0) ** 2)), rel=1e-4
    )
    assert 0 < scores["foot_slip"] < 0.3


def test_noise_is_a_multiple_of_the_tasks_own():
    task = load_task("g1-mimic")
    task.noise_scale = 0.3
    assert Condition("", noise=3.0).task(task).noise_scale == pytest.approx(0.9)


def test_a_changed_copy_of_the_command_is_still_told_to_stand(monkeypatch):
    @state("command", 3)
    def forwards(env, limits=(1.0, 0.0, 0.0)):
        env.command[0] = limits[0]

    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")
    task = load_task("go2-walk")
    task.events["command"] = task.evaluation.events["command"] = Event(forwards, on="step")
    (standing,) = (condition for condition in conditions_for(task) if condition.standing)
    with make(standing.task(task), num_envs=1) as env:
        env.reset()
        assert not env.records["command"].any()


@pytest.mark.parametrize(
    ("robot", "noise", "limit", "verdict", "words"),
    [
        ("go2", 1.0, 1e3, True, "is fit for hardware"),
        ("go2", 1.0, -1.0, False, "is not fit for hardware"),
        (first_release.robot_file("go2"), 1.0, 1e3, None, "unknown: its robot has no motor speeds"),
        ("go2", 0.0, 1e3, None, "unknown: no observation has noise"),
    ],
    ids=["fit", "unfit", "no speeds", "no noise"],
)
def test_only_a_policy_that_is_known_to_be_fit_exits_with_0(
    run, capsys, monkeypatch, robot, noise, limit, verdict, words
):
    monkeypatch.setattr("footfall_rl.runs.robustness.conditions.CONDITIONS", CONDITIONS[:2])
    task = load_task("go2-walk")
    task.robot, task.noise_scale, task.evaluation.limits = str(robot), noise, {"foot_lift": limit}
    task.evaluation.num_envs, task.evaluation.duration_s, task.evaluation.settle_s = 1, 0.1, 0.0
    trained = footfall_rl.train(task, num_envs=2, steps=2, run_dir=run.folder)
    capsys.readouterr()
    assert main(["eval", str(run.folder), "--robust"]) == (0 if verdict else 1)
    assert words in capsys.readouterr().out
    assert trained.evaluate(robust=True)["robust"]["fit_for_hardware"] is verdict
