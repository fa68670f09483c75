"""Rates and money for many lines at once, through the macros of fx.duckdb."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fx_assets import currencies
from fx_assets.sheets import arrays, table
from fx_assets.warehouse.sql import Connection, literal

# A currency and a day.
Key = tuple[str, date]

# DuckDB takes about 400 bytes for each.
_KEYS_AT_ONCE = 2**17
_UNIX_EPOCH = date(1970, 1, 1).toordinal()


class Quote(NamedTuple):
    """Units of the target for one of the origin: exactly, as a fraction, and as a DOUBLE."""

    numerator: int
    denominator: int
    rate: float
    # A day, or for a mean its first and last day as text.
    fixing: date | str | None
    provider: str | None


def on_days(con: Connection, keys: Sequence[Key], target: str, provider: str | None) -> pa.Table:
    """A row with the fields of a Quote for each key. They are null if it has no rate."""
    starts = range(0, len(keys) or 1, _KEYS_AT_ONCE)
    parts = (_look_up(con, keys[n : n + _KEYS_AT_ONCE], target, provider) for n in starts)
    return _narrowed(pa.concat_tables(parts))


def _narrowed(found: pa.Table) -> pa.Table:
    """Terms are rounded with much faster as 64-bit integers, which all but a rare cross fit."""
    with suppress(pa.ArrowInvalid):
        for position, name in enumerate(Quote._fields[:2]):
            found = found.set_column(position, name, found[name].cast(pa.int64()))
    return found


def _look_up(con: Connection, keys: Sequence[Key], target: str, provider: str | None) -> pa.Table:
    days = np.array([day.toordinal() for _, day in keys], np.int32) - np.int32(_UNIX_EPOCH)
    asked = {
        "position": arrays.from_numpy(np.arange(len(keys))),
        "code": arrays.from_texts(code for code, _ in keys),
        "day": arrays.from_numpy(days).cast(pa.date32()),
    }
    con.register("asked", pa.table(asked))
    # This is fx_quote with its terms, which that macro would look up a second time.
    named = literal(provider) if provider else "NULL"
    query = f"""SELECT _fx_n(ends)::DECIMAL(38, 0), _fx_d(ends)::DECIMAL(38, 0),
        _fx_rate(_fx_n(ends), _fx_d(ends), {named}) AS rate,
        if(rate > 0, source.as_of, NULL), if(rate > 0, source.provider, NULL)
    FROM (
        SELECT position, _fx_ends(code, $1, day, {named}) AS ends,
            _fx_pair_source(code, $1, day, {named}) AS source
        FROM asked
    ) ORDER BY position"""
    return con.sql(query, params=[target]).to_arrow_table().rename_columns(list(Quote._fields))


def from_table(found: pa.Table) -> list[Quote | None]:
    quotes = map(Quote, *map(table.to_python, found.columns))
    return [quote if quote.rate else None for quote in quotes]


def to_table(quotes: Sequence[Quote | None], are_means: bool) -> pa.Table:
    fixing = pa.string() if are_means else pa.date32()
    types = pa.decimal128(38), pa.decimal128(38), pa.float64(), fixing, pa.string()
    schema = pa.schema(zip(Quote._fields, types, strict=True))
    rows = [quote._asdict() if quote else {} for quote in quotes]
    return _narrowed(pa.Table.from_pylist(rows, schema))


def money(con: Connection, amounts: pa.Array, quotes: pa.Table, target: str) -> pa.Array:
    """Each amount, given as text, at the quote in its row, rounded as fx_money rounds."""
    lines = quotes.select(["numerator", "denominator"]).append_column("amount", amounts)
    # DuckDB gives each batch to one thread, and keeps the order of rows where nothing is joined.
    con.register("lines", pa.Table.from_batches(lines.to_batches(arrays.BATCH_ROWS)))
    decimals = currencies.decimals_of(target)
    query = f"SELECT _fx_round(amount, numerator, denominator, {10**decimals}) FROM lines"
    return arrays.whole(con.sql(query).to_arrow_table()[0].cast(pa.decimal128(38, decimals)))
