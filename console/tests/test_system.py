import sys
from types import SimpleNamespace

import psutil
import pytest

from footfall_console.gpu import Gpu, GpuSampler, Memory
from footfall_console.system import CpuSampler, host_memory


def test_the_limit_with_the_least_to_spare_counts():
    limits = SimpleNamespace(memory_limits=lambda: [(100, 800), (400, 1000)])
    assert host_memory([limits]) == Memory(400, 1000)


def test_without_limits_the_machine_counts():
    total = psutil.virtual_memory().total
    assert host_memory([]).total_bytes == total
    assert 0 < host_memory([]).available_bytes < total


def test_cpu_load_is_measured_against_the_tightest_quota_whose_use_is_known():
    quotas = [(0.9, 7.0), (0.5, 7.0), (0.25, 0.0)]
    limits = SimpleNamespace(cpu_quotas=lambda: quotas)
    sampler = CpuSampler([limits], clock=iter([0.0, 10.0]).__next__)
    assert sampler.sample() is None
    quotas[:2] = (0.9, 11.0), (0.5, 11.0)
    assert sampler.sample() == pytest.approx(0.8)


def test_a_busy_process_shows_as_load():
    sampler = CpuSampler([])
    sampler.sample()
    start = psutil.Process().cpu_times().user
    while psutil.Process().cpu_times().user < start + 0.1:
        sum(range(10_000))
    assert 0 < sampler.sample() <= 1


def fail(*arguments):
    raise RuntimeError("GPU is lost")


@pytest.fixture
def nvml(monkeypatch):
    fake = SimpleNamespace(
        nvmlInit=lambda: None,
        nvmlShutdown=fail,
        nvmlDeviceGetCount=lambda: 3,
        nvmlDeviceGetHandleByIndex=lambda index: index,
        nvmlDeviceGetIndex=lambda handle: handle,
        nvmlDeviceGetName=lambda handle: "H100",
        nvmlDeviceGetUUID=lambda handle: f"GPU-{handle}abc",
        nvmlDeviceGetUtilizationRates=lambda handle: SimpleNamespace(gpu=10 * handle),
        nvmlDeviceGetMemoryInfo=lambda handle: SimpleNamespace(used=handle, total=8),
    )
    monkeypatch.setitem(sys.modules, "pynvml", fake)
    monkeypatch.delitem(sys.modules, "torch", raising=False)  # which may know a real GPU
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return fake


@pytest.mark.parametrize(
    ("visible", "loads"), [(None, [0, 0.1, 0.2]), ("2,0", [0.2, 0]), ("GPU-1a", [0.1]), ("", [])]
)
def test_only_visible_gpus_are_sampled(nvml, monkeypatch, visible, loads):
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [gpu.load for gpu in GpuSampler().sample()] == loads


def test_once_cuda_has_started_its_cards_are_sampled_in_its_order(nvml, monkeypatch):
    cuda = SimpleNamespace(
        is_initialized=lambda: False,
        device_count=lambda: 1,
        get_device_properties=lambda index: SimpleNamespace(uuid="2abc"),
    )
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    nvml.nvmlDeviceGetHandleByUUID = {"GPU-2abc": 2}.get
    sampler = GpuSampler()
    assert [gpu.index for gpu in sampler.sample()] == [0]
    cuda.is_initialized = lambda: True
    assert [gpu.index for gpu in sampler.sample()] == [2]


def test_the_driver_is_read_if_a_gpu_is_visible(nvml, monkeypatch):
    nvml.nvmlSystemGetDriverVersion = lambda: "550.54"
    assert GpuSampler().driver_version() == "550.54"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert GpuSampler().driver_version() is None


def test_nvml_errors_cost_only_the_reading(nvml):
    sampler = GpuSampler()
    nvml.nvmlDeviceGetUtilizationRates = fail
    assert sampler.sample()[1] == Gpu(None, Memory(1, 8), 1, "H100")
    sampler.close()
    nvml.nvmlInit = fail
    assert GpuSampler().sample() == ()
