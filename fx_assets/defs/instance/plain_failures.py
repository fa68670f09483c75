"""Leaving the stack trace out of failures that are a sentence, so that a run opens on the cause."""

import logging
from typing import Any

import dagster as dg
from dagster_shared.error import SerializableErrorInfo

# A failure that has this key in its metadata is one of our explained errors.
KIND = "fx/error"


def without_trace(entry: dg.EventLogEntry) -> dg.EventLogEntry:
    event = entry.dagster_event
    return entry._replace(dagster_event=_plain(event)) if event and _is_failure(event) else entry


def _is_failure(event: dg.DagsterEvent) -> bool:
    return event.is_step_failure or event.is_job_failure


def _plain(event: dg.DagsterEvent) -> dg.DagsterEvent:
    if event.is_step_failure:
        return _step(event)
    data: Any = event.event_specific_data
    if not data or not data.first_step_failure_event:
        return event
    step = _step(data.first_step_failure_event)
    data = data._replace(first_step_failure_event=step, error=step.step_failure_data.error)
    return event._replace(event_specific_data=data)


def drop_printed_trace(record: logging.LogRecord) -> bool:
    """A filter for the instance's handler, whose record Dagster then hands to the terminal."""
    event = getattr(record, "dagster_meta", {}).get("dagster_event")
    if event and _is_failure(event) and _plain(event) != event:
        record.msg = str(record.msg).partition("\n\nStack Trace:")[0]
    return True


def _step(event: dg.DagsterEvent) -> dg.DagsterEvent:
    data = event.step_failure_data
    if not (failure := data.user_failure_data) or KIND not in failure.metadata:
        return event
    sentence = SerializableErrorInfo(f"{failure.description}\n", [], "Failure")
    return event._replace(event_specific_data=data._replace(error=sentence))
