"""Converting the amounts of a data frame, through the same macros that SQL users call."""

from datetime import date, datetime
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

import duckdb
import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fx_assets import currencies
from fx_assets.books import lookups, naming
from fx_assets.errors import UsageError, plain
from fx_assets.providers import parse_key
from fx_assets.settings import load_settings
from fx_assets.warehouse.published import reading
from fx_assets.warehouse.sql import Connection, literal


def convert(
    frame: Any,
    amount: str = "amount",
    currency: str = "currency",
    day: str = "day",
    to: str | None = None,
    *,
    exact: bool = False,
    provider: str | None = None,
    home: str | Path | None = None,
) -> Any:
    """The amounts in the currency `to` (default: FX_BASE), at the rate in force on each day.

    `frame` is a pandas or Polars frame or an Arrow table, and `amount`, `currency` and `day` name
    its columns. The result is a column of the same library, with the frame's index and order. It
    has unrounded floats, or with `exact` the decimals of fx_money, and is missing where there is no
    rate. Days may be dates, ISO 8601 strings or timestamps. A timestamp counts for the date that it
    shows in its own time zone. With `provider`, such as "NBP", only that one's rates are used.
    `home` defaults to FX_HOME.
    """
    settings = load_settings()
    try:
        target = currencies.parse(to or settings.base)
        key = None if provider is None else parse_key(provider)
    except ValueError as error:
        raise UsageError(f"Cannot convert: {error}.") from None
    amounts, codes, days = _columns(frame, amount, currency, day)
    lines = pa.table(
        {"amount": _amounts(amounts, amount, exact), "code": _codes(codes), "day": _days(days)}
    )
    with reading(Path(home).expanduser() if home else settings.home) as con:
        lookups.require_target(con, naming.named(con, settings, key), target)
        rest = f"{literal(target)}, day, provider := {literal(key) if key else 'NULL'}"
        converted = _money(con, lines, rest, target) if exact else _floats(con, lines, rest)
    return _like(frame, converted, f"{amount}_{target.lower()}")


def _columns(frame: Any, *names: Any) -> list[Any]:
    """As Arrow arrays, except those of pandas, which may hold objects of any kind."""
    if not isinstance(frame, pd.DataFrame):
        try:
            frame = nw.from_native(frame, eager_only=True)
        except TypeError:
            raise UsageError(
                f"Expected a pandas or Polars DataFrame or an Arrow table, not {type(frame)}."
            ) from None
    if absent := [name for name in names if name not in frame.columns]:
        raise UsageError(f"The frame has no column named {' or '.join(map(repr, absent))}.")
    if twice := [name for name in names if list(frame.columns).count(name) > 1]:
        raise UsageError(f"The frame has several columns named {twice[0]!r}.")
    if isinstance(frame, pd.DataFrame):
        return [frame[name] for name in names]
    return [frame[name].to_arrow() for name in names]


def _arrow(column: Any) -> Any:
    """The column as one plain Arrow array, or None if it must be read value by value."""
    try:
        array = pa.array(column, from_pandas=True) if isinstance(column, pd.Series) else column
    except (pa.ArrowException, TypeError, OverflowError):
        return None
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
    is_plain = not isinstance(array, pa.ExtensionArray) and not pa.types.is_nested(array.type)
    return array if is_plain and array.type != pa.float16() else None


def _objects(column: Any) -> list[Any]:
    if isinstance(column, pd.Series):
        return [None if gap else value for value, gap in zip(column, column.isna(), strict=True)]
    return list(column.to_pylist())


def _amounts(column: Any, name: str, exact: bool) -> pa.Array:
    if _kinds_of_object(column) == {Decimal}:
        # Arrow takes five times as long to find a decimal type that fits them all.
        texts = pa.array(list(map(str, column.to_numpy())), pa.string())
        texts = pc.if_else(pc.match_substring(texts, "NaN"), None, texts)
        return texts if exact else texts.cast(pa.float64())
    array = _arrow(column)
    kind = pa.null() if array is None else array.type
    if pa.types.is_floating(kind):
        array = pc.if_else(pc.is_nan(array), None, array)
    elif not pa.types.is_integer(kind) and not pa.types.is_decimal(kind):
        array = pa.array([_number(value, name) for value in _objects(column)], pa.string())
    elif pa.types.is_decimal(kind) and (not exact or kind.precision > 38):
        # Text is the one way from a decimal to the nearest float, and DuckDB has no wider decimal.
        array = array.cast(pa.string())
    return array if exact else array.cast(pa.float64(), safe=False)


