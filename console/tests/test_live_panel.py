import re
import shutil
import signal
import subprocess
import sys

import pytest

RUN = """
with open_display(TITLE) as display:
    display.update(snapshot())
    wait_for("end")
"""


def test_keys_switch_views_and_resizing_redraws(on_terminal):
    terminal = on_terminal(RUN)
    terminal.see("go2-walk · ppo · mujoco", "2 timing", "nonfinite_resets", "╰")
    assert terminal.screen.cursor.hidden
    assert re.search(rb"\x1b\[[0-9;]*36m", terminal.raw)
    terminal.type("2")
    terminal.see("MEAN  SHARE", "unaccounted", "bottleneck")
    terminal.type("1\x1b[3~")  # the Delete key holds a 3, which must not open that view
    terminal.see("Run progress")
    for columns, rows in [(200, 50), (90, 20)]:
        terminal.resize(columns, rows)
        terminal.see("╰" + "─" * (columns - 2) + "╯", "Run progress")
        assert terminal.text.count("╰") == 1
    terminal.allow("end")
    assert terminal.finish() == 0
    assert terminal.is_restored()
    assert "go2-walk" in terminal.screen.display[0]
    assert "track_lin_vel" in terminal.text
    assert "2 timing" not in terminal.text


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_ends_the_run_with_the_terminal_restored(on_terminal, name):
    terminal = on_terminal(RUN, size=(80, 50))
    terminal.see("Run progress")
    assert not terminal.is_restored()
    terminal.process.send_signal(getattr(signal, name))
    assert terminal.finish() == -getattr(signal, name)
    assert terminal.is_restored()
    assert "Run progress" in terminal.text


@pytest.mark.parametrize("name", ["SIGQUIT", "SIGKILL"])
def test_sudden_death_in_c_restores_the_terminal_and_shows_the_last_words(on_terminal, name):
    terminal = on_terminal("""
        import resource
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with open_display(TITLE):
            os.write(2, b"solver exploded\\n")
            open("hanging", "w").close()
            ctypes.PyDLL(None).sleep(60)  # holds the GIL
    """)
    terminal.until(lambda: terminal.has("hanging"))
    terminal.process.send_signal(getattr(signal, name))
    assert terminal.finish() == -getattr(signal, name)
    terminal.until(terminal.is_restored)
    terminal.until(lambda: b"solver exploded" in terminal.raw.rpartition(b"\x1b[?1049l")[2])


def test_an_exception_is_printed_below_the_last_frame(on_terminal):
    source = """
        with open_display(TITLE) as display, display.phase("evaluating"):
            display.update(snapshot())
            raise KeyError("lost")
    """
    terminal = on_terminal(source, size=(80, 50))
    assert terminal.finish() == 1
    assert terminal.is_restored()
    assert re.search("evaluating: stopped after.*╰.*KeyError: 'lost'", terminal.text, re.DOTALL)


@pytest.mark.parametrize("when", ["before", "after"])
def test_the_runners_own_handlers_are_left_alone(on_terminal, when):
    terminal = on_terminal(f"""
        def stop(number, frame):
            display.note("saving")
            open("end", "w").close()
        if "{when}" == "before":
            signal.signal(signal.SIGTERM, stop)
        with open_display(TITLE) as display:
            if "{when}" == "after":
                signal.signal(signal.SIGTERM, stop)
            display.update(snapshot())
            wait_for("end")
        assert signal.getsignal(signal.SIGTERM) is stop
    """)
    terminal.see("Run progress")
    terminal.process.terminate()
    assert terminal.finish() == 0
    assert terminal.is_restored()
    assert b"saving" in terminal.raw


def test_everything_said_appears_inside_the_panel_and_again_after_it(on_terminal):
    source = """
        with open_display(TITLE) as display:
            display.update(snapshot())
            display.warn("said by [red]warn[/]")
            warnings.warn("said by warnings")
            logging.getLogger("engine").error("said by %s", "logging")
            logging.getLogger("engine").info("too quiet")
            print("said by print")
            os.write(2, b"\\x1b[31msaid by descriptor\\x1b[0m\\n")
            ctypes.CDLL(None).puts(b"said by C")
            subprocess.run(["echo", "said by child"])
            wait_for("end")
            print("said last", end="")
    """
    terminal = on_terminal(source, size=(100, 40))
    speakers = ["[red]warn[/]", "warnings", "logging", "print", "descriptor", "C", "child"]
    sayings = [f"said by {speaker}" for speaker in speakers]
    terminal.see(*sayings, "╰")
    lines = [line for line in terminal.screen.display if "said by" in line]
    assert len(lines) == len(sayings)
    assert all(line[0] == line[-1] == "│" for line in lines)
    terminal.allow("end")
    assert terminal.finish() == 0
    afterwards = terminal.raw.rpartition(b"\x1b[?1049l")[2].decode().partition("footfall")[0]
    assert all(saying in afterwards for saying in [*sayings, "said last\r\n"])
    assert b"too quiet" not in terminal.raw


def test_a_flood_from_c_neither_blocks_nor_hides_a_warning(on_terminal):
    terminal = on_terminal("""
        with open_display(TITLE) as display:
            display.warn("mind this")
            flood = b"".join(b"%06d%s\\n" % (n, b"." * 60) for n in range(1500))
            ctypes.PyDLL(None).write(1, flood, len(flood))  # more than a pipe would take
            wait_for("end")
    """)
    terminal.see("001499", "mind this")


