"""The fixings of imported rates, which have no calendar: each pair's come from its own rows.

A day is a pair's fixing if a row begins on it, or a row with a last day holds. For a cross that
is a row of either side.
"""

from collections import Counter
from collections.abc import Collection
from decimal import Decimal

from fx_assets import calendar
from fx_assets.books.periods import Fixing
from fx_assets.warehouse import provider_rates
from fx_assets.warehouse.sql import Connection, literal


def days_against(con: Connection, key: str, base: str, span: calendar.Span) -> str:
    """A subquery with each day on which a currency has a rate in the base.

    `pair` and `rate` are of the currency's own row. A cross also has those of the base's.
    """
    home = literal(provider_rates.homes(con)[key] or "")
    rows = provider_rates.imported_by_day(
        f"(FROM fx_provider_rates WHERE provider = {literal(key)})"
    )
    return f"""(
        WITH sides AS (
            SELECT day, unnest([base, quote]) AS currency, unnest([quote, base]) AS other,
                base || '/' || quote AS pair, rate, last_day,
                day = as_of OR until IS NOT NULL AS is_fixing
            FROM {rows} WHERE as_of <= '{span[1]}' AND last_day >= DATE '{span[0]}' - 1
        ), direct AS (
            FROM sides WHERE other = '{base}'
        ), crossed AS (
            SELECT day, own.currency, own.pair, own.rate,
                least(own.last_day, leg.last_day) AS last_day,
                own.is_fixing OR leg.is_fixing
                    OR (day - 1, own.currency) IN (SELECT (day, currency) FROM direct) AS is_fixing,
                leg.pair AS base_pair, leg.rate AS base_rate
            FROM (FROM sides ANTI JOIN direct USING (day, currency)) own
            JOIN sides leg USING (day, other)
            WHERE other = {home} AND leg.currency = '{base}' AND own.currency <> '{base}'
        )
        SELECT *, currency = {home} AS is_home
        FROM (FROM direct UNION ALL BY NAME FROM crossed)
        WHERE day BETWEEN '{span[0]}' AND '{span[1]}'
    )"""


def read(
    con: Connection, key: str, base: str, span: calendar.Span, only: Collection[str] = ()
) -> list[Fixing]:
    """What a close in the base is computed from. `only` narrows the currencies."""
    rows = con.execute(
        f"""SELECT day, currency, pair, rate, last_day, is_fixing, is_home, base_pair, base_rate
        FROM {days_against(con, key, base, span)} WHERE {not only} OR currency IN ?""",
        [list(only) or [""]],
    ).fetchall()
    fixings, of_the_base = [], {}
    for day, code, pair, rate, last_day, is_fixing, is_home, base_pair, base_rate in rows:
        if not is_fixing:
            continue
        if is_home:
            # The row is the base's price in the home, and is kept once.
            base_pair, base_rate = pair, rate
            pair, rate = f"{code}/{code}", Decimal(1)
        fixings.append(Fixing(day, code, None, key, pair, rate, last_day))
        if base_pair:
            of_the_base[day] = Fixing(day, base, None, key, base_pair, base_rate)
    # The base also has a row on each day that some currency lacks, so that a note can name it.
    covered = Counter(row[0] for row in rows)
    currencies = len({row[1] for row in rows})
    lacking = {day for day in calendar.days(*span) if covered[day] < max(currencies, 1)}
    for day in lacking | {fixing.as_of for fixing in fixings}:
        one = Fixing(day, base, None, key, f"{base}/{base}", Decimal(1))
        fixings.append(of_the_base.get(day, one))
    return sorted(fixings)
