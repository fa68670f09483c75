"""The outbox. An incident is written down with the change that caused it, once for each key."""

from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum

from fx_assets.rates import calendar
from fx_assets.warehouse.published import Connection, column, value


class Kind(StrEnum):
    """Most urgent first. The values are the words of a message's title."""

    FAILED = "run failed"
    HELD = "day held"
    LATE = "fixing late"
    REQUIRED = "required currency missing"
    EDITED = "fx.duckdb edited"
    REVISED = "rate revised"
    SHOCK = "shock"
    DRIFT = "drift"
    PROMOTED = "model promoted"
    KEPT = "champion kept"
    RECOVERED = "recovered"
    LOADED = "rates loaded"


URGENT = {Kind.FAILED, Kind.HELD, Kind.LATE, Kind.REQUIRED}


@dataclass(frozen=True)
class Notice:
    key: str
    kind: Kind
    text: str
    raised_at: datetime


def add(con: Connection, kind: Kind, key: str, text: str) -> None:
    _insert(con, f"{kind.name} {key}", kind, text)


def add_gap(con: Connection, kind: Kind, first_missing: date, text: str) -> None:
    """A gap is one incident, however long it gets and whether the source is late or dead."""
    _insert(con, f"gap {first_missing}", kind, text)


def _insert(con: Connection, key: str, kind: Kind, text: str) -> None:
    row = [key, kind.name, text, calendar.utc()]
    con.execute("INSERT OR IGNORE INTO notices VALUES (?, ?, ?, ?, false)", row)


def add_recoveries(con: Connection) -> None:
    """Tell of each reported gap that has now been filled."""
    filled = """
        FROM (SELECT try_cast(key[5:] AS DATE) AS as_of FROM notices WHERE key LIKE 'gap %')
        SEMI JOIN fx_rates USING (as_of)"""
    for day in column(con, filled):
        add(con, Kind.RECOVERED, str(day), f"Recovered: the fixing of {day} has arrived.")


def last_key(con: Connection, kind: Kind, prefix: str) -> str:
    """The greatest key of this kind that starts with the prefix; empty if there is none."""
    query = "SELECT max(key) FROM notices WHERE starts_with(key, ?)"
    return str(value(con, query, f"{kind.name} {prefix}") or "").removeprefix(f"{kind.name} ")


def unsent(con: Connection) -> list[Notice]:
    rows = con.execute("SELECT * EXCLUDE sent FROM notices WHERE NOT sent ORDER BY raised_at")
    notices = [Notice(key, Kind[kind], text, at) for key, kind, text, at in rows.fetchall()]
    return sorted(notices, key=lambda notice: list(Kind).index(notice.kind))


def mark_sent(con: Connection, notices: list[Notice]) -> None:
    con.execute("UPDATE notices SET sent = true WHERE key IN ?", [[n.key for n in notices]])
