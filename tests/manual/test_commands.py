"""The commands' flags, settings, exit statuses and JSON."""

import argparse
import json
import tomllib
from pathlib import Path

import numpy as np
import pytest

RESULTS = "--repeats 2 --format json,summary --output out.json --json"
ENGINE = "--env.episode-s 1 --engine.graph off"
COMMAND_LINES = [
    "train go2-walk --algo ppo --backend mujoco --num-envs 8 --steps 96 --minutes 1 --seed 1 "
    "--schedule-steps 96 --mode sync --device cpu --preset cpu --threads 1 --robot mine.toml "
    "--motion a.csv b.csv --fps 30 --ground --run-dir run --config my.toml --print-config --json",
    "train --resume run",
    "eval",
    "train go2-walk --init run --allow-mismatch --teacher run --trust",
    "eval run other --terrain flat --backend all --checkpoint 96 --robust --trust --json",
    "play",
    "play run --terrain rough --backend mujoco --command 0.5 0 -0.2 --meshes meshes --seed 1 "
    "--host 127.0.0.1 --port 8081 --video out.mp4 --seconds 1.5 --size 640x360 --camera side",
    "export",
    "export run --output policy.onnx --format unitree --allow-falls --external-clock --json",
    "motion inspect a.csv",
    "motion convert a.csv --fps 30 b.npz --ground --output-fps 60 --repair --json",
    "motion preview a.csv --robot g1 --start 4 --end 12 --quaternions xyzw --joint-order isaac "
    "--up y --units cm --angles degrees",
    "list --json",
    "doctor --json --warm --task go2-walk --backend mujoco --num-envs 8 --device cpu",
    "bench compare a.json b.json --tolerance 0.1 --fail-on-regression --json",
    "bench report a.json b.json --output report.html --plots plots",
    f"bench learner go2-walk g1-walk {RESULTS} --algo ppo fast_sac --preset cpu gpu "
    "--num-envs 8 16 --device cpu --library footfall rsl_rl --threads 1 --learner.gamma 0.9 "
    "--env.episode-s 1",
    f"bench physics {RESULTS} --robot g1 go2 --backend mujoco all --num-envs 8 16 "
    "--steps 4 --substeps 1 2 --iterations 5 10 --api bare adapter --graph auto on off --airborne "
    "--device cpu --threads 1",
    "bench physics --xml a.xml",
    f"bench play run {RESULTS} --backend mujoco all --num-envs 8 16 --steps 4 --device cpu "
    "--threads 1",
    f"bench runtime go2-walk g1-walk {RESULTS} {ENGINE} --backend mujoco all --num-envs 8 16 "
    "--threads 1",
    f"bench startup go2-walk g1-walk {RESULTS} {ENGINE} --backend mujoco all --num-envs 8 16 "
    "--caches cold warm --profile a b --top 5 --threads 1",
    "bench startup --profile",
    f"bench threads go2-walk g1-walk {RESULTS} {ENGINE} --backend mujoco all --num-envs 8 16 "
    "--threads 1 1 --layer omp tbb workqueue",
    f"bench training go2-walk run {RESULTS} {ENGINE} --algo ppo fast_sac --backend mujoco all "
    "--num-envs 8 16 --mode sync async --display panel log off --motion a.csv b.csv --steps 96 "
    "--minutes 1 --schedule-steps 96 --threads 1 --device cpu --preset cpu --config my.toml "
    "--threshold 1.5 --run-dir runs --learner.gamma 0.9 --runner.evaluate false",
]
OFF_POLICY = (
    "batch_size updates_per_step actor_interval replay_steps warmup_steps gamma n_step tau atoms "
    "value_range learning_rate final_learning_rate symmetry precision compile save_replay "
    "action_range"
)
LEARNERS = {
    "ppo": "actor_hidden critic_hidden activation initial_std symmetry rollout_steps epochs "
    "minibatches gamma gae_lambda clip clip_value_loss entropy_bonus max_grad_norm learning_rate "
    "schedule target_kl final_learning_rate",
    "fast_sac": f"{OFF_POLICY} actor_hidden critic_hidden weight_decay initial_alpha "
    "target_entropy",
    "flash_sac": f"{OFF_POLICY} actor_width critic_width blocks initial_alpha target_std "
    "longest_noise_hold",
    "fast_td3": f"{OFF_POLICY} actor_hidden critic_hidden weight_decay exploration_std "
    "smoothing_std smoothing_clip pessimistic saturation_penalty activation layer_norm",
}
SECTIONS = {
    "engine": "device graph contact_capacity worker worker_python",
    "runner": "checkpoint_interval_s keep_checkpoints log_interval_s display evaluate "
    "wandb_project tick_timeout_s startup_timeout_s max_restarts max_policy_lag "
    "collector_threads rank_timeout_s",
    "env": "robot episode_s noise_scale reward_floor",
    "env.actions": "scale per_motor max_delay_steps",
    "env.physics": "dt control_dt iterations collisions",
    "env.terrain": "friction kinds seed levels tile_size easiest slope step_height noise_height",
    "env.motion": "files fps ground failure_rate uniform_weight look_ahead_bins",
    "env.events.start": "enabled on position",
    "env.randomisation.push": "interval_s velocity",
    "env.observations.ang_vel": "enabled noise privileged",
    "env.rewards.feet": "enabled weight std load",
    "env.terminations.anchor_tilt": "enabled limit",
    "env.metrics.foot_lift": "enabled",
}


