"""The outbox, and the incidents that have been told and are not over yet."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from uuid import uuid4

from duckdb import DuckDBPyConnection as Connection

from fx_assets import calendar


class Kind(StrEnum):
    """Most urgent first. The values are the words of a message's title."""

    FAILED = "run failed"
    UNDELIVERED = "delivery failed"
    HELD = "day held"
    INCOMPLETE = "day incomplete"
    LATE = "fixing late"
    REQUIRED = "required currency missing"
    UNCONFIRMED = "rates unconfirmed"
    DOUBTFUL = "stored rates doubtful"
    REPAIRED = "storage repaired"
    EDITED = "fx.duckdb edited"
    CLOSED = "closed month revised"
    REVISED = "rate revised"
    SHOCK = "shock"
    DRIFT = "drift"
    MODEL_CHANGED = "model changed"
    PROMOTED = "model promoted"
    KEPT = "champion kept"
    RECOVERED = "recovered"
    LOADED = "rates loaded"


URGENT = {
    Kind.FAILED,
    Kind.UNDELIVERED,
    Kind.HELD,
    Kind.INCOMPLETE,
    Kind.LATE,
    Kind.REQUIRED,
    Kind.CLOSED,
    Kind.REPAIRED,
}


@dataclass(frozen=True)
class Notice:
    key: str
    kind: Kind
    text: str
    raised_at: datetime
    # Whether it has been in a message that no URL took.
    refused: bool = False


def add(con: Connection, kind: Kind, text: str, once: str | None = None) -> None:
    """Notices of one kind that have the same `once` are told only the first time."""
    con.execute(
        """INSERT INTO notices SELECT $1, $2, $3, $4, false, false
        WHERE $1 NOT IN (SELECT key FROM notices)""",
        [f"{kind.name} {once or uuid4()}", kind.name, text, calendar.utc()],
    )


def exists(con: Connection, kind: Kind, once: str) -> bool:
    return bool(con.execute("FROM notices WHERE key = ?", [f"{kind.name} {once}"]).fetchall())


def last_key(con: Connection, kind: Kind, prefix: str) -> str:
    """The greatest `once` of this kind that starts with the prefix. It may be empty."""
    query = "SELECT max(key) FROM notices WHERE starts_with(key, ?)"
    ((key,),) = con.execute(query, [f"{kind.name} {prefix}"]).fetchall()
    return str(key or "").removeprefix(f"{kind.name} ")


def unsent(con: Connection) -> list[Notice]:
    rows = con.execute("SELECT * EXCLUDE sent FROM notices WHERE NOT sent ORDER BY raised_at")
    notices = [Notice(key, Kind[kind], *rest) for key, kind, *rest in rows.fetchall()]
    return sorted(notices, key=lambda notice: list(Kind).index(notice.kind))


def mark(con: Connection, notices: list[Notice], *, sent: bool) -> None:
    keys = [notice.key for notice in notices]
    con.execute("UPDATE notices SET sent = $1, refused = NOT $1 WHERE key IN $2", [sent, keys])


def incidents(con: Connection) -> set[str]:
    return {subject for (subject,) in con.execute("FROM incidents").fetchall()}


def store_incidents(con: Connection, subjects: Collection[str]) -> None:
    con.execute("DELETE FROM incidents")
    con.execute("INSERT INTO incidents SELECT unnest(?::VARCHAR[])", [list(subjects)])
