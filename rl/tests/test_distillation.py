"""A student learns its teacher's actions, and the teacher sees what it trained on."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

import footfall_rl
from footfall_console.cli import main
from footfall_env_core import InputError, load_task, make
from footfall_env_core.term import Event
from footfall_rl.algorithms.base import Problem, row_layout
from footfall_rl.algorithms.distill.learner import DistillLearner
from footfall_rl.algorithms.distill.settings import TEACHER_GROUP, DistillSettings
from footfall_rl.distillation.observations import with_teacher_group
from footfall_rl.distributed import ProcessGroup
from footfall_rl.doctor.exercise import NUM_ENVS, SPEC, Exercise
from footfall_rl.resolve import Request, resolve
from footfall_rl.runs.included import INCLUDED
from footfall_rl.runs.policy import TrainedPolicy

BLIND = ("--env.observations.joint-vel.privileged", "true")
STUDENT = (*BLIND, "--learner.rollout-steps", 6, "--learner.actor-hidden", 16)
STUDENT += ("--learner.memory-size", 5)
TASK = """
import helper
from footfall_env_core import load_task, mirror
from footfall_env_core.term import Observation, state

{declaration}
def secret(env, out):
    out[0] = helper.VALUE

def mine():
    task = load_task("go2-walk")
    task.observations["secret"] = Observation(secret, width=1, mirror=mirror.signs(1))
    return task
