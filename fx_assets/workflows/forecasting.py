"""The drift report: all that the sensor and `status` need to know, without MLflow."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from typing import TYPE_CHECKING

from pydantic import BaseModel

from fx_assets.model.policy import Decision, Situation, retraining_due
from fx_assets.rates.health import Health
from fx_assets.warehouse.sql import outdate_drift_report
from fx_assets.workflows.home import Home

if TYPE_CHECKING:
    from fx_assets.registry import Attempt


class ProductionModel(BaseModel):
    name: str
    version: int
    since: date


class Report(BaseModel):
    production_model: ProductionModel | None
    situation: Situation
    levels: dict[str, float]
    summary: str

    @property
    def decision(self) -> Decision:
        return retraining_due(self.situation)


def current_report(health: Health) -> Report | None:
    """None if the rates or the champion have changed since the last one."""
    return Report.model_validate(health.drift) if health.drift_is_current else None


def describe(attempt: "Attempt", model: str) -> str:
    return f"{model} version {attempt.challenger_version}, {attempt.decision}: {attempt.reason}"


@contextmanager
def changing_champion(home: Home) -> Iterator[None]:
    """Outdates the report before and after, so that no crash or race leaves a stale one."""
    with home.warehouse.writing() as con:
        outdate_drift_report(con)
    yield
    with home.warehouse.writing() as con:
        outdate_drift_report(con)
