"""Run as a script: goes from launch to the first env step, and notes when each stage ends."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path


def probe(env_arguments: str, result: Path, started: float) -> None:
    """Start an env in the order that `footfall train` does, and write when each stage ends."""
    ends = {"python_s": started}
    if find_spec("footfall_rl"):
        from footfall_rl.machine.torch_loading import load_torch

        load_torch()
        ends["torch_s"] = time.time()

    import numpy as np

    from footfall_env_core import backend
    from footfall_env_core.env import array_env, factory  # noqa: F401
    from footfall_env_core.system import progress

    ends["imports_s"] = time.time()

    @contextmanager
    def note_end_of_scene(text: str) -> Iterator[None]:
        yield
        if text.startswith(factory.BUILDING):
            ends["scene_s"] = time.time()

    arguments = json.loads(env_arguments)
    engine = backend.EngineOptions(**arguments.pop("engine"))
    with progress.reporting_to(note_end_of_scene), factory.make(**arguments, engine=engine) as env:
        ends["compile_s"] = time.time()
        env.reset()
        env.step(np.zeros((env.num_envs, env.num_actions)))
        ends["first_step_s"] = time.time()

        from footfall_bench.core.capture import env_settings

        result.write_text(json.dumps({"ends": ends, "settings": env_settings(env)}))


if __name__ == "__main__":
    now = time.time()

    from footfall_env_core.errors import InputError, RunError

    try:
        if sys.argv[3:]:
            from cProfile import Profile

            # Following C calls, Python 3.13.0 loses track of the stack and drops whole functions.
            with Profile(builtins=False) as profile:
                probe(sys.argv[1], Path(sys.argv[2]), now)
            profile.dump_stats(sys.argv[3])
        else:
            probe(sys.argv[1], Path(sys.argv[2]), now)
    except (InputError, RunError) as error:
        print(f"footfall: error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
