import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import mujoco
import numpy as np
import psutil
import pytest

from footfall_console.cli import Parser, main
from footfall_env_core import InputError, registry
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_rl.commands.run_options import add_run, read_run
from footfall_rl.playback.player import Player
from footfall_rl.playback.visual_shapes import visual_shapes
from footfall_rl.playback.visuals import HIDDEN_GROUP, drawn_spec
from footfall_rl.runs.policy import TrainedPolicy

FOOTFALL = Path(sys.executable).with_name("footfall")
MENAGERIE_MODEL = """
<mujoco>
  <asset><mesh name="shell" vertex="0 0 0  .1 0 0  0 .1 0  0 0 .1"/></asset>
  <worldbody><body name="any root" pos="0 0 .4"><freejoint/><geom size=".1"/>
    <body name="welded" pos=".2 0 0">
      <geom type="mesh" mesh="shell" contype="0" conaffinity="0"/>
    </body>
  </body></worldbody>
</mujoco>
"""


@pytest.fixture(autouse=True)
def no_downloads(tmp_path, monkeypatch):
    """Where the Menagerie's package is installed, its cache may hold the robots' meshes."""
    monkeypatch.setenv("MENAGERIE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("MENAGERIE_BASE_URL", (tmp_path / "nothing").as_uri())


def read_named(*words):
    add_run(parser := Parser("footfall play", ""))
    return read_run(parser.parse_args(words))


def test_the_included_policy_follows_a_command_from_outside():
    folder, config = read_named()
    with closing(
        Player(TrainedPolicy.of_checkpoint(folder, config), config.env, "mujoco", 0)
    ) as player:
        player.command[:] = (-0.5, 0.2, 0.4)
        velocities = [player.step() or player.velocity for _ in range(600)]
    np.testing.assert_allclose(np.mean(velocities[50:], axis=0), player.command, atol=0.12)
    assert (player.falls, player.env.records["step"][0]) == (0, 600)


@pytest.mark.slow
def test_the_included_g1_walks_with_lifted_feet_and_stands_still():
    folder, config = read_named("g1-walk")
    with closing(
        Player(TrainedPolicy.of_checkpoint(folder, config), config.env, "mujoco", 0)
    ) as player:

        def hold(command):
            player.command[:] = command
            records = player.env.records
            seen = [
                player.step() or (*player.velocity, *records["foot_height"][0]) for _ in range(250)
            ]
            return np.hsplit(np.array(seen[125:]), [3])

        velocities, heights = hold((0.6, 0.0, 0.3))
        np.testing.assert_allclose(velocities.mean(axis=0), player.command, atol=0.12)
        assert (heights.max(axis=0) > 0.05).all()
        velocities, heights = hold((0.0, 0.0, 0.0))
        assert np.abs(velocities).max() < 0.1
        assert heights.max() < 0.01
    assert player.falls == 0


def test_a_folder_wins_over_an_included_policy_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("g1-walk").mkdir()
    with pytest.raises(InputError, match="g1-walk is not a run folder"):
        read_named("g1-walk")


def test_meshes_come_from_a_menagerie_where_there_is_one(tmp_path, monkeypatch):
    scene = build_scene(load_robot("go2"), Physics())
    monkeypatch.setenv("MENAGERIE_ROOT", str(tmp_path))
    with pytest.warns(UserWarning, match="Built-in shapes are shown"):
        shown = drawn_spec(scene, "go2", None).compile()
    assert shown.nmesh == len(visual_shapes("go2", scene.body_names))
    (tmp_path / "unitree_go2").mkdir()
    (tmp_path / "unitree_go2" / "go2.xml").write_text(MENAGERIE_MODEL)
    model = drawn_spec(scene, "go2", None).compile()
    (shown,) = np.flatnonzero((model.geom_bodyid == 1) & (model.geom_group < HIDDEN_GROUP))
    assert model.geom_type[shown] == mujoco.mjtGeom.mjGEOM_MESH.value
    np.testing.assert_allclose(model.geom_pos[shown], (0.2, 0, 0), atol=0.04)
    assert model.geom("FL_foot").group < HIDDEN_GROUP


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("play nowhere", "does not exist"),
        ("play --video out.avi", "ends in .mp4 or .gif"),
        ("play --video out.mp4 --size big", "takes WIDTHxHEIGHT"),
        ("play --video out.mp4 --size 0x480", "the limit is 16 to 4,096"),
        ("play --video out.mp4 --size 100000x100000", "the limit is 16 to 4,096"),
        ("play --video out.gif --size 4000x300", "the limit is 16 to 1,920"),
        ("play --video out.mp4 --size 641x480", "even width"),
        ("play --video out.mp4 --camera sid", "Did you mean 'side'"),
        ("play --video out.mp4 --distance nan", "between 0.1 and 100"),
        ("play --video out.mp4 --azimuth inf", "finite"),
        ("play --video out.mp4 --elevation -20", "between 0 and 90"),
        ("play --no-shadows", "Add --video"),
        (f"play --video {os.devnull}/out.mp4", "not a writable folder"),
        ("play --seconds 0", "above 0"),
        ("play --command 0 nan 0", "finite"),
        ("play --port 70000", "65535"),
        ("export --output out.pt", "ends in .onnx"),
    ],
)
def test_bad_input(capsys, words, message):
    assert main(words.split()) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "extra"),
    [
        ("play", "play"),
        ("export", "export"),
        ("train go2-walk --runner.wandb-project x", "wandb"),
    ],
)
def test_a_missing_extra_gives_its_install_command(capsys, monkeypatch, tmp_path, words, extra):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        registry, "version", lambda name: "1" if name == "mujoco" else missing(name)
    )
    assert main(words.split()) == 2
    assert f"--extra {extra}`" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def missing(name):
    raise registry.PackageNotFoundError(name)


