"""The sensors that forecast and retrain."""

import dagster as dg

from fx_assets.defs.model.training import TRIGGER_TAG
from fx_assets.defs.sensors import back_off
from fx_assets.workflows import planning
from fx_assets.workflows.home import Home


def forecast_sensor(
    context: dg.SensorEvaluationContext, home: Home
) -> dg.RunRequest | dg.SkipReason:
    """Follows a load, by whatever route, with forecasts and a new drift report."""
    step, _ = planning.model_step(health := home.health())
    if not isinstance(step, planning.Forecast):
        idle = dg.SkipReason("The forecasts are up to date. The next follow the next load.")
        return back_off(context, None) or idle
    return back_off(context, (home.settings.base, health.newest, health.drift)) or dg.RunRequest()


def drift_sensor(context: dg.SensorEvaluationContext, home: Home) -> dg.RunRequest | dg.SkipReason:
    """Retrains when the drift report calls for it: on drift, on age, or without a model."""
    step, reason = planning.model_step(health := home.health())
    if isinstance(step, planning.Forecast):
        return dg.SkipReason("Waiting for a drift report on the newest rates.")
    if step is None:
        return dg.SkipReason(reason)
    request = dg.RunRequest(tags={TRIGGER_TAG: step.trigger})
    return back_off(context, (home.settings.base, health.drift)) or request
