"""What is stored, held and waiting, and how often the source has been asked for each day."""

from collections.abc import Collection
from datetime import UTC, date

from fx_assets.rates import calendar
from fx_assets.rates.catch_up import Asked, Ledger
from fx_assets.warehouse.loads import WAITING
from fx_assets.warehouse.published import Connection, column, value

# Among the last five fixings, those from a live source that lack a currency of the five before.
_SHORT = """
    WITH days AS (
        SELECT as_of, source, list(currency) AS codes FROM fx_rates
        WHERE as_of > (SELECT max(as_of) - 30 FROM fx_rates) GROUP BY ALL
    )
    SELECT as_of FROM days
    QUALIFY source IN ('frankfurter', 'ecb') AND row_number() OVER (ORDER BY as_of DESC) <= 5
        AND NOT list_has_all(codes, flatten(list(codes) OVER (ORDER BY as_of ROWS 5 PRECEDING)))"""


def read(con: Connection) -> Ledger:
    asked = con.execute("FROM asked").fetchall()
    return Ledger(
        stored=set(column(con, "SELECT DISTINCT as_of FROM fx_rates")),
        held=set(column(con, "SELECT DISTINCT as_of FROM fx_quarantine")),
        waiting=set(column(con, WAITING)),
        short=set(column(con, _SHORT)),
        asked={day: Asked(tries, at.replace(tzinfo=UTC)) for day, tries, at in asked},
    )


def tries(con: Connection, day: date) -> int:
    return int(value(con, "SELECT tries FROM asked WHERE as_of = ?", day) or 0)


def count_try(con: Connection, days: Collection[date]) -> None:
    # One string, as DuckDB takes a second to bind ten thousand dates.
    con.execute(
        """INSERT INTO asked SELECT unnest(regexp_extract_all(?, '\\S+'))::DATE, 1, ?
        ON CONFLICT DO UPDATE SET tries = tries + 1, asked_at = excluded.asked_at""",
        [" ".join(map(str, days)), calendar.utc()],
    )


def gap_start(con: Connection, absent: date) -> date:
    """The first day of the gap that an absent day lies in."""
    before = value(con, "SELECT max(as_of) FROM raw_rates WHERE as_of < ?", absent)
    return calendar.next_open(before) if before else absent
