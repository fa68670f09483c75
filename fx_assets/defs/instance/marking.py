"""Marking many partitions as materialized at once, on any storage."""

import time
from collections.abc import Mapping, Sequence

import dagster as dg
from dagster._core.events import StepMaterializationData

from fx_assets.defs.instance.event_storage import BATCH_SIZE


def mark_materialized(
    instance: dg.DagsterInstance,
    asset: dg.AssetKey,
    keys: Sequence[str],
    metadata: Mapping[str, str],
) -> None:
    """Does what `report_runless_asset_event` would for each key, with one write for a batch."""
    plain = dg.AssetMaterialization(asset, metadata=metadata)
    event = dg.DagsterEvent(
        dg.DagsterEventType.ASSET_MATERIALIZATION.value,
        job_name="",
        event_specific_data=(data := StepMaterializationData(plain)),
    )
    entry = dg.EventLogEntry(  # type: ignore[no-untyped-call]
        None, "debug", user_message="", run_id="", timestamp=time.time(), dagster_event=event
    )
    for start in range(0, len(keys), BATCH_SIZE):
        marks = (plain._replace(partition=key) for key in keys[start : start + BATCH_SIZE])
        instance.event_log_storage.store_event_batch(
            [
                entry._replace(
                    dagster_event=event._replace(
                        event_specific_data=data._replace(materialization=mark)
                    ),
                    timestamp=time.time(),
                )
                for mark in marks
            ]
        )
