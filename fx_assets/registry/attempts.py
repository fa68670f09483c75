"""An attempt, and how it is read from its MLflow run."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime

from mlflow.entities import Run

PROMOTED = "promoted"
KEPT = "kept"
ROLLED_BACK = "rolled back"
ABANDONED = "abandoned"
PENDING = "pending"
DECIDED = (PROMOTED, KEPT, ROLLED_BACK)


@dataclass(frozen=True)
class Attempt:
    """One try at replacing the champion, or a rollback."""

    run_id: str
    as_of: date
    time: datetime
    trigger: str
    decision: str
    reason: str
    scores: dict[str, float]
    # In a rollback, the version that was brought back.
    challenger_version: int | None
    # The champion that it met, whatever came of it.
    champion_version: int | None
    # Only `Registry.last_verdict` fills this in.
    holdout_png: bytes | None = field(default=None, repr=False, compare=False)

    @property
    def promoted(self) -> bool:
        return self.decision == PROMOTED

    @property
    def production_version(self) -> int | None:
        """The version in production once this attempt was over."""
        moved = self.decision in (PROMOTED, ROLLED_BACK)
        return self.challenger_version if moved else self.champion_version


def read_attempt(run: Run) -> Attempt:
    tags = run.data.tags
    challenger, champion = tags.get("challenger_version"), tags.get("champion_version")
    return Attempt(
        run_id=run.info.run_id,
        as_of=date.fromisoformat(tags["as_of"]),
        time=datetime.fromtimestamp(run.info.start_time / 1000, UTC),
        trigger=tags["trigger"],
        decision=tags.get("decision", PENDING),
        reason=tags["reason"] if "decision" in tags else "The challenger has not been judged yet.",
        scores=dict(run.data.metrics),
        challenger_version=int(challenger) if challenger else None,
        champion_version=int(champion) if champion else None,
    )
