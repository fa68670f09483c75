"""Results go to stdout; progress and messages go to stderr."""

import json
import sys
from collections.abc import Iterable, Sequence

import typer

from fx_assets.errors import FxError


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_json(result: object) -> None:
    print(json.dumps(result, default=str, indent=2))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], figures_from: int | None = None
) -> None:
    """The columns from number `figures_from` on are aligned to the right."""
    lines = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for line in lines:
        texts = list(map(str.ljust, line[:figures_from], widths))
        figures = map(str.rjust, line[len(texts) :], widths[len(texts) :])
        print("  ".join([*texts, *figures]).rstrip())


def end_with(problems: Sequence[FxError]) -> None:
    """Say each problem. A failed gate decides the exit code before a failed source."""
    messages = dict.fromkeys(map(str, problems))
    for message in messages:
        # The failure of a fetch also names the days that its run has held.
        if not any(other.endswith(f"\n{message}") for other in messages):
            say(message)
    if problems:
        raise typer.Exit(min(problem.exit_code for problem in problems))
