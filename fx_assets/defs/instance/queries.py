"""Facts about partitions and checks, for which the public API is missing or slow."""

from collections.abc import Sequence
from typing import NamedTuple

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)
from dagster._core.storage.partition_status_cache import get_and_update_asset_status_cache_value


def marked_ranges(
    instance: dg.DagsterInstance, asset: str, partitions: dg.TimeWindowPartitionsDefinition
) -> list[Sequence[dg.PartitionKeyRange]]:
    """The partitions whose last run worked, and those whose last run failed.

    The public API takes a second to list them.
    """
    status = get_and_update_asset_status_cache_value(instance, dg.AssetKey(asset), partitions)
    if status is None:
        return [[], []]
    red = status.deserialize_failed_partition_subsets(partitions)
    green = status.deserialize_materialized_partition_subsets(partitions) - red
    return [each.get_partition_key_ranges(partitions) for each in (green, red)]


class Shown(NamedTuple):
    """A check's last result. It has none if a later run planned the check and never got to it."""

    evaluation: dg.AssetCheckEvaluation | None
    # The UI says "Not evaluated" for a result that is older than the asset's last materialization.
    is_current: bool
    is_running: bool


def shown_checks(
    instance: dg.DagsterInstance, keys: Sequence[dg.AssetCheckKey]
) -> dict[dg.AssetCheckKey, Shown]:
    records = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
    latest = {
        asset: instance.fetch_materializations(asset, 1).records
        for asset in {k.asset_key for k in keys}
    }
    shown = dict.fromkeys(keys, Shown(None, is_current=False, is_running=False))
    for key, record in records.items():
        if record.status.value == "PLANNED" or not record.evaluation:
            run = instance.get_run_by_id(record.run_id)
            shown[key] = Shown(None, is_current=False, is_running=bool(run and not run.is_finished))
            continue
        target = record.evaluation.target_materialization_data
        is_current = all(
            last.run_id == record.run_id
            or (
                target.storage_id == last.storage_id
                if target
                else last.timestamp < record.create_timestamp
            )
            for last in latest[key.asset_key]
        )
        shown[key] = Shown(record.evaluation, is_current, is_running=False)
    return shown


def for_latest_materialization(
    instance: dg.DagsterInstance,
    key: dg.AssetCheckKey,
    result: dg.AssetCheckResult | dg.AssetCheckEvaluation,
) -> dg.AssetCheckEvaluation:
    """A result from outside a run, tied to the asset's last materialization so that it shows."""
    targets = [
        AssetCheckEvaluationTargetMaterializationData(
            storage_id=last.storage_id, run_id=last.run_id, timestamp=last.timestamp
        )
        for last in instance.fetch_materializations(key.asset_key, 1).records
    ]
    return dg.AssetCheckEvaluation(
        key.asset_key,
        key.name,
        result.passed,
        result.metadata,
        target_materialization_data=next(iter(targets), None),
        severity=result.severity,
        description=result.description,
    )


def blocking_checks(context: dg.AssetExecutionContext) -> dict[dg.AssetCheckKey, str]:
    """Those of the whole code location, selected or not, each with the step that runs it."""
    graph = context.job_def.asset_layer.asset_graph.source_asset_graph
    return {
        key: graph.assets_def_for_key(key).node_def.name
        for key in graph.asset_check_keys
        if graph.get_check_spec(key).blocking
    }


def location_of(run: dg.DagsterRun) -> str | None:
    """The code location that launched the run. A command's run and a script's have none."""
    if run.remote_job_origin and run.job_code_origin:
        return run.remote_job_origin.location_name
    return None


def is_check(context: dg.InputContext) -> bool:
    """Whether the step that takes this input has checks and no asset."""
    definition = context.step_context.assets_def
    return bool(definition and not definition.keys)
