"""The schedule and the sensors. All are on by default."""

import json
from datetime import date, timedelta
from typing import Any

import dagster as dg

from fx_assets.defs import alerts, checks, jobs, partitions, planning, report, runs
from fx_assets.defs.resources import Fx, Home
from fx_assets.defs.training_assets import TRIGGER_TAG
from fx_assets.errors import SourceError
from fx_assets.rates import calendar, catch_up
from fx_assets.warehouse import forecasts

_SENSOR: dict[str, Any] = {
    "default_status": dg.DefaultSensorStatus.RUNNING,
    "minimum_interval_seconds": 10,
}
_BUSY = dg.SkipReason("Waiting for a run to finish.")
# The day's first try is the schedule's.
HEAD_START = timedelta(minutes=3)
MOST_RUNS_PER_TICK = 4
# News waits for follow-up runs, so that a backfill sends one message, but no longer than this.
LONGEST_SILENCE = timedelta(minutes=10)


@dg.schedule(
    job=jobs.load_rates,
    cron_schedule=f"{calendar.DUE_AT.minute} {calendar.DUE_AT.hour} * * *",
    execution_timezone=calendar.FRANKFURT.key,
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
def daily_fixing(context: dg.ScheduleEvaluationContext, fx: Fx) -> dg.RunRequest | dg.SkipReason:
    """Loads each day soon after the ECB has published it."""
    day = context.scheduled_execution_time.astimezone(calendar.FRANKFURT).date()
    if fx.settings.until and day > fx.settings.until:
        return dg.SkipReason(f"Nothing is due after FX_UNTIL, {fx.settings.until}.")
    if fx.settings.source == "bundled" and day > _reach(fx, day)[1]:
        return dg.SkipReason("The bundled history has ended.")
    if not calendar.is_open(day):
        return dg.SkipReason(f"{day} is closed; catch_up_sensor records its empty partition.")
    return dg.RunRequest(partition_key=str(day))


@dg.sensor(job=jobs.load_rates, **_SENSOR)
def catch_up_sensor(context: dg.SensorEvaluationContext, fx: Fx) -> Any:
    """Loads missing days, asks again for late and held ones, and finishes failed backfills."""
    if runs.are_under_way(fx, context.instance):
        return _BUSY
    loads = _loads_due(fx, context.instance)[-MOST_RUNS_PER_TICK:]
    if pause := _pause(context, str(loads) if loads else None):
        return pause
    requests = [
        dg.RunRequest(run_config=planning.run_config(load), partition_key=str(load.first))
        if load.first == load.last
        else dg.RunRequest(run_config=planning.run_config(load), tags=partitions.tags(*load[:2]))
        for load in loads
    ]
    return requests or dg.SkipReason("Nothing can be loaded now.")


@dg.sensor(job=jobs.forecast_and_watch, **_SENSOR)
def forecast_sensor(context: dg.SensorEvaluationContext, fx: Fx) -> dg.RunRequest | dg.SkipReason:
    """Follows a load, by whatever route, with forecasts and a new drift report."""
    if runs.are_under_way(fx, context.instance):
        return _BUSY
    with fx.warehouse.transaction() as con:
        inputs = forecasts.model_inputs(con)
        current = not inputs or forecasts.current_report(con, fx.settings.base)
    if current:
        return dg.SkipReason("The forecasts are up to date.")
    return _pause(context, f"{fx.settings.base} {inputs}") or dg.RunRequest()


@dg.sensor(job=jobs.retrain, **_SENSOR)
def drift_sensor(context: dg.SensorEvaluationContext, fx: Fx) -> dg.RunRequest | dg.SkipReason:
    """Retrains when the drift report calls for it: on drift, on age, or without a model."""
    if runs.are_under_way(fx, context.instance):
        return _BUSY
    if (latest := report.current(fx)) is None:
        return dg.SkipReason("Waiting for a drift report on the newest rates.")
    if not (trigger := latest.decision.trigger):
        return dg.SkipReason(latest.decision.reason)
    request = dg.RunRequest(tags={TRIGGER_TAG: trigger})
    return _pause(context, f"{fx.settings.base} {latest.situation}") or request


@dg.sensor(**_SENSOR)
def alert_sensor(context: dg.SensorEvaluationContext, fx: Fx) -> dg.SensorResult:
    """Sends the news to FX_NOTIFY_URLS, and keeps the checks `fresh` and `complete` current."""
    busy = runs.are_under_way(fx, context.instance)
    alerts.note_failed_runs(fx, context.instance)
    news = alerts.unsent(fx)
    outcome = "No news to send."
    if news and (
        min(notice.raised_at for notice in news) < calendar.utc() - LONGEST_SILENCE
        or not (busy or _loads_due(fx, context.instance))
    ):
        if pause := _pause(context, str([notice.key for notice in news])):
            outcome = str(pause.skip_message)
        else:
            outcome = (
                "Sent." if alerts.deliver(fx) else "No URL in FX_NOTIFY_URLS took the message."
            )
    changed = [] if busy else _changed_checks(fx, context.instance)
    return dg.SensorResult(skip_reason=outcome, asset_events=list(changed))


def _reach(fx: Home, due: date) -> calendar.Span:
    try:
        return planning.reach(fx, fx.settings.source, due)
    except SourceError:
        # An unreadable file: the run that this leads to fails, and tells someone why.
        return calendar.FIRST_DAY, due


def _loads_due(fx: Home, instance: dg.DagsterInstance) -> list[catch_up.Load]:
    now, days = calendar.now(), planning.read_ledger(fx)
    first, last = _reach(fx, calendar.last_due(now - HEAD_START, fx.settings.until))
    ask = catch_up.rested(days, catch_up.worth_asking(days, first, last), now)
    # Days that were fetched by hand beyond the source's reach are finished too.
    known = days.stored | days.waiting
    span = min([first, *known]), max([last, *known])
    return planning.loads(instance, days, span, fx.settings.source, ask)


def _pause(context: dg.SensorEvaluationContext, request: str | None) -> dg.SkipReason | None:
    """Asking for the same thing again means that it failed: wait longer each time, up to an hour."""
    now = calendar.now().timestamp()
    last, count, at = json.loads(context.cursor or "[null, 0, 0]")
    count = count if request and request == last else 0
    if count and now < at + min(15 * 4 ** (count - 1), 3600):
        return dg.SkipReason("The last try did not get through; waiting before the next.")
    if request or last:
        context.update_cursor(json.dumps([request, count + 1, now]))
    return None


def _changed_checks(fx: Home, instance: dg.DagsterInstance) -> list[dg.AssetCheckEvaluation]:
    """Time alone makes rates late, and a failed run never reaches these checks."""
    with fx.warehouse.transaction() as con:
        results = {checks.FRESH: checks.fresh(con, fx), checks.COMPLETE: checks.complete(con, fx)}
    shown = instance.event_log_storage.get_latest_asset_check_execution_by_key(list(results))
    return [
        dg.AssetCheckEvaluation(
            key.asset_key,
            key.name,
            result.passed,
            result.metadata,
            severity=result.severity,
            description=result.description,
        )
        for key, result in results.items()
        if key not in shown
        or getattr(shown[key].evaluation, "description", "") != result.description
    ]
