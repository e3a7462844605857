"""The CI matrix: `python .ci/matrix.py [LEG...]`. It needs uv and git, and by default runs all.

Legs run two at a time, since most use one core, and each prints its output when it ends.
They share uv's and pip's downloads and the compiled terms and kernels, in the user's cache.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import tomllib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = PROJECT["tool"]["uv"]["workspace"]["members"]
EXTRA_ENGINES = ("motrix", "mjwarp", "newton", "genesis")
ENGINES = (*EXTRA_ENGINES, "physx")
# The tests that a plain `pytest` leaves out. One that names an engine runs in that engine's leg.
LONG_TESTS = ("-m", "engines or slow or extras")
# pip's legs install the oldest torch that Footfall allows, and uv's the pinned or the newest.
OLDEST_TORCH = "torch==2.13.0"
PYTEST = ("-m", "pytest", "--numprocesses=0")
PYTHONS = ("3.11", "3.12", "3.13")
# The oldest system of each kind that docs/install.md promises wheels for, in uv's names.
PLATFORMS = ("aarch64-apple-darwin", "x86_64-pc-windows-msvc", "aarch64-manylinux_2_28")
OLDEST_MACOS = "14.0"
# The layer of threads that numba falls back to without OpenMP or TBB, as on a Mac.
WORKQUEUE = {"NUMBA_THREADING_LAYER": "workqueue"}
SCRIPTS = "Scripts" if sys.platform == "win32" else "bin"
# The longest start first, so that no core waits for one at the end.
LONG_LEGS = ("together", "genesis", "physx", "arm")

lane = threading.local()  # `log` takes the output of the leg that this thread is running


def run(*command: str | Path, cwd: Path = ROOT, **environment: str | Path) -> None:
    print("$", *command, file=lane.log, flush=True)
    changes = {name: str(value) for name, value in environment.items()}
    streams = {"stdout": lane.log, "stderr": subprocess.STDOUT}
    subprocess.run(command, cwd=cwd, env=os.environ | changes, check=True, **streams)


def sync(scratch: Path, *selection: str) -> Path:
    """A Python that has exactly this selection of the workspace."""
    # One for all legs of a lane, so that torch is not installed for each.
    venv = scratch.parent / f"venv-{threading.get_ident()}"
    run("uv", "sync", "--quiet", *selection, UV_PROJECT_ENVIRONMENT=venv, UV_COMPILE_BYTECODE="0")
    return venv / "bin/python"


def lint(scratch: Path) -> None:
    for check in ("ruff check", "ruff format --check", "mypy", "lint-imports"):
        run("uv", "run", *check.split())


def workflow(scratch: Path) -> None:
    actionlint = shutil.which("actionlint")
    if actionlint is None:
        tools = scratch / "tools"
        run("micromamba", "create", "-qy", "-p", tools, "-c", "conda-forge", "actionlint")
        actionlint = tools / "bin/actionlint"
    run(actionlint, *ROOT.glob(".github/workflows/*.yml"))


def readme(scratch: Path) -> None:
    run("uv", "run", "pytest")


def package_alone(folder: str, scratch: Path) -> None:
    name = f"footfall-{folder.replace('_', '-')}"
    run(sync(scratch, "--package", name), ROOT / ".ci/import_all.py", folder, cwd=scratch)
    run(sync(scratch, "--package", name, "--group", "test"), *PYTEST, folder)


def engine_alone(engine: str, scratch: Path) -> None:
    extras = ["--extra", engine, *(["--extra", "tbb"] if engine == "newton" else [])]
    run(sync(scratch, *extras), *PYTEST, *LONG_TESTS, "-k", engine)


def physx(scratch: Path) -> None:
    """This accepts NVIDIA's licence, for an environment that goes when the leg ends."""
    python, data = sync(scratch), scratch / "data"
    run(
        python.with_name("footfall"), "install", "physx", "--accept-licence", FOOTFALL_DATA_DIR=data
    )
    run(python, *PYTEST, *LONG_TESTS, "-k", "physx", FOOTFALL_DATA_DIR=data)


def together(scratch: Path) -> None:
    python = sync(scratch, "--all-extras", "--group", "extra-tests")
    run(python, *PYTEST, "env_core/tests/test_threads.py")  # now with TBB
    run(python, *PYTEST, *LONG_TESTS, "-k", f"not ({' or '.join(ENGINES)})")


def arm(scratch: Path) -> None:
    """The compiled parts, on an emulated 64-bit ARM processor and on this one."""
    script, emulated, native = ROOT / ".ci/compiled_parts.py", "arm.npz", "native.npz"
    run(sys.executable, ROOT / ".ci/arm_python.py", scratch, "./env_core", "./env_backends")
    cache = scratch / "cache"
    run(scratch / "python", script, emulated, cwd=scratch, FOOTFALL_CACHE_DIR=cache, **WORKQUEUE)
    python = sync(scratch, "--inexact", "--package", "footfall-env-backends")
    run(python, script, native, cwd=scratch)
    run(python, ROOT / ".ci/compare_machines.py", emulated, native, cwd=scratch)


def pins(scratch: Path) -> None:
    """The pins resolve to wheels on other platforms, with every extra that is not an engine."""
    extras = PROJECT["project"]["optional-dependencies"].keys() - EXTRA_ENGINES
    resolve = ("uv", "pip", "compile", "--quiet", "--only-binary=:all:", "pyproject.toml")
    for platform, python in product(PLATFORMS, PYTHONS):
        run(
            *resolve,
            *(f"--extra={extra}" for extra in sorted(extras)),
            *("--python-platform", platform, "--python-version", python),
            *("--output-file", scratch / f"{platform}-{python}.txt"),
            MACOSX_DEPLOYMENT_TARGET=OLDEST_MACOS,
        )


