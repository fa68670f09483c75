"""The champion at work: following its alias, forecasting with it, and checking it for drift."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import TYPE_CHECKING

import pandas as pd

from fx_assets.alerts import notices
from fx_assets.alerts.notices import Kind
from fx_assets.errors import FxError
from fx_assets.home import Home
from fx_assets.model import calibration, drift, forecast_tables, status
from fx_assets.model.forecaster import PyfuncModel, UnusableModelError
from fx_assets.model.policy import EXTRA_LAG, retraining_due
from fx_assets.model.registry import Attempt, attempts, registry_of
from fx_assets.model.registry.alias import model_name
from fx_assets.model.returns import Days, Returns, joined, long
from fx_assets.model.status import ProductionModel, Report
from fx_assets.rates import healths
from fx_assets.warehouse import no_fixings
from fx_assets.warehouse.sql import Connection

if TYPE_CHECKING:
    from fx_assets.model.registry import Champion

# How far back the stored forecasts are read for the picture of the bands.
PICTURED = timedelta(days=366)
SHOCKS_NAMED = 5
# A report is current if it has the warehouse's count of changes, which is never negative.
NEVER_CURRENT = -1


@dataclass(frozen=True, eq=False)
class Basis:
    """What the forecasts and the drift report of one run rest on."""

    # How often the rates or the champion had changed.
    inputs: int
    rates: pd.DataFrame
    # The extra currencies get bands, and have no part in anything else.
    extra: pd.DataFrame
    no_fixings: Days
    champion: "Champion | None"


@dataclass(frozen=True, eq=False)
class Bands:
    # The rows of fx_forecasts for the next fixing.
    newest: pd.DataFrame
    # For the picture.
    recent: pd.DataFrame
    rates: pd.DataFrame
    # Why some extra currencies have none.
    remark: str | None


@dataclass(frozen=True, eq=False)
class Inspection:
    report: Report
    # None without a champion.
    watched: drift.Drift | None
    # These two cover the recent fixings: the champion's bands, and the shocks under any version.
    band_records: list[calibration.BandRecord]
    shocks: tuple[drift.Shock, ...]


def follow_alias(home: Home) -> Attempt | None:
    """Record and tell what others have done to the alias. Returns the newest decision."""
    registry, before = registry_of(home.settings), status.last_report(healths.of(home))
    with home.warehouse.reading() as con:
        as_of = forecast_tables.newest_fixing(con, registry.base)
    if as_of:
        registry.follow_alias(as_of)
    last = registry.last_decision()
    if last and last.trigger == attempts.BY_HAND:
        _tell_change(home, f"{registry.name}: {last.reason} {last.trainers}", last.run_id)
    if not last and before and before.production_model and not registry.production_id():
        text = (
            f"MLflow no longer has {registry.name}, whose version "
            f"{before.production_model.version} was in production. A first model will be trained."
        )
        _tell_change(home, text, f"{registry.name} {before.production_id}")
    return last


def roll_back(home: Home) -> str:
    """Move the alias to an earlier champion, once that has made the forecasts that are due."""
    registry = registry_of(home.settings)
    with home.warehouse.reading() as con:
        rates, skipped = forecast_tables.model_rates(con, registry.base), no_fixings.days(con)
        if rates.empty:
            raise FxError("There is no production model to roll back.")
        as_of = rates.index[-1].date()
        first = forecast_tables.first_without_forecast(con, registry.base, as_of)

    def trial(model: PyfuncModel) -> None:
        model.forecast(rates, _first_to_forecast(model, first, as_of), skipped)

    attempt = registry.rollback(as_of, trial)
    status.outdate_report(home)
    text = f"{attempt.reason} {attempt.trainers}"
    _tell_change(home, f"{registry.name}: {text}", attempt.run_id)
    return text


def _first_to_forecast(model: PyfuncModel, first_lacking: date | None, newest: date) -> date:
    """Days that a model was trained on get no forecast, as they would make it look too good."""
    return min(max(first_lacking or newest, model.trained_to), newest)


def _tell_change(home: Home, text: str, once: str) -> None:
    with home.warehouse.writing() as con:
        notices.add(con, Kind.MODEL_CHANGED, text, once=once)


@contextmanager
def working(home: Home) -> Iterator[Basis]:
    """Read the basis for `forecast` and `inspect`, and at the end publish what they stored."""
    # The count is noted before the registry is asked, so that a change meanwhile outdates it.
    with home.warehouse.reading() as con:
        inputs, skipped = forecast_tables.model_inputs(con), no_fixings.days(con)
        rates = forecast_tables.model_rates(con, home.settings.base)
        extra = forecast_tables.extra_rates(con, home.settings.base)
    try:
        yield Basis(inputs, rates, extra, skipped, registry_of(home.settings).champion())
    except FxError as error:
        if isinstance(error, UnusableModelError):
            _report_fault(home, error)
        home.warehouse.publish()
        raise
    home.warehouse.publish()


def _report_fault(home: Home, error: UnusableModelError) -> None:
    """A champion that cannot be used also replaces the report, so that `status` says why."""
    registry = registry_of(home.settings)
    last = registry.last_decision()
    if not last or not last.production_version:
        return
    version = last.production_version
    history = registry.history()
    since = attempts.in_production_since(history, version) or last.as_of
    failed = Report(
        production_model=ProductionModel(name=registry.name, version=version, since=since),
        situation=replace(status.bare_situation(home), has_champion=True, last_attempt=last.as_of),
        levels={},
        summary="Drift is not watched while the champion fails.",
        production_id=registry.production_id(),
        trainer=last.production_trainer,
        own_from=attempts.registered_on(history, version),
        fault=str(error),
    )
    with home.warehouse.writing() as con:
        forecast_tables.store_report(con, registry.base, NEVER_CURRENT, failed.model_dump_json())


def forecast(home: Home, basis: Basis) -> Bands | None:
    """Forecast each new fixing, and redo the forecast that is still open. None without a model."""
    base, rates = home.settings.base, basis.rates
    if basis.champion is None or rates.empty:
        return None
    champion, as_of = basis.champion, rates.index[-1].date()
    with home.warehouse.reading() as con:
        first = forecast_tables.first_without_forecast(con, base, champion.since)
        stored = forecast_tables.made(con, base, as_of - PICTURED)[["as_of", "currency"]]
    since = _first_to_forecast(champion.model, first, as_of)
    new = champion.model.forecast(rates, since, basis.no_fixings)
    # Extra rates come later than the ECB's, so their last days are made up for.
    awaited = set(rates.index[-EXTRA_LAG - 1 :]) & set(stored["as_of"])
    final = stored[stored["as_of"] < rates.index[-1]]
    extra, remark = _extra_bands(champion.model, basis, awaited | set(new["as_of"]), final)
    new = pd.concat([new, extra], ignore_index=True) if len(extra) else new
    with home.warehouse.writing() as con:
        forecast_tables.add(con, new.assign(base=base, model_version=champion.version), base)
        recent = forecast_tables.made(con, base, as_of - PICTURED)
    newest = recent[recent["as_of"] == pd.Timestamp(as_of)]
    return Bands(newest, recent, rates, remark)


def _extra_bands(
    model: PyfuncModel, basis: Basis, days: set[pd.Timestamp], final: pd.DataFrame
) -> tuple[pd.DataFrame, str | None]:
    """From a call of their own, so that they can neither change nor stop the ECB's currencies'.

    There is no call if each of their rates on these days has a band that is `final`.
    """
    days = {day for day in days if day.date() >= model.trained_to} | {basis.rates.index[-1]}
    quoted = long(basis.extra[basis.extra.index.isin(days)])[["as_of", "currency"]]
    if quoted.empty or len(quoted.merge(final)) == len(quoted):
        return quoted[:0], None
    rates, since = joined(basis.rates, basis.extra), quoted["as_of"].min().date()
    try:
        made = replace(model, may_leave_out=True, remedy="").forecast(
            rates, since, basis.no_fixings
        )
    except UnusableModelError as error:
        return quoted[:0], f"The extra currencies have no bands. {error}"
    made, newest = made.merge(quoted), quoted[quoted["as_of"] == quoted["as_of"].max()]
    lacking = ", ".join(sorted(set(newest["currency"]) - set(made.merge(newest)["currency"])))
    why = "It takes 61 consecutive fixings, and a sound row from the model."
    return made, f"There are no bands for {lacking}. {why}" if lacking else None


def inspect(home: Home, basis: Basis) -> Inspection:
    """Make and store the drift report, and tell of new alarms and shocks."""
    base, rates = home.settings.base, basis.rates
    champion, rules = basis.champion, home.settings.model_rules
    with home.warehouse.reading() as con:
        recent = forecast_tables.recent_outcomes(con, base, calibration.RECENT_FIXINGS)
        made = forecast_tables.made(con, base, champion.since if champion else date.max)
    watched, production, served = None, None, True
    if champion:
        own = made[made["model_version"] == champion.version]
        watched = drift.watch(rates, own, champion.since, basis.no_fixings, rules)
        production = ProductionModel(
            name=model_name(base), version=champion.version, since=champion.since
        )
        served = _has_forecast(basis, own)
    situation = drift.situation(
        rates, watched, attempts.counted_day(registry_of(home.settings).history())
    )
    departure = status.departure(healths.of(home), base, situation.as_of)
    report = Report(
        production_model=production,
        situation=situation,
        levels=watched.levels if watched else {},
        summary=" ".join(filter(None, [departure, retraining_due(situation, rules).reason])),
        production_id=champion.production_id if champion else "",
        rules=rules,
        trainer=champion.trainer if champion else "",
        own_from=champion.own_from if champion else None,
    )
    with home.warehouse.writing() as con:
        # A current report tells the planner that the forecasts are done, so it must wait for them.
        inputs = basis.inputs if served else NEVER_CURRENT
        forecast_tables.store_report(con, base, inputs, report.model_dump_json())
        if watched:
            _tell_alarms(con, base, watched, report)
            _tell_shocks(con, base, watched)
    shocks = drift.shocks(recent.rename(columns={"target_day": "day"}))
    records = calibration.by_currency(status.made_by(report.version or 0, recent, report))
    return Inspection(report, watched, records, shocks)


def _has_forecast(basis: Basis, made: pd.DataFrame) -> bool:
    """Whether the newest fixing has its forecast, or needs none as no currency is warmed up."""
    if made["as_of"].max() == basis.rates.index.max():
        return True
    return not Returns(basis.rates, basis.no_fixings).ready[-1:].any()


def _tell_alarms(con: Connection, base: str, watched: drift.Drift, report: Report) -> None:
    """All the alarms since the last attempt are told as one incident."""
    answered = report.situation.last_attempt or date.min
    alarms = [alarm for alarm in watched.alarms if alarm.day > answered]
    if alarms:
        text = (
            f"Drift in {base}: {alarms[-1].signal}, on {alarms[-1].day}. "
            f"The champion is version {report.version}, {attempts.origin(report.trainer)}."
        )
        notices.add(con, Kind.DRIFT, text, once=f"{base} {alarms[0].day}")


def _tell_shocks(con: Connection, base: str, watched: drift.Drift) -> None:
    told = notices.last_key(con, Kind.SHOCK, base)
    if shocks := [shock for shock in watched.shocks if f"{base} {shock.day}" > told]:
        named = "; ".join(map(str, shocks[-SHOCKS_NAMED:]))
        more = f"; and {len(shocks) - SHOCKS_NAMED} earlier" if len(shocks) > SHOCKS_NAMED else ""
        text = f"Shock against {base}: {named}{more}."
        notices.add(con, Kind.SHOCK, text, once=f"{base} {shocks[-1].day}")
