"""The champion at work: following its alias, forecasting with it, and checking it for drift."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import TYPE_CHECKING

import pandas as pd

from fx_assets.model import calibration, drift
from fx_assets.model.policy import retraining_due
from fx_assets.model.returns import Returns
from fx_assets.registry import attempts
from fx_assets.warehouse import forecasts, notices, outcomes
from fx_assets.warehouse.notices import Kind
from fx_assets.warehouse.sql import Connection
from fx_assets.workflows import forecasting
from fx_assets.workflows.forecasting import ProductionModel, Report
from fx_assets.workflows.home import Home

if TYPE_CHECKING:
    from fx_assets.registry import Attempt, Champion

PICTURED = timedelta(days=366)
SHOCKS_NAMED = 5
# No count of changes to the model's inputs is negative, so a report with this is never current.
NEVER_CURRENT = -1


@dataclass(frozen=True, eq=False)
class Bands:
    # The rows of fx_forecasts for the next fixing, each with the `rate` that it starts from.
    newest: pd.DataFrame
    png: bytes


@dataclass(frozen=True, eq=False)
class Inspection:
    report: Report
    # None without a champion.
    watched: drift.Drift | None
    # These two cover the recent fixings, whichever version forecast them.
    band_records: list[calibration.BandRecord]
    shocks: tuple[drift.Shock, ...]


def follow_alias(home: Home) -> "Attempt | None":
    """Record and tell what others have done to the alias. Returns the newest decision."""
    registry, before = home.registry(), forecasting.last_report(home.health())
    with home.warehouse.reading() as con:
        as_of = forecasts.newest_fixing(con, registry.base)
    if as_of:
        registry.follow_alias(as_of)
    last = registry.last_decision()
    if last and last.trigger == attempts.BY_HAND:
        _tell_change(home, f"{registry.name}: {last.reason}", last.run_id)
    elif not last and before and before.production_model and not registry.production_id():
        text = (
            f"MLflow no longer has {registry.name}, whose version "
            f"{before.production_model.version} was in production. A first model will be trained."
        )
        _tell_change(home, text, f"{registry.name} {before.production_id}")
    return last


def _tell_change(home: Home, text: str, once: str) -> None:
    with home.warehouse.writing() as con:
        notices.add(con, Kind.MODEL_CHANGED, text, once=once)


def forecast(home: Home) -> Bands | None:
    """Forecast each new fixing, and redo the forecast that is still open. None without a model."""
    from fx_assets.model import pictures

    base, champion = home.settings.base, _champion(home)
    if champion is None:
        return None
    with home.warehouse.reading() as con:
        rates = forecasts.model_rates(con, base)
        first = forecasts.first_without_forecast(con, base, champion.since)
    if rates.empty:
        return None
    as_of = rates.index[-1].date()
    # A day that the champion was trained on would flatter its record, so it gets no forecast.
    since = min(max(first or as_of, champion.model.trained_to), as_of)
    new = champion.model.forecast(rates, since).assign(base=base, model_version=champion.version)
    with home.warehouse.writing() as con:
        forecasts.add(con, new, base)
        recent = forecasts.made(con, base, as_of - PICTURED)
    home.warehouse.publish()
    newest = recent[recent["as_of"] == pd.Timestamp(as_of)]
    newest = newest.assign(rate=newest["currency"].map(rates.iloc[-1]))
    return Bands(newest, pictures.bands(rates, recent, base))


def _champion(home: Home) -> "Champion | None":
    """A champion that cannot be used also replaces the report, so that `status` says why."""
    try:
        return home.registry().champion()
    except attempts.UnusableModelError as error:
        if report := forecasting.last_report(home.health()):
            failed = report.model_copy(update={"production_model": None, "summary": str(error)})
            with home.warehouse.writing() as con:
                forecasts.store_report(
                    con, home.settings.base, NEVER_CURRENT, failed.model_dump_json()
                )
            home.warehouse.publish()
        raise


def inspect(home: Home) -> Inspection:
    """Make and store the drift report, and tell of new alarms and shocks."""
    base, registry = home.settings.base, home.registry()
    # What the report rests on is noted first, so that a change meanwhile outdates it.
    with home.warehouse.reading() as con:
        inputs, rates = forecasts.model_inputs(con), forecasts.model_rates(con, base)
        recent = outcomes.recent(con, base, calibration.RECENT_FIXINGS)
    production_id, champion = registry.production_id(), _champion(home)
    watched, production, served = None, None, True
    if champion:
        with home.warehouse.reading() as con:
            made = forecasts.made(con, base, champion.since)
        own = made[made["model_version"] == champion.version]
        watched = drift.watch(rates, own, champion.since)
        production = ProductionModel(
            name=registry.name, version=champion.version, since=champion.since
        )
        served = _has_forecast(rates, own)
    situation = drift.situation(rates, watched, registry.last_attempt())
    departure = forecasting.departure(home.health(), base, situation.as_of)
    report = Report(
        production_model=production,
        situation=situation,
        levels=watched.levels if watched else {},
        summary=" ".join(filter(None, [departure, retraining_due(situation).reason])),
        production_id=production_id,
    )
    with home.warehouse.writing() as con:
        # Made alone, before its forecasts, a report must not pass for proof that they are there.
        basis = inputs if served else NEVER_CURRENT
        forecasts.store_report(con, base, basis, report.model_dump_json())
        if watched:
            _tell_alarms(con, base, watched, situation.last_attempt)
            _tell_shocks(con, base, watched)
    home.warehouse.publish()
    shocks = drift.shocks(recent.rename(columns={"target_day": "day"}))
    return Inspection(report, watched, calibration.by_currency(recent), shocks)


def _has_forecast(rates: pd.DataFrame, made: pd.DataFrame) -> bool:
    """Whether the newest fixing has its forecast, or needs none as no currency is warmed up."""
    return made["as_of"].max() == rates.index.max() or not Returns(rates).ready[-1:].any()


def _tell_alarms(con: Connection, base: str, watched: drift.Drift, answered: date | None) -> None:
    """Alarms are one incident until an attempt answers them."""
    if alarms := [alarm for alarm in watched.alarms if not answered or alarm.day > answered]:
        text = f"Drift in {base}: {alarms[-1].signal}, on {alarms[-1].day}."
        notices.add(con, Kind.DRIFT, text, once=f"{base} {alarms[0].day}")


def _tell_shocks(con: Connection, base: str, watched: drift.Drift) -> None:
    told = notices.last_key(con, Kind.SHOCK, base)
    if shocks := [shock for shock in watched.shocks if f"{base} {shock.day}" > told]:
        named = "; ".join(map(str, shocks[-SHOCKS_NAMED:]))
        more = f"; and {len(shocks) - SHOCKS_NAMED} earlier" if len(shocks) > SHOCKS_NAMED else ""
        text = f"Shock against {base}: {named}{more}."
        notices.add(con, Kind.SHOCK, text, once=f"{base} {shocks[-1].day}")
