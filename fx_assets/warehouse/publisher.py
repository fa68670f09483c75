"""Building fx.duckdb and putting it in place by one rename, so that readers see all or nothing."""

import hashlib
import os
import shutil
from pathlib import Path

import duckdb

from fx_assets.alerts import notices
from fx_assets.warehouse import copies, files, migrations
from fx_assets.warehouse.sql import Connection, column, literal, value

# By default DuckDB 2 writes files that no 1.x client can open.
# A draft needs no write-ahead log, because one that is cut short is thrown away.
_DRAFT_OPTIONS = "STORAGE_VERSION 'v1.0.0', RECOVERY_MODE 'no_wal_writes'"
# A day makes about five editions.
FRESH_START_EVERY = 50
_digests: dict[tuple[int, int, int], str] = {}


def edition_of(con: Connection, path: Path) -> int:
    """The edition of the warehouse that the file was built from. It is 0 for another format."""
    try:
        con.execute(f"ATTACH {literal(path)} AS probe (READ_ONLY)")
        query = "SELECT edition FROM probe.internal.meta WHERE format_version = ?"
        return int(value(con, query, migrations.FORMAT_VERSION) or 0)
    except duckdb.Error:
        return 0
    finally:
        con.execute("DETACH DATABASE IF EXISTS probe")


def is_current(con: Connection, path: Path) -> bool:
    own = value(con, "SELECT edition FROM meta")
    return bool(own == edition_of(con, path) and not files.log_of(path).exists())


def is_tampered(con: Connection, path: Path) -> bool:
    """Whether the file holds anything but what we published."""
    if files.log_of(path).exists():
        return True
    return path.exists() and _sha256(path) not in column(con, "SELECT sha256 FROM publications")


def adopt(con: Connection, path: Path) -> None:
    """Count the file as one that we published."""
    con.execute("INSERT INTO publications VALUES (?)", [_sha256(path)])


def publish(con: Connection, path: Path, draft: Path) -> None:
    """The caller holds the warehouse's write lock, and no transaction."""
    try:
        files.remove(draft)
        if _can_build_on(con, path):
            shutil.copyfile(path, draft)
        con.execute(f"ATTACH {literal(draft)} AS fx ({_DRAFT_OPTIONS})")
        copies.build_published(con)
        # CHECKPOINT reports a full disk, which DETACH alone does not.
        con.execute("CHECKPOINT fx; USE warehouse; DETACH fx")
        draft.chmod(0o444)
        _protect_edits(con, path)
        # This comes before the rename, so that after a crash either file is known to be ours.
        adopt(con, draft)
        draft.replace(path)
        con.execute("DELETE FROM publications WHERE rowid < (SELECT max(rowid) FROM publications)")
    finally:
        files.remove(draft)


def _can_build_on(con: Connection, path: Path) -> bool:
    """Only a file that we built is copied. A new start now and then frees what deletes left."""
    built, own = edition_of(con, path), value(con, "SELECT edition FROM meta")
    is_recent = built and built // FRESH_START_EVERY == own // FRESH_START_EVERY
    return bool(is_recent and not is_tampered(con, path))


def _protect_edits(con: Connection, path: Path) -> None:
    """Keep a file that is not as we published it, and tell of that."""
    if not path.exists() and not files.log_of(path).exists():
        if value(con, "SELECT count(*) FROM publications"):
            text = f"{path.name} was lost, and has been built again."
            notices.add(con, notices.Kind.REPAIRED, text)
        return
    try:
        con.execute(f"ATTACH {literal(path)} AS probe (READ_ONLY); DETACH probe")
        if not is_tampered(con, path):
            return
    except duckdb.Error:
        pass  # It is damaged, or a session has it open for writing and may yet make a table there.
    if path.exists() and files.is_damaged(path):
        aside = files.set_aside(path, "damaged")
        text = f"{path.name} was damaged, and has been built again. The old file is {aside.name}."
        notices.add(con, notices.Kind.REPAIRED, text)
    else:
        aside = files.set_aside(path, "edited")
        text = (
            f"Someone opened {path.name} for writing, or put another file in its place. "
            f"It has been built again, and their copy is kept as {aside.name}."
        )
        notices.add(con, notices.Kind.EDITED, text)


def _sha256(path: Path) -> str:
    """A load asks this several times of each file, under two names, so the answers are kept."""
    with path.open("rb") as file:
        stat = os.fstat(file.fileno())
        if (version := (stat.st_ino, stat.st_size, stat.st_mtime_ns)) not in _digests:
            _digests[version] = hashlib.file_digest(file, "sha256").hexdigest()
        return _digests[version]
