"""Users' own algorithms, through the command line."""

import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch

from footfall_console.cli import main
from footfall_env_core import InputError
from footfall_rl.algorithms import algorithm_names, load_preset
from footfall_rl.algorithms.ppo import PPO, PpoSettings
from footfall_rl.runs.policy import load_policy

EXAMPLES = Path(__file__).parents[2] / "examples"
A2C, SMOOTH_PPO = (f"{EXAMPLES / name}.py:{name}" for name in ("a2c", "smooth_ppo"))
SMALL_PPO = ("--learner.rollout-steps=6", "--learner.actor-hidden=16", "--learner.critic-hidden=16")


def edited_a2c(folder, *replacements):
    source = (EXAMPLES / "a2c.py").read_text()
    for old, new in replacements:
        assert old in source
        source = source.replace(old, new)
    (folder / "mine.py").write_text(source)
    return f"{folder / 'mine.py'}:a2c"


def test_the_example_is_under_100_lines():
    assert len((EXAMPLES / "a2c.py").read_text().splitlines()) < 100


def test_built_in_settings_are_read_without_torch():
    code = (
        "import sys; from footfall_rl.algorithms import algorithm_names, load_preset;"
        "print(*(load_preset(name, 'gpu').num_envs for name in algorithm_names()),"
        "'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split()[-1] == "False"


def test_its_settings_are_flags(capsys):
    train = ["train", "go2-walk", "--algo", A2C, "--print-config"]
    assert main([*train, "--learner.hidden", "7,9", "--preset", "gpu"]) == 0
    config = tomllib.loads(capsys.readouterr().out)
    assert (config["learner"]["hidden"], config["num_envs"], config["mode"]) == (
        [7, 9],
        128,
        "sync",
    )
    assert main([*train, "--learner.gamma", "2"]) == 2
    assert "learner.gamma cannot be '2'" in capsys.readouterr().err


@pytest.mark.slow
def test_a_torch_optimiser_resumes_exactly(new_run, tmp_path, assert_equal_states):
    algo = edited_a2c(
        tmp_path,
        ("Adam(self.parameters(), self.process_group,", "torch.optim.Adam(self.parameters(),"),
        ("self.optimiser.rate.fill_(", "self.zero_grad(); ("),
        ("self.optimiser.minimise(", "torch.autograd.backward("),
        ("self.updates += 1", "self.updates += 1; self.optimiser.step()"),
    )
    straight, stopped = new_run(), new_run()
    assert straight.train("--steps", 144, algo=algo) == 0
    assert stopped.train("--steps", 64, "--schedule-steps", 144, algo=algo) == 0
    assert stopped.resume("--steps", 144) == 0
    first, second = (run.checkpoint["learner"] for run in (straight, stopped))
    assert [state.pop("_extra_state")["updates"] for state in (first, second)] == [3, 3]
    assert_equal_states(first, second)


def test_an_added_loss_is_logged_and_changes_only_what_it_weighs(new_run, assert_equal_states):
    plain, idle, smooth = new_run(), new_run(), new_run()
    assert plain.train("--steps", 96) == 0
    for run, weight in ((idle, 0), (smooth, 100)):
        flags = ("--steps", 96, "--learner.smoothness", weight, *SMALL_PPO)
        assert run.train(*flags, algo=SMOOTH_PPO) == 0
    assert_equal_states(plain.checkpoint["learner"], idle.checkpoint["learner"])
    assert smooth.scalars["train/smoothness_loss"][-1] > 0
    name = "actor.network.0.weight"
    assert not torch.equal(plain.checkpoint["learner"][name], smooth.checkpoint["learner"][name])


def test_a_variants_default_that_the_presets_would_override_is_refused():
    @dataclass
    class Settings(PpoSettings):
        gamma: float = 0.5

    with pytest.raises(InputError, match=r"Settings\.gamma would have no effect"):
        PPO.variant(learner=PPO.learner, settings=Settings)


@pytest.fixture
def package(tmp_path, monkeypatch):
    """An installed package that registers the example as `lab_a2c`."""
    site = tmp_path / "site"
    (metadata := site / "lab-1.dist-info").mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: lab\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[footfall.algorithms]\nlab_a2c = lab_algos:a2c\n")
    source = (EXAMPLES / "a2c.py").read_text()
    (site / "lab_algos.py").write_text(source.replace("Algorithm(", "Algorithm(summary='Ours.', "))
    monkeypatch.syspath_prepend(site)


@pytest.mark.usefixtures("package")
def test_a_package_adds_an_algorithm(capsys):
    assert {"lab_a2c", "ppo"} <= set(algorithm_names())
    assert load_preset("lab_a2c", "cpu") == load_preset("lab_algos:a2c", "gpu")
    assert main(["list"]) == 0
    assert ["lab_a2c", "Ours."] in [line.split() for line in capsys.readouterr().out.splitlines()]


@pytest.mark.slow
@pytest.mark.usefixtures("package")
def test_a_packages_algorithm_trains_in_async_mode(run):
    assert run.train("--steps", 192, "--mode", "async", algo="lab_a2c") == 0
    assert run.summary["updates"] == 4
    assert load_policy(run.folder)([1.0] * 47).any()


EXPLORER = """
from footfall_rl.algorithms.base import BaseExplorer

class Explorer(BaseExplorer):
    def act(self, actor, obs, memory, step):
        return actor(obs)

class Learner("""


@pytest.mark.parametrize(
    ("replacements", "message"),
    [
        ([("a2c = Algorithm(", "a2c = dict(")], "mine.py:a2c must be an Algorithm"),
        ([("Settings())", "Settings)")], "presets must be Preset(num_envs, steps, MySettings())"),
        ([("@dataclass\n", "")], "put @dataclass above Settings"),
        ([("gamma: Fraction =", "gamma =")], "Settings.gamma needs a type to be a setting"),
        ([("(OnPolicySettings)", "")], "Settings must be a subclass of LearnerSettings"),
        ([("(OnPolicyLearner)", "")], "learner must be a subclass of BaseLearner"),
        ([("learner=Learner", "learner='nowhere:Learner'")], "cannot import"),
        ([("def update(", "def train_once(")], "Learner must define update"),
        ([("    Actor = Actor\n", "")], "Learner.Actor must be a subclass of Module"),
        ([("settings, spec):", "spec):")], "Actor.__init__ must take (self, settings, spec)"),
        ([("def forward(", "def act(")], "Actor has no memory_size, so it must define forward"),
        ([("hidden, actions,", "hidden, 3,")], "mean actions of shape (envs, 12)"),
        ([("self.log_std =", "self.std =")], "Actor needs a `log_std`"),
        (
            [
                (
                    "        self.critic =",
                    "        self.spare = {'a': nn.Linear(1, 1)}\n        self.critic =",
                )
            ],
            "checkpoints would leave out spare['a']",
        ),
        ([("self.updates += 1", "pass")], "Learner changes the actor without counting it"),
        (
            [
                ("\nclass Learner(", EXPLORER),
                ("Actor = Actor", "Actor, Explorer = Actor, Explorer"),
            ],
            "Explorer.act must return a Choice",
        ),
        (
            [("    hidden: t", "    extra_groups = ('scan',)\n    hidden: t")],
            "needs the observation group 'scan', and the task has only actor, critic",
        ),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_mistake_is_named(replacements, message, run, tmp_path, capsys):
    assert run.train("--steps", 48, algo=edited_a2c(tmp_path, *replacements)) == 2
    assert message in capsys.readouterr().err


VARIANT = """
import torch
from footfall_rl.algorithms.ppo import PPO
from footfall_rl.algorithms.ppo.learner import PpoLearner

class Learner(PpoLearner):
    def __init__(self, settings, problem):
        super().__init__(settings, problem)
        self.head = torch.nn.Linear(12, 1)

    def {method}(self, batch):
        return {losses}

mine = PPO.variant(learner=Learner)
"""


def variant(folder, method, losses):
    (folder / "mine.py").write_text(VARIANT.format(method=method, losses=losses))
    return f"{folder / 'mine.py'}:mine"


@pytest.mark.parametrize(
    ("method", "losses", "status", "message"),
    [
        ("critic_losses", "{'x': batch.policy.mean.sum()}", 2, "x does not depend on the critic"),
        ("actor_losses", "{'x': batch.value.sum()}", 2, "x does not depend on the actor"),
        ("actor_losses", "batch.ratio.mean()", 2, "must return a dictionary"),
        ("actor_losses", "{'x': self.head(batch.policy.mean).sum()}", 0, "x uses head.weight"),
        ("actor_loss", "{}", 0, "nothing calls Learner.actor_loss. Did you mean actor_losses?"),
    ],
)
def test_a_loss_that_would_do_less_than_it_says_is_named(
    method, losses, status, message, run, tmp_path, capsys
):
    assert run.train("--steps", 48, *SMALL_PPO, algo=variant(tmp_path, method, losses)) == status
    assert message in " ".join("".join(capsys.readouterr()).split())


def test_a_crash_shows_the_line_in_the_users_own_file(run, tmp_path):
    algo = variant(tmp_path, "actor_losses", "batch.transitions.obs['teacher']")
    with pytest.raises(KeyError) as caught:
        run.train("--steps", 48, *SMALL_PPO, algo=algo)
    (note,) = caught.value.__notes__
    assert f'{tmp_path / "mine.py"}", line 12' in note
    assert "obs['teacher']" in note


def test_a_group_that_the_algorithm_does_not_read_is_named(run, tmp_path, capsys):
    source = (
        "from footfall_env_core import load_task, task as t\ndef mine():\n"
        " task = load_task('go2-walk'); task.groups['policy'] = t.ObservationGroup(('gravity',))\n"
        " return task"
    )
    (tmp_path / "task.py").write_text(source)
    assert run.train("--steps", 8, task=f"{tmp_path / 'task.py'}:mine") == 0
    assert "actor, critic, and not policy" in " ".join("".join(capsys.readouterr()).split())