def test_a_redirected_stderr_keeps_its_text(on_terminal, tmp_path):
    source = """
        with open_display(TITLE):
            os.write(2, b"raw\\n")
            warnings.warn("warned")
            logging.getLogger("engine").warning("logged")
            wait_for("end")
    """
    with (tmp_path / "errors").open("w") as errors:
        terminal = on_terminal(source, stderr=errors)
    terminal.see("warned", "logged")
    terminal.allow("end")
    assert terminal.finish() == 0
    assert re.search("raw.*warned.*logged", (tmp_path / "errors").read_text(), re.DOTALL)


def test_phases_tick_while_the_main_thread_is_blocked(on_terminal):
    terminal = on_terminal("""
        with open_display(TITLE) as display, display.phase("building"), display.phase("compiling"):
            ctypes.CDLL(None).sleep(60)
    """)
    terminal.until(lambda: re.search(r"building \(.*\) > compiling \([1-9]", terminal.text))


def test_nothing_is_left_behind_wherever_set_up_runs_out_of_descriptors(on_terminal):
    terminal = on_terminal("""
        import gc, psutil, resource, termios, threading
        import footfall_console.live.live_panel
        from footfall_console.gpu import GpuSampler

        GpuSampler().close()  # NVIDIA's driver keeps a few descriptors from its first use on.

        def state():
            handlers = [signal.getsignal(number) for number in range(1, 32)]
            hooks = warnings.showwarning, list(logging.root.handlers), dict(os.environ)
            process = psutil.Process()
            held = process.num_fds(), process.children(), threading.active_count()
            return handlers, hooks, held, termios.tcgetattr(0), os.isatty(1), os.isatty(2)

        gc.disable()  # or the collector would close what leaks
        before, kinds = state(), []
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        for limit in [*range(3, 10), limits[0]]:
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limits[1]))
            with open_display(TITLE) as display:
                resource.setrlimit(resource.RLIMIT_NOFILE, limits)
                kinds.append(type(display).__name__)
            assert state() == before, limit
        assert (kinds[0], kinds[-1]) == ("PlainLog", "LivePanel"), kinds
    """)
    assert terminal.finish() == 0, terminal.text
    assert terminal.is_restored()
    assert b"the panel could not start" in terminal.raw


def test_a_failure_at_the_last_step_of_set_up_restores_the_terminal(on_terminal):
    terminal = on_terminal("""
        import threading
        threading.stack_size(2**60)
        with open_display(TITLE):
            pass
    """)
    assert terminal.finish() == 1
    assert b"\x1b[?25l" in terminal.raw
    assert terminal.is_restored()
    assert "can't start new thread" in terminal.text


def test_a_frame_that_cannot_be_drawn_does_not_stop_the_run(on_terminal):
    terminal = on_terminal("""
        with open_display(TITLE) as display:
            display.update(snapshot(diagnostics=None, bottleneck=7))
            wait_for("mended")
            display.update(snapshot(200))
    """)
    terminal.until(lambda: b"the panel failed" in terminal.raw)
    assert terminal.is_restored()
    terminal.allow("mended")
    assert terminal.finish() == 0
    assert b"steps 7,440,000" in terminal.raw


@pytest.mark.skipif(not shutil.which("bash"), reason="needs a shell with job control")
def test_job_control(on_terminal):
    source = """
        with open_display(TITLE) as display:
            display.update(snapshot())
            wait_for("more")
            display.update(snapshot(200))
            wait_for("end")
    """
    shell = ["bash", "--norc", "--noediting", "-i"]
    terminal = on_terminal(source, shell=shell, env={"HISTFILE": ""})
    terminal.type(f"'{sys.executable}' program.py &\n")
    terminal.see("steps 3,720,000")
    assert b"\x1b[?1049h" not in terminal.raw
    terminal.type("fg\n")
    terminal.see("Run progress")
    terminal.type("\x1a")
    terminal.see("Stopped")
    assert terminal.is_restored()
    terminal.type("bg\n")
    terminal.allow("more")
    terminal.type("fg\n")
    terminal.see("7.44M")
    terminal.type("2")
    terminal.see("SHARE")
    terminal.allow("end")
    terminal.until(terminal.is_restored)
    terminal.type("exit\n")
    assert terminal.finish() == 0


@pytest.mark.parametrize("lack", ["termios", "stdin"])
def test_without_keys_there_is_no_hint_and_no_color_is_honoured(on_terminal, lack):
    source = "sys.modules['termios'] = None" * (lack == "termios") + RUN
    streams = {"stdin": subprocess.DEVNULL} if lack == "stdin" else {}
    terminal = on_terminal(source, env={"NO_COLOR": "1"}, **streams)
    terminal.see("Run progress", "╰")
    assert "2 timing" not in terminal.text
    assert terminal.modes() == terminal.initial_modes
    assert not re.search(rb"\x1b\[[0-9;]*m", terminal.raw)


@pytest.mark.parametrize("env", [{"TERM": "dumb"}, {"PYTHONIOENCODING": "ascii"}])
def test_a_limited_terminal_gets_the_plain_log(on_terminal, env):
    terminal = on_terminal(RUN, env=env)
    terminal.see("steps 3,720,000")
    assert b"\x1b" not in terminal.raw
