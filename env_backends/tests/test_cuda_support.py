"""GPUs that an engine cannot use. The libraries' answers are injected."""

import ctypes
import warnings
from types import SimpleNamespace

import pytest

from footfall_env_backends.common.devices import Devices, choose_device
from footfall_env_backends.conformance import scenes
from footfall_env_core import registry
from footfall_env_core.backend import EngineOptions
from footfall_env_core.errors import InputError
from footfall_env_core.system import cuda_support
from footfall_env_core.system.cuda_support import CudaSupport, Driver

NEW_DRIVER = Driver((13, 0))


def offered(toolkit=(13, 2), driver=NEW_DRIVER, gpus=()):
    listed = {f"cuda:{index}": arch for index, arch in enumerate(gpus)}
    support = CudaSupport("Warp", toolkit, driver, listed, 75)
    return Devices(dict.fromkeys(["cpu", *support.usable], ""), support.problem)


@pytest.fixture
def install_driver(monkeypatch):
    """Stands in for the driver's library, given its version and what `cuInit` returns."""
    load = ctypes.CDLL
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def install(version, error=0):
        cuda = SimpleNamespace(
            cuInit=lambda flags: error,
            cuDriverGetVersion=lambda out: setattr(out.contents, "value", version),
        )
        stand_in = SimpleNamespace(
            CDLL=lambda name: cuda if version else load("no-such-driver"),
            c_int=ctypes.c_int,
            pointer=ctypes.pointer,
        )
        monkeypatch.setattr(cuda_support, "ctypes", stand_in)

    return install


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"driver": Driver((12, 8))}, r"CUDA 13 \(R580 or later\).*CUDA 12\.8\. Update the driver"),
        ({"gpus": [70]}, "sm_75 or later, and cuda:0 is sm_70. Choose a newer GPU"),
        ({"gpus": [61, 89]}, "cuda:0 is sm_61. Choose a newer GPU with CUDA_VISIBLE_DEVICES"),
        ({"toolkit": None}, "has no CUDA. Install a CUDA build"),
        ({"driver": Driver((13, 0), 803)}, r"CUDA error 803\)\. Check that nvidia-smi"),
    ],
)
def test_auto_warns_and_cuda_stops_with_the_cause_and_remedy(facts, message):
    with pytest.warns(RuntimeWarning, match=f"one CPU thread.*{message}"):
        assert choose_device("auto", offered(**facts)) == "cpu"
    with pytest.raises(InputError, match=f"cannot be 'cuda:0'.*{message}"):
        choose_device("cuda", offered(**facts))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("requested", "facts", "chosen"),
    [
        ("auto", {"driver": None}, "cpu"),
        ("auto", {"driver": None, "toolkit": None}, "cpu"),
        ("auto", {"gpus": [75]}, "cuda:0"),
        ("auto", {"gpus": [89, 61]}, "cuda:0"),
        ("cuda:1", {"gpus": [61, 89]}, "cuda:1"),
        ("cpu", {"driver": Driver((12, 8))}, "cpu"),
    ],
)
def test_nothing_is_said_without_cause(requested, facts, chosen):
    assert choose_device(requested, offered(**facts)) == chosen


@pytest.mark.parametrize(
    ("version", "error", "found"),
    [
        (12080, 0, Driver((12, 8))),
        (13000, 803, Driver((13, 0), 803)),
        (12080, 100, None),
        (13000, 34, None),
        (None, 0, None),
    ],
)
def test_the_driver_counts_only_with_a_gpu(install_driver, version, error, found):
    install_driver(version, error)
    assert cuda_support.ask_driver() == found


def test_hidden_gpus_do_not_count(install_driver, monkeypatch):
    install_driver(12080)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert cuda_support.ask_driver() is None


def inject_torch_gpus(monkeypatch, capabilities, available=True):
    import torch

    def is_available():
        if not available:
            warnings.warn("CUDA initialization: the driver is too old", stacklevel=1)
        return available

    monkeypatch.setattr(torch.version, "cuda", "13.2")
    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
    monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_100a", "sm_75"] * available)


@pytest.mark.engines
@pytest.mark.parametrize("name", ["mjwarp", "newton", "genesis"])
def test_an_adapter_reports_an_old_driver(name, install_driver, monkeypatch):
    build = registry.load_backend(name)
    install_driver(11080)
    with monkeypatch.context() as patch:
        if name == "genesis":
            inject_torch_gpus(patch, [(8, 9)], available=False)  # which NVML still counts
        else:
            patch.setattr("warp.get_cuda_driver_version", lambda: None)
            patch.setattr("warp.get_cuda_devices", list)
        with pytest.raises(InputError, match=r"supports CUDA 11\.8\. Update the driver"):
            build(scenes.flat("go2"), 4, 1, EngineOptions("cuda"))
        with pytest.warns(RuntimeWarning, match="one CPU thread.*R580") as heard:
            assert choose_device("auto", registry.backend_capabilities(name).devices()) == "cpu"
    assert len(heard) == 1


@pytest.mark.engines
@pytest.mark.parametrize("name", ["mjwarp", "genesis"])
def test_an_adapter_refuses_an_old_gpu(name, monkeypatch):
    build = registry.load_backend(name)
    if name == "genesis":
        inject_torch_gpus(monkeypatch, [(7, 0)])
    else:
        gpu = SimpleNamespace(alias="cuda:0", arch=70)
        monkeypatch.setattr("warp.get_cuda_devices", lambda: [gpu])
    with pytest.raises(InputError, match="sm_75 or later, and cuda:0 is sm_70"):
        build(scenes.flat("go2"), 4, 1, EngineOptions("cuda"))


@pytest.mark.engines
@pytest.mark.parametrize(("requested", "rank"), [("cuda:1", "0"), ("cuda", "1"), ("auto", "1")])
def test_genesis_refuses_every_gpu_but_the_first(requested, rank, monkeypatch):
    build = registry.load_backend("genesis")
    inject_torch_gpus(monkeypatch, [(8, 9), (8, 9)])
    monkeypatch.setenv("LOCAL_RANK", rank)
    with pytest.raises(InputError, match=r"'cuda:1'.*first visible GPU.*CUDA_VISIBLE_DEVICES"):
        build(scenes.flat("go2"), 4, 1, EngineOptions(requested))
    # The remedy works on any rank.
    inject_torch_gpus(monkeypatch, [(8, 9)])
    assert choose_device("cuda:0", registry.backend_capabilities("genesis").devices()) == "cuda:0"