class Parsed(BaseException):
    """Stops a command once its arguments are accepted."""


@pytest.mark.parametrize("line", COMMAND_LINES, ids=lambda line: line[:24])
def test_flags_are_accepted(footfall, line, monkeypatch):
    def stopping(parse):
        def parse_and_stop(*arguments, **options):
            raise Parsed(parse(*arguments, **options))

        return parse_and_stop

    for name in ("parse_args", "parse_intermixed_args"):
        parse = getattr(argparse.ArgumentParser, name)
        monkeypatch.setattr(argparse.ArgumentParser, name, stopping(parse))
    with pytest.raises(Parsed):
        footfall(line.split())


@pytest.mark.parametrize("algo", LEARNERS)
def test_dotted_settings_are_printed_and_accepted(footfall, algo, capsys):
    command = ["train", "g1-track", "--algo", algo, "--preset", "cpu", "--print-config"]
    assert footfall(command) == 0
    config = tomllib.loads(capsys.readouterr().out)
    for section, names in (SECTIONS | {"learner": LEARNERS[algo]}).items():
        table = config
        for part in section.split("."):
            table = table[part]
        for name in names.split():
            text = json.dumps(table[name]).strip('"')
            command += [f"--{section}.{name}".replace("_", "-"), text]
    assert footfall([*command, "--env.rewards.contacts.weight=-2"]) == 0
    config["env"]["rewards"]["contacts"]["weight"] = -2
    assert tomllib.loads(capsys.readouterr().out) == config


def test_the_list_as_json(footfall, capsys):
    assert footfall(["list", "--json"]) == 0
    listed = json.loads(capsys.readouterr().out)
    assert {"go2-walk", "g1-track"} <= set(listed["tasks"])
    assert set(LEARNERS) <= set(listed["algorithms"])
    assert listed["backends"]["mujoco"] is True


@pytest.mark.parametrize(
    ("line", "status"),
    [("--version", 0), ("--help", 0), ("bench -h", 0), ("list --nothing", 2), ("train nothing", 2)],
)
def test_exit_statuses(footfall, line, status):
    assert footfall(line.split()) == status


def test_a_clip_is_converted_and_inspected(footfall, capsys):
    assert footfall(["motion", "convert", "squat", "clip.npz", "--start", "1", "--end", "3"]) == 0
    capsys.readouterr()
    assert footfall(["motion", "inspect", "clip.npz", "--json"]) == 0
    expected = {"format": "footfall", "fps": 50, "frames": 101, "duration_s": 2, "warnings": []}
    assert (expected | {"changes": []}).items() <= json.loads(capsys.readouterr().out).items()
    with np.load("clip.npz") as clip:
        shapes = [clip[key].shape for key in ("joint_names", "joint_pos", "root_pos", "root_quat")]
    assert shapes == [(29,), (101, 29), (101, 3), (101, 4)]


def test_flags_override_a_file_which_overrides_a_recipe(footfall, capsys):
    Path("mine.toml").write_text('task = "go2-walk"\nalgo = "ppo"\nsteps = 7680\nseed = 1\n')
    assert footfall(["train", "--config", "mine.toml", "--seed", "2", "--print-config"]) == 0
    config = tomllib.loads(capsys.readouterr().out)
    assert (config["task"], config["steps"], config["seed"]) == ("go2-walk", 7680, 2)


@pytest.mark.parametrize(
    "recipes",
    [
        '{"all": Recipe(steps=7680, learner={"gamma": 0.5})}',
        '{"all": Recipe(steps=1), "cpu.ppo": Recipe(steps=7680, learner={"gamma": 0.5})}',
        '{"cpu": {"steps": 7680, "learner.gamma": 0.5}}',
    ],
)
def test_a_recipe_of_one_s_own_wins_over_an_inherited_one(footfall, capsys, tmp_path, recipes):
    (tmp_path / "patient.py").write_text(
        "from footfall_env_core import load_task\n"
        "from footfall_env_core.task import Recipe\n"
        "def patient():\n"
        "    task = load_task('go2-walk')\n"
        f"    for key, recipe in {recipes}.items():\n"
        "        task.training[key] = recipe\n"
        "    return task\n"
    )
    flags = ["--algo", "ppo", "--preset", "cpu", "--print-config"]
    assert footfall(["train", f"{tmp_path}/patient.py:patient", *flags]) == 0
    config = tomllib.loads(capsys.readouterr().out)
    assert (config["steps"], config["learner"]["gamma"]) == (7680, 0.5)
