"""Trains as `footfall train` does, and keeps the panel as the pictures in docs/images.

uv run scripts/panel_pictures.py go2-walk
"""

import sys
from pathlib import Path
from typing import Any

from footfall_console.cli import main
from footfall_console.live.live_panel import LivePanel
from footfall_console.panel.frame import View
from footfall_console.stats import RunTitle
from footfall_console.svg import export_svg
from footfall_console.system import HealthSampler

IMAGES = Path(__file__).parents[1] / "docs" / "images"
MOMENT = 0.9  # of the run

history, health, sampler, show = [], [], HealthSampler(), LivePanel.update


def record(panel: LivePanel, stats: Any) -> None:
    if stats.progress <= MOMENT:
        history.append(stats)
        health.append(sampler.sample())
    show(panel, stats)


if __name__ == "__main__":
    LivePanel.update = record
    main(["train", *sys.argv[1:], "--backend", "lockstep", "--runner.display", "panel"])
    title = RunTitle(sys.argv[1], "ppo", "lockstep")
    for name, view in {"overview": View.OVERVIEW, "timing": View.TIMING}.items():
        svg = export_svg(title, history, view=view, height=34, health=health[-1])
        (IMAGES / f"{name}.svg").write_text(svg)
