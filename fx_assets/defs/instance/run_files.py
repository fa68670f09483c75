"""The SQLite file of each run's log."""

import gzip
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

INDEX = "index.db"
BUSY_SECONDS = 120
# A daily run's file is mostly empty tables, a page each. Large pages speed up a backfill's.
SMALL_PAGES, LARGE_PAGES = 1024, 16384


def require(path: Path, page_size: int) -> None:
    if not path.exists():
        with _draft(path) as draft:
            _create(draft, page_size)


def expand(folder: Path) -> None:
    """Version 0.2.0 kept the logs of older runs compressed."""
    for packed in folder.glob("*.db.gz"):
        # Another process may be at the same work.
        with suppress(FileNotFoundError):
            with _draft(packed.with_suffix("")) as draft, draft.open("wb") as file:
                file.write(gzip.decompress(packed.read_bytes()))
                file.flush()
                os.fsync(file)
            packed.unlink()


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
    draft = path.with_name(f"{uuid4().hex}.draft")
    try:
        yield draft
        with suppress(FileExistsError):
            os.link(draft, path)
    finally:
        draft.unlink(missing_ok=True)
