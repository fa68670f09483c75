"""The table fx_provider_rates, and the days on which its rows hold.

What only reads works on the warehouse and on fx.duckdb alike.
"""

from datetime import date

from fx_assets.providers import PROVIDERS, Provider
from fx_assets.warehouse import no_fixings
from fx_assets.warehouse.sql import Connection, column, value

# An imported row without `until` holds for at most this many days.
OPEN_ROW_DAYS = 7


def imported(table: str = "fx_provider_rates") -> str:
    return f"(FROM {table} WHERE provider NOT IN {[each.name for each in PROVIDERS]})"


def imported_by_day(table: str = "fx_provider_rates") -> str:
    """A subquery with each imported row for each day on which it holds."""
    return f"""(
        SELECT *, unnest(generate_series(as_of, last_day, INTERVAL 1 DAY))::DATE AS day FROM (
            SELECT *, coalesce(
                until, least(as_of + {OPEN_ROW_DAYS - 1}, lead(as_of) OVER pair - 1)
            ) AS last_day
            FROM {imported(table)} WINDOW pair AS (
                PARTITION BY provider, least(base, quote), greatest(base, quote) ORDER BY as_of
            )
        )
    )"""


def last_imported_days(con: Connection) -> dict[str, date]:
    """For each imported provider, the last day on which one of its rows holds."""
    rows = con.execute(
        f"""SELECT provider, max(coalesce(until, as_of + {OPEN_ROW_DAYS - 1}))
        FROM {imported()} GROUP BY provider ORDER BY provider"""
    )
    return dict(rows.fetchall())


def fetched() -> str:
    """A subquery with the rates of the banks and of the extra currencies, as pairs."""
    return f"""(
        SELECT provider, as_of, base, quote, rate FROM fx_provider_rates
        WHERE provider IN {[each.name for each in PROVIDERS]}
        UNION ALL SELECT provider, as_of, 'EUR', currency, rate_per_eur FROM fx_extra_rates
    )"""


def homes(con: Connection, table: str = "fx_provider_rates") -> dict[str, str | None]:
    """Every key, with the currency that others are crossed through.

    Imported rates have none while their pairs share no currency. A single pair can use either.
    """
    found = con.execute(
        f"""SELECT provider, coalesce(home, if(count(*) = 1, min(code), NULL)) FROM (
            SELECT DISTINCT provider, least(base, quote) AS code, greatest(base, quote)
            FROM {imported(table)}
        ) LEFT JOIN imported_homes USING (provider) GROUP BY provider, home ORDER BY provider"""
    )
    return {each.name: each.home for each in PROVIDERS} | dict(found.fetchall())


def settle_home(con: Connection, key: str) -> None:
    """A currency stays the home while two pairs share it. Otherwise the most used one is next."""
    home = value(
        con,
        """SELECT code FROM (
            SELECT unnest([base, quote]) AS code, unnest([quote, base]) AS other, quote
            FROM fx_provider_rates WHERE provider = $1
        ) GROUP BY code HAVING count(DISTINCT other) > 1
        ORDER BY code IN (SELECT home FROM imported_homes WHERE provider = $1) DESC,
            count(DISTINCT other) DESC, count(*) FILTER (code = quote) DESC, code""",
        key,
    )
    con.execute("DELETE FROM imported_homes WHERE provider = ?", [key])
    if home:
        con.execute("INSERT INTO imported_homes VALUES (?, ?)", [key, home])


def open_days(con: Connection, provider: Provider, first: date, last: date) -> list[date]:
    """The days on which a provider has published, or should have."""
    query = """SELECT as_of FROM answers
        WHERE provider = ? AND state = 'in force' AND as_of BETWEEN ? AND ?"""
    expected = provider.without(no_fixings.days(con, provider)).open_days(first, last)
    return sorted({*expected, *column(con, query, provider.name, first, last)})
