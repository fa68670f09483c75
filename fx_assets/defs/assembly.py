"""Putting the definitions together from every module of this package.

A module has its assets, checks and jobs at its top level. Those that depend on the settings come
from its function `definitions(home)`.
"""

import warnings
from importlib import import_module
from pkgutil import walk_packages
from types import ModuleType
from typing import Any

import dagster as dg

from fx_assets import defs, urls
from fx_assets.defs.resources import resources
from fx_assets.home import Home
from fx_assets.settings import Settings, load_settings

# This one starts Celery's app when it is imported.
_WORKER = f"{defs.__name__}.worker"
_MODEL = f"{defs.__name__}.model."


def build_definitions(settings: Settings | None = None, *, executor: bool = True) -> dg.Definitions:
    """Every asset, check, job and sensor. Pass `executor=False` to merge with your own executor."""
    home = Home(settings or load_settings())
    modules = _modules(home.settings)
    chosen = _executor(home.settings) if executor else None
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        fixed = dg.load_definitions_from_modules(modules, resources(home), executor=chosen)
    factories = [module.definitions for module in modules if hasattr(module, "definitions")]
    return dg.Definitions.merge(fixed, *(factory(home) for factory in factories))


def _modules(settings: Settings) -> list[ModuleType]:
    names = [module.name for module in walk_packages(defs.__path__, f"{defs.__name__}.")]
    if not settings.has_model:
        names = [name for name in names if not name.startswith(_MODEL)]
    return [import_module(name) for name in names if name != _WORKER]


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
