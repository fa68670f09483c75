"""What the page of production_model says: where the alias is, and how it came there."""

from typing import TYPE_CHECKING, Any

import dagster as dg

from fx_assets.defs.metadata import picture
from fx_assets.model.promotion import rounded

if TYPE_CHECKING:
    from fx_assets.model.registry import Attempt

KEY = dg.AssetKey("production_model")


def about(attempt: "Attempt") -> dict[str, Any]:
    facts = {"trigger": attempt.trigger, "as_of": str(attempt.as_of), "mlflow_run": attempt.run_id}
    return facts | ({"cause": attempt.cause} if attempt.cause else {})


def metadata(decision: "Attempt | None") -> dict[str, Any]:
    if decision is None:
        return {"version": "none", "reason": "MLflow has no production model."}
    png = decision.holdout_png
    return {
        "version": decision.production_version or "none",
        "trainer": decision.production_trainer or "none",
        "decision": decision.decision,
        "reason": decision.reason,
        **about(decision),
        **rounded(decision.scores),
        **decision.rules,
        **({"holdout": picture("Champion against challenger", png)} if png else {}),
    }


def show(
    context: dg.AssetExecutionContext | dg.OpExecutionContext, decision: "Attempt | None"
) -> None:
    """A challenge, a rollback or a move in MLflow runs no step of it, so its event is added."""
    event = context.instance.get_latest_materialization_event(KEY)
    last = event.asset_materialization if event else None
    shown_run = last.metadata.get("mlflow_run") if last else None
    if (shown_run and shown_run.value) != (decision and decision.run_id):
        # The tags keep the data version. With a new one, Dagster would mark this step unsynced.
        tags = last.tags if last else None
        context.log_event(dg.AssetMaterialization(KEY, metadata=metadata(decision), tags=tags))
