"""Putting the definitions together."""

import dagster as dg

from fx_assets.defs.model import forecasts as forecast_assets
from fx_assets.defs.model import training as training_assets
from fx_assets.defs.rates import assets as rate_assets
from fx_assets.defs.rates import automation, checks, jobs
from fx_assets.defs.resources import Home, resources
from fx_assets.settings import Settings, load_settings


def build_definitions(settings: Settings | None = None, *, executor: bool = True) -> dg.Definitions:
    """Every asset, check, job and sensor. Pass `executor=False` to merge with your own executor."""
    home = Home(settings or load_settings())
    return dg.Definitions(
        assets=[
            rate_assets.raw_rates,
            rate_assets.validated_rates,
            rate_assets.fx_rates,
            rate_assets.fx_rates_daily,
            rate_assets.fx_rates_monthly,
            training_assets.training_set,
            training_assets.challenger_model,
            training_assets.production_model,
            forecast_assets.fx_forecasts,
            forecast_assets.drift_report,
        ],
        asset_checks=[checks.quality_rules, checks.stored_rates, checks.training_rows],
        jobs=jobs.JOBS,
        schedules=[automation.schedule(home)],
        sensors=automation.sensors(home),
        resources=resources(home),
        executor=_executor(home.settings) if executor else None,
    )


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
