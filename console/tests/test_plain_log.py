import io
import subprocess

import pytest

from footfall_console.display import open_display
from footfall_console.plain_log import PlainLog


def test_a_pipe_gets_flushed_plain_lines_without_loading_the_panel(program, tmp_path):
    command, options = program(
        """
        with open_display(TITLE) as display:
            with display.phase("compiling \\x1b[2J"):
                wait_for("compiled")
            for second in (1, 2, 3):
                display.update(snapshot(second))
        assert not {"rich", "psutil", "pynvml", "termios"} & set(sys.modules)
        """,
        FORCE_COLOR="1",
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        first_lines = [process.stdout.readline() for _ in range(2)]
        (tmp_path / "compiled").touch()
        rest = process.stdout.read()
    assert process.returncode == 0
    assert first_lines == ["footfall: go2-walk | ppo | mujoco\n", "compiling \\x1b[2J ...\n"]
    assert "\x1b" not in rest
    assert "steps 74,400" not in rest
    for expected in ("steps 37,200", "steps 111,600", "action_rate=-0.24", "unaccounted"):
        assert expected in rest
    assert rest.count("checkpoint: ") == 1


def test_the_run_outlives_the_reader_of_its_log(program, tmp_path):
    command, options = program("""
        with open_display(TITLE) as display:
            wait_for("gone")
            display.update(snapshot())
    """)
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as process:
        process.stdout.readline()
        process.stdout.close()
        (tmp_path / "gone").touch()
    assert process.returncode == 0


def test_progress_is_periodic_and_phases_have_a_heartbeat(sample):
    lines, now = [], 0
    log = PlainLog(lines.append, clock=lambda: now)
    with log.phase("building"), log.phase("compiling"):
        for now in range(25):  # noqa: B007
            log.heartbeat()
    assert lines == [
        "building ...",
        "compiling ...",
        "still at it: building (10s) > compiling (10s)",
        "still at it: building (20s) > compiling (20s)",
        "compiling: done in 24s",
        "building: done in 24s",
    ]
    lines.clear()
    for now in range(30, 55):
        log.update(sample.snapshot(now, checkpoint=None))
        log.heartbeat()
    assert [line[:9] for line in lines] == ["[    30s]", "[    40s]", "[    50s]"]


def test_text_that_the_stream_cannot_encode_is_escaped(sample):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    with open_display(sample.TITLE, stream) as display:
        display.note("tilt 60°")
    assert b"tilt 60\\xb0" in stream.buffer.getvalue()


def test_off_shows_only_warnings(sample, capsys):
    with open_display(sample.TITLE, style="off") as display, display.phase("compiling"):
        display.update(sample.snapshot())
        display.note("preset")
        display.warn("careful")
    assert capsys.readouterr() == ("", "warning: careful\n")


def test_an_unknown_style_is_refused(sample):
    with pytest.raises(ValueError, match="fancy"), open_display(sample.TITLE, style="fancy"):
        pass


def test_a_phase_that_counts_has_a_bar():
    lines, now = [], 0
    log = PlainLog(lines.append, clock=lambda: now)
    with log.phase("repairing") as show_progress:
        for now, done in ((10, 0), (20, 500)):  # noqa: B007
            show_progress(done, 2000)
            log.heartbeat()
    assert lines[1:3] == [
        "still at it: repairing [--------------------] 0/2,000 (10s)",
        "still at it: repairing [#####---------------] 500/2,000 (20s, ETA 1m 00s)",
    ]
