"""Daily returns, and the running sizes of them that features, scores and drift are built on."""

from collections.abc import Collection
from datetime import date
from functools import cache

import numpy as np
import numpy.typing as npt
import pandas as pd

from fx_assets import calendar

Floats = npt.NDArray[np.float64]
Mask = npt.NDArray[np.bool_]
Days = Collection[date]

WARM_UP_RETURNS = 60
# A week of held days leaves volatility much as it was; ISK's nine years away do not.
LONGEST_SHORT_GAP = 5
# In percent. About one step of the ECB's last digit, and what keeps a hard peg's ratios finite.
SIZE_FLOOR = 0.005
# In percent. HKD against USD and DKK against EUR are mostly below it, floating currencies never.
PEG_SIZE = 0.02
RISKMETRICS_DECAY = 0.94


def wide(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of `as_of, currency, rate` as a row for each fixing and a column for each currency."""
    return rows.pivot(index="as_of", columns="currency", values="rate")


def joined(rates: pd.DataFrame, extra: pd.DataFrame) -> pd.DataFrame:
    """With the extra currencies, on the ECB's days. A former currency of the ECB may be in both."""
    if extra.columns.empty:
        return rates
    return rates.combine_first(extra.reindex(rates.index))


def long(rates: pd.DataFrame) -> pd.DataFrame:
    """The reverse of `wide`, oldest first."""
    values = rates.to_numpy(dtype=float)
    row, column = np.nonzero(np.isfinite(values))
    codes = rates.columns.to_numpy(dtype=object)
    return pd.DataFrame(
        {"as_of": rates.index[row], "currency": codes[column], "rate": values[row, column]}
    )


def next_fixing(day: date, no_fixings: Days) -> date:
    """The first day after this one that has a fixing, or is expected to."""
    day = calendar.next_open(day)
    while day in no_fixings:
        day = calendar.next_open(day)
    return day


@cache
def _open_days(year: int) -> npt.NDArray[np.datetime64]:
    days = calendar.open_days(date(year, 1, 1), date(year, 12, 31))
    return np.array(days, dtype="datetime64[ns]")


def _timeline(rates: pd.DataFrame, no_fixings: Days) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    """Every open day in the stored range, and the open day that follows each."""
    stored = pd.DatetimeIndex(rates.index).as_unit("ns")
    if stored.empty:
        return stored, stored
    years = range(stored[0].year, stored[-1].year + 2)
    opened = pd.DatetimeIndex(np.concatenate([_open_days(year) for year in years]))
    opened = opened[~opened.isin(pd.DatetimeIndex(list(no_fixings)))]
    days = stored.union(opened[(opened >= stored[0]) & (opened <= stored[-1])])
    return pd.DatetimeIndex(days), opened[opened.searchsorted(days, side="right")]


def _warmed_up(quoted: Mask, has_return: Mask) -> Mask:
    row = np.arange(len(quoted))[:, None]
    absent_for = row - np.maximum.accumulate(np.where(quoted, row, 0), axis=0)
    seen = has_return.cumsum(axis=0)
    forgotten = np.maximum.accumulate(np.where(absent_for > LONGEST_SHORT_GAP, seen, 0), axis=0)
    ready: Mask = quoted & (seen - forgotten >= WARM_UP_RETURNS)
    return ready


def ewma(values: Floats, half_life: float) -> Floats:
    """Down each column. Weights fade during a gap too, so a long one leaves nothing behind."""
    return pd.DataFrame(values).ewm(halflife=half_life).mean().to_numpy()


class Returns:
    """Arrays of open days by currencies. Only `next` looks past the day of its row."""

    def __init__(self, rates: pd.DataFrame, no_fixings: Days = ()) -> None:
        self.days, self.target_days = _timeline(rates, no_fixings)
        self.currencies = rates.columns
        self.rates: Floats = rates.reindex(self.days).to_numpy(dtype=float)
        self.pct: Floats = 100 * np.diff(np.log(self.rates), axis=0, prepend=np.nan)
        self.next: Floats = np.full_like(self.pct, np.nan)
        self.next[:-1] = self.pct[1:]
        self.ready = _warmed_up(np.isfinite(self.rates), np.isfinite(self.pct))
        self._sizes: dict[float, Floats] = {}

    def size(self, half_life: float) -> Floats:
        """The running mean of absolute returns."""
        if half_life not in self._sizes:
            self._sizes[half_life] = np.maximum(ewma(np.abs(self.pct), half_life), SIZE_FLOOR)
        return self._sizes[half_life]

    def rms(self, half_life: float) -> Floats:
        return np.maximum(np.sqrt(ewma(self.pct**2, half_life)), SIZE_FLOOR)

    def riskmetrics(self) -> Floats:
        return self.rms(np.log(0.5) / np.log(RISKMETRICS_DECAY))

    def floating(self) -> Mask:
        """Warmed up and not pegged to the base."""
        return self.ready & (self.size(21) >= PEG_SIZE)

    def market(self, values: Floats) -> Floats:
        """Each day's median over the floating currencies; 0 on a day with none."""
        counted = self.floating() & np.isfinite(values)
        count = counted.sum(axis=1)
        some = np.flatnonzero(count)
        ordered = np.sort(np.where(counted, values, np.inf), axis=1)
        median = np.zeros(len(count))
        median[some] = (ordered[some, (count[some] - 1) // 2] + ordered[some, count[some] // 2]) / 2
        return median
