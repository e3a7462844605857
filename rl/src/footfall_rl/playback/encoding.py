"""Writes pictures as an MP4 or a GIF, through ffmpeg."""

import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from numpy.typing import NDArray

from footfall_env_core.errors import RunError, first_line
from footfall_env_core.system.outputs import write_output
from footfall_rl.playback.palette import Histogram

_H264 = "-c:v libx264 -preset veryfast -crf 20 -pix_fmt yuv420p -movflags +faststart"


def encode(
    frames: Iterable[NDArray[np.uint8]],
    size: tuple[int, int],
    fps: float,
    path: Path,
    *,
    colours: int = 64,
) -> None:
    """Write a video in its suffix's format. `colours` is for a GIF. The file appears when whole."""
    raw = f"-f rawvideo -pix_fmt rgb24 -s {size[0]}x{size[1]} -r {fps} -i -"
    try:
        with tempfile.TemporaryDirectory(prefix="footfall-") as folder:
            if path.suffix == ".gif":
                _write_gif(frames, raw, colours, folder)
            else:
                _ffmpeg(f"{raw} {_H264} out.mp4", folder, frames)
            write_output(path, Path(folder, f"out{path.suffix}").read_bytes())
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror or first_line(error)}.") from None


def _write_gif(frames: Iterable[NDArray[np.uint8]], raw: str, colours: int, folder: str) -> None:
    """Write a GIF in two passes, for one palette. The frames wait on disk, not in memory."""
    histogram = Histogram()

    def counted() -> Iterator[NDArray[np.uint8]]:
        for frame in frames:
            histogram.add(frame)
            yield frame

    _ffmpeg(f"{raw} -c:v ffv1 frames.nut", folder, counted())
    palette = np.full((256, 4), 255, np.uint8)
    palette[:, :3] = np.resize(histogram.palette(colours), (256, 3))
    palette[-1, 3] = 0  # A pixel that has not changed is stored as transparent.
    inputs = "-i frames.nut -f rawvideo -pix_fmt rgba -s 16x16 -i -"
    # Dithering would make every pixel differ from its neighbours, and the file large.
    _ffmpeg(f"{inputs} -lavfi paletteuse=dither=none out.gif", folder, [palette])


def _ffmpeg(arguments: str, folder: str, frames: Iterable[NDArray[np.uint8]] = ()) -> None:
    """Run ffmpeg. imageio-ffmpeg's writer ignores the exit status, and so keeps a broken file."""
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", *arguments.split()]
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        ffmpeg = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log, cwd=folder)
        # If it stops early, its status and its log say why.
        with suppress(BrokenPipeError), ffmpeg:
            assert ffmpeg.stdin is not None
            for frame in frames:
                ffmpeg.stdin.write(frame.tobytes())
        if status := ffmpeg.wait():
            log.seek(0)
            cause = log.readline().strip().rstrip(".") or f"status {status}"
            raise OSError(f"ffmpeg failed with {cause}")
