"""Time go2-walk beside one busy process, with the default threads and with one, in turns.

Arguments go to `footfall train`.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROUNDS = 9


def training_seconds(*flags: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        train = [sys.executable, "-m", "footfall_console", "train", "go2-walk"]
        quiet = ["--runner.evaluate=false", "--runner.display=off"]
        subprocess.run([*train, *quiet, *flags], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        (summary,) = Path(folder).rglob("summary.json")
        return float(json.loads(summary.read_bytes())["wall_time_s"])


def main(flags: list[str]) -> None:
    training_seconds(*flags, "--steps=1")  # Compiles what is not cached.
    busy = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        ratios = []
        for _ in range(ROUNDS):
            default, one = training_seconds(*flags), training_seconds(*flags, "--threads=1")
            ratios.append(default / one)
            print(f"default {default:.1f} s, one thread {one:.1f} s", flush=True)
    finally:
        busy.kill()
    low, median, high = statistics.quantiles(ratios, method="inclusive")
    print(f"the default takes {median:.2f} times as long ({low:.2f} to {high:.2f})")


if __name__ == "__main__":
    main(sys.argv[1:])
