"""Plays runs side by side on MuJoCo, and keeps them as docs/images/policies.gif.

uv run --extra play scripts/policies_gif.py RUN [RUN...]

The README's shows the included g1-walk, and go2-stairs and go2-run with default settings.
"""

import argparse
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from footfall_rl.playback.gl import choose_gl

OUTPUT = Path(__file__).parents[1] / "docs" / "images" / "policies.gif"
WIDTH, HEIGHT, GAP = 800, 200, 4
LEAD_IN_S = 1.0  # left out, so that a robot that walks is already under way
SPEED, RUNNING_SPEED = 0.7, 2.5  # in m/s
FPS, COLOURS = 17, 22  # few enough for a file under 1 MB


def film(run: Path, width: int, seconds: float, seed: int) -> tuple[np.ndarray, float]:
    """One run's frames, and their rate."""
    from footfall_rl.commands.run_options import opened
    from footfall_rl.playback.camera import bounding_sphere
    from footfall_rl.playback.player import Player
    from footfall_rl.playback.rendering import render
    from footfall_rl.playback.video import play
    from footfall_rl.playback.video_options import VideoOptions
    from footfall_rl.playback.visuals import drawn_spec
    from footfall_rl.runs.folder import RunFolder
    from footfall_rl.runs.included import find_run
    from footfall_rl.runs.loading import on_terrain

    folder = RunFolder(find_run(run))
    config = on_terrain(folder.load_config(), None)  # its flight of stairs, if it has one
    with (
        opened(folder, config, "mujoco", None) as policy,
        closing(Player(policy, config.env, "mujoco", seed)) as player,
    ):
        scene, panel = player.env.scene, []
        spec = drawn_spec(scene, config.env.robot, None)
        distance = 4.3 * bounding_sphere(scene)[1]
        azimuth = -105 if config.task.endswith("stairs") else -55  # where the risers show
        options = VideoOptions((width, HEIGHT), distance=distance, azimuth=azimuth, elevation=28)
        if walks := player.command_ranges is not None:
            player.command[0] = RUNNING_SPEED if config.task.endswith("-run") else SPEED
            list(play(player, LEAD_IN_S)[0])
        # Getting up is over in a second, so it is shown twice, from different falls.
        takes = 1 if walks or player.env.motion else 2
        for _ in range(takes):
            poses, fps = play(player, seconds / takes, FPS)
            frames = render(poses, scene, spec, options, fps)
            panel += [captioned(frame, config.task) for frame in frames]
            player.reset()
        print(f"{config.task} fell {player.falls} times.")
    return np.array(panel), fps


def captioned(frame: np.ndarray, text: str) -> np.ndarray:
    image = Image.fromarray(frame)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(13)
    right = draw.textlength(text, font) + 18
    draw.rounded_rectangle((6, HEIGHT - 27, right, HEIGHT - 7), 4, fill=(35, 40, 48))
    draw.text((12, HEIGHT - 17), text, "white", font, anchor="lm")
    return np.asarray(image)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--seconds", type=float, default=3.6)
    parser.add_argument("--seed", type=int, default=3, help="chooses each start")
    parser.add_argument("--output", type=Path, default=OUTPUT)
    arguments = parser.parse_args()
    choose_gl()
    from footfall_rl.playback.encoding import encode

    width = (WIDTH + GAP) // len(arguments.runs) - GAP
    films = [film(run, width, arguments.seconds, arguments.seed) for run in arguments.runs]
    panels, rates = zip(*films, strict=True)
    if len(set(rates)) > 1:
        parser.error(f"these runs would play at different frame rates: {rates}")
    count = min(map(len, panels))
    gap = np.full((count, HEIGHT, GAP, 3), 255, np.uint8)
    frames = np.concatenate([part for panel in panels for part in (gap, panel[:count])][1:], axis=2)
    if arguments.output == OUTPUT:  # It is in git, and may be from another machine.
        OUTPUT.unlink(missing_ok=True)
    encode(frames, (frames.shape[2], HEIGHT), rates[0], arguments.output, colours=COLOURS)
    print(f"Wrote {arguments.output}: {arguments.output.stat().st_size / 1000:.0f} kB.")


if __name__ == "__main__":
    main()
