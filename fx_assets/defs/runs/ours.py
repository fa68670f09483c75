"""Finding our runs on an instance, which may be shared with a team's own."""

from datetime import UTC, timedelta

import dagster as dg

from fx_assets.defs.rates.jobs import JOBS
from fx_assets.defs.resources import Home
from fx_assets.defs.runs import liveness
from fx_assets.rates import calendar

_JOBS = {job.name for job in JOBS}
_ASSETS = {
    dg.AssetKey(name)
    for name in [
        "raw_rates",
        "validated_rates",
        "fx_rates",
        "training_set",
        "challenger_model",
        "production_model",
        "fx_forecasts",
        "drift_report",
    ]
}
# A run that is unfinished after this long has been lost, and must not hold up automation.
LOST_AFTER = timedelta(hours=1)
_Status = dg.DagsterRunStatus


def recent(
    instance: dg.DagsterInstance, within: timedelta, *statuses: _Status
) -> list[dg.DagsterRun]:
    # In UTC, because Dagster's SQLite storage compares the digits and ignores the zone.
    wanted = dg.RunsFilter(statuses=statuses, updated_after=calendar.now().astimezone(UTC) - within)
    return [
        run
        for run in instance.get_runs(wanted)
        if run.job_name in _JOBS or _ASSETS.intersection(run.asset_selection or ())
    ]


def are_under_way(fx: Home, instance: dg.DagsterInstance) -> bool:
    liveness.fail_killed_runs(fx.settings.home, instance)
    unfinished = (_Status.NOT_STARTED, _Status.QUEUED, _Status.STARTING, _Status.STARTED)
    return bool(recent(instance, LOST_AFTER, *unfinished))
