import os
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import numba
import pytest

from footfall_env_core.compiler.cache import build_in

SCRIPT = """
import numba
import numpy as np
from footfall_env_core.compiler.cache import build_kernel

def count(values):
    for index in numba.prange(len(values)):
        values[index] = index

kernel = build_kernel(count, numba.void(numba.int64[::1]))
kernel(values := np.zeros(5, "i8"))
print(values.sum(), "loaded" if kernel.stats.cache_hits else "compiled")
"""


@pytest.mark.slow
def test_damaged_machine_code_or_a_damaged_index_is_compiled_again(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"FOOTFALL_CACHE_DIR": str(tmp_path)}

    def run():
        return subprocess.check_output([sys.executable, script], env=environment, text=True)

    assert (run(), run()) == ("10 compiled\n", "10 loaded\n")
    for suffix, start, size in (("nbc", 200, 2048), ("nbi", 60, 40)):
        (path,) = tmp_path.glob(f"terms/*/*/*.{suffix}")
        with path.open("r+b") as file:
            file.seek(start)
            file.write(bytes(size))
        assert run() == "10 compiled\n"
    assert run() == "10 loaded\n"


def test_builds_in_several_threads_each_keep_their_own_folder(tmp_path):
    def folder_in_use():
        time.sleep(0.05)
        return numba.config.CACHE_DIR

    usual, folders = numba.config.CACHE_DIR, [tmp_path / name for name in "abc"]
    with ThreadPoolExecutor(len(folders)) as pool:
        used = list(pool.map(lambda folder: build_in(folder, folder_in_use), folders))
    assert [*used, numba.config.CACHE_DIR] == [*map(str, folders), usual]


PRINTING = """
import numpy as np
from footfall_env_core import load_task, make
from footfall_env_core.term import Reward

def show(values):
    print("shown", values)

def talkative(env):
    show(np.arange(3) + env.step * 0)
    return 0.0

task = load_task("go2-walk")
task.rewards["talkative"] = Reward(talkative, 1.0)
env = make(task, num_envs=1)
env.reset()
env.step(np.zeros((1, 12)))
"""


@pytest.mark.slow
def test_a_term_prints_arrays_when_it_is_new_and_when_it_is_cached():
    script = PRINTING.replace("shown", mark := uuid.uuid4().hex)
    for _ in range(2):
        printed = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=300)
        assert printed == f"{mark} [0 1 2]\n"
