"""The jobs that the schedule, the sensors and the commands run."""

import dagster as dg
from pydantic import Field

from fx_assets.defs.resources import Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.errors import UsageError
from fx_assets.rates import calendar
from fx_assets.warehouse import quarantine

_select = dg.AssetSelection.assets
_RATES = _select("raw_rates", "validated_rates", "fx_rates")
_FORECASTS = _select("fx_forecasts", "drift_report")
_TRAINING = _select("training_set", "challenger_model", "production_model")

load_rates = dg.define_asset_job(
    "load_rates", _RATES, description="Fetches days, puts them through the gates and loads them."
)
forecast_and_watch = dg.define_asset_job(
    "forecast_and_watch", _FORECASTS, description="Forecasts each new fixing and checks for drift."
)
retrain = dg.define_asset_job(
    "retrain",
    _TRAINING | _FORECASTS,
    description="Trains a challenger, and promotes it if it beats the champion.",
)
check_rates = dg.define_asset_job(
    "check_rates",
    dg.AssetSelection.checks_for_assets("raw_rates", "fx_rates", "training_set")
    - dg.AssetSelection.checks(dg.AssetCheckKey(dg.AssetKey("fx_rates"), "fresh")),
    description="Runs the asset checks alone, on stored data.",
)


class AcceptConfig(dg.Config):
    day: str = Field(description="The held day, as YYYY-MM-DD.")
    reason: str = Field(description="Why its values are right. Kept in fx_acceptances.")


@dg.op
@explained()
def accept(config: AcceptConfig, fx: Fx) -> None:
    try:
        day = calendar.parse_day(config.day)
    except ValueError as error:
        raise UsageError(f"day: {error}.") from None
    with fx.warehouse.transaction() as con:
        quarantine.accept(con, day, config.reason)


@dg.job(description="Releases a day that a plausibility rule holds. catch_up_sensor then loads it.")
def accept_held_day() -> None:
    accept()


JOBS = (load_rates, forecast_and_watch, retrain, check_rates, accept_held_day)
