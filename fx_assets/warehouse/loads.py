"""Reading and replacing whole days of raw_rates, validated_rates and fx_rates."""

from collections.abc import Collection
from datetime import date, timedelta

import pandas as pd

from fx_assets.rates import calendar
from fx_assets.rates.schemas import SOURCE_RANK
from fx_assets.warehouse import notices
from fx_assets.warehouse.published import Connection, column, value
from fx_assets.warehouse.store import announce, frame, outdate_drift_report, stage

_HAVE_DECIMALS = ("validated_rates", "fx_rates")
_RANK = "CASE source " + " ".join(f"WHEN '{s}' THEN {n}" for s, n in SOURCE_RANK.items()) + " END"


def _versions(table: str) -> str:
    """Each day's claim to be kept: the rank of its source, then the time of its fetch."""
    days = f"SELECT DISTINCT as_of, source, fetched_at FROM {table}"
    return f"(SELECT as_of, {_RANK} AS rank, fetched_at FROM ({days}))"


def _outranking(table: str, stored: str) -> str:
    return f"""
        SELECT as_of, new.rank FROM {_versions(table)} new LEFT JOIN {_versions(stored)} old
        USING (as_of)
        WHERE old.rank IS NULL OR (new.rank, new.fetched_at) > (old.rank, old.fetched_at)"""


# Raw days that are on their way into fx_rates.
WAITING = f"""
    FROM ({_outranking("raw_rates", "fx_rates")}) ANTI JOIN fx_quarantine USING (as_of)"""


def read(con: Connection, table: str, first: date, last: date) -> pd.DataFrame:
    as_float = "REPLACE (rate_per_eur::DOUBLE AS rate_per_eur)" * (table in _HAVE_DECIMALS)
    query = f"SELECT * {as_float} FROM {table} WHERE as_of BETWEEN ? AND ? ORDER BY as_of"
    return frame(con, query, first, last)


def days_in(con: Connection, table: str, first: date, last: date) -> set[date]:
    query = f"SELECT DISTINCT as_of FROM {table} WHERE as_of BETWEEN ? AND ?"
    return set(column(con, query, first, last))


def newest_fixing(con: Connection) -> date | None:
    newest: date | None = value(con, "SELECT max(as_of) FROM fx_rates")
    return newest


def store_raw(con: Connection, said: pd.DataFrame, first: date) -> None:
    """Keep a source's rows. Those before `first` serve only as a reference for the gate."""
    # Later than any earlier fetch even if the clock was set back, since the later fetch wins.
    latest = value(con, "SELECT max(fetched_at) FROM raw_rates") or calendar.utc()
    stamp = max(calendar.utc(), latest + timedelta.resolution)
    stage(con, "raw_rates", said.assign(fetched_at=stamp))
    _replace(con, "reference_rates", f"SELECT as_of FROM incoming WHERE as_of < '{first}'")
    # A parallel run must not wipe out a better source's answer before it has been loaded.
    _replace(
        con,
        "raw_rates",
        f"""SELECT as_of FROM {_versions("incoming")} new LEFT JOIN ({WAITING}) old USING (as_of)
        WHERE as_of >= '{first}' AND new.rank >= coalesce(old.rank, 0)""",
    )


def forget_closed_days(con: Connection, days: Collection[date]) -> None:
    """The source no longer claims a fixing on these closed days, so nothing is left to hold."""
    con.execute("DELETE FROM raw_rates WHERE as_of IN ?", [list(days)])
    if value(con, "DELETE FROM fx_quarantine WHERE as_of IN ?", list(days)):
        announce(con)


def store_validated(con: Connection, rates: pd.DataFrame) -> None:
    stage(con, "validated_rates", rates)
    _replace(con, "validated_rates", _outranking("incoming", "validated_rates"))


def store_fx_rates(con: Connection, rates: pd.DataFrame) -> None:
    """Replace the days that these rows outrank, and record what that changes."""
    stage(con, "fx_rates", rates)
    winners = _outranking("incoming", "fx_rates")
    con.execute(
        f"""CREATE OR REPLACE TEMP TABLE changes AS
        SELECT as_of, currency, old.rate_per_eur AS old_rate_per_eur,
            new.rate_per_eur AS new_rate_per_eur,
            old.source AS old_source, new.source AS new_source
        FROM (FROM incoming SEMI JOIN ({winners}) USING (as_of)) new
        FULL JOIN (FROM fx_rates SEMI JOIN ({winners}) USING (as_of)) old USING (as_of, currency)
        WHERE old_rate_per_eur IS DISTINCT FROM new_rate_per_eur OR old_source <> new_source"""
    )
    new_days = column(con, "SELECT DISTINCT as_of FROM changes ANTI JOIN fx_rates USING (as_of)")
    _record_revisions(con)
    _replace(con, "fx_rates", winners)
    if value(con, "SELECT count(*) FROM changes"):
        announce(con)
        outdate_drift_report(con)
    if new_days:
        fixings = "1 fixing" if len(new_days) == 1 else f"{len(new_days):,} fixings"
        text = f"Loaded {fixings}: {calendar.describe(new_days)}."
        notices.add(con, notices.Kind.LOADED, str(min(new_days)), text)
        notices.add_recoveries(con)


def _record_revisions(con: Connection) -> None:
    revised = con.execute(
        """INSERT INTO fx_revisions SELECT *, ? FROM changes SEMI JOIN fx_rates USING (as_of)
        WHERE old_rate_per_eur IS DISTINCT FROM new_rate_per_eur ORDER BY as_of, currency
        RETURNING as_of, currency, old_rate_per_eur::DOUBLE, new_rate_per_eur::DOUBLE""",
        [now := calendar.utc()],
    ).fetchall()
    if revised:
        shown = "; ".join(
            f"{day} {code} from {old or 'no rate'} to {new or 'no rate'}"
            for day, code, old, new in revised[:5]
        )
        more = f"; and {len(revised) - 5:,} more" if len(revised) > 5 else ""
        text = f"Revised, per EUR: {shown}{more}. Each revision is in fx_revisions."
        notices.add(con, notices.Kind.REVISED, str(now), text)


def _replace(con: Connection, table: str, days: str) -> None:
    """Put the rows of `incoming` in place of the table's, on the days that the query names."""
    con.execute(
        f"""CREATE OR REPLACE TEMP TABLE replaced AS SELECT DISTINCT as_of FROM ({days});
        DELETE FROM {table} WHERE as_of IN (FROM replaced);
        INSERT INTO {table} FROM incoming WHERE as_of IN (FROM replaced)"""
    )
