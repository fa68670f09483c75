"""The gate: a challenger replaces the champion only by winning on days that neither has seen."""

from dataclasses import dataclass

import pandas as pd

from fx_assets.errors import FxError
from fx_assets.model.forecaster import Forecaster
from fx_assets.model.policy import FIXINGS_NEEDED, HOLDOUT_FIXINGS, too_little_history
from fx_assets.model.returns import Days, Returns
from fx_assets.model.scores import daily_losses, diebold_mariano, gain_pct, outcomes
from fx_assets.model.trainer import BUILTIN_TRAINER, Trainer
from fx_assets.model_rules import DEFAULT_RULES, Rules

# One-sided 10%. Without it, a model that is no better would win half of the time.
DM_NEEDED = 1.28
# Fewer than this and the 1% tails have hardly been put to the test.
FEWEST_HOLDOUT_DAYS = HOLDOUT_FIXINGS // 2

# The challenger's and the champion's. A replay has none, because it registers nothing.
Versions = tuple[int | None, int | None]


@dataclass(frozen=True, eq=False)
class Verdict:
    promoted: bool
    reason: str
    # Empty if there were too few days to judge on.
    scores: dict[str, float]
    # By holdout day: `challenger`, `riskmetrics`, and `champion` if there is one.
    losses: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Holdout:
    # The challenger's, up to the one from the newest fixing.
    forecasts: pd.DataFrame
    # As in a verdict.
    losses: pd.DataFrame


def fit_before_holdout(
    rates: pd.DataFrame, no_fixings: Days = (), trainer: Trainer = BUILTIN_TRAINER
) -> Forecaster:
    """A model fitted on everything before the holdout."""
    if len(rates) < FIXINGS_NEEDED:
        raise FxError(too_little_history(len(rates)))
    return trainer.fit(rates.iloc[:-HOLDOUT_FIXINGS], no_fixings)


def holdout(
    rates: pd.DataFrame, challenger: Forecaster, champion: Forecaster | None, no_fixings: Days = ()
) -> Holdout:
    """Score both on the newest fixings, less any that either was trained on."""
    models = {"challenger": challenger} | ({"champion": champion} if champion else {})
    since = max(model.trained_to for model in models.values())
    if len(rates) > HOLDOUT_FIXINGS:
        since = max(since, rates.index[-HOLDOUT_FIXINGS - 1].date())
    # Even with no day to score, the forecast from the newest fixing shows whether a model works.
    since = min([since, *pd.DatetimeIndex(rates.index[-1:]).date])
    made = {name: model.forecast(rates, since, no_fixings) for name, model in models.items()}
    # Two versions may differ on when a currency has warmed up, and only what both forecast counts.
    keys = ["as_of", "currency"]
    shared = made["challenger"][keys].merge(made.get("champion", made["challenger"])[keys])
    returns = Returns(rates, no_fixings)
    daily = {name: daily_losses(outcomes(returns, shared.merge(made[name]))) for name in made}
    losses = pd.DataFrame({name: frame["loss"] for name, frame in daily.items()})
    losses["riskmetrics"] = daily["challenger"]["riskmetrics_loss"]
    return Holdout(made["challenger"], losses)


def judge(
    rates: pd.DataFrame,
    challenger: Forecaster,
    champion: Forecaster | None,
    no_fixings: Days = (),
    rules: Rules = DEFAULT_RULES,
) -> Verdict:
    return decide(holdout(rates, challenger, champion, no_fixings).losses, rules=rules)


def decide(
    losses: pd.DataFrame, versions: Versions = (None, None), rules: Rules = DEFAULT_RULES
) -> Verdict:
    """The verdict on daily holdout losses."""
    days, first = len(losses), "champion" not in losses
    our_name = f"version {versions[0]}" if versions[0] else "the challenger"
    rival_name = f"version {versions[1]}" if versions[1] else "the champion"
    rival_name = "RiskMetrics" if first else rival_name
    if days < FEWEST_HOLDOUT_DAYS:
        reason = (
            f"Only {days} fixings can be scored that neither {our_name} nor {rival_name} was "
            f"trained on, and a verdict needs {FEWEST_HOLDOUT_DAYS}."
        )
        return Verdict(False, reason, {}, losses)
    ours, rival = losses["challenger"], losses["riskmetrics" if first else "champion"]
    gain, dm = gain_pct(ours, rival), diebold_mariano(ours, rival)
    scores = {f"{name}_loss": float(losses[name].mean()) for name in losses} | {
        "gain_pct": gain,
        "dm": dm,
        "skill_pct": gain_pct(ours, losses["riskmetrics"]),
        "holdout_days": days,
    }
    if first:
        promoted = dm >= -DM_NEEDED
        rule = f"A first model needs only a DM of at least {-DM_NEEDED}"
    else:
        margin = rules.promotion_margin
        promoted = dm > DM_NEEDED and gain > margin
        rule = f"A win needs a loss over {margin:g}% lower and a DM over {DM_NEEDED}"
    reason = (
        f"On {days} unseen fixings, {losses.index[0]:%Y-%m-%d} to {losses.index[-1]:%Y-%m-%d}, "
        f"the band loss of {our_name} was {abs(gain):.2f}% {'below' if gain >= 0 else 'above'} "
        f"that of {rival_name}. DM, its lead in standard errors (Diebold-Mariano), was {dm:.2f}. "
        f"{rule}."
    )
    return Verdict(promoted, reason, scores, losses)


def rounded(scores: dict[str, float]) -> dict[str, float]:
    """For people: losses are near 0.1 and differ in the third digit, the others are near 1."""
    return {
        name: int(score) if name == "holdout_days" else round(score, 4 if "loss" in name else 2)
        for name, score in scores.items()
    }
