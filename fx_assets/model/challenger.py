"""An attempt at replacing the champion: first `train_challenger`, then `promote_if_better`.

MLflow, scikit-learn and Matplotlib are imported where used, because they are slow to import.
"""

import hashlib
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, cast

import pandas as pd

from fx_assets import remedies
from fx_assets.alerts import notices
from fx_assets.alerts.notices import Kind
from fx_assets.errors import FxError
from fx_assets.home import Home
from fx_assets.model import drift, forecast_tables, promotion, status, uris
from fx_assets.model.forecaster import Forecaster, LostModelError, UnusableModelError
from fx_assets.model.registry import attempts, registry_of, trainer_of
from fx_assets.model.registry.alias import model_name
from fx_assets.model.returns import Days, wide
from fx_assets.model.trainer import BUILTIN_TRAINER, Trainer
from fx_assets.model_rules import DEFAULT_RULES, Rules
from fx_assets.rates import healths
from fx_assets.warehouse import no_fixings, published
from fx_assets.warehouse.sql import Connection

if TYPE_CHECKING:
    from fx_assets.model.registry import Attempt, Champion, Registry
    from fx_assets.model.registry.model_folder import ModelFolder

MANUAL = "manual"
NO_CHALLENGER = "There is no challenger to judge: train one first."


@dataclass(frozen=True, eq=False)
class Contest:
    rates: pd.DataFrame
    # What the alias pointed at when it began.
    production_id: str
    champion_version: int | None
    holdout: promotion.Holdout
    # The drift of the champion, from its stored forecasts. A first model shows its own.
    signals: drift.Drift
    rules: Rules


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


def train_challenger(
    home: Home, training_set: pd.DataFrame, claimed_trigger: str | None
) -> "Attempt":
    """A repeated run copies its trigger, so that counts only while an attempt is still due."""
    due = status.decision(home)
    trigger, cause = MANUAL, "Someone asked for an attempt."
    if due and due.trigger and claimed_trigger == due.trigger:
        trigger, cause = due.trigger, due.reason
    with home.warehouse.reading() as con:
        skipped = no_fixings.days(con)
    registry, trainer = registry_of(home.settings), trainer_of(home.settings)
    return train_and_register(registry, wide(training_set), trigger, cause, skipped, trainer)


def promote_if_better(home: Home) -> "Attempt":
    """The contest is on today's rates, however long the challenger has waited for it."""
    with home.warehouse.reading() as con:
        rates, skipped, stored = _evidence(con, home.settings.base)
    status.outdate_report(home)
    registry, rules = registry_of(home.settings), home.settings.model_rules
    attempt = judge_waiting(registry, rates, skipped, stored, rules)
    return _announce(home, attempt)


def challenge(home: Home, uri: str, trained_until: date) -> "Attempt":
    """Put a user's model through the gate. It is run first, so that a fault records nothing."""
    registry = registry_of(home.settings)
    with home.warehouse.reading() as con:
        rates, skipped, stored = _evidence(con, registry.base)
    folder, model = _fetch(registry, uri, trained_until)
    contest = _score_on_holdout(registry, model, rates, skipped, stored, home.settings.model_rules)
    as_of = rates.index[-1].date()
    parameters = _about(rates) | {
        "trainer": attempts.CHALLENGE,
        "cause": f"The model at {uris.shown(uri)}.",
        "trained_to": trained_until,
    }
    status.outdate_report(home)
    with registry.locked():
        waiting = registry.add_challenger(folder, as_of, attempts.CHALLENGE, parameters)
        attempt = _promote_or_keep(registry, waiting, contest)
    return _announce(home, attempt)


def dry_run(home: Home, brought: tuple[str, date] | None = None) -> promotion.Verdict:
    """The verdict on a newly trained model, or on the one with this URI and last training day."""
    registry = registry_of(home.settings)
    with published.reading(home.settings.home) as con:
        rates, skipped, stored = _evidence(con, registry.base)
    if brought:
        _, model = _fetch(registry, *brought)
    else:
        model = promotion.fit_before_holdout(rates, skipped, trainer_of(home.settings))
    contest = _score_on_holdout(registry, model, rates, skipped, stored, home.settings.model_rules)
    return promotion.decide(contest.holdout.losses, (None, contest.champion_version), contest.rules)


def _fetch(registry: "Registry", uri: str, trained_until: date) -> tuple["ModelFolder", Forecaster]:
    folder = registry.fetch(uri)
    name = f"the model at {uris.shown(uri)}"
    return folder, folder.load(name, trained_until, is_builtin=False)


def _evidence(con: Connection, base: str) -> tuple[pd.DataFrame, Days, pd.DataFrame]:
    """The rates, the days without a fixing, and the stored forecasts."""
    rates = forecast_tables.model_rates(con, base)
    if rates.empty:
        raise FxError(f"There are no rates to judge a model on: {remedies.SYNC}.")
    return rates, no_fixings.days(con), forecast_tables.made(con, base, date.min)


