"""Carrying a plain error through a Dagster run, and reading it back from the run's events."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import dagster as dg

from fx_assets.defs.instance.plain_failures import KIND
from fx_assets.errors import (
    DeliveryError,
    FxError,
    HeldError,
    NeedsRepair,
    SourceError,
    StorageError,
    UsageError,
)

STOPPED = FxError("The run was stopped before it was complete.")
# The errors that callers tell apart. Any other comes back as a plain FxError.
_KINDS = {
    kind.__name__: kind
    for kind in (DeliveryError, HeldError, NeedsRepair, SourceError, StorageError, UsageError)
}


def blocks(check: dg.AssetCheckEvaluation) -> bool:
    """As in Dagster, a blocking check that fails with a warning stops nothing."""
    return not check.passed and check.severity == dg.AssetCheckSeverity.ERROR


@contextmanager
def explained() -> Iterator[None]:
    """Turns our errors into failures whose description is the sentence."""
    try:
        yield
    except FxError as error:
        kind = {KIND: type(error).__name__}
        raise dg.Failure(str(error), kind, allow_retries=False) from None


def why_failed(
    instance: dg.DagsterInstance, run_id: str, counts: Callable[[str], bool] = lambda _: True
) -> FxError | None:
    """The first thing that went wrong in a failed run. None if no step that counts has failed."""
    excused = False
    kinds = dg.DagsterEventType
    wanted = {kinds.ASSET_CHECK_EVALUATION, kinds.STEP_FAILURE, kinds.RUN_FAILURE}
    for record in instance.get_records_for_run(run_id, of_type=wanted).records:
        event = record.event_log_entry.get_dagster_event()
        if event.step_key and not counts(event.step_key):
            excused = excused or event.is_step_failure
        elif event.event_type == kinds.ASSET_CHECK_EVALUATION:
            check = event.asset_check_evaluation_data
            if check.blocking and blocks(check):
                held = check.asset_key.path[-1].startswith(("raw_", "validated_"))
                return (HeldError if held else FxError)(
                    check.description or f"{check.check_name} failed."
                )
        elif event.event_type == kinds.RUN_FAILURE:
            if excused:
                return None
            return STOPPED if "interrupted" in str(event.message) else FxError(event.message)
        elif (failure := event.step_failure_data.user_failure_data) and KIND in failure.metadata:
            return _KINDS.get(str(failure.metadata[KIND].value), FxError)(failure.description)
        elif error := event.step_failure_data.error:
            if error.cls_name == "DagsterExecutionInterruptedError":
                return STOPPED
            cause = (error.cause or error).message.strip().partition("\n")[0]
            return FxError(f"Step {event.step_key} failed: {cause}")
    return STOPPED
