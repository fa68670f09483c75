"""How much a book may lose. It reads only fx.duckdb, so it needs neither MLflow nor a lock."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from fx_assets.errors import FxError, UsageError, plain
from fx_assets.model import forecast_tables, status
from fx_assets.model.returns import WARM_UP_RETURNS, Days, next_fixing
from fx_assets.portfolio import exposures as exposures_file
from fx_assets.portfolio import measures
from fx_assets.portfolio.measures import MEASURES, Book
from fx_assets.progress import Show
from fx_assets.rates import no_fixings
from fx_assets.settings import Settings, load_settings
from fx_assets.warehouse.published import reading

if TYPE_CHECKING:
    from fx_assets.portfolio.book_backtest import BookRecord

MONTH_END = "month-end"
Horizon = int | str


@dataclass(frozen=True)
class Position:
    """One currency: the units held, their worth, and its share of each of the book's figures."""

    currency: str
    amount: float
    value: float
    var95: float
    var99: float
    es975: float


@dataclass(frozen=True)
class Risk:
    """Money is in `base`. A loss is positive, and is counted from `as_of` to `until`."""

    base: str
    as_of: date
    horizon: int
    value: float
    var95: float
    var99: float
    es975: float
    # The largest share of `var99` comes first.
    by_currency: tuple[Position, ...]
    until: date
    model_version: int
    # Why the figures may not be the newest.
    warnings: tuple[str, ...]


def risk(exposures: Any, horizon: Horizon = 1, *, home: str | Path | None = None) -> Risk:
    """Value at risk and expected shortfall of a book, as positive amounts of FX_BASE.

    `exposures` gives the units held of each currency, negative if owed: a mapping, a frame with
    the columns `currency` and `amount`, or the path of a spreadsheet with them. `horizon` is 1 to
    63 fixings, or "month-end". `home` defaults to FX_HOME.
    """
    settings = load_settings()
    if home:
        settings = settings.model_copy(update={"home": Path(home).expanduser().resolve()})
    return assess(settings, exposures_file.read(exposures), horizon)


def assess(settings: Settings, book: Book, horizon: Horizon) -> Risk:
    base, foreign = settings.base, foreign_part(book, settings.base)
    with reading(settings.home) as con:
        newest = status.outlook(con, settings)
        rates, skipped = forecast_tables.model_rates(con, base), no_fixings.days(con)
    days = _fixings_ahead(newest.as_of, horizon, skipped)
    made = pd.DataFrame(newest.rows).astype({"as_of": "datetime64[ns]"})
    rates = rates[rates.index <= pd.Timestamp(newest.as_of)]
    _require_forecasts(foreign, rates, set(made["currency"]))
    rows: dict[Any, dict[Any, Any]] = {}
    if base in book:
        rows[base] = {"value": book[base]} | dict.fromkeys(MEASURES, 0.0)
    if foreign:
        shares = measures.newest_risk(rates, made, foreign, len(days), skipped)
        rows |= shares.to_dict("index")
    positions = [Position(code, book[code], **row) for code, row in rows.items()]
    return Risk(
        base=base,
        as_of=newest.as_of,
        horizon=len(days),
        **{name: sum(row[name] for row in rows.values()) for name in ("value", *MEASURES)},
        by_currency=tuple(sorted(positions, key=lambda position: -position.var99)),
        until=days[-1],
        model_version=newest.model_version,
        warnings=newest.warnings,
    )


def look_back(
    rates: pd.DataFrame, book: Book, horizon: int, days: pd.DatetimeIndex, skipped: Days, show: Show
) -> tuple["BookRecord", pd.DataFrame]:
    """The walk-forward record of a book's foreign part, and the forecasts behind it."""
    from fx_assets.model.backtest import forecasts_on
    from fx_assets.portfolio.book_backtest import record

    measures.check_horizon(horizon)
    if not any(book.values()):
        raise FxError("The book has no open position in a foreign currency, so it has no risk.")
    _require_forecasts(book, rates, set(rates.loc[days].dropna(axis=1, how="all")))
    made = forecasts_on(rates, days, skipped, show)
    past = record(rates, made, book, horizon, days, skipped)
    if past.scored.empty:
        span = f"from {days[0].date()} to {days[-1].date()}"
        lacking = ", ".join(past.without_forecast)
        why = f"a forecast for {lacking}" if lacking else f"the rates of {horizon} fixings later"
        raise FxError(f"No fixing {span} can be scored, for lack of {why}.")
    return past, made


def foreign_part(book: Book, base: str) -> Book:
    """Money in the base cannot lose against it."""
    return {code: units for code, units in book.items() if code != base}


def _fixings_ahead(as_of: date, horizon: Horizon, skipped: Days) -> list[date]:
    """The month's end is that of the next fixing's month, so it is never zero fixings away."""
    days = [next_fixing(as_of, skipped)]
    while len(days) < measures.LONGEST_HORIZON:
        days.append(next_fixing(days[-1], skipped))
    if horizon == MONTH_END:
        return [day for day in days if day.month == days[0].month]
    if isinstance(horizon, str | float):
        raise UsageError(f"'{plain(horizon)}' is neither a number of fixings nor {MONTH_END}.")
    measures.check_horizon(horizon)
    return days[:horizon]


def _require_forecasts(book: Book, rates: pd.DataFrame, forecast: set[Any]) -> None:
    """A total that left a currency out would understate the risk, so none is given."""

    def why(code: str) -> str:
        quoted = rates.reindex(columns=[code]).dropna().index
        if quoted.empty:
            return "the ECB has no rate for it"
        if quoted[-1] < rates.index[-1]:
            return f"its last fixing is {quoted[-1].date()}"
        return f"it needs {WARM_UP_RETURNS + 1} consecutive fixings"

    if lacking := [f"{code} ({why(code)})" for code in book if code not in forecast]:
        raise FxError(
            f"There is no forecast for {', '.join(lacking)}, and a total without it would be "
            "wrong. Take it out of the book, or enter it in a currency that it is pegged to."
        )
