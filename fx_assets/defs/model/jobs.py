"""The jobs that forecast and retrain."""

import dagster as dg

from fx_assets.defs.runs import ours

_FORECASTS = dg.AssetSelection.assets("fx_forecasts", "drift_report")
_TRAINING = dg.AssetSelection.assets("training_set", "challenger_model", "production_model")

forecast_and_watch = dg.define_asset_job(
    "forecast_and_watch",
    _FORECASTS,
    description="Forecasts each new fixing and checks for drift.",
    tags=ours.TAGS,
)
retrain = dg.define_asset_job(
    "retrain",
    _TRAINING | _FORECASTS,
    description="Trains a challenger, and promotes it if it beats the champion.",
    tags=ours.TAGS,
)
