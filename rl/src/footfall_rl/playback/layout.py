"""Places the viewer's panels so that they leave room for the robot."""

from typing import Any

_PLOTS_WIDTH, _CONTROLS_WIDTH = 380, 320  # in pixels
_NARROWEST = 0.7  # the canvas's width over its height, below which a robot is cut off at the sides


class Layout:
    """Docks the plots on the left, or under the controls if the canvas would be too narrow.

    Pages share one layout, and each page that opens starts it afresh. The plots move at most once
    after that, so a user who drags them back has the last word.
    """

    def __init__(self, server: Any, plots: Any) -> None:
        self._controls, self._plots = server.gui.main_panel, plots
        self._controls.dock_right()  # If it floated, it would cover the robot.
        self._spread()
        server.on_client_connect(self._on_connect)

    def _spread(self) -> None:
        self._is_stacked = False
        self._plots.dock_left()
        self._plots.set_width(_PLOTS_WIDTH)
        self._controls.set_width(_CONTROLS_WIDTH)

    async def _on_connect(self, client: Any) -> None:
        if self._is_stacked:
            self._spread()
        # viser does not report a window's size, but a page sends its camera on every resize.
        client.camera.on_update(self._fit)
        await self._fit(client.camera)

    async def _fit(self, camera: Any) -> None:
        if not self._is_stacked and camera.image_width < _NARROWEST * camera.image_height:
            self._is_stacked = True
            self._plots.dock_below(self._controls)
            self._controls.set_width(_CONTROLS_WIDTH)
