"""Putting stored raw days before the gate, and keeping the record of held and accepted days."""

from datetime import date

import pandas as pd

from fx_assets.errors import FxError, UsageError
from fx_assets.rates import calendar, quality
from fx_assets.warehouse import loads, notices
from fx_assets.warehouse.published import Connection, column, value
from fx_assets.warehouse.store import announce, frame

# Six half-lives of the usual move; older fixings weigh under 2% together.
REFERENCE_FIXINGS = 126


def screen(con: Connection, first: date, last: date) -> quality.Verdict:
    """Judge the raw days of a range, and bring fx_quarantine into line with the verdict."""
    start = value(
        con,
        """SELECT DISTINCT as_of FROM validated_rates WHERE as_of < ?
        ORDER BY as_of DESC LIMIT 1 OFFSET ?""",
        first,
        REFERENCE_FIXINGS,
    )
    start = start or calendar.FIRST_DAY
    # Earlier days that are not validated are judged along, for they may be all the reference.
    raw = frame(
        con,
        """FROM (FROM raw_rates UNION ALL FROM reference_rates ANTI JOIN raw_rates USING (as_of)
            WHERE as_of < $2)
        WHERE as_of BETWEEN $1 AND $3
            AND (as_of >= $2 OR as_of NOT IN (SELECT as_of FROM validated_rates))
        ORDER BY as_of""",
        start,
        first,
        last,
    )
    stored = loads.read(con, "validated_rates", start, last)
    accepted = column(con, "SELECT digest FROM fx_acceptances")
    verdict = quality.judge(raw, stored, accepted).since(first)
    _record(con, raw, verdict.holds, first, last)
    return verdict


def _record(
    con: Connection, raw: pd.DataFrame, found: pd.DataFrame, first: date, last: date
) -> None:
    by_day = raw[raw["as_of"].isin(found["as_of"])].groupby("as_of")
    digests = {day: quality.digest(rows) for day, rows in by_day}
    in_range = "FROM fx_quarantine WHERE as_of BETWEEN ? AND ?"
    known = dict(con.execute(f"SELECT digest, as_of {in_range}", [first, last]).fetchall())
    if known.keys() == set(digests.values()):
        return
    con.execute(f"DELETE {in_range} AND digest NOT IN ?", [first, last, list(digests.values())])
    announce(con)
    new = found.assign(digest=found["as_of"].map(digests), held_at=calendar.utc())
    new = new[~new["digest"].isin(known)]
    if len(new):
        rows = new.assign(source=new["as_of"].map(by_day["source"].first()))
        con.register("held", rows.rename(columns={"check": "check_name"}))
        con.execute("INSERT INTO fx_quarantine BY NAME FROM held")
    # A day that stays held with other values is the same incident.
    news = new[~new["as_of"].dt.date.isin(known.values())]
    if len(news):
        notices.add(con, notices.Kind.HELD, str(calendar.utc()), quality.describe_holds(news))


def holds(con: Connection, first: date, last: date) -> pd.DataFrame:
    held = loads.read(con, "fx_quarantine", first, last).rename(columns={"check_name": "check"})
    return held[quality.FINDING_COLUMNS]


def accept(con: Connection, day: date, reason: str) -> None:
    """Release the values that are held for a day, and judge the held days after it again."""
    if not reason.strip():
        raise UsageError("Accepting a day needs a reason.")
    held = holds(con, day, day)
    if held.empty:
        raise FxError(f"{day} is not held, so there is nothing to accept.")
    if (held["check"] == "schema").any():
        raise FxError(f"{day} cannot be accepted.\n{quality.summarize(held)}")
    con.execute(
        """INSERT INTO fx_acceptances
        SELECT as_of, ?, string_agg(DISTINCT rule, ', '), digest, ? FROM fx_quarantine
        WHERE as_of = ? GROUP BY as_of, digest""",
        [reason, calendar.utc(), day],
    )
    screen(con, day, value(con, "SELECT max(as_of) FROM fx_quarantine"))
