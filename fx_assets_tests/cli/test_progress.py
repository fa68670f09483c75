"""The progress bar, on a real pseudo-terminal."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from fx_assets_tests.system.processes import BIN

WORK = """
import time
from fx_assets.cli import output, progress

progress.DELAY_SECONDS = {delay}
with progress.bar("Starting") as show:
    show("Reading [b]old.csv", 0.25)
    time.sleep({seconds})
    output.say("A remark about [red] rows.")
    print("result")
"""


def on_terminal(*command):
    """What the command wrote to a piped stdout, and what to the terminal that is its stderr."""
    screen, terminal = pty.openpty()
    env = os.environ | {"TERM": "xterm", "NO_COLOR": "1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=env) as process:
        os.close(terminal)
        drawn = b""
        with suppress(OSError):
            while more := os.read(screen, 4096):
                drawn += more
        os.close(screen)
        return process.stdout.read().decode(), drawn.decode()


def test_long_work_draws_a_bar_under_its_messages_and_erases_it():
    out, drawn = on_terminal(sys.executable, "-c", WORK.format(delay=0, seconds=1))
    assert out == "result\n"
    assert re.search(r"25% 0:00:0\d Reading \[b\]old.csv", drawn)
    assert "A remark about [red] rows.\r\n" in drawn
    # The cursor is shown again, and the bar's line is cleared.
    assert drawn.endswith("\x1b[?25h\r\x1b[1A\x1b[2K")


def test_quick_work_and_work_without_a_terminal_draw_nothing():
    quick = on_terminal(sys.executable, "-c", WORK.format(delay=60, seconds=0))
    assert quick == ("result\n", "A remark about [red] rows.\r\n")
    command = sys.executable, "-c", WORK.format(delay=0, seconds=0.3)
    assert subprocess.run(command, capture_output=True).stderr == b"A remark about [red] rows.\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "step"), [("backtest", "Fitting the model for 200"), ("replay", "Replaying 200")]
)
def test_a_look_at_the_past_shows_how_far_it_is(history, command, step):
    years = "--from", "2004-01-01", "--to", "2009-12-31"
    out, drawn = on_terminal(BIN / "fx-assets", "model", command, *years)
    assert "kill" in out and re.search(rf"[1-9]\d% 0:\d\d:\d\d {step}", drawn)


@pytest.mark.slow
def test_a_long_load_shows_its_steps():
    _, screen = on_terminal(BIN / "fx-assets", "sync", "--offline", "--no-model")
    assert "load_rates: raw_rates" in screen and "load_rates: validated_rates" in screen