def _announce(home: Home, attempt: "Attempt") -> "Attempt":
    # The report is outdated before a verdict and after, so no crash or race leaves a stale one.
    status.outdate_report(home)
    if attempt.was_contest:
        kind, text = Kind.PROMOTED if attempt.promoted else Kind.KEPT, describe(home, attempt)
        with home.warehouse.writing() as con:
            notices.add(con, kind, text, once=attempt.run_id)
    return attempt


def describe(home: Home, attempt: "Attempt") -> str:
    name, base = model_name(home.settings.base), home.settings.base
    with home.warehouse.reading() as con:
        last_fixing = forecast_tables.newest_fixing(con, base)
    outcome = "promoted" if attempt.promoted else "lost"
    kept = attempt.champion_version and not attempt.promoted
    outcome += f"; version {attempt.champion_version} kept" if kept else ""
    text = f"{name} version {attempt.challenger_version}, {outcome}: {attempt.reason}"
    return " ".join(
        filter(
            None, [text, attempt.trainers, status.departure(healths.of(home), base, last_fixing)]
        )
    )


def train_and_register(
    registry: "Registry",
    rates: pd.DataFrame,
    trigger: str,
    cause: str = "",
    skipped: Days = (),
    trainer: Trainer = BUILTIN_TRAINER,
) -> "Attempt":
    """The new challenger supersedes one that is still waiting."""
    # If the champion cannot be loaded, fail now, before a challenger is left without a verdict.
    _rival(registry)
    try:
        model = promotion.fit_before_holdout(rates, skipped, trainer)
        # Otherwise a model that fails on one day of the holdout would get a version at each retry.
        model.forecast(rates, model.trained_to, skipped)
    except UnusableModelError as error:
        raise FxError(f"{error} Nothing was registered, and any champion stays.") from None
    folder, parameters = _saved(model, registry.base, rates)
    parameters |= _about(rates) | {
        "trainer": trainer.name,
        "cause": cause,
        "trained_from": rates.index[0].date(),
        "trained_to": model.trained_to,
    }
    return registry.add_challenger(folder, rates.index[-1].date(), trigger, parameters)


def _saved(
    model: Forecaster, base: str, rates: pd.DataFrame
) -> tuple["ModelFolder", dict[str, object]]:
    """The folder to register, and the model's own parameters. A user's is already in its folder."""
    from fx_assets.model.registry.model_folder import ModelFolder
    from fx_assets.model.registry.user_trainer import SavedModel

    if isinstance(model, SavedModel):
        return model.folder, {}
    from fx_assets.model import estimator

    folder = ModelFolder()
    folder.save(cast(estimator.RiskModel, model), base, rates)
    return folder, dict(estimator.PARAMETERS)


def judge_waiting(
    registry: "Registry",
    rates: pd.DataFrame,
    skipped: Days = (),
    stored: pd.DataFrame | None = None,
    rules: Rules = DEFAULT_RULES,
) -> "Attempt":
    """Judge the waiting challenger. With none waiting, return the last decision again."""
    with registry.waiting_attempt(rates.index[-1].date()) as attempt:
        if attempt is None or attempt.challenger_version is None:
            if (last := registry.last_decision()) is None:
                raise FxError(NO_CHALLENGER)
            return registry.with_picture(last)
        challenger = registry.model(attempt.challenger_version)
        contest = _score_on_holdout(registry, challenger, rates, skipped, stored, rules)
        return _promote_or_keep(registry, attempt, contest)


def _score_on_holdout(
    registry: "Registry",
    challenger: Forecaster,
    rates: pd.DataFrame,
    skipped: Days,
    stored: pd.DataFrame | None,
    rules: Rules,
) -> Contest:
    met, champion = registry.production_id(), _rival(registry)
    scored = promotion.holdout(rates, challenger, champion.model if champion else None, skipped)
    if champion and stored is not None:
        watched, since = stored[stored["model_version"] == champion.version], champion.since
    else:
        watched, since = scored.forecasts, challenger.trained_to
    signals = drift.watch(rates, watched, since, skipped, rules)
    return Contest(rates, met, champion.version if champion else None, scored, signals, rules)


def _promote_or_keep(registry: "Registry", attempt: "Attempt", contest: Contest) -> "Attempt":
    from fx_assets.model import pictures

    versions = attempt.challenger_version, contest.champion_version
    verdict = promotion.decide(contest.holdout.losses, versions, contest.rules)
    drawn = {
        "bands.png": pictures.bands(contest.rates, contest.holdout.forecasts, registry.base),
        "signals.png": pictures.signals(contest.signals),
        "holdout.png": pictures.holdout(verdict),
    }
    as_of = contest.rates.index[-1].date()
    registry.record_verdict(attempt, verdict, contest.rules, contest.production_id, as_of, drawn)
    closed = registry.promote(attempt) if verdict.promoted else registry.keep_champion(attempt)
    return registry.with_picture(closed)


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
