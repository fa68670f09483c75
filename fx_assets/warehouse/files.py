"""DuckDB files as files: locking one, telling whether one is damaged, and setting one aside."""

import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from fx_assets import calendar
from fx_assets.errors import StorageError
from fx_assets.warehouse.sql import column, literal

# The longest real transaction, the whole history, takes seconds.
LOCK_SECONDS = 600
# A file that fails for one of these reasons is whole, and must stay where it is.
_NOT_DAMAGE = re.compile(r"\block\b|Permission denied|version number|open files|Out of Memory")


@contextmanager
def locked(path: Path, *, shared: bool) -> Iterator[None]:
    """The lock is the kernel's, so it ends with the process that holds it."""
    deadline = time.monotonic() + LOCK_SECONDS
    with path.open("a+") as file:
        while True:
            try:
                fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise StorageError(f"Another process has held {path} for too long.") from None
                time.sleep(0.01)
        yield


def is_damaged(path: Path) -> bool:
    """Reads every table, because DuckDB checks a block's checksum only when it reads the block."""
    try:
        with duckdb.connect() as con:
            con.execute(f"ATTACH {literal(path)} AS probe (READ_ONLY)")
            tables = """SELECT format('probe."{}"."{}"', schema_name, table_name)
                FROM duckdb_tables() WHERE database_name = 'probe'"""
            for table in column(con, tables):
                con.execute(f"SELECT max(hash(*COLUMNS(*))) FROM {table}")
    except duckdb.Error as error:
        return is_damage(error, path)
    return False


def is_damage(error: duckdb.Error, path: Path) -> bool:
    """DuckDB has one type for most faults of a file, so only the text tells them apart."""
    return not _NOT_DAMAGE.search(str(error).replace(str(path), ""))


def set_aside(path: Path, reason: str) -> Path:
    """Give a file a second name, and move its log there. The caller then replaces the file."""
    aside = path.with_stem(f"{path.stem}-{reason}-{calendar.now():%Y%m%d-%H%M%S-%f}")
    if path.exists():
        # This is a link and not a move, because readers must find a file at every moment.
        os.link(path, aside)
    if log_of(path).exists():
        log_of(path).rename(log_of(aside))
    return aside


def log_of(database: Path) -> Path:
    return database.with_name(f"{database.name}.wal")


def remove(database: Path) -> None:
    for path in (database, log_of(database)):
        path.unlink(missing_ok=True)
