"""Two things that the UI shows, and for which the public API is missing or slow."""

from collections.abc import Sequence

import dagster as dg
from dagster._core.storage.partition_status_cache import get_and_update_asset_status_cache_value


def green_ranges(
    instance: dg.DagsterInstance, asset: str, partitions: dg.TimeWindowPartitionsDefinition
) -> Sequence[dg.PartitionKeyRange]:
    """The partitions whose last run worked. The public API takes a second to list them."""
    status = get_and_update_asset_status_cache_value(instance, dg.AssetKey(asset), partitions)
    if status is None:
        return []
    materialized = status.deserialize_materialized_partition_subsets(partitions)
    green = materialized - status.deserialize_failed_partition_subsets(partitions)
    return green.get_partition_key_ranges(partitions)


def latest_evaluations(
    instance: dg.DagsterInstance, keys: Sequence[dg.AssetCheckKey]
) -> dict[dg.AssetCheckKey, dg.AssetCheckEvaluation]:
    """Each check's last result, unless a later run planned the check and did not get to it."""
    records = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
    return {
        key: record.evaluation
        for key, record in records.items()
        if record.status.value != "PLANNED" and record.evaluation
    }
