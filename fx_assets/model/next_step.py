"""What the model needs next. `sync` and the sensors ask this."""

from datetime import date
from typing import NamedTuple

from fx_assets.errors import FxError
from fx_assets.home import Home
from fx_assets.model import drift_report
from fx_assets.model.policy import Situation


class Forecast(NamedTuple):
    """Forecast the new fixings and check for drift."""

    newest: date
    # None while MLflow cannot be reached.
    production_id: str | None


class Retrain(NamedTuple):
    trigger: str
    situation: Situation


def model_step(home: Home) -> tuple[Forecast | Retrain | None, str]:
    """What the model needs next, and why. It raises if only MLflow could say, and does not."""
    health = home.health()
    if not health.newest:
        return None, "No fixing is stored yet."
    report = drift_report.current_report(health)
    try:
        production_id = drift_report.production_id(home.settings)
    except FxError:
        if report:
            raise
        # There is work to do. The run that this leads to fails, and tells someone why.
        production_id = None
    if not report or report.production_id != production_id:
        reason = "The rates or the champion have changed since the last drift report."
        return Forecast(health.newest, production_id), reason
    trigger = report.decision.trigger
    return Retrain(trigger, report.situation) if trigger else None, report.summary
