"""The sensors that forecast and retrain."""

import dagster as dg

from fx_assets.defs.model import jobs
from fx_assets.defs.model.training import TRIGGER_TAG
from fx_assets.defs.sensors import back_off, sensor
from fx_assets.errors import FxError, NeedsRepair
from fx_assets.home import Home
from fx_assets.model.status import Forecast, Retrain, model_step


def definitions(home: Home) -> dg.Definitions:
    forecasts = sensor(forecast_sensor, home, jobs.forecast_and_watch)
    retrains = sensor(drift_sensor, home, jobs.retrain)
    return dg.Definitions(sensors=[forecasts, retrains])


def forecast_sensor(
    context: dg.SensorEvaluationContext, home: Home
) -> dg.RunRequest | dg.SkipReason:
    """Follows a load, by whatever route, with forecasts and a new drift report."""
    step, reason = _next_step(home)
    if not isinstance(step, Forecast):
        idle = dg.SkipReason(f"The next forecast follows a load or a change of champion. {reason}")
        return back_off(context, None) or idle
    return back_off(context, (home.settings.base, step)) or dg.RunRequest()


def drift_sensor(context: dg.SensorEvaluationContext, home: Home) -> dg.RunRequest | dg.SkipReason:
    """Launches the job retrain when an attempt is due: on drift, on age, or without a model."""
    step, reason = _next_step(home)
    if isinstance(step, Forecast):
        return dg.SkipReason("Waiting for a drift report on the newest rates.")
    if step is None:
        return back_off(context, None) or dg.SkipReason(reason)
    request = dg.RunRequest(tags={TRIGGER_TAG: step.trigger})
    return back_off(context, (home.settings.base, step)) or request


def _next_step(home: Home) -> tuple[Forecast | Retrain | None, str]:
    """If MLflow is down and no forecast is due, the tick is skipped instead of failed."""
    try:
        return model_step(home)
    except NeedsRepair:
        raise
    except FxError as error:
        return None, str(error)
