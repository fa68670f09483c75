"""Putting a file where a user asked for it, whole or not at all, and touching nothing else."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fx_assets.errors import FxError, UsageError


def check(path: Path, endings: tuple[str, ...]) -> None:
    if path.suffix.lower() not in endings:
        raise UsageError(f"{path} must end in {' or '.join(endings)}.")
    real = Path(os.path.realpath(path))
    if not real.parent.is_dir() or (os.path.lexists(real) and not real.is_file()):
        raise UsageError(f"{path} must be a file in a folder that exists.")
    if not os.access(real.parent, os.W_OK) or (real.exists() and not os.access(real, os.W_OK)):
        raise FxError(f"Cannot write {path}: it or its folder is read-only.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write. It then replaces the file, or the file that a link points to."""
    real = path.resolve()
    try:
        with TemporaryDirectory(prefix=".fx-assets-", dir=real.parent) as folder:
            yield (draft := Path(folder, f"draft{path.suffix.lower()}"))
            if real.exists():
                shutil.copymode(real, draft)
            draft.replace(real)
    except OSError as error:
        raise FxError(f"Cannot write {path}: {error.strerror or error}.") from None
