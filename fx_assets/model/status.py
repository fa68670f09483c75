"""Where the model stands, without loading it: its report, what is due, and the newest forecast."""

from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import BaseModel

from fx_assets import remedies
from fx_assets.errors import FxError
from fx_assets.home import Home
from fx_assets.model import forecast_tables
from fx_assets.model.policy import Decision, Situation, retraining_due
from fx_assets.model.registry import alias, require_usable
from fx_assets.model_rules import Rules
from fx_assets.rates import healths
from fx_assets.rates.health import Health
from fx_assets.settings import Settings
from fx_assets.warehouse.sql import Connection, outdate_drift_report

if TYPE_CHECKING:
    import pandas as pd

REMEDY = f"To catch up, {remedies.SYNC}."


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
    # The settings that it was made under. Reports up to 0.3.0 lack this and all that follows.
    rules: Rules | None = None
    # These two are the champion's: see `Champion`.
    trainer: str = ""
    own_from: date | None = None
    # Why the champion cannot forecast.
    fault: str | None = None

    @property
    def version(self) -> int | None:
        return self.production_model.version if self.production_model else None


class Forecast(NamedTuple):
    """Forecast the new fixings and check for drift."""

    newest: date
    # None while MLflow cannot be reached.
    production_id: str | None


class Retrain(NamedTuple):
    trigger: str
    situation: Situation


@dataclass(frozen=True)
class Outlook:
    as_of: date
    # The rows of fx_forecasts, one for each currency.
    rows: list[dict[str, Any]]
    warnings: tuple[str, ...]
    # The signal of a drift that lasts, or of an alarm that no attempt has answered.
    drift: str | None
    report: Report | None


def last_report(health: Health) -> Report | None:
    return Report.model_validate(health.drift) if health.drift else None


def current_report(health: Health) -> Report | None:
    """None if the rates have changed since the last one, or if we have changed the champion."""
    return last_report(health) if health.drift_is_current else None


def made_by(version: int, forecasts: "pd.DataFrame", report: Report | None) -> "pd.DataFrame":
    """One version's rows, as no version answers for the forecasts of another."""
    own = forecasts[forecasts["model_version"] == version]
    if report and report.version == version and report.own_from:
        return own[own["as_of"] >= str(report.own_from)]
    return own


def production_id(settings: Settings) -> str:
    """Anyone may move the alias in MLflow, so only the registry can say where it is now."""
    require_usable(settings)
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


def bare_situation(home: Home) -> Situation:
    """What is known without a report. A home with no champion need not wait for one."""
    with home.warehouse.reading() as con:
        newest = forecast_tables.newest_fixing(con, home.settings.base)
        fixings = forecast_tables.count_fixings(con, home.settings.base)
    return Situation(newest, fixings, has_champion=False)


def decision(home: Home) -> Decision | None:
    """Whether an attempt is due, by the last report even if the rates have changed since."""
    if report := last_report(healths.of(home)):
        return retraining_due(report.situation, home.settings.model_rules)
    return None if production_id(home.settings) else retraining_due(bare_situation(home))


def model_step(home: Home) -> tuple[Forecast | Retrain | None, str]:
    """What the model needs next, and why. It raises if only MLflow could say, and does not."""
    health = healths.of(home)
    if not health.newest:
        return None, "No fixing is stored yet."
    report = current_report(health)
    try:
        in_production = production_id(home.settings)
    except FxError:
        if report:
            raise
        # There is work to do. The run that this leads to fails, and tells someone why.
        in_production = None
    if in_production == "" and not last_report(health):
        first = bare_situation(home)
        if (due := retraining_due(first)).trigger:
            return Retrain(due.trigger, first), due.reason
    if not report or report.production_id != in_production:
        reason = "The rates or the champion have changed since the last drift report."
        return Forecast(health.newest, in_production), reason
    rules = home.settings.model_rules
    if report.rules != rules:
        reason = "The last drift report was made under other settings."
        return Forecast(health.newest, in_production), reason
    trigger = retraining_due(report.situation, rules).trigger
    return Retrain(trigger, report.situation) if trigger else None, report.summary


def outlook(con: Connection, settings: Settings) -> Outlook:
    rows = forecast_tables.newest_forecast(con, settings.base)
    if not rows:
        raise FxError(f"There are no forecasts in {settings.base}. {REMEDY}")
    health = healths.read(con, settings)
    as_of = rows[0]["as_of"]
    last_fixing = forecast_tables.newest_fixing(con, settings.base) or as_of
    warnings = (
        departure(health, settings.base, last_fixing) or health.staleness,
        _lag(health, settings, as_of, last_fixing),
    )
    report = last_report(health)
    drift = report.situation.lasting_signal or report.situation.alarm_signal if report else None
    return Outlook(as_of, rows, tuple(filter(None, warnings)), drift, report)


def _lag(health: Health, settings: Settings, as_of: date, last_fixing: date) -> str | None:
    """Why the forecast is behind the stored rates or the registry, if it is."""
    report = last_report(health)
    if report and report.fault:
        return f"No newer forecast can be made while the champion fails. {report.fault}"
    if report and not report.production_model:
        return f"This forecast is by a model that is no longer in production. {report.summary}"
    if as_of < last_fixing:
        return f"The forecast, from {as_of}, is behind the fixing of {last_fixing}. {REMEDY}"
    if not report or not health.drift_is_current:
        return f"The rates or the model have changed since this forecast was made. {REMEDY}"
    # A server is not asked, so that an answer never waits for the network.
    local = not settings.mlflow_uri and (settings.registry_folder / alias.DATABASE).exists()
    if local and report.production_id not in (None, production_id(settings)):
        return f"The alias `production` has moved since this forecast was made. {REMEDY}"
    return None