"""


@pytest.fixture(autouse=True)
def plain_terms(monkeypatch):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")  # Each layout would compile every term.


def distil(run, teacher, *flags, task="go2-walk"):
    return run.train("--teacher", teacher, *STUDENT, *flags, algo="distill", task=task)


def planned(task="go2-walk", **values):
    flags = {"algo": "distill", "teacher": "go2-walk", "device": "cpu"} | values
    with resolve(Request(task, flags)) as config:
        return config


def write_task(folder, value, declaration=""):
    (folder / "task.py").write_text(TASK.format(declaration=declaration))
    (folder / "helper.py").write_text(f"VALUE = {value}")
    return f"{folder / 'task.py'}:mine"


class Counter(nn.Module):
    """A teacher whose every action is a tenth of the steps that its episode has had."""

    memory_size = 1

    def forward(self, obs, memory):
        return memory.expand(-1, SPEC.num_actions) / 10, memory + 1


@pytest.mark.parametrize("memory_size", [pytest.param(0, marks=pytest.mark.slow), 8])
def test_the_student_comes_to_act_like_the_teacher(memory_size):
    sizes = {"actor_hidden": (64,), "memory_size": memory_size, "rollout_steps": 4}
    exercise = Exercise("distill", "cpu", torch.device("cpu"), symmetry=False, **sizes)
    student, teacher = exercise.learner.actor, exercise.learner.problem.teacher
    obs, memory = torch.randn(100, 60), [torch.zeros(100, memory_size)] * bool(memory_size)
    teacher.requires_grad_(False).weight[:, 48:] = 0  # The student can see all that matters.
    exercise.run(200)
    actions = student(obs[:, :48], *memory)
    error = (actions[0] if memory else actions) - teacher(obs)
    assert error.square().mean() < 0.1 * teacher(obs).square().mean()


def test_a_teacher_with_memory_follows_the_students_episodes():
    settings = DistillSettings(actor_hidden=(8,), rollout_steps=3, epochs=1)
    problem = Problem(SPEC, NUM_ENVS, torch.device("cpu"), ProcessGroup(), Counter())
    learner, labels = DistillLearner(settings, problem), []
    for step in range(36):
        rows = torch.zeros(NUM_ENVS, learner.layout.width)
        learner.layout.unpack(rows).terminated[0] = step in (1, 5)
        if step in (9, 10):  # between two rollouts, and within one
            learner.truncate_episodes()
        learner.ingest(rows)
        learner.learn(0.0)
        if step % 3 == 2:
            labels += (10 * learner._labels.view(3, NUM_ENVS, -1)[:, :2, 0]).round().tolist()
    assert [first for first, _ in labels[:12]] == [0, 1, 0, 1, 2, 3, 0, 1, 2, 0, 0, 1]
    assert [second for _, second in labels[:12]] == [*range(9), 0, 0, 1]
    assert labels[-1] == [20, 20]  # Labels stop at the action limit.


@pytest.mark.parametrize("noise_scale", [0.0, pytest.param(3.0, marks=pytest.mark.slow)])
def test_the_teacher_gets_the_observations_that_it_trained_on(noise_scale):
    teacher, student = load_task("go2-walk"), load_task("go2-walk")
    for term in teacher.observations.values():
        term.noise = 0.0
    teacher.noise_scale, teacher.observations["gravity"].noise = 0.5, 0.2
    teacher.observations["lin_vel"].privileged = False
    teacher.observations["joint_vel"].history, teacher.observations["ang_vel"].delay = 3, 2
    student.noise_scale, student.observations["joint_offsets"].history = noise_scale, 2
    del student.observations["last_action"]
    for task in (teacher, student):  # Then no draw of noise moves a later random event.
        task.randomisation.clear()
        task.events["command"].parameters["hold_s"] = (9.0, 9.0)

    def last_observations(task):
        with make(task, num_envs=16, seed=0) as env:
            env.reset()
            for actions in np.random.default_rng(0).normal(size=(4, 16, 12)):
                obs = env.step(actions).obs
            return {group: values.copy() for group, values in obs.items()}

    both = last_observations(with_teacher_group(student, teacher))
    theirs, ours = last_observations(teacher), last_observations(student)
    gravity = np.arange(3, 6)
    given, trained_on = (np.delete(x, gravity, 1) for x in (both[TEACHER_GROUP], theirs["actor"]))
    np.testing.assert_array_equal(given, trained_on)
    noise = both[TEACHER_GROUP][:, gravity] - both["critic"][:, gravity]
    assert 0.09 < abs(noise).max() <= 0.1001
    # The student's own are as they would be without a teacher.
    np.testing.assert_array_equal(both["critic"], ours["critic"])
    assert both["actor"].shape == ours["actor"].shape
    own_noise = abs(both["actor"][:, gravity] - both["critic"][:, gravity]).max()
    assert own_noise == pytest.approx(0.05 * noise_scale, rel=0.1)


def test_it_resumes_exactly_and_repeats_once_its_teacher_is_gone(new_run, assert_equal_states):
    teacher, straight, stopped, repeated = (new_run() for _ in range(4))
    assert teacher.train("--steps", 8, "--learner.memory-size", 4) == 0
    assert distil(straight, teacher.folder, "--steps", 96) == 0
    assert distil(stopped, teacher.folder, "--steps", 64, "--schedule-steps", 96) == 0
    assert stopped.checkpoint["ranks"][0]["experience"]["teacher_memory"].any()
    shutil.rmtree(teacher.folder)
    stopped.folder = stopped.folder.rename(stopped.folder.with_name("moved"))
    assert stopped.resume("--steps", 96) == 0
    footfall_rl.train(config=straight.folder / "config.toml", run_dir=repeated.folder)
    for other in (stopped, repeated):
        assert_equal_states(straight.checkpoint["learner"], other.checkpoint["learner"])
    assert footfall_rl.load_policy(stopped.folder)(np.zeros(35)).shape == (12,)


@pytest.mark.parametrize("mode", ["sync", pytest.param("async", marks=pytest.mark.slow)])
def test_the_teachers_own_term_is_as_it_was_when_it_trained(new_run, tmp_path, mode):
    teacher, student = new_run(), new_run()
    assert teacher.train("--steps", 8, task=write_task(tmp_path, 0.25)) == 0
    task = write_task(tmp_path, 7)
    assert distil(student, teacher.folder, "--steps", 16, "--mode", mode, task=task) == 0
    shutil.rmtree(teacher.folder)
    assert student.resume("--steps", 32) == 0
    policy = TrainedPolicy.of_run(student.folder)
    layout = row_layout(policy.config.learner, policy.spec, policy.actor(policy.spec))
    obs = layout.unpack(student.checkpoint["ranks"][0]["experience"]["rollout"]).obs
    assert_close(obs[TEACHER_GROUP][..., -1], torch.full((4, 8), 0.25))
    assert_close(obs["actor"][..., -1], torch.full((4, 8), 7.0))


def test_two_versions_of_a_term_cannot_share_its_state(run, tmp_path):
    declaration = '@state("filtered")'
    assert run.train("--steps", 8, task=write_task(tmp_path, 1, declaration)) == 0
    planned(write_task(tmp_path, 1, declaration), teacher=str(run.folder))
    with pytest.raises(InputError, match=r"observation secret differs .* both keep env\.filtered"):
        planned(write_task(tmp_path, 2.5, declaration), teacher=str(run.folder))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"teacher": "none"}, "Name it with --teacher RUN"),
        ({"algo": "ppo"}, "ppo learns from no teacher"),
        ({"teacher": "absent"}, "cannot open the teacher: .*absent is not a run folder"),
        ({"teacher": "g1-walk"}, "another robot"),
        ({"task": "go1-walk"}, "another robot"),
        ({"env.actions.scale": 0.5}, "env.actions.scale is 0.35 there and 0.5 here"),
        ({"env.gains.all.joints": ".*", "env.gains.all.kp": 99}, "the kp of .* and 99 here"),
        ({"env.events.clock.enabled": False}, "its observation clock needs the event clock"),
    ],
)
def test_a_teacher_that_does_not_fit_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        planned(**values)


def test_an_event_that_changes_the_actions_must_be_the_teachers_too():
    task = load_task("go2-walk")
    task.events["filter"] = Event(lambda env: None, on="action")
    with pytest.raises(InputError, match="the event filter changes the actions only here"):
        planned(task)


def test_what_may_be_a_mistake_is_warned_of(run, capsys):
    flags = ("--steps", 8, "--env.events.clock.frequency-hz", 4, BLIND[0], "false")
    assert distil(run, "go2-walk", *flags) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert "the event clock differs in frequency_hz" in said
    assert "the student sees all that the teacher does" in said


def test_a_student_moves_its_teachers_joints_unless_told_otherwise():
    joints = TrainedPolicy.of_run(INCLUDED / "g1-walk").config.learner.joints
    assert planned("g1-walk", teacher="g1-walk").learner.joints == joints != ".*"
    assert planned("g1-walk", teacher="g1-walk", **{"learner.joints": ".*"}).learner.joints == ".*"


def test_ppo_fine_tunes_a_student(new_run, capsys):
    student, tuned = new_run(), new_run()
    assert distil(student, "go2-walk", "--steps", 48) == 0
    assert "warning" not in capsys.readouterr().out
    assert main(["train", "go2-walk", "--init", str(student.folder)]) == 2
    assert "To fine-tune a student, pass --algo ppo" in capsys.readouterr().err
    assert tuned.train("--init", student.folder, "--steps", 8, *BLIND) == 0
    assert_close(*(TrainedPolicy.of_run(each.folder).weights for each in (student, tuned)))


@pytest.mark.slow
def test_a_tracking_policy_can_teach(new_run):
    teacher, student, clip = new_run(), new_run(), ("--motion", "squat")
    assert teacher.train("--steps", 8, *clip, task="g1-mimic") == 0
    with pytest.raises(InputError, match="aim_at_reference changes the actions only there"):
        planned("g1-track", teacher=str(teacher.folder))
    assert distil(student, teacher.folder, "--steps", 48, *clip, task="g1-mimic") == 0
    shutil.rmtree(teacher.folder)
    assert student.resume("--steps", 56) == 0


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["ppo", "flash_sac"])
def test_a_run_of_the_first_release_can_teach(run, algo):
    teacher = Path(__file__).parents[2] / "tests/stored/v1/runs" / algo
    assert distil(run, teacher, "--steps", 48) == 0
    assert run.resume("--steps", 96) == 0
