"""The viewer's measurements: velocities, contact forces, rewards and torques."""

from typing import Any

import numpy as np

from footfall_env_core.rotations import to_matrix
from footfall_env_core.vectors import norm
from footfall_rl.playback.camera import bounding_sphere
from footfall_rl.playback.layout import Layout
from footfall_rl.playback.player import Player
from footfall_rl.playback.widgets import Arrows, LivePlot, Note

_COMMANDED_RGB, _ACTUAL_RGB, _FORCE_RGB = (30, 170, 70), (30, 110, 240), (240, 90, 20)
_UNMEASURED = "not measured"
_TEXT_S, _PLOT_S = 0.1, 0.2  # between updates


class Instruments:
    """Names from the user's task and robot go only into labels, which the browser shows as text."""

    def __init__(self, server: Any, player: Player) -> None:
        self._player, self._sensors = player, player.start_sensors()
        scene = player.env.scene
        centre, self._size = bounding_sphere(scene)
        self._above = 2 * centre[2] - scene.standing_qpos[2] + 0.15 * self._size
        self._weight = scene.model.body_mass.sum() * 9.81
        # An arrow straight above a foot would be inside its leg.
        sides = [scene.standing.geom_xpos[foot, 1].mean() for foot in scene.foot_geoms]
        self._beside_feet = 0.08 * self._size * np.sign(sides)
        self._steps = 0
        radius = 0.016 * self._size
        self.commanded_arrows = Arrows(server.scene, "/world/commanded", _COMMANDED_RGB, radius)
        self.actual_arrows = Arrows(server.scene, "/world/actual", _ACTUAL_RGB, radius)
        self.force_arrows = Arrows(server.scene, "/world/forces", _FORCE_RGB, radius)
        self._add_readouts(server.gui)
        panel = server.gui.add_panel()
        self._add_plots(server.gui, panel)
        Layout(server, panel)

    def record(self) -> None:
        """Add the player's last step to the plots. Call this after each step."""
        if (reading := self._player.reading) is not None:
            self.rewards.add(self._player.time_s, reading.rewards)
            self.torques.add(self._player.time_s, reading.torques)

    def draw(self) -> None:
        player, step_s = self._player, self._player.env.spec.control_dt
        reading = player.reading
        forces = None if reading is None or reading.restarts else reading.foot_forces_w
        self._draw_arrows(forces)
        if self._steps % max(1, round(_TEXT_S / step_s)) == 0:
            command = player.commanded_velocity
            self.actual.value = _as_text(player.velocity)
            self.commanded.value = "none in this task" if command is None else _as_text(command)
            for foot, text in enumerate(self.forces):
                text.value = _UNMEASURED if forces is None else f"{norm(forces[foot]):.0f}"
        if self._steps % max(1, round(_PLOT_S / step_s)) == 0:
            self.rewards.draw()
            self.torques.draw()
        self._steps += 1

    def _draw_arrows(self, forces: Any) -> None:
        player, shown = self._player, self.show_arrows.value
        start = player.qpos[:3] + np.array((0, 0, self._above))
        to_world = to_matrix(player.qpos[3:7])
        left = to_world[:, 1]
        # Side by side, so that neither hides the other when they agree.
        apart = 0.03 * self._size * to_world @ (0, 1, 1)
        for arrows, velocity, offset in (
            (self.commanded_arrows, player.commanded_velocity, apart),
            (self.actual_arrows, player.velocity, -apart),
        ):
            if velocity is None or not shown:
                arrows.hide()
                continue
            forward, sideways, turn = velocity
            in_base = np.array(((forward, sideways, 0), (0, 0, turn / 2)))
            arrows.show(start + offset, self._size * in_base @ to_world.T)
        if forces is None or not shown:
            self.force_arrows.hide()
        else:
            starts = player.foot_positions + np.outer(self._beside_feet, left * (1, 1, 0))
            self.force_arrows.show(starts, self._size * forces / self._weight)

    def _add_readouts(self, gui: Any) -> None:
        with gui.add_folder("Velocity: forward, sideways, turn"):
            self.actual = gui.add_text("actual (blue)", "", disabled=True)
            self.commanded = gui.add_text("asked (green)", "", disabled=True)
        has_sensor = self._sensors.contact_sensor is not None
        with gui.add_folder("Ground force (N)" if has_sensor else "Net contact force (N)"):
            if not has_sensor:
                engine = self._player.env.backend.capabilities().engine
                Note(gui, f"{engine} has no contact sensor. This is all force on a foot's link.")
            feet = self._sensors.foot_names
            self.forces = [gui.add_text(foot, _UNMEASURED, disabled=True) for foot in feet]
        self.show_arrows = gui.add_checkbox("arrows", True)

    def _add_plots(self, gui: Any, panel: Any) -> None:
        env = self._player.env
        capabilities, step_s = env.backend.capabilities(), env.spec.control_dt
        with panel.add_tab("Plots"):
            with gui.add_folder("Reward terms (weighted, per second)"):
                self.rewards = LivePlot(gui, self._sensors.reward_names, step_s)
            with gui.add_folder("Joint torques (N m)"):
                if not capabilities.reports_torques:
                    Note(gui, f"{capabilities.engine} reports none. These follow from the PD law.")
                self.torques = LivePlot(gui, env.spec.joint_names, step_s)


def _as_text(velocity: Any) -> str:
    return "{:+.2f}  {:+.2f}  {:+.2f}".format(*velocity)
