from importlib.metadata import entry_points

import pytest

from footfall_env_core.system.cgroup import Cgroup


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
    assert list(lay_out(tmp_path, "0::/job/step", files).memory_limits()) == [(400, 1000)]


def test_a_version_1_container_sees_its_group_at_the_mount_point(tmp_path):
    files = {
        "memory/memory.limit_in_bytes": 1000,
        "memory/memory.usage_in_bytes": 700,
        "memory/memory.stat": "total_inactive_file 200",
    }
    assert list(lay_out(tmp_path, "4:memory:/docker/abc", files).memory_limits()) == [(500, 1000)]


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"cpu.max": "50000 100000", "cpu.stat": f"usage_usec {7 * 10**6}"}),
        (
            "2:cpu,cpuacct:/",
            {
                "cpu/cpu.cfs_quota_us": 50_000,
                "cpu/cpu.cfs_period_us": 100_000,
                "cpuacct/cpuacct.usage": 7 * 10**9,
            },
        ),
    ],
)
def test_a_cpu_quota_comes_with_the_time_used(tmp_path, membership, files):
    assert list(lay_out(tmp_path, membership, files).cpu_quotas()) == [(0.5, 7.0)]


def test_the_console_can_find_it():
    assert entry_points(group="footfall.limits")["cgroup"].load() is Cgroup
