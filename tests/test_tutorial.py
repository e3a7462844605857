"""Follows docs/tutorial.md, with its commands as they are written, and checks what it promises."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest

from footfall_rl import Sweep

ROOT = Path(__file__).parents[1]
TUTORIAL = (ROOT / "docs/tutorial.md").read_text()


def start(line):
    """The extras are installed already, so uv itself is left out."""
    program, *arguments = shlex.split(line)
    command = [Path(sys.executable).with_name(program), *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def finish(process):
    output, _ = process.communicate()
    assert process.returncode == 0, output
    return output


def visit(viewer):
    try:
        address = next(found for line in viewer.stdout for found in re.findall(r"http\S+\d", line))
        with urlopen(address) as page:
            return page.read().decode()
    finally:
        viewer.terminate()  # A background job's children ignore Ctrl-C.
        viewer.communicate()


def scores(run):
    return json.loads(Path("runs", run, "summary.json").read_text())["evaluation"]


@pytest.mark.extras
def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    (task,) = re.findall(r"```python\n(.*?)```", TUTORIAL, re.DOTALL)
    Path("crouch.py").write_text(task)

    lines = re.findall(r"^    uv run (?:--extra \S+ )?(.*)", TUTORIAL, re.M)
    serves = [line.startswith("footfall play") and "--video" not in line for line in lines]
    steps = zip(lines, serves, strict=True)
    printed = [(visit if served else finish)(start(line)) for line, served in steps]
    trained, page, _, settings, swept, _, _, _, driven = printed

    (heading,) = re.findall(r"```text\n(.*)", TUTORIAL)
    assert heading in trained
    assert "<html" in page
    assert Path("first.gif").read_bytes().startswith(b"GIF")
    assert "swing_height = 0.06" in settings.partition("[env.rewards.gait]")[2]
    assert all(scores(run)["walks"] for run in ("first", "low"))
    assert "foot_lift" in swept
    assert Path("steps.png").read_bytes().startswith(b"\x89PNG")
    lifts = {"0.06": [], "0.12": []}
    for result in Sweep("runs/steps").results:
        assert result["evaluation"]["walks"]
        height = str(result["settings"]["env.rewards.gait.swing_height"])
        lifts[height].append(result["evaluation"]["foot_lift"])
    assert min(lifts["0.12"]) > 1.6 * max(lifts["0.06"])
    assert scores("low")["base_height"] == pytest.approx(0.22, abs=0.015)
    seconds, forward, _, height = map(float, re.findall(r"-?[\d.]+", driven))
    assert forward / seconds == pytest.approx(0.6, abs=0.15)
    assert height == pytest.approx(0.22, abs=0.025)
