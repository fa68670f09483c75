"""The daily partitions, which days a run covers, and which show as materialized."""

from datetime import date

import dagster as dg

from fx_assets.defs.instance import queries
from fx_assets.rates import calendar
from fx_assets.rates.providers import ECB

# Every calendar day has one. With weekends left out, a Saturday's tick would ask for Monday.
DAILY = dg.DailyPartitionsDefinition(
    start_date=str(ECB.first_day), timezone=ECB.zone.key, end_offset=1
)

_DAY, CHECKED_TAG = "dagster/partition", "fx/checked"
NOT_FETCHED_TAG = "fx/fetched"
_COVERED = "fx/days"
_FIRST, _LAST = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"


def tags(first: date, last: date) -> dict[str, str]:
    return {_DAY: str(first)} if first == last else {_FIRST: str(first), _LAST: str(last)}


def checked(first: date, last: date) -> dict[str, str]:
    """The tags of a run of checks alone, which has days but no partitions."""
    return {CHECKED_TAG: f"{first} {last}"}


def covered(first: date, last: date) -> dict[str, str]:
    """The tags of a run of assets that have days but no partitions."""
    return {_COVERED: f"{first} {last}"}


def window(run: dg.DagsterRun) -> calendar.Span | None:
    """The run's first and last day, if it has days."""
    first, last = (run.tags.get(tag) or run.tags.get(_DAY) for tag in (_FIRST, _LAST))
    if days := run.tags.get(CHECKED_TAG) or run.tags.get(_COVERED):
        first, last = days.split()
    return (date.fromisoformat(first), date.fromisoformat(last)) if first and last else None


def span_of(context: dg.AssetExecutionContext) -> calendar.Span:
    keys = context.partition_key_range
    return date.fromisoformat(keys.start), date.fromisoformat(keys.end)


def green_days(instance: dg.DagsterInstance) -> set[date]:
    """The partitions of fx_rates whose last run worked."""
    return {
        day
        for keys in queries.green_ranges(instance, "fx_rates", DAILY)
        for day in calendar.days(date.fromisoformat(keys.start), date.fromisoformat(keys.end))
    }
