"""Leaving the stack trace out of failures that are a sentence, so that a run opens on the cause."""

from typing import Any

import dagster as dg
from dagster_shared.error import SerializableErrorInfo

# A failure that has this key in its metadata is one of our explained errors.
KIND = "fx/error"


def without_trace(entry: dg.EventLogEntry) -> dg.EventLogEntry:
    if entry.dagster_event_type == dg.DagsterEventType.STEP_FAILURE:
        return entry._replace(dagster_event=_step(entry.get_dagster_event()))
    if entry.dagster_event_type == dg.DagsterEventType.RUN_FAILURE:
        event = entry.get_dagster_event()
        data: Any = event.event_specific_data
        if data and data.first_step_failure_event:
            step = _step(data.first_step_failure_event)
            data = data._replace(first_step_failure_event=step, error=step.step_failure_data.error)
            return entry._replace(dagster_event=event._replace(event_specific_data=data))
    return entry


def _step(event: dg.DagsterEvent) -> dg.DagsterEvent:
    data = event.step_failure_data
    if not (failure := data.user_failure_data) or KIND not in failure.metadata:
        return event
    sentence = SerializableErrorInfo(f"{failure.description}\n", [], "Failure")
    return event._replace(event_specific_data=data._replace(error=sentence))
