"""The open days on which the ECB published nothing."""

from datetime import date

from fx_assets.rates import calendar
from fx_assets.warehouse.sql import Connection, column, mark_for_publication, outdate_drift_report

# A record stops counting when a fixing for its day does arrive.
STANDING = """(FROM fx_no_fixings WHERE as_of NOT IN (
    SELECT as_of FROM answers WHERE state = 'in force' AND provider = 'ECB'
))"""


def add(con: Connection, day: date, reason: str) -> None:
    con.execute("INSERT INTO fx_no_fixings VALUES (?, ?, ?)", [day, reason, calendar.utc()])
    con.execute("DELETE FROM retries WHERE as_of = ?", [day])
    # The open forecast may be for this day.
    outdate_drift_report(con)
    mark_for_publication(con)


def days(con: Connection) -> set[date]:
    return set(column(con, f"SELECT as_of FROM {STANDING}"))
