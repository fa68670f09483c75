"""Drift: what the production model's errors and inputs say about it. Needs no scikit-learn."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from fx_assets.model.policy import Situation
from fx_assets.model.returns import Days, Floats, Mask, Returns
from fx_assets.model.scores import daily_losses, outcomes
from fx_assets.model_rules import DEFAULT_RULES, Rules

TOO_NARROW = "bands too narrow"
TOO_WIDE = "bands too wide"
LOSING = "losing to RiskMetrics"
SHIFTED = "inputs shifted"
# Together under 0.3 false alarms a year on stationary markets: see benchmarks/loop.py.
THRESHOLDS = {TOO_NARROW: 3.0, TOO_WIDE: 1.75, LOSING: 0.25, SHIFTED: 0.4}
# A sound 5-95% band misses 10% of moves; only a share outside these adds up to an alarm.
MOST_OUTSIDE, FEWEST_OUTSIDE = 0.15, 0.07
TOLERATED_LOSS_RATIO = 1.02
SHIFT_OVER = 0.2
# The thresholds suit about 30 currencies; with under 10, one miss alone exceeds the expected share.
FEWEST_CURRENCIES = 10
# Both at once catch CHF in 2015 and GBP in 2016, and leave out a peg's large but harmless sigmas.
SHOCK_SIGMAS, SHOCK_PCT = 5.0, 3.0


@dataclass(frozen=True)
class Alarm:
    day: date
    signal: str


@dataclass(frozen=True)
class Shock:
    """One currency's move far outside its band. It is told to the user and retrains nothing."""

    day: date
    currency: str
    # The log return, in percent. The message has the plain change of the rate.
    move_pct: float
    sigma: float

    def __str__(self) -> str:
        sigmas = abs(self.move_pct) / self.sigma
        change = 100 * np.expm1(self.move_pct / 100)
        return f"{self.currency} {change:+,.1f}% on {self.day} ({sigmas:.0f} sigma)"


@dataclass(frozen=True, eq=False)
class Drift:
    signals: pd.DataFrame
    # Shaped like `signals`: true from an alarm until its signal has calmed down.
    unsettled: pd.DataFrame
    alarms: tuple[Alarm, ...]
    shocks: tuple[Shock, ...]
    thresholds: dict[str, float]

    @property
    def levels(self) -> dict[str, float]:
        newest = self.signals.to_numpy()[-1] if len(self.signals) else np.zeros(len(THRESHOLDS))
        return dict(zip(THRESHOLDS, newest.tolist(), strict=True))

    @property
    def lasting(self) -> tuple[str, ...]:
        """The signals that have alarmed and not calmed down since."""
        return tuple(s for s in THRESHOLDS if self.unsettled[s].to_numpy()[-1:].any())

    def until(self, day: date) -> "Drift":
        """What `watch` would have said on that day."""
        rows = self.signals.index.searchsorted(pd.Timestamp(day), side="right")
        return Drift(
            self.signals.iloc[:rows],
            self.unsettled.iloc[:rows],
            tuple(alarm for alarm in self.alarms if alarm.day <= day),
            tuple(shock for shock in self.shocks if shock.day <= day),
            self.thresholds,
        )


def _cusum(steps: Floats, threshold: float) -> tuple[Floats, Mask, Mask]:
    """Each day's level, whether it alarmed, and whether the last alarm still stands."""
    levels, unsettled = np.zeros(len(steps)), np.zeros(len(steps), dtype=bool)
    level = owed = 0.0
    for day, step in enumerate(steps.tolist()):
        levels[day] = level = max(0.0, level + step)
        if level > threshold:
            level, owed = 0.0, threshold
        elif owed > 0:
            # The drift lasts until good days have lowered the sum by as much as the threshold.
            owed = min(threshold, owed + step)
        unsettled[day] = owed > 0
    return levels, levels > threshold, unsettled


def _input_shift(returns: Returns, tolerance: float) -> tuple[Floats, Mask, Mask]:
    """As `_cusum`, for the market's volatility this month against this year."""
    shift = np.abs(returns.market(np.log(returns.size(21) / returns.size(250))))
    shift[returns.floating().sum(axis=1) < FEWEST_CURRENCIES] = np.nan
    high, low = shift > tolerance * THRESHOLDS[SHIFTED], shift < tolerance * SHIFT_OVER
    state = np.select([high, low], [1.0, 0.0], np.nan)
    unsettled = pd.Series(state).ffill().to_numpy() == 1
    began = np.diff(unsettled.astype(int), prepend=0) == 1
    levels = np.asarray(pd.Series(shift).ffill().fillna(0), dtype=np.float64)
    return levels, began, unsettled


