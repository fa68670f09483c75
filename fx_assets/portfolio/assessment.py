"""How much a book may lose. It reads only fx.duckdb, so it needs neither MLflow nor a lock."""

from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fx_assets.errors import FxError
from fx_assets.model import calibration, forecast_tables, status
from fx_assets.model.policy import EXTRA_LAG
from fx_assets.model.returns import WARM_UP_RETURNS, Days, Returns, joined
from fx_assets.portfolio import exposures as exposures_file
from fx_assets.portfolio import measures
from fx_assets.portfolio.book import LONGEST_HORIZON, Book, Horizon, Schedule, schedule
from fx_assets.portfolio.measures import MEASURES
from fx_assets.progress import Show
from fx_assets.rates import no_fixings
from fx_assets.settings import Settings, load_settings
from fx_assets.warehouse.published import reading
from fx_assets.warehouse.sql import Connection

if TYPE_CHECKING:
    from fx_assets.portfolio.book_backtest import BookRecord

FIGURES = ["value", *MEASURES]
# Over a year, the standard deviation of the log rate. HKD's is under 0.005 against USD, and that of
# a currency that floats over 0.01.
PEG_FIXINGS, PEG_RANGE = 250, 0.005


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
class Month:
    """The lines that fall due in one month, as YYYY-MM, or that have no day."""

    month: str | None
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
    # What to know before relying on the figures.
    warnings: tuple[str, ...]
    # Oldest first. Empty if no line has a due day.
    by_month: tuple[Month, ...]


@dataclass(frozen=True, eq=False)
class Market:
    """The stored rates in one base."""

    base: str
    # The ECB's, which models are fitted on, and those together with the book's extra ones.
    rates: pd.DataFrame
    quoted: pd.DataFrame
    extra: frozenset[str]
    no_fixings: Days


def read_market(con: Connection, base: str, book: Book) -> Market:
    rates = forecast_tables.model_rates(con, base)
    extra = forecast_tables.extra_rates(con, base, sorted({code for code, _ in book}))
    return Market(base, rates, joined(rates, extra), frozenset(extra.columns), no_fixings.days(con))


def risk(exposures: Any, horizon: Horizon = None, *, home: str | Path | None = None) -> Risk:
    """Value at risk and expected shortfall of a book, as positive amounts of FX_BASE.

    `exposures` gives the units held of each currency, negative if owed: a mapping, a frame with
    the columns `currency`, `amount` and optionally `due`, or the path of a spreadsheet with them.
    `horizon` is 1 to 260 fixings, a day, "month-end" or "quarter-end". By default it reaches the
    last due day, or is one fixing. `home` defaults to FX_HOME.
    """
    settings = load_settings()
    if home:
        settings = settings.model_copy(update={"home": Path(home).expanduser().resolve()})
    notices: list[str] = []
    found = assess(settings, exposures_file.read(exposures, say=notices.append), horizon)
    return replace(found, warnings=(*notices, *found.warnings))


def assess(settings: Settings, book: Book, horizon: Horizon) -> Risk:
    base = settings.base
    held = sorted({code for code, _ in book} - {base})
    with reading(settings.home) as con:
        outlook, market = status.outlook(con, settings), read_market(con, base, book)
        days = market.rates.loc[: pd.Timestamp(outlook.as_of)].index[-EXTRA_LAG - 1 :]
        made = forecast_tables.made(con, base, days[0].date())
        outcomes = forecast_tables.recent_outcomes(con, base, calibration.RECENT_FIXINGS)
    made = _newest_for_all(made, held, market)
    as_of = made["as_of"].iloc[0].date()
    rates, plan = (
        market.quoted[: pd.Timestamp(as_of)],
        schedule(book, horizon, as_of, market.no_fixings),
    )
    lines = shares(rates, made, plan, base, market.no_fixings)
    by_currency = lines.groupby("currency")[["amount", *FIGURES]].sum()
    positions = [Position(str(code), *row) for code, *row in by_currency.itertuples()]
    warnings = [
        *outlook.warnings,
        *_about_model(outlook, as_of, outcomes[outcomes["currency"].isin(held)]),
        *_about_lines(book, plan, as_of),
        *_about_pegs(rates, held, base),
    ]
    return Risk(
        base=base,
        as_of=as_of,
        horizon=plan.horizon,
        **{name: float(by_currency[name].sum()) for name in FIGURES},
        by_currency=tuple(sorted(positions, key=lambda position: -position.var99)),
        until=plan.until,
        model_version=int(made["model_version"].max()),
        warnings=tuple(warnings),
        by_month=_by_month(lines),
    )


def shares(
    rates: pd.DataFrame, forecasts: pd.DataFrame, plan: Schedule, base: str, skipped: Days = ()
) -> pd.DataFrame:
    """The lines at the last fixing, each with its `value` and its share of each measure."""
    positions, lines = plan.positions(base), plan.lines
    per_unit = np.zeros((len(lines), len(FIGURES)))
    per_unit[:, 0] = 1
    if not positions.empty:
        returns = Returns(rates[positions.columns], skipped)
        last, multiples = np.array([len(returns.days) - 1]), np.array(list(MEASURES.values()))
        sigma = measures.sigmas(returns, forecasts)
        (losses,) = measures.unit_losses(returns, last, sigma, positions, multiples)
        foreign = (lines["currency"] != base).to_numpy()
        row = positions.index.get_indexer(pd.Index(lines["fixings"]))[foreign]
        column = positions.columns.get_indexer(pd.Index(lines["currency"]))[foreign]
        per_unit[foreign] = np.vstack([1 / returns.rates[-1, column], losses[:, row, column]]).T
    return lines.join(pd.DataFrame(per_unit, columns=FIGURES).mul(lines["amount"], axis=0))


