"""Rates and money for many lines at once, through the macros of fx.duckdb."""

from collections.abc import Collection, Sequence
from datetime import date
from decimal import Decimal
from typing import NamedTuple

import pyarrow as pa

from fx_assets.books import currencies
from fx_assets.sheets.reading import cells_of
from fx_assets.warehouse.sql import Connection


class Quote(NamedTuple):
    """Units of the target for one of the origin: exactly, as a fraction, and as a DOUBLE."""

    numerator: int
    denominator: int
    rate: float
    # A day, or for a mean its first and last day as text.
    fixing: date | str | None
    provider: str | None


def on_days(
    con: Connection, asked: Collection[tuple[str, date]], target: str
) -> dict[tuple[str, date], Quote]:
    """The quote for each currency and day that has one."""
    codes = pa.array([code for code, _ in asked], pa.string())
    days = pa.array([day for _, day in asked], pa.date32())
    con.register("asked", pa.table({"code": codes, "day": days}))
    found = con.sql(
        """SELECT code, day, n, d, unnest(quote) FROM (
            SELECT *, _fx_term($1, code, day) AS n, _fx_term(code, $1, day) AS d,
                fx_quote(code, $1, day) AS quote
            FROM asked
        )""",
        params=[target],
    )
    codes, days, *fields = map(cells_of, found.filter("rate IS NOT NULL").to_arrow_table().columns)
    return dict(zip(zip(codes, days, strict=True), map(Quote, *fields), strict=True))


def money(
    con: Connection, amounts: Sequence[Decimal | None], quotes: Sequence[Quote | None], target: str
) -> pa.Array:
    """Each amount at its quote, rounded as fx_money rounds."""
    lines = {
        "position": pa.array(range(len(amounts)), pa.int64()),
        "amount": pa.array([None if a is None else str(a) for a in amounts], pa.string()),
        "n": pa.array([quote and quote.numerator for quote in quotes], pa.int64()),
        "d": pa.array([quote and quote.denominator for quote in quotes], pa.int64()),
    }
    con.register("lines", pa.table(lines))
    query = "SELECT _fx_round(amount, n, d, _fx_scale($1)) FROM lines ORDER BY position"
    rounded = con.sql(query, params=[target]).to_arrow_table()[0].combine_chunks()
    return rounded.cast(pa.decimal128(38, currencies.decimals_of(target)))
