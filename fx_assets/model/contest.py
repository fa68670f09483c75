"""One attempt at replacing the champion: training a challenger, and then judging it."""

import hashlib
from typing import TYPE_CHECKING

import pandas as pd

from fx_assets.errors import FxError
from fx_assets.model.registry.attempts import LostModelError

# MLflow, scikit-learn and Matplotlib are imported where used, because they are slow to import.
if TYPE_CHECKING:
    from fx_assets.model.registry import Attempt, Champion, Registry

NO_CHALLENGER = "There is no challenger to judge: train one first."


def submit(registry: "Registry", rates: pd.DataFrame, trigger: str, cause: str = "") -> "Attempt":
    """Train and register a challenger. It supersedes one that is still waiting."""
    from fx_assets.model import estimator, promotion

    # If the champion cannot be loaded, fail now, before a challenger is left without a verdict.
    _rival(registry)
    model = promotion.train_challenger(rates)
    parameters = estimator.PARAMETERS | {
        "base": registry.base,
        "trigger": trigger,
        "cause": cause,
        "data_from": rates.index[0].date(),
        "data_to": rates.index[-1].date(),
        "data_hash": _hash(rates.sort_index(axis="columns")),
        "fixings": len(rates),
        "trained_from": model.trained_from,
        "trained_to": model.trained_to,
    }
    return registry.add_challenger(model, rates, trigger, parameters)


def settle(registry: "Registry", rates: pd.DataFrame) -> "Attempt":
    """Judge the waiting challenger. With none waiting, return the last decision again."""
    from fx_assets.model import drift, pictures, promotion

    if rates.empty:
        raise FxError(NO_CHALLENGER)
    as_of = rates.index[-1].date()
    with registry.waiting_attempt(as_of) as attempt:
        if attempt is None or attempt.challenger_version is None:
            if (last := registry.last_decision()) is None:
                raise FxError(NO_CHALLENGER)
            return registry.with_picture(last)
        challenger, champion = registry.model(attempt.challenger_version), _rival(registry)
        versions = attempt.challenger_version, champion.version if champion else None
        verdict = promotion.judge(rates, challenger, champion.model if champion else None, versions)
        # The pictures show the challenger's bands, and the drift of the model it is to replace.
        since = champion.since if champion else challenger.trained_to
        unseen = challenger.forecast(rates, challenger.trained_to)
        watched = champion.model.forecast(rates, since) if champion else unseen
        drawn = {
            "bands.png": pictures.bands(rates, unseen, registry.base),
            "signals.png": pictures.signals(drift.watch(rates, watched, since)),
            "holdout.png": pictures.holdout(verdict),
        }
        return registry.with_picture(registry.record_verdict(attempt, verdict, as_of, drawn))


def _rival(registry: "Registry") -> "Champion | None":
    """The champion to beat. If its files are lost, the challenger is judged as a first model."""
    try:
        return registry.champion()
    except LostModelError:
        return None


def _hash(rates: pd.DataFrame) -> str:
    rows = pd.util.hash_pandas_object(rates).to_numpy().tobytes()
    return hashlib.sha256(",".join(rates.columns).encode() + rows).hexdigest()
