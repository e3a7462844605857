import sys
from types import SimpleNamespace

import psutil
import pytest

from footfall_console.cgroup import Cgroup, Memory
from footfall_console.gpu import Gpu, GpuSampler
from footfall_console.system import CpuSampler, available_memory_bytes, host_memory


def lay_out(root, membership, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": membership, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return Cgroup(root)


def test_an_ancestors_memory_limit_counts_and_page_cache_does_not(tmp_path):
    files = {
        "job/step/memory.max": "max",
        "job/memory.max": 1000,
        "job/memory.current": 700,
        "job/memory.stat": "anon 400\ninactive_file 200\nactive_file 100",
    }
    assert host_memory(lay_out(tmp_path, "0::/job/step", files)) == Memory(400, 1000)


def test_a_version_1_container_sees_its_group_at_the_mount_point(tmp_path):
    files = {
        "memory/memory.limit_in_bytes": 1000,
        "memory/memory.usage_in_bytes": 700,
        "memory/memory.stat": "total_inactive_file 200",
    }
    assert host_memory(lay_out(tmp_path, "4:memory:/docker/abc", files)) == Memory(500, 1000)


def test_without_limits_the_machine_counts(tmp_path):
    total = psutil.virtual_memory().total
    assert host_memory(Cgroup(tmp_path)).total_bytes == total
    assert 0 < available_memory_bytes() < total


@pytest.mark.parametrize("version", [1, 2])
def test_cpu_load_is_measured_against_the_quota(tmp_path, version):
    def after(seconds):
        if version == 2:
            files = {"cpu.max": "50000 100000", "cpu.stat": f"usage_usec {seconds * 10**6}"}
            return lay_out(tmp_path, "0::/", files)
        files = {
            "cpu/cpu.cfs_quota_us": 50_000,
            "cpu/cpu.cfs_period_us": 100_000,
            "cpuacct/cpuacct.usage": seconds * 10**9,
        }
        return lay_out(tmp_path, "2:cpu,cpuacct:/", files)

    sampler = CpuSampler(after(7), clock=iter([0.0, 10.0]).__next__)
    assert sampler.sample() is None
    after(11)
    assert sampler.sample() == pytest.approx(0.8)


def test_a_busy_process_shows_as_load(tmp_path):
    sampler = CpuSampler(Cgroup(tmp_path))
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
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return fake


@pytest.mark.parametrize(
    ("visible", "loads"), [(None, [0, 0.1, 0.2]), ("2,0", [0.2, 0]), ("GPU-1a", [0.1]), ("", [])]
)
def test_only_visible_gpus_are_sampled(nvml, monkeypatch, visible, loads):
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [gpu.load for gpu in GpuSampler().sample()] == loads


def test_nvml_errors_cost_only_the_reading(nvml):
    sampler = GpuSampler()
    nvml.nvmlDeviceGetUtilizationRates = fail
    assert sampler.sample()[1] == Gpu(None, Memory(1, 8), 1, "H100")
    sampler.close()
    nvml.nvmlInit = fail
    assert GpuSampler().sample() == ()
