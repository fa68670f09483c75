"""The drift report: all that the sensors and the readers need to know, without MLflow."""

from datetime import date

from pydantic import BaseModel

from fx_assets.home import Home
from fx_assets.model.policy import Decision, Situation, retraining_due
from fx_assets.model.registry import alias
from fx_assets.rates.health import Health
from fx_assets.settings import Settings
from fx_assets.warehouse.sql import outdate_drift_report


class ProductionModel(BaseModel):
    name: str
    version: int
    since: date


class Report(BaseModel):
    production_model: ProductionModel | None
    situation: Situation
    levels: dict[str, float]
    summary: str
    # What the alias pointed at when the report was made.
    production_id: str | None = None

    @property
    def decision(self) -> Decision:
        return retraining_due(self.situation)


def last_report(health: Health) -> Report | None:
    return Report.model_validate(health.drift) if health.drift else None


def current_report(health: Health) -> Report | None:
    """None if the rates have changed since the last one, or if we have changed the champion."""
    return last_report(health) if health.drift_is_current else None


def production_id(settings: Settings) -> str:
    """Anyone may move the alias in MLflow, so only the registry can say where it is now."""
    return alias.production_id(settings.registry_folder, settings.base, settings.mlflow_uri)


def departure(health: Health, base: str, last_fixing: date | None) -> str | None:
    """A sentence about a base that the ECB no longer quotes."""
    if not last_fixing or not health.newest or last_fixing >= health.newest:
        return None
    if any(gap.currency == base for gap in health.gaps(health.newest)):
        return None
    return (
        f"{base} has left the ECB's fixings: its last was on {last_fixing}, and its model and "
        "forecasts stop there. Choose another FX_BASE."
    )


def outdate_report(home: Home) -> None:
    with home.warehouse.writing() as con:
        outdate_drift_report(con)
