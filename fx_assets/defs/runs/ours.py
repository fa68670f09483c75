"""Finding our runs on an instance, which may be shared with a team's own."""

from datetime import UTC, datetime, timedelta

import dagster as dg

from fx_assets.defs.runs import liveness
from fx_assets.home import Home

# Our jobs are known by this tag, because a team's own job may have the same name as one of ours.
JOB_TAG = "fx/job"
# These two tags are for jobs whose failure needs no alert, since someone is waiting for the result.
TAGS, ATTENDED_TAGS = {JOB_TAG: "unattended"}, {JOB_TAG: "attended"}
# The ECB's rates and the model never wait for these.
_SECONDARY_ASSETS = {"raw_extra_rates", "fx_extra_rates", "postgres_tables"}
_SECONDARY_JOBS = {"load_extra_rates", "deliver_to_postgres"}
_ASSETS = {
    *_SECONDARY_ASSETS,
    *("raw_rates", "validated_rates", "fx_rates"),
    *("training_set", "challenger_model", "production_model", "fx_forecasts", "drift_report"),
}
# The steps that are not named after an asset.
_STEPS = {
    "forecasts_and_drift",
    "quality_rules",
    "stored_rates",
    "training_rows",
    "extra_rules",
    "postgres_tables_equal",
}
# A run that is unfinished after this long has been lost, and must not hold up automation.
LOST_AFTER = timedelta(hours=1)
_Status = dg.DagsterRunStatus


def is_our_step(step: str) -> bool:
    return step in _ASSETS or step in _STEPS


def _touches_ours(run: dg.DagsterRun) -> bool:
    keys = [
        *(run.asset_selection or ()),
        *(key.asset_key for key in run.asset_check_selection or ()),
    ]
    return JOB_TAG in run.tags or any(key.to_user_string() in _ASSETS for key in keys)


def is_worth_an_alert(run: dg.DagsterRun) -> bool:
    only_checks = run.asset_check_selection and not run.asset_selection
    return not only_checks and run.tags.get(JOB_TAG) != ATTENDED_TAGS[JOB_TAG]


def recent(
    instance: dg.DagsterInstance, within: timedelta, *statuses: _Status
) -> list[dg.DagsterRun]:
    # The time is in UTC, because Dagster's SQLite storage compares the digits and ignores the zone.
    wanted = dg.RunsFilter(statuses=statuses, updated_after=datetime.now(UTC) - within)
    return [run for run in instance.get_runs(wanted) if _touches_ours(run)]


def _is_secondary(run: dg.DagsterRun) -> bool:
    chosen = {key.to_user_string() for key in run.asset_selection or ()}
    return chosen <= _SECONDARY_ASSETS if chosen else run.job_name in _SECONDARY_JOBS


def are_under_way(home: Home, instance: dg.DagsterInstance, *, secondary: bool = False) -> bool:
    """Extra currencies and deliveries count only with `secondary`."""
    liveness.fail_killed_runs(home.settings.home, instance)
    unfinished = (_Status.NOT_STARTED, _Status.QUEUED, _Status.STARTING, _Status.STARTED)
    return any(
        secondary or not _is_secondary(run) for run in recent(instance, LOST_AFTER, *unfinished)
    )
