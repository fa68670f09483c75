"""An attempt, and how it is read from its MLflow run."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlflow.entities import Run

PROMOTED = "promoted"
KEPT = "kept"
ROLLED_BACK = "rolled back"
ABANDONED = "abandoned"
PENDING = "pending"
MOVED = "moved"
REMOVED = "removed"
ALIAS_CHANGES = (PROMOTED, ROLLED_BACK, MOVED, REMOVED)
DECIDED = (KEPT, *ALIAS_CHANGES)
# The triggers of the entries that train nothing.
ROLLBACK, BY_HAND = "rollback", "by hand"


@dataclass(frozen=True)
class Attempt:
    """One try at replacing the champion, a rollback, or a change of the alias by hand."""

    run_id: str
    as_of: date
    time: datetime
    trigger: str
    decision: str
    reason: str
    scores: dict[str, float]
    # If nothing was trained, the version that the alias went to.
    challenger_version: int | None
    # The champion that it met, whatever came of it.
    champion_version: int | None
    # Why it was made, such as the signal that alarmed. Empty if nothing was trained.
    cause: str
    # The version of fx-assets that made it. Empty before 0.3.0.
    package_version: str
    # Only `Registry.with_picture` fills this in.
    holdout_png: bytes | None = field(default=None, repr=False, compare=False)

    @property
    def promoted(self) -> bool:
        return self.decision == PROMOTED

    @property
    def was_contest(self) -> bool:
        return self.decision in (PROMOTED, KEPT)

    @property
    def production_version(self) -> int | None:
        """The version in production once this attempt was over."""
        moved = self.decision in ALIAS_CHANGES
        return self.challenger_version if moved else self.champion_version

    @property
    def title(self) -> str:
        """Its name in MLflow's list of runs, whose narrow column shows only the first words."""
        version = f"v{self.challenger_version}"
        outcome = {
            PROMOTED: f"{version} promoted",
            KEPT: f"{version} lost",
            ROLLED_BACK: f"back to {version}",
            MOVED: f"moved to {version}",
            REMOVED: "alias removed",
        }
        return f"{outcome.get(self.decision, self.decision)}, {self.as_of}, {self.trigger}"


def counted_day(last_decision: Attempt | None) -> date | None:
    """The data day that the next attempt is counted from. Removing the alias starts anew."""
    return last_decision.as_of if last_decision and last_decision.decision != REMOVED else None


def in_production_since(history: Iterable[Attempt], version: int) -> date | None:
    """The data day on which the alias last came to this version."""
    moves = [a for a in history if a.decision in ALIAS_CHANGES and a.challenger_version == version]
    return moves[-1].as_of if moves else None


def succession(history: Iterable[Attempt]) -> list[int]:
    """The versions that have been in production and were not rolled back, oldest first."""
    versions: list[int] = []
    for attempt in history:
        if (version := attempt.challenger_version) is None:
            continue
        if attempt.trigger not in (ROLLBACK, BY_HAND):
            # A registered model that was deleted and made again uses its numbers a second time.
            versions = [earlier for earlier in versions if earlier != version]
        if attempt.decision == ROLLED_BACK:
            while versions and versions.pop() != version:
                pass
        if attempt.decision in ALIAS_CHANGES:
            versions.append(version)
    return versions


def read_attempt(run: "Run") -> Attempt:
    tags = run.data.tags
    challenger, champion = tags.get("challenger_version"), tags.get("champion_version")
    reason = tags["reason"] if "decision" in tags else "The challenger has not been judged yet."
    return Attempt(
        run_id=run.info.run_id,
        as_of=date.fromisoformat(tags["as_of"]),
        time=datetime.fromtimestamp(run.info.start_time / 1000, UTC),
        trigger=tags["trigger"],
        decision=tags.get("decision", PENDING),
        reason=f"{reason} {tags.get('note', '')}".strip(),
        scores=dict(run.data.metrics),
        challenger_version=int(challenger) if challenger else None,
        champion_version=int(champion) if champion else None,
        cause=run.data.params.get("cause", ""),
        package_version=tags.get("package_version", ""),
    )
