"""An attempt at replacing the champion: making a challenger, judging it, and telling the outcome.

MLflow, scikit-learn and Matplotlib are imported where used, because they are slow to import.
"""

import hashlib
from datetime import date
from typing import TYPE_CHECKING

import pandas as pd

from fx_assets.alerts import notices
from fx_assets.alerts.notices import Kind
from fx_assets.errors import FxError
from fx_assets.home import Home
from fx_assets.model import drift, forecast_tables, promotion, status
from fx_assets.model.forecaster import LostModelError
from fx_assets.model.returns import Days, wide
from fx_assets.rates import no_fixings

if TYPE_CHECKING:
    from fx_assets.model.registry import Attempt, Champion, Registry

MANUAL = "manual"
NO_CHALLENGER = "There is no challenger to judge: train one first."


def freeze_training_set(home: Home) -> pd.DataFrame:
    with home.warehouse.writing() as con:
        rows = forecast_tables.rates_per(con, home.settings.base)
        forecast_tables.store_training_set(con, rows, home.settings.base)
    return rows


def require_current(home: Home, training_set: pd.DataFrame) -> None:
    with home.warehouse.reading() as con:
        stored = forecast_tables.model_rates(con, home.settings.base)
    if not wide(training_set).equals(stored):
        raise FxError(
            "The rates have changed since training_set was made. Materialize it together with "
            "challenger_model, or launch the job retrain."
        )


def train(home: Home, training_set: pd.DataFrame, claimed_trigger: str | None) -> "Attempt":
    """A repeated run copies its trigger, so that counts only while the report still asks for it."""
    report = status.last_report(home.health())
    trigger, cause = MANUAL, "Someone asked for an attempt."
    if report and claimed_trigger and claimed_trigger == report.decision.trigger:
        trigger, cause = str(claimed_trigger), report.decision.reason
    with home.warehouse.reading() as con:
        skipped = no_fixings.days(con)
    return submit(home.registry(), wide(training_set), trigger, cause, skipped)


def decide(home: Home) -> "Attempt":
    """The contest is on today's rates, however long the challenger has waited for it."""
    with home.warehouse.reading() as con:
        rates, skipped = forecast_tables.model_rates(con, home.settings.base), no_fixings.days(con)
        stored = forecast_tables.made(con, home.settings.base, date.min)
    # The report is outdated before and after, so that no crash or race leaves a stale one.
    status.outdate_report(home)
    attempt = settle(home.registry(), rates, skipped, stored)
    status.outdate_report(home)
    if attempt.was_contest:
        kind, text = Kind.PROMOTED if attempt.promoted else Kind.KEPT, describe(home, attempt)
        with home.warehouse.writing() as con:
            notices.add(con, kind, text, once=attempt.run_id)
    return attempt


def describe(home: Home, attempt: "Attempt") -> str:
    name, base = home.registry().name, home.settings.base
    with home.warehouse.reading() as con:
        last_fixing = forecast_tables.newest_fixing(con, base)
    outcome = "promoted" if attempt.promoted else "lost"
    kept = attempt.champion_version and not attempt.promoted
    outcome += f"; version {attempt.champion_version} kept" if kept else ""
    text = f"{name} version {attempt.challenger_version}, {outcome}: {attempt.reason}"
    return " ".join(filter(None, [text, status.departure(home.health(), base, last_fixing)]))


def submit(
    registry: "Registry", rates: pd.DataFrame, trigger: str, cause: str = "", skipped: Days = ()
) -> "Attempt":
    """Train and register a challenger. It supersedes one that is still waiting."""
    from fx_assets.model import estimator
    from fx_assets.model.registry.model_folder import ModelFolder

    # If the champion cannot be loaded, fail now, before a challenger is left without a verdict.
    _rival(registry)
    model, folder = promotion.train_challenger(rates, skipped), ModelFolder()
    folder.save(model, registry.base, rates)
    parameters = (
        estimator.PARAMETERS
        | _about(rates)
        | {
            "cause": cause,
            "trained_from": model.trained_from,
            "trained_to": model.trained_to,
        }
    )
    return registry.add_challenger(folder, rates.index[-1].date(), trigger, parameters)


def settle(
    registry: "Registry",
    rates: pd.DataFrame,
    skipped: Days = (),
    stored: pd.DataFrame | None = None,
) -> "Attempt":
    """Judge the waiting challenger. With none waiting, return the last decision again."""
    if rates.empty:
        raise FxError(NO_CHALLENGER)
    with registry.waiting_attempt(rates.index[-1].date()) as attempt:
        if attempt is None or attempt.challenger_version is None:
            if (last := registry.last_decision()) is None:
                raise FxError(NO_CHALLENGER)
            return registry.with_picture(last)
        challenger, champion = registry.model(attempt.challenger_version), _rival(registry)
        scored = promotion.holdout(rates, challenger, champion.model if champion else None, skipped)
        watched = _drift(rates, champion, scored, stored, skipped)
        return _record(registry, attempt, rates, scored, champion, watched)


def _drift(
    rates: pd.DataFrame,
    champion: "Champion | None",
    scored: promotion.Holdout,
    stored: pd.DataFrame | None,
    skipped: Days,
) -> drift.Drift:
    """That of the model to be replaced, from its stored forecasts. A first model shows its own."""
    if champion and stored is not None:
        own = stored[stored["model_version"] == champion.version]
        return drift.watch(rates, own, champion.since, skipped)
    first = min([rates.index[-1], *scored.forecasts["as_of"][:1]])
    return drift.watch(rates, scored.forecasts, first.date(), skipped)


def _record(
    registry: "Registry",
    attempt: "Attempt",
    rates: pd.DataFrame,
    scored: promotion.Holdout,
    champion: "Champion | None",
    watched: drift.Drift,
) -> "Attempt":
    from fx_assets.model import pictures

    versions = attempt.challenger_version, champion.version if champion else None
    verdict = promotion.decide(scored.losses, versions)
    drawn = {
        "bands.png": pictures.bands(rates, scored.forecasts, registry.base),
        "signals.png": pictures.signals(watched),
        "holdout.png": pictures.holdout(verdict),
    }
    as_of = rates.index[-1].date()
    return registry.with_picture(registry.record_verdict(attempt, verdict, as_of, drawn))


def _rival(registry: "Registry") -> "Champion | None":
    """The champion to beat. If its files are lost, the challenger is judged as a first model."""
    try:
        return registry.champion()
    except LostModelError:
        return None


def _about(rates: pd.DataFrame) -> dict[str, object]:
    ordered = rates.sort_index(axis="columns")
    rows = pd.util.hash_pandas_object(ordered).to_numpy().tobytes()
    return {
        "data_from": rates.index[0].date(),
        "data_to": rates.index[-1].date(),
        "data_hash": hashlib.sha256(",".join(ordered.columns).encode() + rows).hexdigest(),
        "fixings": len(rates),
    }
