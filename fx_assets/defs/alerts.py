"""Telling someone about failed runs, and the sensor that sends the news."""

from datetime import timedelta

import dagster as dg

from fx_assets import calendar
from fx_assets.defs import own_runs, sensors
from fx_assets.defs.rates import user_checks
from fx_assets.defs.rates.automation import loads_due
from fx_assets.defs.runs.failures import why_failed
from fx_assets.errors import DeliveryError, HeldError, NeedsRepair, SourceError, StorageError
from fx_assets.home import Home
from fx_assets.rates import healths
from fx_assets.upkeep import incidents, repairs

_SEEN = "fx/reported"
# News waits for follow-up runs, so that a backfill sends one message, but no longer than this.
LONGEST_SILENCE = timedelta(minutes=10)


def note_failed_runs(home: Home, instance: dg.DagsterInstance) -> None:
    """Held days and faults of a source or Postgres show in the health. Others are noted here."""
    user_checks.collect(home, instance)
    for run in own_runs.recent(home, instance, incidents.KEPT_FOR, dg.DagsterRunStatus.FAILURE):
        if _SEEN in run.tags or not own_runs.is_worth_an_alert(run):
            continue
        error = why_failed(instance, run.run_id, lambda step: step in own_runs.names(home).steps)
        if isinstance(error, NeedsRepair):
            repairs.repair(home)
        elif isinstance(error, StorageError):
            repairs.tell_of_fault(home, error)
        elif error and not isinstance(error, DeliveryError | HeldError | SourceError):
            incidents.note_failure(
                home, error, f"Run {run.run_id[:8]} of {run.job_name} failed. {error}"
            )
        instance.add_run_tags(run.run_id, {_SEEN: "true"})


def alert_sensor(context: dg.SensorEvaluationContext, home: Home) -> dg.SkipReason:
    """Sends the news to FX_NOTIFY_URLS, once the runs that belong together are over."""
    busy = own_runs.are_under_way(home, context.instance)
    note_failed_runs(home, context.instance)
    if not (news := incidents.news(home)):
        return dg.SkipReason(
            "There is no news. A load, a hold or a failure is sent when its runs end."
        )
    recent = timedelta() <= calendar.utc() - min(n.raised_at for n in news) < LONGEST_SILENCE
    if recent and (busy or loads_due(home, healths.of(home), context.instance)):
        return sensors.BUSY
    return sensors.back_off(context, [notice.key for notice in news]) or dg.SkipReason(
        "Sent." if incidents.deliver(home) else "No URL in FX_NOTIFY_URLS took the message."
    )


def definitions(home: Home) -> dg.Definitions:
    return dg.Definitions(sensors=[sensors.sensor(alert_sensor, home, waits_for_runs=False)])
