import subprocess
import sys

import pytest

from footfall_env_backends.common.devices import choose_device
from footfall_env_backends.conformance import Subject, scenes
from footfall_env_core import registry
from footfall_env_core.backend import EngineOptions
from footfall_env_core.errors import InputError, RunError


@pytest.mark.parametrize(
    ("requested", "available", "chosen"),
    [
        ("auto", ["cpu"], "cpu"),
        ("auto", ["cpu", "cuda:0", "cuda:1"], "cuda:0"),
        ("cpu", ["cpu", "cuda:0"], "cpu"),
        ("cuda", ["cpu", "cuda:0"], "cuda:0"),
        ("cuda:1", ["cpu", "cuda:0", "cuda:1"], "cuda:1"),
    ],
)
def test_device_choice(requested, available, chosen):
    assert choose_device(requested, available) == chosen


def test_each_rank_takes_its_own_gpu(monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert choose_device("auto", ["cpu", "cuda:0", "cuda:1"]) == "cuda:1"
    assert choose_device("auto", ["cpu"]) == "cpu"


def test_an_absent_device_is_refused():
    with pytest.raises(InputError, match="cannot be 'cuda:0': this machine has cpu"):
        choose_device("cuda", ["cpu"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (EngineOptions(device="cuda"), "CPU only"),
        (EngineOptions(graph="on"), "no graph capture"),
        (EngineOptions(contact_capacity=0), "at least 1"),
    ],
)
def test_settings_that_an_engine_cannot_honour_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        registry.load_backend("mujoco")(scenes.flat("go2"), 1, 1, options)


def test_mujoco_holds_the_contacts_it_is_given_room_for_and_reports_more():
    def sink(subject, capacity):
        rig = subject.rig(scenes.flat("g1"), capacity)
        rig.qpos[:, 2] = -1
        return rig.start().run(1)

    with Subject("mujoco") as subject:
        assert sink(subject, 48).contact_force_w.any()
        with pytest.raises(RunError, match=r"Raise engine\.contact_capacity above 4"):
            sink(subject, 4)


def test_describing_backends_imports_no_engine():
    code = (
        "import sys; from footfall_env_core import registry\n"
        "assert registry.installed_backends()[0] == 'mujoco'\n"
        "print({'mujoco', 'warp', 'newton', 'genesis', 'motrixsim', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_missing_engine_gives_its_install_command(plugin):
    assert "absent" not in registry.installed_backends()
    with pytest.raises(InputError, match=r"needs no-such-engine.*`uv sync --inexact --extra gone`"):
        registry.load_backend("absent")
    registry.require_backend("absent", EngineOptions(worker_python="another"))


def test_an_unknown_backend_gets_near_matches():
    with pytest.raises(InputError, match="Did you mean 'mujoco'"):
        registry.require_backend("mujocco")
