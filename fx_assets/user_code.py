"""Finding the modules that FX_MODEL and FX_DEFINITIONS name."""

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
