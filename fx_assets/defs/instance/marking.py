"""Marking many partitions as materialized at once, on any storage."""

import time
from collections.abc import Mapping, Sequence

import dagster as dg
from dagster._core.events import StepMaterializationData

from fx_assets.defs.instance import patches


def mark_materialized(
    context: dg.AssetExecutionContext, keys: Sequence[str], metadata: Mapping[str, str]
) -> None:
    """Does what `context.log_event` would for each key, with one write for all."""
    if not patches.is_tested():
        for key in keys:
            mark = dg.AssetMaterialization(context.asset_key, partition=key, metadata=metadata)
            context.log_event(mark)
        return
    run, step = context.run, context.op_def.name
    plain = dg.AssetMaterialization(context.asset_key, metadata=metadata)
    event = dg.DagsterEvent(
        dg.DagsterEventType.ASSET_MATERIALIZATION.value,
        job_name=run.job_name,
        step_key=step,
        event_specific_data=(data := StepMaterializationData(plain)),
    )
    entry = dg.EventLogEntry(  # type: ignore[no-untyped-call]
        None, "debug", "", run.run_id, time.time(), step, run.job_name, event
    )
    copies = [data._replace(materialization=plain._replace(partition=key)) for key in keys]
    entries = [
        entry._replace(
            dagster_event=event._replace(event_specific_data=copy), timestamp=time.time()
        )
        for copy in copies
    ]
    if entries:
        context.instance.event_log_storage.store_event_batch(entries)
