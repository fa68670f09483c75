"""One attempt at replacing the champion: training a challenger, and then judging it."""

import hashlib
from typing import TYPE_CHECKING

import pandas as pd

# MLflow, scikit-learn and Matplotlib are imported where used, because they are slow to import.
if TYPE_CHECKING:
    from fx_assets.registry import Attempt, Registry


def submit(registry: "Registry", rates: pd.DataFrame, trigger: str) -> "Attempt":
    """Train and register a challenger. It supersedes one that is still waiting."""
    from fx_assets.model import estimator, promotion

    model = promotion.train_challenger(rates)
    parameters = estimator.PARAMETERS | {
        "base": registry.base,
        "trigger": trigger,
        "data_from": rates.index[0].date(),
        "data_to": rates.index[-1].date(),
        "data_hash": _hash(rates.sort_index(axis="columns")),
        "fixings": len(rates),
        "trained_from": model.trained_from,
        "trained_to": model.trained_to,
    }
    return registry.add_challenger(model, rates, trigger, parameters)


def settle(registry: "Registry", rates: pd.DataFrame) -> "Attempt":
    """Judge the waiting challenger. With none waiting, return the last verdict again."""
    from fx_assets.model import drift, pictures, promotion

    with registry.waiting_attempt() as attempt:
        if attempt is None:
            return registry.last_verdict()
        challenger, champion = registry.model(attempt.run_id), registry.champion()
        verdict = promotion.judge(rates, challenger, champion.model if champion else None)
        # The pictures show the challenger's bands, and the drift of the model it is to replace.
        since = champion.since if champion else challenger.trained_to
        unseen = challenger.forecast(rates, challenger.trained_to)
        watched = champion.model.forecast(rates, since) if champion else unseen
        drawn = {
            "bands.png": pictures.bands(rates, unseen, registry.base),
            "signals.png": pictures.signals(drift.watch(rates, watched, since)),
            "holdout.png": pictures.holdout(verdict),
        }
        as_of = rates.index[-1].date() if len(rates) else attempt.as_of
        return registry.record_verdict(attempt, verdict, as_of, drawn)


def _hash(rates: pd.DataFrame) -> str:
    rows = pd.util.hash_pandas_object(rates).to_numpy().tobytes()
    return hashlib.sha256(",".join(rates.columns).encode() + rows).hexdigest()
