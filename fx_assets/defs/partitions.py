"""The daily partitions, which days a run covers, and which show as materialized."""

from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

import dagster as dg

from fx_assets import calendar
from fx_assets.defs.instance import marking, queries
from fx_assets.providers import ECB
from fx_assets.rates.catch_up import Load

# Every calendar day has one. With weekends left out, a Saturday's tick would ask for Monday.
DAILY = dg.DailyPartitionsDefinition(
    start_date=str(ECB.first_day), timezone=ECB.zone.key, end_offset=1
)

ALL_DAYS = date.min, date.max
DAY_TAG, CHECKED_TAG = "dagster/partition", "fx/checked"
NOT_FETCHED_TAG = "fx/fetched"
NOT_FETCHED = "This run fetched nothing: it kept the rates that an earlier run had fetched."
_COVERED = "fx/days"
_FIRST, _LAST = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"


def tags(first: date, last: date) -> dict[str, str]:
    """The tags of a run over these partitions."""
    return {DAY_TAG: str(first)} if first == last else {_FIRST: str(first), _LAST: str(last)}


def tags_of_load(instance: dg.DagsterInstance, load: Load) -> dict[str, str]:
    """A long load is a run of its last fixing's partition, which marks the earlier ones itself.

    Dagster would store four events for each day of each asset, and half of them before any work.
    """
    if not load.is_long:
        return tags(load.first, load.last)
    (last_fixing,) = calendar.open_days_before(load.last + calendar.ONE_DAY, 1)
    if any(load.first <= day < last_fixing for day in marks(instance).red):
        # Only a run of a partition itself takes the banner of a failed run off its page.
        return tags(load.first, load.last)
    return tags(last_fixing, load.last) | covered(load.first, load.last)


def checked(first: date, last: date) -> dict[str, str]:
    """The tags of a run of checks alone, which has days but no partitions."""
    return {CHECKED_TAG: f"{first} {last}"}


def covered(first: date, last: date) -> dict[str, str]:
    """The tags of a run whose assets cover these days, whatever its partitions are."""
    return {_COVERED: f"{first} {last}"}


def window(run: dg.DagsterRun) -> calendar.Span | None:
    """The run's first and last day, if it has days."""
    first, last = (run.tags.get(tag) or run.tags.get(DAY_TAG) for tag in (_FIRST, _LAST))
    if days := run.tags.get(CHECKED_TAG) or run.tags.get(_COVERED):
        first, last = days.split()
    return (date.fromisoformat(first), date.fromisoformat(last)) if first and last else None


def own_span(context: dg.AssetExecutionContext) -> calendar.Span:
    """The partitions that Dagster keeps track of in this run."""
    keys = context.partition_key_range
    return date.fromisoformat(keys.start), date.fromisoformat(keys.end)


def is_long_load(run: dg.DagsterRun) -> bool:
    return _COVERED in run.tags


def span_of(context: dg.AssetExecutionContext) -> calendar.Span:
    """The days that the run works on. Without partitions or a tag, that is all of them."""
    if is_long_load(context.run) or not context.assets_def.partitions_def:
        return window(context.run) or ALL_DAYS
    return own_span(context)


def mark_days(context: dg.AssetExecutionContext, loaded: calendar.Span, before: date) -> None:
    """Turn green the loaded days that the step's output does not stand for."""
    days = calendar.days(loaded[0], before - calendar.ONE_DAY)
    shown = {"this partition": f"Run {context.run.run_id[:8]} loaded {loaded[0]} to {loaded[1]}."}
    marking.mark_materialized(context, list(map(str, days)), shown)


class Marks(NamedTuple):
    """The partitions of fx_rates, by how their last run ended."""

    green: set[date]
    red: set[date]


def marks(instance: dg.DagsterInstance) -> Marks:
    return Marks(*map(_days, queries.marked_ranges(instance, "fx_rates", DAILY)))


def green_days(instance: dg.DagsterInstance) -> set[date]:
    return marks(instance).green


def _days(ranges: Iterable[dg.PartitionKeyRange]) -> set[date]:
    spans = (map(date.fromisoformat, keys) for keys in ranges)
    return {day for span in spans for day in calendar.days(*span)}
