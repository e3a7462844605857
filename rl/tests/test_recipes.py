import pytest

from footfall_env_core import InputError, load_task, registry, settings
from footfall_rl.algorithms import algorithm_names
from footfall_rl.resolve import Request, read_settings


@pytest.fixture
def edited(tmp_path):
    def build(task, edit, **flags):
        lines = ["from footfall_env_core import load_task", "def mine():"]
        lines += [f" task = load_task({task!r})", f" {edit}", " return task"]
        (tmp_path / "task.py").write_text("\n".join(lines))
        return read_settings(Request(f"{tmp_path / 'task.py'}:mine", {"preset": "cpu"} | flags))

    return build


@pytest.mark.parametrize("task", registry.names(registry.TASKS))
def test_the_machine_and_the_algorithm_never_change_a_task(task):
    own = settings.flatten(load_task(task))
    for preset in ("cpu", "gpu"):
        for algo in algorithm_names():
            assert (
                settings.flatten(
                    read_settings(Request(flags={"task": task, "algo": algo, "preset": preset})).env
                )
                == own
            )


def test_g1_mimic_differs_from_g1_track_by_what_makes_it_easier():
    track, mimic = (settings.flatten(load_task(name)) for name in ("g1-track", "g1-mimic"))
    for path, values in {
        "events.aim_at_reference.enabled": (False, True),
        "motion.repair": (False, True),
        "rewards.body_positions.std": (0.3, 0.1),
        "actions.max_delay_steps": (0, 1),
    }.items():
        assert (track[path], mimic[path]) == values
    published = ("noise_scale", "randomisation.", "rewards.contacts.", "rewards.self_contact.")
    assert all(mimic[path] == track[path] for path in track if path.startswith(published))


def test_a_cpu_run_of_the_published_task_points_to_the_easier_one(new_run, capsys, monkeypatch):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")  # Each layout would compile every term.
    for task, is_pointed in (("g1-track", True), ("g1-mimic", False)):
        assert new_run().train("--steps", 8, "--motion", "squat", task=task) == 0
        assert ("For a small budget, train g1-mimic" in capsys.readouterr().out) == is_pointed


def test_a_users_edits_hold(edited):
    edit = "task.rewards['body_positions'].weight = 9.0; del task.rewards['action_rate']"
    rewards = edited("g1-track", edit).env.rewards
    assert (rewards["body_positions"].weight, "action_rate" in rewards) == (9, False)


@pytest.mark.parametrize(
    ("edit", "steps", "algo"),
    [
        ("task.training['all'] = {'steps': 444}", 444, "apg"),
        ("task.training['cpu'] = {'steps': 444}", 444, "ppo"),
        ("task.training['gpu'] = {'steps': 444}", 230_400, "apg"),
        (
            "task.training['all'] = {'steps': 444}; task.training['cpu.ppo']['steps'] = 555",
            555,
            "ppo",
        ),
    ],
)
def test_a_new_value_wins_over_an_inherited_one(edited, edit, steps, algo):
    config = edited("go2-walk", edit)
    assert (config.steps, config.algo) == (steps, algo)
    assert config.learner.gamma == {"ppo": 0.92, "apg": 0.93}[algo]


@pytest.mark.parametrize("section", ["all", "cpu.ppo"])
def test_a_tasks_own_budget_is_not_raised_for_its_clips(edited, section):
    config = edited("g1-mimic", f"task.training.setdefault({section!r}, {{}})['steps'] = 444")
    assert (config.steps, config.steps_per_clip_s) == (444, None)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ("['ppo'] = {'steps': 1}", "section of task.training: 'ppo'.*cpu.ppo"),
        ("['cpu.pop'] = {'steps': 1}", "Did you mean 'cpu.ppo'"),
        ("['all.ppo'] = {'steps': 1}", "Choose from: cpu.ppo, gpu.ppo"),
        ("['CPU'] = {'seed': 7}", "Choose from: cpu"),
        ("['cpu.ppo']['learner.epoch'] = 2", "Did you mean 'learner.epochs'"),
        ("['gpu.fast_sac'] = {'learner.epochs': 2}", r"\['gpu.fast_sac'\]: unknown setting"),
        ("['gpu'] = {'num_envs': 0.5}", r"\['gpu'\]: num_envs cannot be 0.5"),
        ("['gpu'] = {'algo': 'flashsac'}", "Did you mean 'flash_sac'"),
        ("['cpu.ppo']['algo'] = 'fast_sac'", "cannot choose `algo`"),
        ("['all'] = {'learner.tau': 0.1}", "task.training sets learner.tau, which apg lacks"),
        (" = type(task.training['cpu.ppo'])(steps=1)", "put the Recipe in a section"),
        ("['all'] = type(task.training['cpu.ppo'])(num_env=1)", "Did you mean 'num_envs'"),
    ],
)
def test_a_mistake_in_any_section_is_refused(edited, edit, message):
    with pytest.raises(InputError, match=message):
        edited("go2-walk", f"task.training{edit}")


def test_a_users_recipe_that_changes_the_task_is_obeyed_and_warned_of(edited):
    with pytest.warns(UserWarning, match="differs between machines"):
        config = edited("go2-walk", "task.training['cpu'] = {'env.noise_scale': 0.5}")
    assert config.env.noise_scale == 0.5


def test_a_mistake_in_the_task_is_not_blamed_on_a_recipe(edited):
    with pytest.raises(InputError, match=r"^env.rewards.gait.weight cannot be 'much'"):
        edited("go2-walk", "task.rewards['gait'].weight = 'much'")


@pytest.mark.parametrize(
    ("edit", "steps"),
    [
        ("task.training['cpu.init'] = {'steps': 444}", (230_400, 444)),
        ("task.training |= {'all.init': {'steps': 4}, 'cpu.apg.init': {'steps': 5}}", (230_400, 5)),
        ("task.training['cpu.ppo.init'] = {'steps': 444}", (230_400, 230_400)),
    ],
)
def test_a_recipe_for_fine_tuning_applies_only_with_init(edited, edit, steps):
    tuned = edited("go2-walk", edit, init="go2-walk", algo="apg")
    assert (edited("go2-walk", edit).steps, tuned.steps) == steps


def test_a_users_budget_wins_over_the_inherited_one_for_fine_tuning(edited):
    edit = "task.training['cpu.apg']['steps'] = 444"
    config = edited("g1-mimic-any", edit, init="go2-walk", algo="apg")
    assert (config.steps, config.steps_per_clip_s) == (444, None)
