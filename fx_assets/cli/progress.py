"""A progress bar on stderr, for work that turns out to be long, and only on a terminal."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from fx_assets.progress import Show, unshown

# Quicker work shows no flicker, and does not pay for importing Rich.
DELAY_SECONDS = 1.0


@contextmanager
def bar(doing: str) -> Iterator[Show]:
    """Messages from `say` appear above the bar, which is erased when the block ends."""
    if not sys.stderr.isatty():
        yield unshown
        return
    with ExitStack() as drawn:
        state = _State(doing)
        timer = threading.Timer(DELAY_SECONDS, _draw, [state, drawn])
        timer.start()
        try:
            yield state.show
        finally:
            timer.cancel()
            timer.join()


class _State:
    def __init__(self, doing: str) -> None:
        self.show(doing)

    def show(self, doing: str, share: float | None = None) -> None:
        self.step = doing, share


def _draw(state: _State, drawn: ExitStack) -> None:
    from rich.console import Console
    from rich.live import Live
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    text = TextColumn("{task.description}", markup=False)
    progress = Progress(BarColumn(30), TaskProgressColumn(), TimeElapsedColumn(), text)
    progress.add_task("")
    (task,) = progress.tasks

    def line() -> Progress:
        task.description, share = state.step
        # Without a total, the bar pulses.
        task.total, task.completed = None if share is None else 1, share or 0
        return progress

    # Results on stdout may be going to a file, so they must not pass through the terminal.
    console = Console(stderr=True, soft_wrap=True)
    drawn.enter_context(
        Live(console=console, get_renderable=line, transient=True, redirect_stdout=False)
    )
