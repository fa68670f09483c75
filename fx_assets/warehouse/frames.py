"""Converting the amounts of a pandas frame, through the same macro that SQL users call."""

from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from fx_assets.errors import UsageError, plain
from fx_assets.settings import currency_code, load_settings
from fx_assets.warehouse.published import reading


def convert(
    frame: pd.DataFrame,
    amount: str = "amount",
    currency: str = "currency",
    day: str = "day",
    to: str | None = None,
    *,
    home: str | Path | None = None,
) -> "pd.Series[float]":
    """The amounts in the currency `to` (default: FX_BASE), at the rate in force on each day.

    `amount`, `currency` and `day` name columns. The result has the frame's index and order, and
    NaN where there is no rate. Days may be dates, ISO 8601 strings or timestamps. A timestamp
    counts for the date that it shows in its own time zone. `home` defaults to FX_HOME.
    """
    if absent := [name for name in (amount, currency, day) if name not in frame.columns]:
        raise UsageError(f"The frame has no column named {' or '.join(map(repr, absent))}.")
    settings = load_settings()
    try:
        target = currency_code(to or settings.base)
        amounts = pd.to_numeric(frame[amount]).to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise UsageError(f"Cannot convert column {amount!r}: {error}.") from None
    codes, names = pd.factorize(frame[currency])
    days, distinct_days = _days(frame[day])
    # Each pair of currency and day is looked up once. Both are numbered from 1, with 0 for none.
    pair_of_row, pairs = pd.factorize((days + 1) * (len(names) + 1) + codes + 1)
    day_of_pair, code_of_pair = np.divmod(pairs, len(names) + 1)
    asked = pa.table(
        {
            "pair": np.arange(len(pairs)),
            "code": pa.array([None, *map(str, names)], pa.string()).take(code_of_pair),
            "day": pa.array([None, *distinct_days], pa.date32()).take(day_of_pair),
        }
    )
    with reading(Path(home).expanduser() if home else settings.home) as con:
        con.register("asked", asked)
        query = "SELECT pair, coalesce(fx_convert(1, code, ?, day), 'NaN') AS rate FROM asked"
        found = con.execute(query, [target]).fetchnumpy()
    rates = np.empty(len(pairs))
    rates[found["pair"]] = found["rate"]
    return pd.Series(
        amounts * rates[pair_of_row], index=frame.index, name=f"{amount}_{target.lower()}"
    )


def _days(column: pd.Series) -> tuple[np.ndarray, list[date]]:
    """Each row's position among the distinct days, -1 for none; and those days."""
    if column.dtype.kind == "M" and not isinstance(column.dtype, pd.ArrowDtype):
        positions, distinct = pd.factorize(column.dt.tz_localize(None).dt.floor("D"))
        return positions, list(pd.DatetimeIndex(distinct).date)
    if column.dtype == object and pd.api.types.infer_dtype(column) not in ("string", "date"):
        # Equal instants in two zones would count as one value, though their dates may differ.
        column = column.map(_day, na_action="ignore")
    positions, values = pd.factorize(column)
    return positions, [_day(value) for value in values]


def _day(value: object) -> date:
    try:
        moment = value if isinstance(value, date) else datetime.fromisoformat(str(value).strip())
    except ValueError:
        raise UsageError(
            f"'{plain(value)}' is not an ISO 8601 date such as 2024-03-28. "
            "Parse the column first, with pandas.to_datetime and its format."
        ) from None
    return moment.date() if isinstance(moment, datetime) else moment
