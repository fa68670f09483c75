"""Executing a job in this process, as a run that belongs to our code location."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import dagster as dg
from dagster._core.remote_origin import (
    RegisteredCodeLocationOrigin,
    RemoteJobOrigin,
    RemoteRepositoryOrigin,
)

from fx_assets.defs.instance.event_storage import BatchedEventLogStorage

_REPOSITORY = RemoteRepositoryOrigin(
    RegisteredCodeLocationOrigin("fx_assets.definitions"), "__repository__"
)


def execute(
    instance: dg.DagsterInstance,
    job: dg.JobDefinition,
    run_id: str,
    config: Mapping[str, Any],
    tags: Mapping[str, str] | None,
    listener: Callable[[dg.EventLogEntry], None],
    days: int,
) -> dg.ExecuteInProcessResult:
    """The UI leaves a run without a location out of its first pages, and cannot re-execute it."""
    if isinstance(instance.event_log_storage, BatchedEventLogStorage):
        instance.event_log_storage.expect(run_id, days)
    instance.add_event_listener(run_id, listener)
    # `execute_in_process` takes no origin, so it is slipped into the call that creates the run.
    origin = RemoteJobOrigin(_REPOSITORY, job.name)
    vars(instance)["create_run_for_job"] = partial(
        instance.create_run_for_job, remote_job_origin=origin
    )
    try:
        return job.execute_in_process(
            config, instance, raise_on_error=False, run_id=run_id, tags=tags
        )
    finally:
        del vars(instance)["create_run_for_job"]