def _error_steps(scored: pd.DataFrame, days: pd.DatetimeIndex) -> dict[str, Floats]:
    scored = scored[scored["floating"]]
    missed = ((scored["move"] < scored["q05"]) | (scored["move"] > scored["q95"])).groupby(
        scored["day"]
    )
    losses = daily_losses(scored)
    steps = {
        TOO_NARROW: missed.mean() - MOST_OUTSIDE,
        TOO_WIDE: FEWEST_OUTSIDE - missed.mean(),
        LOSING: losses["loss"] - TOLERATED_LOSS_RATIO * losses["riskmetrics_loss"],
    }
    enough = missed.size() >= FEWEST_CURRENCIES
    return {
        signal: step[enough].reindex(days, fill_value=0.0).to_numpy(dtype=float)
        for signal, step in steps.items()
    }


def shocks(scored: pd.DataFrame) -> tuple[Shock, ...]:
    """Among rows of `day, currency, move, sigma`, oldest first."""
    size = scored["move"].abs()
    found = scored[(size > SHOCK_SIGMAS * scored["sigma"]) & (size >= SHOCK_PCT)]
    return tuple(
        Shock(row["day"].date(), row["currency"], row["move"], row["sigma"])
        for row in found.sort_values(["day", "currency"]).to_dict("records")
    )


def watch(
    rates: pd.DataFrame,
    forecasts: pd.DataFrame,
    since: date,
    no_fixings: Days = (),
    rules: Rules = DEFAULT_RULES,
) -> Drift:
    """The signals for each fixing from `since`, the day the champion took over.

    A champion answers only for its own errors, so those signals start at zero. A shift of the
    inputs is the market's: one that began earlier raises no second alarm, but it still lasts.
    """
    returns, start = Returns(rates, no_fixings), pd.Timestamp(since)
    shown = (returns.days >= start) & returns.days.isin(rates.index)
    days = returns.days[shown].rename("day")
    if forecasts.empty:
        forecasts = forecasts.reindex(
            columns=["as_of", "currency", "sigma", "q01", "q05", "q95", "q99"]
        )
    scored = outcomes(returns, forecasts[pd.DatetimeIndex(forecasts["as_of"]) >= start])
    thresholds = {signal: rules.drift_tolerance * level for signal, level in THRESHOLDS.items()}
    tracks = {
        signal: _cusum(steps, thresholds[signal])
        for signal, steps in _error_steps(scored, days).items()
    }
    shift, began, shifted = _input_shift(returns, rules.drift_tolerance)
    tracks[SHIFTED] = shift[shown], began[shown] & (days > start), shifted[shown]
    alarms = [Alarm(day.date(), name) for name, track in tracks.items() for day in days[track[1]]]
    return Drift(
        signals=pd.DataFrame({name: track[0] for name, track in tracks.items()}, index=days),
        unsettled=pd.DataFrame({name: track[2] for name, track in tracks.items()}, index=days),
        alarms=tuple(sorted(alarms, key=lambda alarm: alarm.day)),
        shocks=shocks(scored),
        thresholds=thresholds,
    )


def situation(rates: pd.DataFrame, drift: Drift | None, last_attempt: date | None) -> Situation:
    """What `retraining_due` needs to know. No drift report means that there is no champion."""
    alarms = drift.alarms if drift else ()
    unanswered = [alarm for alarm in alarms if not last_attempt or alarm.day > last_attempt]
    since_attempt = int((rates.index > pd.Timestamp(last_attempt)).sum()) if last_attempt else 0
    return Situation(
        as_of=rates.index[-1].date() if len(rates) else None,
        fixings=len(rates),
        has_champion=drift is not None,
        last_attempt=last_attempt,
        fixings_since_attempt=since_attempt,
        alarm_day=unanswered[-1].day if unanswered else None,
        alarm_signal=unanswered[-1].signal if unanswered else None,
        lasting_signal=next(iter(drift.lasting), None) if drift else None,
    )
