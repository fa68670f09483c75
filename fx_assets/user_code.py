"""Finding the modules that FX_MODEL and FX_DEFINITIONS name, and quoting their errors."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def searching_working_folder() -> Iterator[None]:
    """It comes last, so that no file in it can stand in for a library."""
    entry = str(Path.cwd())
    sys.path.append(entry)
    try:
        yield
    finally:
        sys.path.remove(entry)


def describe(error: BaseException) -> str:
    """What a user's code has raised, by its first line."""
    first_line = str(error).strip().partition("\n")[0]
    printable = "".join(filter(str.isprintable, first_line[:300]))
    return f"{type(error).__name__}: {printable}".rstrip(": .")
