"""Find the highest riser that each run's policy climbs on MuJoCo, as one line of JSON for each.

uv run scripts/stairs.py RUN... [--also ENGINE] [--riser M]
"""

import argparse
import json
from pathlib import Path
from typing import Any

from footfall_rl import Run

KEPT = ("riser", "tread", "success_rate", "descent_rate", "fall_rate", "climbs")
ON_A_PLANE = ("velocity_error", "yaw_rate_error", "fall_rate", "walks")
STRIDE = 0.02  # in m, from one riser to the next


def score(run: Run, backend: str = "mujoco", riser: float | None = None) -> dict[str, Any]:
    scores = run.evaluate(backend, terrain="stairs", riser=riser)
    return {name: scores[name] for name in KEPT}


def sweep(run: Run, first: float | None) -> list[dict[str, Any]]:
    """Stride from the `first` riser until the verdict changes, and then go half way back."""
    flights = [score(run, riser=first)]
    riser, climbs = flights[0]["riser"], flights[0]["climbs"]
    stride = STRIDE if climbs else -STRIDE
    while flights[-1]["climbs"] == climbs and riser + stride > STRIDE / 4:
        riser = round(riser + stride, 3)
        flights.append(score(run, riser=riser))
    return [*flights, score(run, riser=round(riser - stride / 2, 3))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--also", metavar="ENGINE", help="score the first flight there too")
    parser.add_argument("--riser", type=float, help="the first to try (default: the task's own)")
    arguments = parser.parse_args()
    for path in arguments.runs:
        run = Run(path)
        flights, flat = sweep(run, arguments.riser), run.evaluate("mujoco", terrain="flat")
        result = {
            "run": path.name,
            **{name: run.summary[name] for name in ("env_steps", "wall_time_s")},
            "highest_riser": max(
                (each["riser"] for each in flights if each["climbs"]), default=None
            ),
            "flights": flights,
            "flat": {name: flat[name] for name in ON_A_PLANE},
        }
        if arguments.also:
            result[arguments.also] = score(run, arguments.also, arguments.riser)
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
