"""Showing an asset's newest observation on its first page.

That page shows only the metadata of the last materialization. Reporting a materialization to
refresh it would turn a failed asset green, and start whatever is downstream.
"""

from typing import Any

import dagster as dg
from dagster._core.storage.event_log.base import AssetRecord
from dagster_shared.record import copy

OBSERVED = tuple(dg.AssetKey(name) for name in ("fx_rates", "fx_rates_daily", "fx_rates_monthly"))


def with_observation(instance: dg.DagsterInstance, record: AssetRecord) -> AssetRecord:
    """The asset's summary, with a newer observation laid over its metadata. Nothing is stored."""
    summary = record.asset_entry
    if summary.asset_key not in OBSERVED or not (last := summary.last_materialization_record):
        return record
    newer = dg.AssetRecordsFilter(summary.asset_key, after_storage_id=last.storage_id)
    found = instance.fetch_observations(newer, limit=1).records
    if not found or not (observation := found[0].asset_observation):
        return record
    event = last.event_log_entry.get_dagster_event()
    data: Any = event.event_specific_data
    shown = data.materialization._replace(
        metadata={**data.materialization.metadata, **observation.metadata}
    )
    event = event._replace(event_specific_data=data._replace(materialization=shown))
    last = last._replace(event_log_entry=last.event_log_entry._replace(dagster_event=event))
    return copy(record, asset_entry=copy(summary, last_materialization_record=last))
