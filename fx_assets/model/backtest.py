"""The walk-forward backtest: each year is forecast by a model fitted on the years before it."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date

import pandas as pd
from threadpoolctl import threadpool_limits

from fx_assets.errors import FxError, UsageError
from fx_assets.model.policy import TRAINING_FIXINGS
from fx_assets.model.returns import Days, Returns, next_fixing
from fx_assets.model.scores import outcomes, summary
from fx_assets.model.trainer import BUILTIN_TRAINER, Trainer
from fx_assets.progress import Show, unshown

# A fit spends its time outside Python's lock, so threads are enough. A user's may not bear them.
YEARS_AT_ONCE = 3


@dataclass(frozen=True, eq=False)
class Backtest:
    # `model_version` is the year that the row's model was fitted for.
    forecasts: pd.DataFrame
    scores: dict[str, float]


def fixings_between(rates: pd.DataFrame, first: date, last: date) -> pd.DatetimeIndex:
    """The stored fixings of a range that a user asked for; never none."""
    if first > last:
        raise UsageError(f"The range ends on {last}, before it starts on {first}.")
    stored = pd.DatetimeIndex(rates.index)
    days = stored[(stored.date >= first) & (stored.date <= last)]
    if days.empty:
        raise FxError(f"No fixing is stored from {first} to {last}.")
    return days


def _walk_forward(
    rates: pd.DataFrame,
    targets: pd.DataFrame,
    first: date,
    last: date,
    no_fixings: Days,
    show: Show,
    trainer: Trainer,
    years_per_fit: int = 1,
) -> pd.DataFrame:
    """Forecasts for the target days from `first` to `last`."""
    if (known := len(_before(rates, first.year))) < TRAINING_FIXINGS:
        raise FxError(
            f"A backtest of {first.year} needs {TRAINING_FIXINGS:,} fixings before that year, "
            f"and there are {known:,}: start later."
        )
    years = range(first.year, last.year + 1, years_per_fit)
    spans = [
        (max(date(year, 1, 1), first), min(date(year + years_per_fit - 1, 12, 31), last))
        for year in years
    ]
    pool = ThreadPoolExecutor(YEARS_AT_ONCE if trainer.is_builtin else 1)
    # Each fit changes these two settings of the whole process, and may restore another fit's.
    with threadpool_limits(1), warnings.catch_warnings():
        try:
            pending = [
                pool.submit(_one_fit, trainer, rates, targets, span, no_fixings) for span in spans
            ]
            made: list[pd.DataFrame] = []
            for year, forecasts in zip(years, pending, strict=True):
                show(f"Fitting the model for {year}", len(made) / len(years))
                made.append(forecasts.result())
        finally:
            pool.shutdown(cancel_futures=True)
    return pd.concat(made, ignore_index=True)


def _before(rates: pd.DataFrame, year: int) -> pd.DataFrame:
    return rates[rates.index < pd.Timestamp(year, 1, 1)]


def _one_fit(
    trainer: Trainer,
    rates: pd.DataFrame,
    targets: pd.DataFrame,
    span: tuple[date, date],
    no_fixings: Days,
) -> pd.DataFrame:
    start, end = span
    model = trainer.fit(_before(rates, start.year), no_fixings)
    eve = rates.index[rates.index < pd.Timestamp(start)][-1].date()
    made = model.forecast(targets[targets.index <= pd.Timestamp(end)], eve, no_fixings)
    wanted = made["target_day"].between(pd.Timestamp(start), pd.Timestamp(end))
    return made[wanted].assign(model_version=start.year)


def forecasts_on(
    rates: pd.DataFrame,
    days: pd.DatetimeIndex,
    no_fixings: Days = (),
    show: Show = unshown,
    targets: pd.DataFrame | None = None,
    years_per_fit: int = 1,
    trainer: Trainer = BUILTIN_TRAINER,
) -> pd.DataFrame:
    """The forecasts that would have been made on these consecutive fixings.

    The models are fitted on `rates`. They forecast those too, or else the rates in `targets`.
    """
    first, last = (next_fixing(day.date(), no_fixings) for day in (days[0], days[-1]))
    targets = rates if targets is None else targets
    return _walk_forward(rates, targets, first, last, no_fixings, show, trainer, years_per_fit)


def backtest(
    rates: pd.DataFrame,
    first: date,
    last: date,
    no_fixings: Days = (),
    show: Show = unshown,
    trainer: Trainer = BUILTIN_TRAINER,
) -> Backtest:
    """Forecasts for the target days from `first` to `last`, and their scores."""
    days = fixings_between(rates, first, last)
    start = max(first, date(days[0].year, 1, 1))
    forecasts = _walk_forward(rates, rates, start, days[-1].date(), no_fixings, show, trainer)
    scored = outcomes(Returns(rates, no_fixings), forecasts)
    if scored.empty:
        raise FxError(f"No currency has enough consecutive fixings to score {first} to {last}.")
    return Backtest(forecasts, summary(scored))
