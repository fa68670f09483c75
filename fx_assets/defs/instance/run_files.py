"""The SQLite file of each run's log: making one, and keeping the older ones compressed.

A daily run's file has 140 KB, most of it repeated text and empty tables, and gzip leaves 8 KB.
"""

import gzip
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from fx_assets.warehouse.files import locked

INDEX = "index.db"
BUSY_SECONDS = 120
# A daily run's file is mostly empty tables, a page each. Large pages speed up a backfill's.
SMALL_PAGES, LARGE_PAGES = 1024, 16384
# This is about three weeks of runs.
KEPT_OPEN = 40
# A home with years of runs is caught up a little at a time, so that no run waits for it.
MOST_AT_ONCE = 10


@contextmanager
def in_use(path: Path, page_size: int = SMALL_PAGES) -> Iterator[None]:
    """Make sure that the file is there, and is not compressed meanwhile."""
    with locked(path.with_name("compression.lock"), shared=True):
        if not path.exists():
            with _draft(path) as draft:
                try:
                    with gzip.open(compressed(path)) as packed, draft.open("wb") as file:
                        shutil.copyfileobj(packed, file)
                        file.flush()
                        os.fsync(file)
                except FileNotFoundError:
                    _create(draft, page_size)
                with suppress(FileExistsError):
                    os.link(draft, path)
            compressed(path).unlink(missing_ok=True)
        yield


def compressed(path: Path) -> Path:
    return path.with_name(f"{path.name}.gz")


def compress_old(folder: Path) -> None:
    if not _old(folder):
        return
    with locked(folder / "compression.lock", shared=False):
        for path in _old(folder)[:MOST_AT_ONCE]:
            with _draft(path) as draft:
                with path.open("rb") as plain, draft.open("wb") as file:
                    with gzip.open(file, "wb", compresslevel=6) as packed:
                        shutil.copyfileobj(plain, packed)
                    file.flush()
                    os.fsync(file)
                draft.replace(compressed(path))
            path.unlink()


def _old(folder: Path) -> list[Path]:
    """The oldest first. A file with a write-ahead log beside it is not complete without that."""
    changed = {}
    for path in folder.glob("?*.db"):
        with suppress(FileNotFoundError):
            if path.name != INDEX and not path.with_name(f"{path.name}-wal").exists():
                changed[path] = path.stat().st_mtime_ns
    return sorted(changed, key=changed.__getitem__)[:-KEPT_OPEN]


def _create(path: Path, page_size: int) -> None:
    """A run's file has the index's schema. Copying that is quicker than Alembic."""
    with closing(sqlite3.connect(path.with_name(INDEX), BUSY_SECONDS)) as index:
        # SQLite's own tables, such as the statistics that ANALYZE leaves, cannot be created.
        schema = index.execute("SELECT sql FROM sqlite_master WHERE name NOT GLOB 'sqlite_*'")
        script = ";".join(statement for (statement,) in schema)
        revision = index.execute("SELECT * FROM alembic_version").fetchone()
    with closing(sqlite3.connect(path)) as file:
        file.executescript(f"PRAGMA page_size = {page_size}; BEGIN; {script}")
        file.execute("INSERT INTO alembic_version VALUES (?)", revision)
        file.commit()
        file.execute("PRAGMA journal_mode = WAL")


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    """A file gets its name only once it is complete."""
    try:
        yield (draft := path.with_name(f"{uuid4().hex}.draft"))
    finally:
        draft.unlink(missing_ok=True)
