"""The drift report: all that the sensor and `status` need to know, without MLflow."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from pydantic import BaseModel

from fx_assets.defs.resources import Home
from fx_assets.model.policy import Decision, Situation, retraining_due
from fx_assets.warehouse import forecasts
from fx_assets.warehouse.store import outdate_drift_report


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


def current(fx: Home) -> Report | None:
    """None if the rates or the champion have changed since the last one."""
    with fx.warehouse.transaction() as con:
        stored = forecasts.current_report(con, fx.settings.base)
    return Report.model_validate_json(stored) if stored else None


@contextmanager
def changing_champion(fx: Home) -> Iterator[None]:
    """Outdates the report before and after, so that no crash or race leaves a stale one."""
    with fx.warehouse.transaction() as con:
        outdate_drift_report(con)
    yield
    with fx.warehouse.transaction() as con:
        outdate_drift_report(con)