def _by_month(lines: pd.DataFrame) -> tuple[Month, ...]:
    if lines["due"].isna().all():
        return ()
    months = lines["due"].map({due: str(due)[:7] for due in lines["due"].dropna().unique()})
    sums = lines.groupby(months, dropna=False)[FIGURES].sum()
    return tuple(Month(m if isinstance(m, str) else None, *row) for m, *row in sums.itertuples())


def _newest_for_all(made: pd.DataFrame, held: list[str], market: Market) -> pd.DataFrame:
    """The forecasts from the newest fixing, or from the last that the book's extra rates reach."""
    days = [rows for _, rows in made.groupby("as_of")][::-1]
    complete = [rows for rows in days if set(held) <= set(rows["currency"])]
    newest = set(days[0]["currency"])
    forecast = newest | market.extra if complete else newest
    _require_forecasts(held, market.quoted[: days[0]["as_of"].iloc[0]], forecast)
    return complete[0]


def _about_model(outlook: status.Outlook, as_of: date, outcomes: pd.DataFrame) -> Iterator[str]:
    if as_of < outlook.as_of:
        yield (
            f"The figures are from the fixing of {as_of}, because an extra currency of the book "
            f"has no forecast from that of {outlook.as_of} yet."
        )
    if outlook.drift:
        yield f"The model has drifted ({outlook.drift}), so the figures may be off."
    for record in calibration.by_currency(outcomes):
        if record.is_faulted:
            band, outside = record.failed_band
            effect = "low" if record.verdict == calibration.TOO_NARROW else "high"
            yield (
                f"The {band} band of {record.currency} has been {record.verdict}, with {outside} "
                f"of the last {record.forecasts} moves outside it. Its figures may be too {effect}."
            )


def _about_lines(book: Book, plan: Schedule, as_of: date) -> Iterator[str]:
    overdue = sum(net.lines for (_, due), net in book.items() if due and due < as_of)
    if overdue:
        lines = "1 line was" if overdue == 1 else f"{overdue:,} lines were"
        yield f"{lines} due before {as_of}. An overdue line stays open up to the horizon."
    if plan.cut_short:
        yield (
            f"Some lines fall due after {plan.until}. Their risk is counted only up to then, "
            f"as {LONGEST_HORIZON} fixings are the longest horizon."
        )


def _about_pegs(rates: pd.DataFrame, held: list[str], base: str) -> Iterator[str]:
    recent = rates.tail(PEG_FIXINGS).assign(**{base: 1.0})
    anchors = [code for code in dict.fromkeys([base, "USD", "EUR"]) if code in recent]
    for code in held:
        ranges = {a: np.log(recent[code] / recent[a]).std() for a in anchors if a != code}
        anchor = next((a for a in ranges if ranges[a] < PEG_RANGE), None)
        if anchor:
            yield f"{code} moves as if pegged to {anchor}. Its figure assumes that the peg holds."


def look_back(
    market: Market, plan: Schedule, days: pd.DatetimeIndex, show: Show, years_per_fit: int = 1
) -> tuple["BookRecord", pd.DataFrame]:
    """The walk-forward record of a book's foreign part, and the forecasts behind it."""
    from fx_assets.model.backtest import forecasts_on
    from fx_assets.portfolio.book_backtest import record

    positions = plan.positions(market.base)
    if not positions.to_numpy().any():
        raise FxError("The book has no open position in a foreign currency, so it has no risk.")
    held, quoted = list(positions.columns), market.quoted
    _require_forecasts(held, quoted, set(quoted.loc[days].dropna(axis=1, how="all")))
    made = forecasts_on(market.rates, days, market.no_fixings, show, quoted[held], years_per_fit)
    past = record(quoted, made, positions, days, market.no_fixings)
    if past.scored.empty:
        span = f"from {days[0].date()} to {days[-1].date()}"
        lacking, later = ", ".join(past.without_forecast), f"{past.horizon} fixings later"
        why = f"a forecast for {lacking}" if lacking else f"the rates of {later}"
        raise FxError(f"No fixing {span} can be scored, for lack of {why}.")
    return past, made


def _require_forecasts(held: list[str], rates: pd.DataFrame, forecast: Set[Any]) -> None:
    """A total that left a currency out would understate the risk, so none is given."""

    def why(code: str) -> str:
        quoted = rates.reindex(columns=[code]).dropna().index
        if quoted.empty:
            return "the ECB has no rate for it"
        if quoted[-1] < rates.index[-1]:
            return f"its last fixing is {quoted[-1].date()}"
        if not Returns(rates[[code]]).ready[-1, 0]:
            return f"it needs {WARM_UP_RETURNS + 1} consecutive fixings"
        return "the model has given it none, and `fx-assets sync` makes one or says why"

    if lacking := [f"{code} ({why(code)})" for code in held if code not in forecast]:
        raise FxError(
            f"There is no forecast for {', '.join(lacking)}, and a total without it would be "
            "wrong. Take it out of the book or, if the ECB lacks it, add it to FX_EXTRA_CURRENCIES."
        )