def wheels(scratch: Path) -> None:
    """Each wheel is built from its source distribution, so both are checked.

    The main job runs on numba's workqueue here, and goes on to export its policy.
    """
    run("uv", "build", "--quiet", "--all-packages", "--out-dir", scratch / "dist")
    run("uv", "venv", "--quiet", "venv", cwd=scratch)
    install = ("uv", "pip", "install", "--quiet", "--python", "venv")
    built, footfall = list(scratch.glob("dist/*.whl")), scratch / "venv" / SCRIPTS / "footfall"
    run(*install, *built, cwd=scratch)
    main_job(footfall, scratch, **WORKQUEUE)
    record = tomllib.loads((scratch / "run/config.toml").read_text("utf-8"))["record"]
    assert record["threading_layer"] == "workqueue", record
    run(*install, *built, "footfall[export]", cwd=scratch)
    run(footfall, "export", "run", cwd=scratch, **WORKQUEUE)
    assert (scratch / "run/policy.onnx").exists(), "nothing was exported"


def uv_git(scratch: Path) -> None:
    folders = {"UV_TOOL_DIR": scratch / "tools", "UV_TOOL_BIN_DIR": scratch / "bin"}
    run("uv", "tool", "install", "--quiet", git_url(scratch), cwd=scratch, **folders)
    main_job(scratch / "bin/footfall", scratch)


def pip_folders(scratch: Path) -> None:
    with_pip([ROOT, *(ROOT / folder for folder in PACKAGES)], scratch)


def pip_git(scratch: Path) -> None:
    url = git_url(scratch)
    with_pip([url, *(f"{url}#subdirectory={folder}" for folder in PACKAGES)], scratch)


def with_pip(requirements: list[str | Path], scratch: Path) -> None:
    run("uv", "venv", "--quiet", "--seed", "venv", cwd=scratch)
    install = (scratch / "venv/bin/pip", "install", "--quiet", "--no-compile")
    run(*install, OLDEST_TORCH, *requirements, cwd=scratch)
    main_job(scratch / "venv/bin/footfall", scratch)


def git_url(scratch: Path) -> str:
    """A repository of the working tree as it is, committed or not."""
    repository = scratch / "footfall.git"
    run("git", "init", "--quiet", "--bare", "--initial-branch=main", repository)
    git = ("git", f"--git-dir={repository}", f"--work-tree={ROOT}")
    run(*git, "add", "--all")
    run(*git, "-c", "user.name=CI", "-c", "user.email=", "commit", "--quiet", "-m", "Snapshot")
    return f"git+{repository.as_uri()}"


def main_job(footfall: Path, scratch: Path, **environment: str) -> None:
    """A short run, and the included policy, away from the checkout."""
    train = ("train", "go2-walk", "--steps", "30720", "--run-dir", "run")
    run(footfall, *train, cwd=scratch, **environment)
    summary = json.loads((scratch / "run/summary.json").read_text())
    assert summary["status"] == "completed", summary
    assert summary["evaluation"]["mean_return"] > 0, summary
    printed = subprocess.check_output(
        [footfall, "eval", "--json"], cwd=scratch, env=os.environ | environment, stderr=lane.log
    )
    (scores,) = json.loads(printed)
    assert scores["walks"], scores


LEGS: dict[str, Callable[[Path], None]] = {
    "lint": lint,
    "workflow": workflow,
    "readme": readme,
    **{folder: partial(package_alone, folder) for folder in PACKAGES},
    **{engine: partial(engine_alone, engine) for engine in EXTRA_ENGINES},
    "physx": physx,
    "together": together,
    "arm": arm,
    "pins": pins,
    "wheels": wheels,
    "uv-git": uv_git,
    "pip-folders": pip_folders,
    "pip-git": pip_git,
}


def run_leg(name: str, shared: str) -> tuple[float, str]:
    started, outcome = time.monotonic(), "passed"
    with tempfile.TemporaryFile("a+", errors="replace") as lane.log:
        try:
            with tempfile.TemporaryDirectory(dir=shared) as scratch:
                LEGS[name](Path(scratch))
        except (AssertionError, OSError, subprocess.CalledProcessError) as error:
            outcome = f"FAILED: {error}"
        lane.log.seek(0)
        print(f"\n== {name}\n{lane.log.read()}", end="", flush=True)
    return time.monotonic() - started, outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("legs", nargs="*", metavar="LEG", help=", ".join(LEGS))
    names = parser.parse_args().legs or list(LEGS)
    if unknown := [name for name in names if name not in LEGS]:
        parser.error(f"there is no leg {unknown[0]!r}. The legs are {', '.join(LEGS)}.")
    os.environ.setdefault("UV_PYTHON", "{}.{}".format(*sys.version_info))
    with tempfile.TemporaryDirectory(prefix="footfall-ci-") as shared:
        run_one = partial(run_leg, shared=shared)
        # It uses both cores, and fills the caches that the others read.
        results = {name: run_one(name) for name in names if name == "readme"}
        rest = [n for n in dict.fromkeys((*LONG_LEGS, *names)) if n in names and n not in results]
        with ThreadPoolExecutor(2) as pool:
            results |= zip(rest, pool.map(run_one, rest), strict=True)
    print("\n== Summary")
    for name in names:
        print("{:<13}{:>5.0f} s  {}".format(name, *results[name]))
    return int(any(outcome != "passed" for _, outcome in results.values()))


if __name__ == "__main__":
    sys.exit(main())
