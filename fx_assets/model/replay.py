"""The retraining loop run over history, a fixing at a time, without a registry."""

from dataclasses import dataclass
from datetime import date

import pandas as pd

from fx_assets.errors import FxError
from fx_assets.model.backtest import fixings_between
from fx_assets.model.drift import Alarm, Drift, Shock, situation, watch
from fx_assets.model.forecaster import Forecaster
from fx_assets.model.policy import FIXINGS_NEEDED, retraining_due
from fx_assets.model.promotion import fit_before_holdout, judge
from fx_assets.model.returns import Days, Returns
from fx_assets.model.scores import daily_losses, gain_pct, outcomes
from fx_assets.model.trainer import BUILTIN_TRAINER, Trainer
from fx_assets.model_rules import DEFAULT_RULES, Rules
from fx_assets.progress import Show, unshown


@dataclass(frozen=True)
class ReplayedAttempt:
    as_of: date
    trigger: str
    promoted: bool
    reason: str
    scores: dict[str, float]


@dataclass(frozen=True, eq=False)
class Replay:
    trainer: str
    alarms: tuple[Alarm, ...]
    shocks: tuple[Shock, ...]
    attempts: tuple[ReplayedAttempt, ...]
    # By day: `loop`, `never_retrained` (the first champion, kept for good) and `riskmetrics`.
    losses: pd.DataFrame

    @property
    def gain_pct(self) -> float:
        """How much lower the loop's band loss was than that of never retraining."""
        return gain_pct(self.losses["loop"], self.losses["never_retrained"])

    @property
    def skill_pct(self) -> float:
        return gain_pct(self.losses["loop"], self.losses["riskmetrics"])


@dataclass(frozen=True, eq=False)
class _Reign:
    """A champion's record if it were never replaced. Nothing in it looks ahead of its own day."""

    since: date
    model: Forecaster
    drift: Drift
    losses: pd.DataFrame


def _reign(
    rates: pd.DataFrame, model: Forecaster, since: date, no_fixings: Days, rules: Rules
) -> _Reign:
    forecasts = model.forecast(rates, since, no_fixings)
    losses = daily_losses(outcomes(Returns(rates, no_fixings), forecasts))
    return _Reign(since, model, watch(rates, forecasts, since, no_fixings, rules), losses)


def replay(
    rates: pd.DataFrame,
    first: date,
    last: date,
    no_fixings: Days = (),
    show: Show = unshown,
    trainer: Trainer = BUILTIN_TRAINER,
    rules: Rules = DEFAULT_RULES,
) -> Replay:
    """What would have happened in a home that began without a model on `first`."""
    days = fixings_between(rates, first, last)
    rates = rates[rates.index <= days[-1]]
    reigns: list[_Reign] = []
    attempts: list[ReplayedAttempt] = []
    for count, day in enumerate(days.date, start=len(rates) - len(days) + 1):
        show(f"Replaying {day}", 1 - (len(rates) - count + 1) / len(days))
        known = rates.iloc[:count]
        drift = reigns[-1].drift.until(day) if reigns else None
        last_attempt = attempts[-1].as_of if attempts else None
        due = retraining_due(situation(known, drift, last_attempt), rules)
        if due.trigger is None:
            continue
        challenger = fit_before_holdout(known, no_fixings, trainer)
        verdict = judge(known, challenger, reigns[-1].model if reigns else None, no_fixings, rules)
        attempts.append(
            ReplayedAttempt(day, due.trigger, verdict.promoted, verdict.reason, verdict.scores)
        )
        if verdict.promoted:
            reigns.append(_reign(rates, challenger, day, no_fixings, rules))
    if not reigns or reigns[0].losses.empty:
        raise FxError(
            f"No model would have been in production before {days[-1].date()}: the first needs "
            f"{FIXINGS_NEEDED:,} fixings and must pass the gate, so choose a later end."
        )
    ends = [reign.since for reign in reigns[1:]] + [days[-1].date()]
    served = list(zip(reigns, ends, strict=True))
    drifts = [reign.drift.until(end) for reign, end in served]
    never = reigns[0].losses
    loop = pd.concat([r.losses["loss"][r.losses.index <= pd.Timestamp(end)] for r, end in served])
    return Replay(
        trainer=trainer.name,
        alarms=tuple(alarm for drift in drifts for alarm in drift.alarms),
        shocks=tuple(shock for drift in drifts for shock in drift.shocks),
        attempts=tuple(attempts),
        losses=pd.DataFrame(
            {
                "loop": loop,
                "never_retrained": never["loss"],
                "riskmetrics": never["riskmetrics_loss"],
            }
        ),
    )
