"""Finds a way to render off screen. MuJoCo's must be chosen before it is imported."""

import os
import subprocess
import sys

from footfall_env_core.errors import RunError

_PROBE = """
import mujoco
with mujoco.Renderer(mujoco.MjModel.from_xml_string("<mujoco/>"), 8, 8) as renderer:
    renderer.render()
"""


def choose_gl() -> None:
    """Set MUJOCO_GL to a renderer that works. Each is tried in a child, since it may crash."""
    asked = os.environ.get("MUJOCO_GL")
    usual = {"linux": ["egl", "osmesa", "glfw"], "darwin": ["cgl"]}.get(sys.platform, ["glfw"])
    candidates = [asked] if asked else usual
    for name in candidates:
        environment = {**os.environ, "MUJOCO_GL": name}
        command = [sys.executable, "-P", "-c", _PROBE]
        if subprocess.run(command, env=environment, capture_output=True).returncode == 0:
            os.environ["MUJOCO_GL"] = name
            return
    raise RunError(
        f"recording needs OpenGL, and MuJoCo could not start {' or '.join(candidates)}. "
        f"{'Unset MUJOCO_GL, or install' if asked else 'Install'} a software renderer, as with "
        "`apt install libosmesa6`. The browser viewer needs none."
    )
