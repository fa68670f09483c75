"""The open days on which a provider published nothing."""

from datetime import date

from fx_assets import calendar
from fx_assets.providers import ECB, Provider
from fx_assets.warehouse.sql import Connection, column, mark_for_publication

# A record stops counting when a fixing for its day does arrive.
STANDING = """(
    FROM fx_no_fixings ANTI JOIN (FROM answers WHERE state = 'in force') USING (as_of, provider)
)"""


def add(con: Connection, provider: Provider, day: date, reason: str) -> None:
    row = [day, reason, calendar.utc(), provider.name]
    con.execute("INSERT INTO fx_no_fixings VALUES (?, ?, ?, ?)", row)
    con.execute("DELETE FROM retries WHERE as_of = ? AND provider = ?", [day, provider.name])
    mark_for_publication(con)


def days(con: Connection, provider: Provider = ECB) -> set[date]:
    """A provider that adds to the ECB's fixings has the ECB's."""
    query = f"SELECT as_of FROM {STANDING} WHERE provider = ?"
    return set(column(con, query, provider.key_in_records or ECB.name))
