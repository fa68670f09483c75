"""The daily partitions, which days a run covers, and which show as materialized."""

from datetime import date

import dagster as dg
from dagster._core.storage.partition_status_cache import get_and_update_asset_status_cache_value

from fx_assets.rates import calendar

# Calendar days up to today: with weekends left out, a Saturday's tick would ask for Monday.
DAILY = dg.DailyPartitionsDefinition(
    start_date=str(calendar.FIRST_DAY), timezone=calendar.FRANKFURT.key, end_offset=1
)

_DAY, _CHECKED = "dagster/partition", "fx/checked"
_FIRST, _LAST = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"


def tags(first: date, last: date) -> dict[str, str]:
    return {_DAY: str(first)} if first == last else {_FIRST: str(first), _LAST: str(last)}


def checked(first: date, last: date) -> dict[str, str]:
    """The tags of a run of checks alone, which has days but no partitions."""
    return {_CHECKED: f"{first} {last}"}


def window(run: dg.DagsterRun) -> calendar.Span:
    """The run's first and last day; all of history for a run without partitions."""
    first, last = (run.tags.get(tag) or run.tags.get(_DAY) for tag in (_FIRST, _LAST))
    if _CHECKED in run.tags:
        first, last = run.tags[_CHECKED].split()
    if first and last:
        return date.fromisoformat(first), date.fromisoformat(last)
    return calendar.FIRST_DAY, calendar.now().date()


def green_days(instance: dg.DagsterInstance) -> set[date]:
    """The partitions of fx_rates whose last run worked.

    Read as ranges from the cache behind the UI; the public API takes a second to list each day.
    """
    status = get_and_update_asset_status_cache_value(instance, dg.AssetKey("fx_rates"), DAILY)
    if status is None:
        return set()
    materialized = status.deserialize_materialized_partition_subsets(DAILY)
    green = materialized - status.deserialize_failed_partition_subsets(DAILY)
    return {
        day
        for keys in green.get_partition_key_ranges(DAILY)
        for day in calendar.days(date.fromisoformat(keys.start), date.fromisoformat(keys.end))
    }
