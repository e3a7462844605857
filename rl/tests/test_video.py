import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from footfall_env_core.errors import RunError
from footfall_env_core.physics import Physics, Terrain
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_rl.playback.camera import FollowCamera
from footfall_rl.playback.video_options import VideoOptions

FOOTFALL = Path(sys.executable).with_name("footfall")


@pytest.fixture(autouse=True)
def no_downloads(tmp_path, monkeypatch):
    monkeypatch.setenv("MENAGERIE_ROOT", str(tmp_path))


@pytest.fixture(scope="module")
def scene():
    return build_scene(load_robot("go2"), Physics())


def pose(x, heading):
    return np.array([x, 0, 0.3, np.cos(heading / 2), 0, 0, np.sin(heading / 2)])


@pytest.mark.parametrize(
    ("choice", "looks_along"),
    [
        ({"camera": "front"}, (0, -1, 0)),
        ({"camera": "behind"}, (0, 1, 0)),
        ({"camera": "side"}, (-1, 0, 0)),
        ({"camera": "top"}, (0, 0, -1)),
        ({"azimuth": 90, "elevation": 0}, (1, 0, 0)),
    ],
)
def test_views_are_from_the_robots_heading(scene, choice, looks_along):
    camera = FollowCamera(scene, VideoOptions((64, 64), distance=3, **choice), 0.04)
    camera.follow(pose(0, np.pi / 2))
    azimuth, elevation = np.radians((camera.view.azimuth, camera.view.elevation))
    level = np.cos(elevation) * np.array((np.cos(azimuth), np.sin(azimuth)))
    assert np.dot((*level, np.sin(elevation)), looks_along) > 0.93
    assert camera.view.distance == 3


def test_the_camera_follows_a_turn_without_the_sway_and_cuts_at_a_reset(scene):
    camera, azimuths = FollowCamera(scene, VideoOptions((64, 64), "behind"), 0.04), []
    for frame in range(200):
        camera.follow(pose(0.02 * frame, 0.03 * frame + 0.2 * np.sin(frame * np.pi / 5)))
        azimuths.append(np.radians(camera.view.azimuth))
    np.testing.assert_allclose(np.diff(azimuths[100:]), 0.03, atol=0.015)
    assert camera.view.lookat[0] == pytest.approx(0.02 * 199, abs=0.005)
    camera.follow(pose(-5, 0))
    assert (camera.view.lookat[0], camera.view.azimuth % 360) == (-5, 0)


def test_the_camera_rises_over_a_hill_that_would_hide_the_robot():
    heights = np.zeros((61, 41), np.float32)
    heights[40:] = 1.3  # from 1 m ahead, and 1 m above the base
    scene = build_scene(load_robot("go2"), Physics(), Terrain(heights=heights, cell_size=0.1))
    elevations = {}
    for view in ("front", "behind"):
        camera = FollowCamera(scene, VideoOptions((64, 64), view), 0.04)
        camera.follow(pose(0, 0))
        elevations[view] = -camera.view.elevation
    assert 45 < elevations["front"] < 60
    assert elevations["behind"] == pytest.approx(20)


def gif_frames(path):
    from PIL import Image, ImageSequence

    with Image.open(path) as gif:
        assert gif.info["loop"] == 0
        frames = [
            (np.array(frame.convert("RGB"), int), frame.info["duration"])
            for frame in ImageSequence.Iterator(gif)
        ]
    return np.array([frame for frame, _ in frames]), sum(ms for _, ms in frames) / 1000


def noise(count):
    return np.random.default_rng(0).integers(256, size=(count, 32, 32, 3), dtype=np.uint8)


@pytest.mark.extras
@pytest.mark.parametrize("fps", [25, 30, 1 / 0.045])
def test_a_gif_plays_in_real_time(tmp_path, fps):
    from footfall_rl.playback.encoding import encode

    encode(noise(60), (32, 32), fps, tmp_path / "a.gif")
    frames, seconds = gif_frames(tmp_path / "a.gif")
    assert (len(frames), seconds) == (60, pytest.approx(60 / fps, abs=0.015))


@pytest.mark.extras
def test_a_videos_folder_is_created_and_an_untrained_command_is_warned_of(tmp_path):
    path = tmp_path / "new/folder/walk.gif"
    flags = ["--seconds", "0.1", "--size", "64x64", "--command", "0", "-0.6", "0"]
    done = subprocess.run([FOOTFALL, "play", "--video", path, *flags], capture_output=True)
    assert "beyond the ±1.1 ±0.5 ±1 that" in done.stderr.decode()
    assert path.read_bytes().startswith(b"GIF")


@pytest.mark.extras
def test_a_gif_keeps_the_colour_of_a_small_detail(tmp_path):
    from footfall_rl.playback.encoding import encode

    frame = np.zeros((200, 200, 3), np.uint8) + np.arange(200, dtype=np.uint8)[:, None]
    frame[:3, :3] = (50, 190, 255)
    encode([frame, frame[::-1]], (200, 200), 25, tmp_path / "a.gif")
    assert np.abs(gif_frames(tmp_path / "a.gif")[0][0] - frame).max() <= 6


@pytest.mark.extras
@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
def test_an_interrupted_recording_leaves_the_earlier_file(tmp_path, monkeypatch, name):
    from footfall_rl.playback.encoding import encode

    def frames():
        yield from noise(3)
        raise KeyboardInterrupt

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / name).write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        encode(frames(), (32, 32), 25, tmp_path / name)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "earlier")]


@pytest.mark.extras
def test_a_failure_of_ffmpeg_is_an_error_and_leaves_nothing(tmp_path):
    from footfall_rl.playback.encoding import encode

    with pytest.raises(RunError, match=r"cannot write .*a\.mp4: ffmpeg failed.*divisible by 2"):
        encode(noise(200)[:, :31], (32, 31), 25, tmp_path / "a.mp4")
    assert not any(tmp_path.iterdir())


@pytest.mark.extras
def test_a_preview_takes_a_size_and_has_a_shadow_unless_told_not_to(tmp_path):
    words = [
        "motion",
        "preview",
        "squat",
        "--end",
        "0.1",
        "--size",
        "161x121",
        "--camera",
        "top",
        "--video",
    ]
    for name, flags in (("with.gif", []), ("without.gif", ["--no-shadows"])):
        subprocess.run([FOOTFALL, *words, tmp_path / name, *flags], check=True)
    shaded, plain = (gif_frames(tmp_path / name)[0][0] for name in ("with.gif", "without.gif"))
    assert shaded.shape == (121, 161, 3)
    darker = (plain - shaded).mean(axis=2)
    assert (darker > 25).sum() > 200 > 10 * (darker < -25).sum()


@pytest.mark.extras
@pytest.mark.skipif(sys.platform != "linux", reason="sets the CPU affinity")
def test_recording_on_one_cpu_exits(tmp_path):
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0))), FOOTFALL]
    words = ["play", "--video", tmp_path / "a.gif", "--seconds", "0.2", "--size", "64x48"]
    subprocess.run([*pinned, *words], check=True, timeout=300)
    frames, seconds = gif_frames(tmp_path / "a.gif")
    assert (frames.shape, seconds) == ((5, 48, 64, 3), 0.2)
