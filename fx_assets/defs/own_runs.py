"""Finding our runs on an instance, which may be shared with a team's own."""

from collections.abc import Mapping, Set
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import dagster as dg

from fx_assets.defs.runs import liveness
from fx_assets.home import Home

# Our jobs are known by this tag, because a team's own job may have the same name as one of ours.
JOB_TAG = "fx/job"
# These two tags are for jobs whose failure needs no alert, since someone is waiting for the result.
TAGS, ATTENDED_TAGS = {JOB_TAG: "unattended"}, {JOB_TAG: "attended"}
# Only the sensor of the same lane waits for an asset or a job with this tag. All wait for others.
LANE_TAG = "fx/lane"
# A run that is unfinished after this long has been lost, and must not hold up automation.
LOST_AFTER = timedelta(hours=1)
_Status = dg.DagsterRunStatus


class Names(NamedTuple):
    assets: Set[dg.AssetKey]
    lanes: Mapping[dg.AssetKey, str | None]
    steps: Set[str]


@lru_cache(maxsize=1)
def names(home: Home) -> Names:
    # The definitions have the sensors that ask this, so they cannot be imported any earlier.
    from fx_assets.defs.assembly import build_definitions

    graph = build_definitions(home.settings, executor=False).resolve_asset_graph()
    return Names(
        assets={node.key for node in graph.asset_nodes},
        lanes={node.key: node.tags.get(LANE_TAG) for node in graph.asset_nodes},
        steps={each.node_def.name for each in graph.assets_defs if each.is_executable},
    )


def _is_own(home: Home, run: dg.DagsterRun) -> bool:
    keys = [
        *(run.asset_selection or ()),
        *(key.asset_key for key in run.asset_check_selection or ()),
    ]
    return JOB_TAG in run.tags or any(key in names(home).assets for key in keys)


def has_only_checks(run: dg.DagsterRun) -> bool:
    return bool(run.asset_check_selection and not run.asset_selection)


def is_worth_an_alert(run: dg.DagsterRun) -> bool:
    return not has_only_checks(run) and run.tags.get(JOB_TAG) != ATTENDED_TAGS[JOB_TAG]


def recent(
    home: Home, instance: dg.DagsterInstance, within: timedelta, *statuses: _Status
) -> list[dg.DagsterRun]:
    # The time is in UTC, because Dagster's SQLite storage compares the digits and ignores the zone.
    wanted = dg.RunsFilter(statuses=statuses, updated_after=datetime.now(UTC) - within)
    return [run for run in instance.get_runs(wanted) if _is_own(home, run)]


def _lanes(home: Home, run: dg.DagsterRun) -> set[str | None]:
    if run.asset_selection:
        return {names(home).lanes.get(key) for key in run.asset_selection}
    return {run.tags.get(LANE_TAG)}


def are_under_way(home: Home, instance: dg.DagsterInstance, lane: str | None = None) -> bool:
    """The ECB's rates and the model have no lane. Each other provider has one, as delivery has."""
    liveness.fail_killed_runs(home.settings.home, instance)
    unfinished = (_Status.NOT_STARTED, _Status.QUEUED, _Status.STARTING, _Status.STARTED)
    runs = recent(home, instance, LOST_AFTER, *unfinished)
    return any(_lanes(home, run) & {None, lane} for run in runs)