def _number(value: object, name: str) -> str | None:
    if value is None or not str(value).strip():
        return None
    try:
        number = Decimal(int(value) if isinstance(value, bool) else str(value))
    except InvalidOperation:
        raise UsageError(
            f"Cannot convert column {name!r}: '{plain(value)}' is no number."
        ) from None
    return None if number.is_nan() else str(number)


def _codes(column: Any) -> pa.Array:
    array = _arrow(column)
    if array is None:
        return pa.array(
            [None if code is None else str(code) for code in _objects(column)], pa.string()
        )
    return array.cast(pa.string())


def _days(column: Any) -> pa.Array:
    # Arrow would move timestamps of several zones into one, where their dates may differ.
    has_datetimes = any(issubclass(kind, datetime) for kind in _kinds_of_object(column))
    if has_datetimes or (array := _arrow(column)) is None:
        return pa.array([_day(value) for value in _objects(column)], pa.date32())
    if pa.types.is_timestamp(array.type):
        return pc.floor_temporal(pc.local_timestamp(array), unit="day").cast(pa.date32())
    encoded = array.dictionary_encode()
    days = pa.array([_day(value) for value in encoded.dictionary.to_pylist()], pa.date32())
    return days.take(encoded.indices)


def _kinds_of_object(column: Any) -> set[type]:
    """The types in a pandas column of Python objects. Any other column has none."""
    has_objects = isinstance(column, pd.Series) and column.dtype == object
    return set(map(type, column.to_numpy())) if has_objects else set()


def _day(value: object) -> date | None:
    if value is None or not str(value).strip():
        return None
    try:
        moment = value if isinstance(value, date) else datetime.fromisoformat(str(value).strip())
    except ValueError:
        raise UsageError(
            f"'{plain(value)}' is not an ISO 8601 date such as 2024-03-28. "
            "Parse the column first, with pandas.to_datetime and its format."
        ) from None
    return moment.date() if isinstance(moment, datetime) else moment


def _run(con: Connection, lines: pa.Table, expression: str) -> pa.ChunkedArray:
    """The expression's value for each line, in their order, which a join does not keep."""
    con.register("lines", lines.append_column("position", pa.array(np.arange(len(lines)))))
    query = f"SELECT position, {expression} AS result FROM lines"
    found = con.sql(query).to_arrow_table()
    order = np.empty(len(lines), np.int64)
    order[found["position"].to_numpy()] = np.arange(len(lines))
    return found["result"].take(order)


def _floats(con: Connection, lines: pa.Table, arguments: str) -> pa.ChunkedArray:
    """Each pair of currency and day is looked up once, which takes a quarter off the time."""
    codes, days = (
        lines[name].combine_chunks().dictionary_encode("encode") for name in ("code", "day")
    )
    width = max(len(codes.dictionary), 1)
    pair_of_line, pairs = pd.factorize(
        days.indices.to_numpy().astype(np.int64) * width + codes.indices.to_numpy()
    )
    day_of_pair, code_of_pair = np.divmod(pairs, width)
    asked = {"code": codes.dictionary.take(code_of_pair), "day": days.dictionary.take(day_of_pair)}
    rates = _run(con, pa.table(asked), f"fx_convert(1, code, {arguments})")
    return pc.multiply(lines["amount"], rates.take(pair_of_line))


def _money(con: Connection, lines: pa.Table, arguments: str, target: str) -> pa.ChunkedArray:
    try:
        money = _run(con, lines, f"fx_money(amount, code, {arguments})")
    except (duckdb.InvalidInputException, duckdb.DataError) as error:
        raise UsageError(f"Cannot convert: {str(error).partition(': ')[2]}.") from None
    return money.cast(pa.decimal128(38, currencies.decimals_of(target)))


def _like(frame: Any, column: pa.ChunkedArray, name: str) -> Any:
    if isinstance(frame, pd.DataFrame):
        return pd.Series(column.to_numpy(), index=frame.index, name=name)
    library = nw.get_native_namespace(nw.from_native(frame))
    return nw.from_arrow(pa.table({name: column}), backend=library)[name].to_native()
