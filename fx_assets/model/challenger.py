"""An attempt in a home: why it is made, the rates that it uses, and telling its outcome."""

from typing import TYPE_CHECKING

import pandas as pd

from fx_assets.alerts import notices
from fx_assets.alerts.notices import Kind
from fx_assets.errors import FxError
from fx_assets.home import Home
from fx_assets.model import contest, cross, drift_report, forecast_tables

if TYPE_CHECKING:
    from fx_assets.model.registry import Attempt

MANUAL = "manual"


def freeze_training_set(home: Home) -> pd.DataFrame:
    with home.warehouse.writing() as con:
        rows = forecast_tables.rates_per(con, home.settings.base)
        forecast_tables.store_training_set(con, rows, home.settings.base)
    return rows


def require_current(home: Home, training_set: pd.DataFrame) -> None:
    with home.warehouse.reading() as con:
        stored = forecast_tables.model_rates(con, home.settings.base)
    if not cross.wide(training_set).equals(stored):
        raise FxError(
            "The rates have changed since training_set was made. Materialize it together with "
            "challenger_model, or launch the job retrain."
        )


def challenge(home: Home, training_set: pd.DataFrame, claimed_trigger: str | None) -> "Attempt":
    """A repeated run copies its trigger, so that counts only while the report still asks for it."""
    report = drift_report.last_report(home.health())
    trigger, cause = MANUAL, "Someone asked for an attempt."
    if report and claimed_trigger and claimed_trigger == report.decision.trigger:
        trigger, cause = str(claimed_trigger), report.decision.reason
    with home.warehouse.reading() as con:
        rates = forecast_tables.for_model(con, training_set)
    return contest.submit(home.registry(), rates, trigger, cause)


def decide(home: Home) -> "Attempt":
    """The contest is on today's rates, however long the challenger has waited for it."""
    with home.warehouse.reading() as con:
        rates = forecast_tables.model_rates(con, home.settings.base)
    # The report is outdated before and after, so that no crash or race leaves a stale one.
    drift_report.outdate_report(home)
    attempt = contest.settle(home.registry(), rates)
    drift_report.outdate_report(home)
    if attempt.was_contest:
        kind, text = Kind.PROMOTED if attempt.promoted else Kind.KEPT, describe(home, attempt)
        with home.warehouse.writing() as con:
            notices.add(con, kind, text, once=attempt.run_id)
    return attempt


def describe(home: Home, attempt: "Attempt") -> str:
    name, base = home.registry().name, home.settings.base
    with home.warehouse.reading() as con:
        last_fixing = forecast_tables.newest_fixing(con, base)
    outcome = "promoted" if attempt.promoted else "lost"
    kept = attempt.champion_version and not attempt.promoted
    outcome += f"; version {attempt.champion_version} kept" if kept else ""
    text = f"{name} version {attempt.challenger_version}, {outcome}: {attempt.reason}"
    return " ".join(filter(None, [text, drift_report.departure(home.health(), base, last_fixing)]))
