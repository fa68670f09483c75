"""The newest forecast in fx.duckdb, and what a reader should know before relying on it."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from fx_assets.books import lookups
from fx_assets.model import drift_report
from fx_assets.model.registry import alias
from fx_assets.rates import health_queries as healths
from fx_assets.rates.health import Health
from fx_assets.settings import Settings
from fx_assets.warehouse.sql import Connection, value

REMEDY = "Run `fx-assets sync`."


@dataclass(frozen=True)
class Outlook:
    as_of: date
    model_version: int
    # The rows of fx_forecasts, one for each currency.
    rows: list[dict[str, Any]]
    warnings: tuple[str, ...]


def newest(con: Connection, settings: Settings) -> Outlook:
    rows, health = lookups.next_forecast(con, settings.base), healths.read(con, settings)
    as_of = rows[0]["as_of"]
    last_fixing = value(con, "SELECT max(as_of) FROM fx_rates WHERE currency = ?", settings.base)
    warnings = (
        drift_report.departure(health, settings.base, last_fixing) or health.staleness,
        _lag(health, settings, as_of, last_fixing),
    )
    return Outlook(as_of, rows[0]["model_version"], rows, tuple(filter(None, warnings)))


def _lag(health: Health, settings: Settings, as_of: date, last_fixing: date) -> str | None:
    """Why the forecast is behind the stored rates or the registry, if it is."""
    report = drift_report.last_report(health)
    if report and not report.production_model:
        return f"This forecast is by a model that is no longer in production. {report.summary}"
    if as_of < last_fixing:
        return f"The forecast, from {as_of}, is behind the fixing of {last_fixing}. {REMEDY}"
    if not report or not health.drift_is_current:
        return f"The rates or the model have changed since this forecast was made. {REMEDY}"
    # A server is not asked, so that an answer never waits for the network.
    local = not settings.mlflow_uri and (settings.registry_folder / alias.DATABASE).exists()
    if local and report.production_id not in (None, drift_report.production_id(settings)):
        return f"The alias `production` has moved since this forecast was made. {REMEDY}"
    return None
