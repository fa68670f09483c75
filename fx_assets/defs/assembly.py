"""Putting the definitions together."""

import dagster as dg

from fx_assets.defs import alerts
from fx_assets.defs.books.jobs import close_month
from fx_assets.defs.delivery import assembly as delivery
from fx_assets.defs.extra import assembly as extra
from fx_assets.defs.extra import jobs as extra_jobs
from fx_assets.defs.model import automation as model_automation
from fx_assets.defs.model import forecasts, training
from fx_assets.defs.model.jobs import challenge_model, forecast_and_watch, retrain
from fx_assets.defs.rates import assets, automation, checks
from fx_assets.defs.rates.jobs import accept_held_day, check_rates, load_rates, record_no_fixing
from fx_assets.defs.resources import resources
from fx_assets.defs.sensors import sensor
from fx_assets.home import Home
from fx_assets.settings import Settings, load_settings


def build_definitions(settings: Settings | None = None, *, executor: bool = True) -> dg.Definitions:
    """Every asset, check, job and sensor. Pass `executor=False` to merge with your own executor."""
    home = Home(settings or load_settings())
    views = [assets.fx_rates_daily, assets.fx_rates_monthly]
    if home.settings.extra:
        views = [view.merge_attributes(deps=["fx_extra_rates"]) for view in views]
    core = dg.Definitions(
        assets=[
            assets.raw_rates,
            assets.validated_rates,
            assets.fx_rates,
            *views,
            training.training_set,
            training.challenger_model,
            training.production_model,
            forecasts.forecasts_and_drift,
        ],
        asset_checks=[checks.quality_rules, checks.stored_rates, training.training_rows],
        jobs=[
            load_rates,
            extra_jobs.check_rates if home.settings.extra else check_rates,
            accept_held_day,
            record_no_fixing,
            close_month,
            forecast_and_watch,
            retrain,
            challenge_model,
        ],
        schedules=[automation.schedule(home)],
        sensors=[
            sensor(automation.catch_up_sensor, home, load_rates),
            sensor(model_automation.forecast_sensor, home, forecast_and_watch),
            sensor(model_automation.drift_sensor, home, retrain),
            sensor(alerts.alert_sensor, home, waits_for_runs=False),
            sensor(automation.health_sensor, home),
        ],
        resources=resources(home),
        executor=_executor(home.settings) if executor else None,
    )
    return dg.Definitions.merge(core, extra.definitions(home), delivery.definitions(home))


def _executor(settings: Settings) -> dg.ExecutorDefinition:
    if not settings.celery_broker_url:
        # A process for each step would spend 8 of a day's 11 seconds on imports.
        return dg.in_process_executor
    from dagster_celery import celery_executor

    redis = {"env": "FX_CELERY_BROKER_URL"}
    configured: dg.ExecutorDefinition = celery_executor.configured(
        {"broker": redis, "backend": redis}, name="celery"
    )
    return configured
