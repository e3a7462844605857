import platform

import pytest

from footfall_env_backends.catalogue import LOCKSTEP, LOCKSTEP_STEP
from footfall_env_core.errors import InputError
from footfall_env_core.gradients.kernel import WINDOW
from footfall_env_core.lanes import build
from footfall_env_core.lanes.target import Target, natural_width


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    """The targets that get compiled, with an empty cache and a compiler that takes no time."""
    monkeypatch.setenv("FOOTFALL_CACHE_DIR", str(tmp_path))
    targets = []
    monkeypatch.setattr(build, "_compile", lambda _, t: targets.append(t) or repr(t).encode())
    return targets


@pytest.mark.parametrize(
    ("features", "lanes"),
    [("+avx,+avx2,+avx512f", 16), ("+avx,+avx2,-avx512f", 8), ("-avx,+sse2", 4), ("+neon", 4)],
)
def test_the_width_follows_the_cpu(features, lanes):
    assert natural_width(features) == lanes


def test_another_width_is_refused(monkeypatch):
    monkeypatch.setenv("FOOTFALL_LANES", "6")
    with pytest.raises(InputError, match="FOOTFALL_LANES must be 4, 8 or 16, got '6'"):
        Target.host()


@pytest.mark.parametrize(
    "change", [{"cpu": "other"}, {"features": "+other"}, {"triple": "other"}, {"lanes": 2}]
)
def test_code_for_another_cpu_is_never_loaded(compiled, tmp_path, change):
    host = Target.host()
    other = host._replace(**change)
    build.machine_code(LOCKSTEP_STEP, other)
    (foreign,) = tmp_path.glob("kernels/*")
    ours = build.machine_code(LOCKSTEP_STEP, host)
    assert build.machine_code(LOCKSTEP_STEP, host) == ours
    assert compiled == [other, host]

    (own,) = set(tmp_path.glob("kernels/*")) - {foreign}
    own.write_bytes(foreign.read_bytes())
    assert build.machine_code(LOCKSTEP_STEP, host) == ours


@pytest.mark.parametrize("is_padded", [False, True])
@pytest.mark.parametrize("kept", [0, 20, -1])
def test_a_cut_or_zeroed_cache_is_made_again(compiled, tmp_path, kept, is_padded):
    whole = build.machine_code(LOCKSTEP_STEP, Target.host())
    (path,) = tmp_path.glob("kernels/*")
    stored = path.read_bytes()
    path.write_bytes(stored[:kept].ljust(len(stored) * is_padded, b"\0"))
    assert build.machine_code(LOCKSTEP_STEP, Target.host()) == whole
    assert len(compiled) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "target",
    [
        Target("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon", 4),
        Target("x86_64-unknown-linux-gnu", "skylake-avx512", "+avx512f", 16),
    ],
    ids=["neon", "avx512"],
)
def test_it_compiles_for_cpus_that_may_be_absent(target):
    elf_machines = {"aarch64": 183, "x86_64": 62}
    for kernel in (*LOCKSTEP.kernels, WINDOW):
        assert (
            build.machine_code(kernel, target)[18] == elf_machines[target.triple.partition("-")[0]]
        )


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="runs code for an old x86 CPU")
def test_a_cpu_without_fused_multiply_add_agrees_too(tumbling_g1, monkeypatch):
    usual = tumbling_g1.run().qvel
    old = Target.host()._replace(cpu="x86-64", features="", lanes=4)
    monkeypatch.setattr(Target, "host", lambda: old)
    errors = abs(tumbling_g1.run().qvel - usual).max(axis=1)
    assert 0 < sorted(errors)[len(errors) // 2] < 1e-3


def test_another_process_compiles_ahead(compiled):
    build.compile_in_background([WINDOW])
    assert build.Library(build.machine_code(WINDOW, Target.host()), Target.host())["run_script"]
    assert compiled == []
