"""Shows a policy in the browser."""

import queue
from collections.abc import Callable
from typing import Any

from footfall_rl.playback.instruments import Instruments
from footfall_rl.playback.player import PUSH_SPEED, Player
from footfall_rl.playback.slider import Slider
from footfall_rl.playback.stage import Stage

_AXES = ("forward (m/s)", "sideways (m/s)", "turn (rad/s)")
_HARDEST_PUSH = 5.0  # in m/s


class Viewer(Stage):
    """A policy, with controls for its commands, and what it measures."""

    def __init__(self, player: Player, model: Any, host: str, port: int) -> None:
        env, has_ghost = player.env, player.reference_qpos is not None
        super().__init__(env.scene, model, host, port, env.spec.control_dt, has_ghost=has_ghost)
        self._player = player
        # The browser's events arrive on other threads, and the env belongs to this one.
        self._requests: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        gui = self.server.gui
        ranges = [] if player.command_ranges is None else player.command_ranges.tolist()
        self.sliders = [
            Slider(gui, axis, low, high, 0.05, start)
            for axis, (low, high), start in zip(_AXES, ranges, player.command, strict=False)
        ]
        self._push_speed = Slider(gui, "push (m/s)", 0.0, _HARDEST_PUSH, 0.1, PUSH_SPEED)
        self._falls = gui.add_number("falls", 0, disabled=True)
        self.paused = gui.add_checkbox("paused", False)
        actions = {"Push": self._push, "Reset": player.reset}
        for label, action in (({"Stop": self._stop} if self.sliders else {}) | actions).items():
            gui.add_button(label).on_click(lambda _, act=action: self._requests.put(act))
        self.instruments = Instruments(self.server, player)

    def advance(self) -> None:
        player = self._player
        while not self._requests.empty():
            self._requests.get()()
        player.command[: len(self.sliders)] = [slider.value for slider in self.sliders]
        if not self.paused.value:
            player.step()
            self.instruments.record()
        ground = player.qpos[2] - player.env.records["base_height"][0]
        with self.server.atomic():
            self.show(player.qpos, player.reference_qpos, ground)
            self.instruments.draw()
        self._falls.value = player.falls

    def _push(self) -> None:
        self._player.push(self._push_speed.value)

    def _stop(self) -> None:
        for slider in self.sliders:
            slider.value = 0.0
