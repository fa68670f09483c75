"""The walk-forward backtest: each year is forecast by a model fitted on the years before it."""

from dataclasses import dataclass
from datetime import date

import pandas as pd

from fx_assets.errors import FxError, UsageError
from fx_assets.model.estimator import fit
from fx_assets.model.policy import TRAINING_FIXINGS
from fx_assets.model.returns import Returns
from fx_assets.model.scores import outcomes, summary
from fx_assets.progress import Show, unshown
from fx_assets.rates import calendar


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


def _walk_forward(rates: pd.DataFrame, first: date, last: date, show: Show) -> pd.DataFrame:
    """Forecasts for the target days from `first` to `last`."""
    years: list[pd.DataFrame] = []
    for year in range(first.year, last.year + 1):
        earlier = rates[rates.index < pd.Timestamp(year, 1, 1)]
        if len(earlier) < TRAINING_FIXINGS:
            raise FxError(
                f"A backtest of {year} needs {TRAINING_FIXINGS:,} fixings before that year, "
                f"and there are {len(earlier):,}: start later."
            )
        show(f"Fitting the model for {year}", len(years) / (last.year - first.year + 1))
        model = fit(earlier)
        start, end = max(date(year, 1, 1), first), min(date(year, 12, 31), last)
        made = model.forecast(rates[rates.index <= pd.Timestamp(end)], model.trained_to)
        wanted = made["target_day"].between(pd.Timestamp(start), pd.Timestamp(end))
        years.append(made[wanted].assign(model_version=year))
    return pd.concat(years, ignore_index=True)


def forecasts_on(rates: pd.DataFrame, days: pd.DatetimeIndex, show: Show = unshown) -> pd.DataFrame:
    """The forecasts that would have been made on these consecutive fixings."""
    first, last = (calendar.next_open(day.date()) for day in (days[0], days[-1]))
    return _walk_forward(rates, first, last, show)


def backtest(rates: pd.DataFrame, first: date, last: date, show: Show = unshown) -> Backtest:
    """Forecasts for the target days from `first` to `last`, and their scores."""
    days = fixings_between(rates, first, last)
    start = max(first, date(days[0].year, 1, 1))
    forecasts = _walk_forward(rates, start, days[-1].date(), show)
    scored = outcomes(Returns(rates), forecasts)
    if scored.empty:
        raise FxError(f"No currency has enough consecutive fixings to score {first} to {last}.")
    return Backtest(forecasts, summary(scored))
