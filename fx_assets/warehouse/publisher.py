"""Building fx.duckdb and putting it in place by one rename, so that readers see all or nothing."""

import hashlib
import os
from datetime import timedelta
from pathlib import Path

import duckdb
import pandas as pd

from fx_assets.rates import calendar
from fx_assets.warehouse import notices, views
from fx_assets.warehouse.published import FILE_NAME, Connection, column, literal, value

_SCRIPT = Path(__file__).with_name("published.sql")


def is_behind(con: Connection, home: Path) -> bool:
    """Whether a change has yet to be published, or the file is gone or has someone's log by it."""
    edition, path = value(con, "SELECT edition FROM meta"), home / FILE_NAME
    in_place = value(con, "SELECT max(edition) FROM publications WHERE in_place") or 0
    return bool(edition and (edition > in_place or not path.exists() or _log_of(path).exists()))


def is_tampered(con: Connection, home: Path) -> bool:
    """Whether fx.duckdb holds anything but what we published."""
    path = home / FILE_NAME
    if _log_of(path).exists():
        return True
    return path.exists() and _sha256(path) not in column(con, "SELECT sha256 FROM publications")


def publish(con: Connection, home: Path, scratch: Path) -> None:
    """The caller holds the warehouse's lock, and no transaction."""
    path, draft = home / FILE_NAME, scratch / "draft.duckdb"
    try:
        _remove(draft)
        _build(con, draft)
        draft.chmod(0o444)
        _protect_edits(con, home)
        # Recorded before the rename, so that after a crash either file is known to be ours.
        digest = _sha256(draft)
        con.execute("INSERT INTO publications SELECT edition, ?, false FROM meta", [digest])
        draft.replace(path)
        con.execute("DELETE FROM publications WHERE sha256 <> ?", [digest])
        con.execute("UPDATE publications SET in_place = true")
    finally:
        _remove(draft)


def _build(con: Connection, draft: Path) -> None:
    newest = value(con, "SELECT max(as_of) FROM fx_rates") or calendar.FIRST_DAY
    # Past the end of the newest month, whose open days tell whether it is complete.
    days = calendar.days(calendar.FIRST_DAY, newest + timedelta(days=31))
    open_or_not = pd.DataFrame({"day": days, "is_open": [calendar.is_open(day) for day in days]})
    script = _SCRIPT.read_text().format(
        daily=views.daily("fx_rates", "USD"), monthly=views.monthly("fx_rates", "USD")
    )
    con.execute(f"ATTACH {literal(draft)} AS fx")
    with con.cursor() as builder:
        builder.register("calendar_days", open_or_not)
        # CHECKPOINT reports a full disk; DETACH alone may leave the data in the log.
        builder.execute(f"USE fx; BEGIN; {script}; COMMIT; CHECKPOINT fx")
    con.execute("DETACH fx")


def _protect_edits(con: Connection, home: Path) -> None:
    path, refusal = home / FILE_NAME, ""
    if path.exists():
        try:
            con.execute(f"ATTACH {literal(path)} AS probe (READ_ONLY); DETACH probe")
        except duckdb.Error as error:
            # A session that has it open for writing may yet make a table there.
            refusal = str(error)
    if "WAL does not match" in refusal and (earlier := sorted(home.glob("fx-edited-*.duckdb"))):
        # That session has now written, and DuckDB named the log after the path it once opened.
        _log_of(path).rename(_log_of(earlier[-1]))
    elif refusal or is_tampered(con, home):
        _set_aside(con, path)


def _set_aside(con: Connection, path: Path) -> None:
    aside = path.with_name(f"fx-edited-{calendar.now():%Y%m%d-%H%M%S-%f}.duckdb")
    if path.exists():
        # A second name, not a move: readers must find a file under the first at every moment.
        os.link(path, aside)
    if _log_of(path).exists():
        _log_of(path).rename(_log_of(aside))
    text = f"Someone opened {FILE_NAME} for writing. Their copy is kept as {aside.name}."
    notices.add(con, notices.Kind.EDITED, aside.name, text)


def _log_of(database: Path) -> Path:
    return database.with_name(f"{database.name}.wal")


def _remove(database: Path) -> None:
    for path in database.parent.glob(f"{database.name}*"):
        path.unlink()


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
