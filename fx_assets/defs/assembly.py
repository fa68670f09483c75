"""Putting the definitions together: ours, a team's, the resources and the executor."""

from typing import Any

import dagster as dg

from fx_assets import urls
from fx_assets.defs import discovery
from fx_assets.defs.resources import resources
from fx_assets.home import Home
from fx_assets.settings import Settings, load_settings


def build_definitions(settings: Settings | None = None, *, executor: bool = True) -> dg.Definitions:
    """Every asset, check, job and sensor. Pass `executor=False` to merge with your own executor."""
    home = Home(settings or load_settings())
    chosen = _executor(home.settings) if executor else None
    return dg.Definitions.merge(
        discovery.in_source(home),
        discovery.in_setting(home),
        dg.Definitions(resources=resources(home), executor=chosen),
    )


def _executor(settings: Settings) -> dg.ExecutorDefinition:
    if not (broker := settings.celery_broker_url):
        # A process for each step would spend 8 of a day's 11 seconds on imports.
        return dg.in_process_executor
    from dagster_celery import celery_executor

    def configuration(_: object) -> dict[str, Any]:
        urls.require_host(broker.get_secret_value(), "FX_CELERY_BROKER_URL")
        redis = {"env": "FX_CELERY_BROKER_URL"}
        return {"broker": redis, "backend": redis}

    configured: dg.ExecutorDefinition = celery_executor.configured(
        configuration, "celery", config_schema={}
    )
    return configured