@pytest.mark.extras
def test_without_gl_recording_fails_once_with_the_fix(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    assert main(["play", "--video", str(tmp_path / "out.mp4")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "libosmesa6" in line


@pytest.mark.extras
def test_a_video_shows_the_robot_and_the_reference(run, tmp_path):
    import imageio_ffmpeg

    assert run.train("--steps", 64, task="g1-track") == 0
    command = [FOOTFALL, "play", run.folder, "--video", tmp_path / "out.mp4", "--seconds", "0.4"]
    subprocess.run(command, check=True)
    header, *frames = imageio_ffmpeg.read_frames(str(tmp_path / "out.mp4"))
    assert (header["size"], header["fps"], len(frames)) == ((960, 540), 25, 10)
    first, last = (np.frombuffer(frames[i], np.uint8).reshape(-1, 3).astype(int) for i in (0, -1))
    assert (last[:, 1] > last[:, [0, 2]].max(axis=1) + 15).sum() > 500  # the green ghost
    assert (np.abs(last - first).max(axis=1) > 30).sum() > 500


@pytest.mark.extras
def test_the_viewer_in_a_browser(request):
    from playwright.sync_api import expect, sync_playwright

    server = psutil.Popen(
        [FOOTFALL, "play"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job starts with SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    request.addfinalizer(lambda: server.poll() is None and server.kill())
    address = re.search(r"http://\S+", server.stdout.readline())[0]
    listening = [each for each in server.net_connections() if each.status == psutil.CONN_LISTEN]
    assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
    socket.create_connection(listening[0].laddr).close()  # as a browser drops a spare connection
    with sync_playwright() as playwright:
        executable = os.environ.get("CHROMIUM") or shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=executable).new_page(
            viewport={"width": 800, "height": 450}
        )
        page.goto(address)
        velocity = page.locator("//label[.='actual (blue)']/following::input[1]")
        expect(velocity).to_have_value(re.compile(r"^\+0\.[4-7]"), timeout=120_000)
        page.get_by_role("button", name="Stop").dispatch_event("click")
        expect(velocity).to_have_value(re.compile(r"^[-+]0\.0"), timeout=120_000)
    server.send_signal(signal.SIGINT)
    out, err = server.communicate(timeout=30)
    assert server.returncode == 0
    assert not re.search("Traceback|handshake|viser", out + err)
