"""What the product asks of a model, and how it calls and checks one that MLflow has loaded."""

from collections.abc import Callable, Set
from dataclasses import dataclass
from datetime import date
from typing import Any, Protocol

import numpy as np
import pandas as pd

from fx_assets.errors import FxError
from fx_assets.model.returns import Days, Floats, Mask, Returns, long
from fx_assets.model.scores import NORMAL_QUANTILES, QUANTILES
from fx_assets.user_code import describe

NUMBERS = ["sigma", *QUANTILES]
# The parameters of a signature. With the first, one call forecasts every fixing from that day on.
SINCE, NO_FIXINGS = "since", "no_fixings"
# Only the quantiles are scored, but a shock is told in sigmas. No tails put them this far apart.
SIGMA_MISMATCH = 4


class UnusableModelError(FxError):
    """MLflow answers, but the model cannot forecast."""


class LostModelError(UnusableModelError):
    """A version that has been deleted, or whose files are missing or damaged."""


class Forecaster(Protocol):
    @property
    def trained_to(self) -> date: ...

    def forecast(self, rates: pd.DataFrame, since: date, no_fixings: Days = ()) -> pd.DataFrame:
        """Bands for the fixing after each one from `since` on, for every warmed-up currency."""


def due(returns: Returns, since: date) -> Mask:
    """The days and currencies that get a forecast."""
    wanted: Mask = returns.ready & (returns.days >= pd.Timestamp(since))[:, None]
    return wanted


def band_table(returns: Returns, wanted: Mask, sigma: Floats, bands: Floats) -> pd.DataFrame:
    """Rows of fx_forecasts, from numbers in the order of `np.nonzero(wanted)`."""
    row, column = np.nonzero(wanted)
    as_rates = returns.rates[wanted][:, None] * np.exp(bands / 100)
    return pd.DataFrame(
        {
            "as_of": returns.days[row],
            "target_day": returns.target_days[row],
            "currency": returns.currencies[column].astype(object),
            "sigma": sigma,
            **{name: bands[:, i] for i, name in enumerate(QUANTILES)},
            **{f"rate_{name}": as_rates[:, i] for i, name in enumerate(QUANTILES)},
        }
    )


@dataclass(frozen=True, eq=False)
class PyfuncModel:
    """A model that is known only by its signature, and runs its own code."""

    name: str
    trained_to: date
    predict: Callable[[pd.DataFrame, dict[str, Any]], object]
    parameters: Set[str]
    # Any other model is never given a later day, and must have a row for every currency.
    is_builtin: bool
    # Whether a currency with a faulty row goes without bands, instead of failing all of them.
    may_leave_out: bool = False
    # What the user can do about a fault.
    remedy: str = ""

    def forecast(self, rates: pd.DataFrame, since: date, no_fixings: Days = ()) -> pd.DataFrame:
        returns = Returns(rates, no_fixings)
        wanted = due(returns, since)
        row, column = np.nonzero(wanted)
        keys = pd.MultiIndex.from_arrays([returns.days[row], returns.currencies[column]])
        if keys.empty:
            return band_table(returns, wanted, np.empty(0), np.empty((0, len(QUANTILES))))
        rows, days = long(rates), returns.days[np.unique(row)]
        params: dict[str, Any] = {NO_FIXINGS: sorted(map(str, no_fixings))}
        if self.is_builtin and SINCE in self.parameters:
            answer = self._call(rows, params | {SINCE: str(since)}, ["as_of", "currency"])
            numbers = self._checked(answer, keys)
        else:
            numbers = pd.concat(self._one_day(rows, params, day, keys) for day in days)
        wanted[wanted] = keys.isin(numbers.index)
        found = numbers.to_numpy()
        return band_table(returns, wanted, found[:, 0], found[:, 1:])

    def _one_day(
        self, rows: pd.DataFrame, params: dict[str, Any], day: pd.Timestamp, keys: pd.MultiIndex
    ) -> pd.DataFrame:
        known = rows.iloc[: rows["as_of"].searchsorted(day, side="right")].copy()
        answer = self._call(known, params, ["currency"]).assign(as_of=day)
        return self._checked(answer, keys[keys.get_level_values(0) == day])

    def _call(self, rows: pd.DataFrame, params: dict[str, Any], keys: list[str]) -> pd.DataFrame:
        day = rows["as_of"].iloc[-1]
        try:
            answer = self.predict(rows, {k: v for k, v in params.items() if k in self.parameters})
        except (Exception, SystemExit) as error:
            raise self._fault(day, f"it raised {describe(error)}") from None
        if not isinstance(answer, pd.DataFrame):
            raise self._fault(day, f"it returned a {type(answer).__name__}, not a pandas frame")
        for name in [*keys, *NUMBERS]:
            if list(answer.columns).count(name) != 1:
                raise self._fault(day, f"its output needs one column {name}")
        return answer[[*keys, *NUMBERS]].astype({"currency": str})

    def _checked(self, answer: pd.DataFrame, keys: pd.MultiIndex) -> pd.DataFrame:
        """The numbers for these days and currencies, in their order. Other rows are ignored."""
        rows = answer.set_index(["as_of", "currency"])
        rows = rows[rows.index.isin(keys)]
        repeated, given = rows.index[rows.index.duplicated()], keys.isin(rows.index)
        rows = rows[~rows.index.duplicated()].reindex(keys[given])
        rows = rows.assign(**{name: pd.to_numeric(rows[name], errors="coerce") for name in NUMBERS})
        rows = rows.astype(float)
        sigma, bands = rows["sigma"].to_numpy(), rows[list(QUANTILES)].to_numpy()
        with np.errstate(all="ignore"):
            finite = np.isfinite(np.exp(rows.abs().to_numpy() / 100)).all(axis=1)
            faults = {
                "it has more than one row": repeated,
                "it has no row": keys[:0] if self.is_builtin else keys[~given],
                "a value is not a finite number": rows.index[~finite],
                "sigma is not above zero": rows.index[sigma <= 0],
                "the quantiles are out of order": rows.index[np.diff(bands).min(axis=1) < 0],
            }
        for what, faulty in faults.items():
            if len(faulty) and not self.may_leave_out:
                day = faulty[0][0]
                codes = sorted({code for as_of, code in faulty if as_of == day})
                raise self._fault(day, f"{what} for {', '.join(codes)}")
            rows = rows[~rows.index.isin(faulty)]
        implied = (rows["q99"] - rows["q01"]) / np.ptp(NORMAL_QUANTILES)
        ratio = (implied / rows["sigma"]).median()
        if ratio < 1 / SIGMA_MISMATCH or ratio > SIGMA_MISMATCH:
            last = keys.get_level_values(0).max()
            raise self._fault(last, "sigma does not fit the bands; all are in percent")
        return rows

    def _fault(self, day: pd.Timestamp, what: str) -> UnusableModelError:
        text = f"{self.name} cannot forecast from {day.date()}: {what}. {self.remedy}"
        return UnusableModelError(text.strip())
