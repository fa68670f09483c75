"""How much a book may lose. It reads only fx.duckdb, so it needs neither MLflow nor a lock."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass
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
from fx_assets.portfolio.book import (
    LONGEST_HORIZON,
    ROUGH_HORIZON,
    Book,
    Horizon,
    Net,
    Schedule,
    schedule,
)
from fx_assets.portfolio.measures import MEASURES
from fx_assets.progress import Show
from fx_assets.settings import Settings, load_settings_with_model
from fx_assets.warehouse import no_fixings
from fx_assets.warehouse.published import reading
from fx_assets.warehouse.sql import Connection

if TYPE_CHECKING:
    from fx_assets.model.trainer import Trainer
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
    # Their shares of the book's figures.
    var95: float
    var99: float
    es975: float
    # The figures of a book that has only these lines.
    var95_alone: float
    var99_alone: float
    es975_alone: float
    lines: int
    overdue_lines: int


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


def risk(
    exposures: Any, horizon: Horizon = None, *, home: str | Path | None = None, **options: object
) -> Risk:
    """Value at risk and expected shortfall of a book, as positive amounts of FX_BASE.

    `exposures` gives the units held of each currency, negative if owed: a mapping, a frame with
    the columns `currency`, `amount` and optionally `due`, or the path of a spreadsheet with them.
    `horizon` is 1 to 260 fixings, a day, "month-end" or "quarter-end". By default it reaches the
    last due day, or is one fixing. `home` defaults to FX_HOME. `options` are those with which
    `fx-assets risk` reads a file, such as `side="Type", negative="Payable"` or `due="none"`.
    """
    settings = load_settings_with_model()
    if home:
        settings = settings.model_copy(update={"home": Path(home).expanduser().resolve()})
    notices: list[str] = []
    layout = exposures_file.layout_of(options)
    book = exposures_file.read(exposures, layout, notices.append, settings.home)
    return assess(settings, book, horizon, notices)


def assess(settings: Settings, book: Book, horizon: Horizon, notices: Sequence[str]) -> Risk:
    """`notices` say how the book's file was read, and are the first of the warnings."""
    base = settings.base
    held = sorted({code for code, _ in book} - {base})
    with reading(settings.home) as con:
        outlook, market = status.outlook(con, settings), read_market(con, base, book)
        days = market.rates.loc[: pd.Timestamp(outlook.as_of)].index[-EXTRA_LAG - 1 :]
        made = forecast_tables.made(con, base, days[0].date())
        outcomes = forecast_tables.recent_outcomes(con, base, calibration.RECENT_FIXINGS)
    made = _newest_for_all(made, held, market)
    as_of = made["as_of"].iloc[0].date()
    version = int(made["model_version"].max())
    outcomes = status.made_by(version, outcomes[outcomes["currency"].isin(held)], outlook.report)
    rates = market.quoted[: pd.Timestamp(as_of)]
    plan = schedule(book, horizon, as_of, market.no_fixings)

    def alone(part: Book) -> pd.DataFrame:
        own_plan = schedule(part, plan.horizon, as_of, market.no_fixings)
        return shares(rates, made, own_plan, base, market.no_fixings)

    lines = shares(rates, made, plan, base, market.no_fixings)
    by_currency = lines.groupby("currency")[["amount", *FIGURES]].sum()
    positions = [Position(str(code), *row) for code, *row in by_currency.itertuples()]
    warnings = [
        *notices,
        *outlook.warnings,
        *_about_model(outlook, as_of, version, outcomes),
        *_about_lines(book, plan, as_of, base),
        *_about_pegs(rates, held, base),
    ]
    return Risk(
        base=base,
        as_of=as_of,
        horizon=plan.horizon,
        **{name: float(by_currency[name].sum()) for name in FIGURES},
        by_currency=tuple(sorted(positions, key=lambda position: -position.var99)),
        until=plan.until,
        model_version=version,
        warnings=tuple(warnings),
        by_month=_by_month(book, lines, as_of, alone),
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


def _by_month(
    book: Book, lines: pd.DataFrame, as_of: date, alone: Callable[[Book], pd.DataFrame]
) -> tuple[Month, ...]:
    """`lines` are the shares of the book's lines, in its order. `alone` gives those of a part."""
    if not any(due for _, due in book):
        return ()
    names = [f"{due:%Y-%m}" if due else "" for _, due in book]
    parts: dict[str, dict[tuple[str, date | None], Net]] = defaultdict(dict)
    for name, (key, net) in zip(names, book.items(), strict=True):
        parts[name][key] = net
    sums = lines.groupby(pd.Series(names))[FIGURES].sum()
    months = []
    for name in sorted(parts, key=lambda name: (not name, name)):
        part = parts[name]
        own = alone(part)[FIGURES].sum()
        month = Month(
            month=name or None,
            **{figure: float(sums[figure][name]) for figure in FIGURES},
            var95_alone=float(own["var95"]),
            var99_alone=float(own["var99"]),
            es975_alone=float(own["es975"]),
            lines=sum(net.lines for net in part.values()),
            overdue_lines=_count_overdue(part, as_of),
        )
        months.append(month)
    return tuple(months)


def _count_overdue(book: Book, as_of: date) -> int:
    return sum(net.lines for (_, due), net in book.items() if due and due < as_of)


def _newest_for_all(made: pd.DataFrame, held: list[str], market: Market) -> pd.DataFrame:
    """The forecasts from the newest fixing, or from the last that the book's extra rates reach."""
    days = [rows for _, rows in made.groupby("as_of")][::-1]
    complete = [rows for rows in days if set(held) <= set(rows["currency"])]
    newest = set(days[0]["currency"])
    forecast = newest | market.extra if complete else newest
    _require_forecasts(held, market.quoted[: days[0]["as_of"].iloc[0]], forecast)
    return complete[0]


def _about_model(
    outlook: status.Outlook, as_of: date, version: int, outcomes: pd.DataFrame
) -> Iterator[str]:
    if as_of < outlook.as_of:
        yield (
            f"The figures are from the fixing of {as_of}, because an extra currency of the book "
            f"has no forecast from that of {outlook.as_of} yet."
        )
    if outlook.drift and outlook.report and outlook.report.version == version:
        yield f"Model version {version} has drifted ({outlook.drift}), so the figures may be off."
    for record in calibration.by_currency(outcomes):
        if record.is_faulted:
            band, outside = record.failed_band
            effect = "low" if record.verdict == calibration.TOO_NARROW else "high"
            yield (
                f"The {band} band of {record.currency} has been {record.verdict} under version "
                f"{version}, with {outside} of the last {record.forecasts} moves outside it. "
                f"Its figures may be too {effect}."
            )


def _about_lines(book: Book, plan: Schedule, as_of: date, base: str) -> Iterator[str]:
    overdue = _count_overdue(book, as_of)
    if overdue:
        lines = "1 line was" if overdue == 1 else f"{overdue:,} lines were"
        yield f"{lines} due before {as_of}. An overdue line stays open up to the horizon."
    if plan.cut_short:
        yield (
            f"Some lines fall due after {plan.until}. Their risk is counted only up to then, "
            f"as {LONGEST_HORIZON} fixings are the longest horizon."
        )
    if (plan.positions(base).index >= ROUGH_HORIZON).any():
        yield f"Figures for {ROUGH_HORIZON} fixings or more are only a rough guide."


def _about_pegs(rates: pd.DataFrame, held: list[str], base: str) -> Iterator[str]:
    recent = rates.tail(PEG_FIXINGS).assign(**{base: 1.0})
    anchors = [code for code in dict.fromkeys([base, "USD", "EUR"]) if code in recent]
    for code in held:
        ranges = {a: np.log(recent[code] / recent[a]).std() for a in anchors if a != code}
        anchor = next((a for a in ranges if ranges[a] < PEG_RANGE), None)
        if anchor:
            yield f"{code} moves as if pegged to {anchor}. Its figure assumes that the peg holds."


def open_positions(plan: Schedule, base: str) -> pd.DataFrame:
    positions = plan.positions(base)
    if not positions.to_numpy().any():
        raise FxError("The book has no open position in a foreign currency, so it has no risk.")
    return positions


def look_back(
    market: Market,
    plan: Schedule,
    days: pd.DatetimeIndex,
    show: Show,
    trainer: "Trainer",
    years_per_fit: int = 1,
) -> tuple["BookRecord", pd.DataFrame]:
    """The walk-forward record of a book's foreign part, and the forecasts behind it."""
    from fx_assets.model.backtest import forecasts_on
    from fx_assets.portfolio.book_backtest import record

    positions = open_positions(plan, market.base)
    held, quoted = list(positions.columns), market.quoted
    _require_forecasts(held, quoted, set(quoted.loc[days].dropna(axis=1, how="all")))
    # The built-in model looks at each currency alone. A user's may need all the others.
    targets = quoted[held] if trainer.is_builtin else quoted
    made = forecasts_on(
        market.rates, days, market.no_fixings, show, targets, years_per_fit, trainer
    )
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
