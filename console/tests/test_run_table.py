import io

from footfall_console.run_table import State, open_run_table

SWEEP = """
import sys, time
from footfall_console.run_table import State, open_run_table

names = [f"[red]seed={n}\\x1b[2J" for n in range(60)]
with open_run_table("60 runs", names, sys.stdout) as table:
    table.set_state(names[59], State.RUNNING, "")
    table.update(names[59], snapshot())
    table.set_state(names[40], State.FAILED, "it fell over")
    table.warn(names[59], "mind the gap")
    time.sleep(0.3)
    table.refresh()
    wait_for("end")
"""


def test_a_terminal_gets_one_table_with_the_runs_that_matter(on_terminal):
    terminal = on_terminal(SWEEP, size=(100, 24))
    terminal.see("60 runs", "mind the gap", r"[red]seed=59\x1b[2J", "it fell over", "58 waiting")
    terminal.allow("end")
    assert terminal.finish() == 0
    assert not terminal.screen.cursor.hidden
    assert "waiting" not in terminal.text


def test_a_pipe_gets_a_line_as_each_run_ends_and_each_warning_once():
    with open_run_table("two runs", ["a", "b"], stream := io.StringIO()) as table:
        for name in "ab":
            table.set_state(name, State.RUNNING, "Compiling")
            table.warn(name, "mind the gap")
        table.set_state("b", State.FAILED, "it fell over")
    title, warning, ending = stream.getvalue().splitlines()
    assert (title, warning) == ("two runs", "warning: a: mind the gap")
    assert ending.endswith("1 running, 1 failed | b failed: it fell over")
