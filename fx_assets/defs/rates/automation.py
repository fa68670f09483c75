"""The schedule and the sensors. All are on by default."""

import json
from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

import dagster as dg

from fx_assets.defs import alerts, planning
from fx_assets.defs.model import report
from fx_assets.defs.model.training import TRIGGER_TAG
from fx_assets.defs.rates import health, jobs, partitions
from fx_assets.defs.resources import Home
from fx_assets.defs.runs import ours as runs
from fx_assets.errors import SourceError
from fx_assets.rates import calendar, catch_up
from fx_assets.warehouse import forecasts

_BUSY = dg.SkipReason("Waiting for a run to finish.")
# The day's first try is the schedule's.
HEAD_START = timedelta(minutes=3)
MOST_RUNS_PER_TICK = 4
# News waits for follow-up runs, so that a backfill sends one message, but no longer than this.
LONGEST_SILENCE = timedelta(minutes=10)


def schedule(fx: Home) -> dg.ScheduleDefinition:
    return dg.ScheduleDefinition(
        daily_fixing.__name__,
        description=daily_fixing.__doc__,
        execution_fn=lambda context: daily_fixing(context, fx),
        job=jobs.load_rates,
        cron_schedule=f"{calendar.DUE_AT.minute} {calendar.DUE_AT.hour} * * *",
        execution_timezone=calendar.FRANKFURT.key,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )


def sensors(fx: Home) -> list[dg.SensorDefinition]:
    def sensor(
        tick: Callable[[dg.SensorEvaluationContext, Home], Any], job: Any
    ) -> dg.SensorDefinition:
        return dg.SensorDefinition(
            tick.__name__,
            description=tick.__doc__,
            evaluation_fn=lambda context: tick(context, fx),
            job=job,
            minimum_interval_seconds=10,
            default_status=dg.DefaultSensorStatus.RUNNING,
        )

    return [
        sensor(catch_up_sensor, jobs.load_rates),
        sensor(forecast_sensor, jobs.forecast_and_watch),
        sensor(drift_sensor, jobs.retrain),
        sensor(alert_sensor, None),
        sensor(health_sensor, None),
    ]


def daily_fixing(context: dg.ScheduleEvaluationContext, fx: Home) -> dg.RunRequest | dg.SkipReason:
    """Loads each day soon after the ECB has published it."""
    day = context.scheduled_execution_time.astimezone(calendar.FRANKFURT).date()
    if fx.settings.until and day > fx.settings.until:
        return dg.SkipReason(f"Nothing is due after FX_UNTIL, {fx.settings.until}.")
    if fx.settings.source == "bundled" and day > _reach(fx, day)[1]:
        return dg.SkipReason("The bundled history has ended.")
    if not calendar.is_open(day):
        return dg.SkipReason(f"{day} is closed; catch_up_sensor records its empty partition.")
    return dg.RunRequest(partition_key=str(day))


def catch_up_sensor(
    context: dg.SensorEvaluationContext, fx: Home
) -> list[dg.RunRequest] | dg.SkipReason:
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


def forecast_sensor(context: dg.SensorEvaluationContext, fx: Home) -> dg.RunRequest | dg.SkipReason:
    """Follows a load, by whatever route, with forecasts and a new drift report."""
    if runs.are_under_way(fx, context.instance):
        return _BUSY
    with fx.warehouse.transaction() as con:
        inputs = forecasts.model_inputs(con)
        current = not inputs or forecasts.current_report(con, fx.settings.base)
    if current:
        return dg.SkipReason("The forecasts are up to date.")
    return _pause(context, f"{fx.settings.base} {inputs}") or dg.RunRequest()


def drift_sensor(context: dg.SensorEvaluationContext, fx: Home) -> dg.RunRequest | dg.SkipReason:
    """Retrains when the drift report calls for it: on drift, on age, or without a model."""
    if runs.are_under_way(fx, context.instance):
        return _BUSY
    if (latest := report.current(fx)) is None:
        return dg.SkipReason("Waiting for a drift report on the newest rates.")
    if not (trigger := latest.decision.trigger):
        return dg.SkipReason(latest.decision.reason)
    request = dg.RunRequest(tags={TRIGGER_TAG: trigger})
    return _pause(context, f"{fx.settings.base} {latest.situation}") or request


def alert_sensor(context: dg.SensorEvaluationContext, fx: Home) -> dg.SkipReason:
    """Sends the news to FX_NOTIFY_URLS, once the runs that belong together are over."""
    busy = runs.are_under_way(fx, context.instance)
    alerts.note_failed_runs(fx, context.instance)
    if not (news := alerts.unsent(fx)):
        return dg.SkipReason("There is no news.")
    recent = min(notice.raised_at for notice in news) > calendar.utc() - LONGEST_SILENCE
    if recent and (busy or _loads_due(fx, context.instance)):
        return _BUSY
    return _pause(context, str([notice.key for notice in news])) or dg.SkipReason(
        "Sent." if alerts.deliver(fx) else "No URL in FX_NOTIFY_URLS took the message."
    )


def health_sensor(context: dg.SensorEvaluationContext, fx: Home) -> dg.SensorResult | dg.SkipReason:
    """Keeps freshness and the other check results in the UI true between runs."""
    if runs.are_under_way(fx, context.instance):
        return _BUSY
    return dg.SensorResult(asset_events=[*health.corrections(fx, context.instance)])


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
    """The same request again means that it failed: wait longer each time, up to an hour."""
    now = calendar.now().timestamp()
    last, count, at = json.loads(context.cursor or "[null, 0, 0]")
    count = count if request and request == last else 0
    if count and now < at + min(15 * 4 ** (count - 1), 3600):
        return dg.SkipReason("The last try did not get through; waiting before the next.")
    if request or last:
        context.update_cursor(json.dumps([request, count + 1, now]))
    return None
