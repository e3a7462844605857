"""The choice of device, on machines that are described to it."""

import tomllib
from types import SimpleNamespace

import pytest
import torch

from footfall_console.cli import main
from footfall_env_core import InputError
from footfall_env_core.system.cuda_support import Driver
from footfall_rl.machine import placement
from footfall_rl.machine.placement import place_learner
from footfall_rl.machine.torch_loading import torch_state_kept
from footfall_rl.resolve import Request, read_settings
from footfall_rl.spec import Layer

NEW, OLD = Driver((13, 0)), Driver((12, 4))


@pytest.fixture
def machine(monkeypatch):
    def describe(driver=NEW, build="13.0", cards=1, free=20e9, failure=None, cpus=16):
        def ones(size, device):
            if failure:
                raise RuntimeError(failure)
            return torch.ones(size)

        cuda = SimpleNamespace(
            is_available=lambda: cards > 0,
            device_count=lambda: cards,
            set_device=lambda device: None,
            get_device_name=lambda device: "Card",
            get_device_capability=lambda device: (6, 1),
            get_arch_list=lambda: ["sm_75", "sm_90"],
        )
        described = vars(torch) | {
            "cuda": cuda,
            "ones": ones,
            "version": SimpleNamespace(cuda=build),
        }
        monkeypatch.setattr(placement, "torch", SimpleNamespace(**described))
        monkeypatch.setattr("footfall_env_core.system.cuda_support.ask_driver", lambda: driver)
        monkeypatch.setattr("footfall_rl.machine.memory.free_bytes", lambda device: free)
        monkeypatch.setattr("footfall_env_core.system.threads.available_cpus", lambda: cpus)

    with torch_state_kept():
        yield describe


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        ({"driver": OLD, "cards": 0}, r"R580.* supports CUDA 12\.4\. Update the driver"),
        ({"build": None, "cards": 0}, "has no CUDA. Install a CUDA build"),
        ({"cards": 0}, "could not start the NVIDIA driver"),
        (
            {"failure": "no kernel image is available"},
            "sm_75 or later, and cuda:0 is sm_61",
        ),
        ({"failure": "CUDA error: device busy\nand a page"}, r"device busy\. See nvidia-smi"),
    ],
)
def test_an_unusable_gpu_is_passed_over_with_its_cause_or_refused_if_named(machine, facts, cause):
    machine(**facts)
    with pytest.raises(InputError, match=cause) as refusal:
        place_learner("cuda")
    device, reason = place_learner("auto")
    assert device.type == "cpu"
    assert reason.removeprefix("Learning on the CPU. ") in str(refusal.value)


def test_without_a_gpu_nothing_is_said(machine):
    machine(driver=None, cards=0)
    assert place_learner("auto") == (torch.device("cpu"), "")


def test_a_full_card_is_used_only_if_named(machine):
    machine(free=0.4e9)
    assert "too full: Card, with 0.4 GB free" in place_learner("auto").reason
    assert place_learner("cuda").device == torch.device("cuda:0")


@pytest.mark.parametrize(("cards", "device"), [(2, "cuda:1"), (1, "cpu")])
def test_each_rank_takes_its_own_card_if_there_are_enough(machine, monkeypatch, cards, device):
    machine(cards=cards)
    for name, value in {"LOCAL_RANK": "1", "LOCAL_WORLD_SIZE": "2", "WORLD_SIZE": "2"}.items():
        monkeypatch.setenv(name, value)
    assert str(place_learner("auto").device) == device


def test_tf32_is_on_for_the_run_and_off_again_after_it(machine):
    machine()
    with torch_state_kept():
        place_learner("auto")
        assert torch.backends.cuda.matmul.allow_tf32
    assert not torch.backends.cuda.matmul.allow_tf32


@pytest.mark.parametrize(
    ("backend", "values", "expected"),
    [
        ("mjwarp", {"device": "cuda:1"}, "cuda:1"),
        ("mjwarp", {"device": "cuda:1", "engine.device": "cuda:0"}, "cuda:0"),
        ("mjwarp", {"device": "cpu"}, "auto"),
        ("lockstep", {"device": "cuda:1"}, "auto"),
    ],
)
def test_the_engine_follows_the_learner_to_its_card(backend, values, expected):
    config = read_settings(Request("go2-walk")).changed(Layer("", {"backend": backend, **values}))
    assert config.engine_options(backend).device == expected
    assert config.engine_options("motrix").device == "auto"


def printed_config(capsys, *flags):
    assert main(["train", *flags, "--print-config"]) == 0
    return tomllib.loads(capsys.readouterr().out)


@pytest.mark.parametrize("task", ["go2-walk", "g1-walk", "g1-mimic", "g1-track", "go2-getup"])
def test_a_gpu_adds_no_steps_or_updates_to_a_default_run(machine, capsys, task, algo):
    def per_env(config):
        sizes = config["steps"], config["steps_per_clip_s"], config["learner"].pop("batch_size", 0)
        return [size if size == "none" else size / config["num_envs"] for size in sizes]

    machine()
    with_gpu = printed_config(capsys, task, "--algo", algo)
    without = printed_config(capsys, task, "--algo", algo, "--device", "cpu")
    assert (with_gpu["preset"], with_gpu["mode"]) == ("workstation", "sync")
    assert per_env(with_gpu) == pytest.approx(per_env(without), abs=1 / without["num_envs"])
    assert (with_gpu["env"], with_gpu["learner"]) == (without["env"], without["learner"])


@pytest.mark.parametrize(
    ("cpus", "flags", "num_envs"),
    [
        (2, [], 1024),
        (31, [], 1024),
        (64, ["--backend", "mujoco"], 512),
        (64, [], 2048),
        (64, ["--threads", "4"], 1024),
        (64, ["--num-envs", "100"], 100),
        (64, ["--steps", "100000"], 512),
        (64, ["--algo", "fast_sac", "--learner.batch-size", "64"], 128),
        (64, ["--preset", "cpu"], 512),
        (64, ["--preset", "gpu"], 4096),
    ],
)
def test_envs_scale_with_the_cores_unless_a_size_was_chosen(machine, capsys, cpus, flags, num_envs):
    machine(cpus=cpus)
    config = printed_config(capsys, "g1-walk", "--algo", "ppo", *flags)
    assert config["num_envs"] == num_envs
    assert config["runner"]["max_policy_lag"] == (4 if num_envs in (1024, 2048) else "none")


def test_gradients_stay_on_the_cpu_unless_the_gpu_is_asked_for(machine, capsys):
    machine()
    usual = printed_config(capsys, "g1-walk")
    assert (usual["algo"], usual["preset"]) == ("apg", "cpu")
    for flags in (("--device", "cuda"), ("--preset", "workstation")):
        config = printed_config(capsys, "g1-walk", *flags)
        assert (config["algo"], config["preset"]) == ("ppo", "workstation")


def test_a_preset_that_a_stored_config_overrides_is_pointed_out(run, capsys):
    assert run.train("--steps", 8) == 0
    config = str(run.folder / "config.toml")
    assert main(["train", "--config", config, "--preset", "gpu", "--print-config"]) == 0
    assert "--preset gpu changes only what" in capsys.readouterr().err
