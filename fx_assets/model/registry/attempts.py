"""An attempt, and how it is read from its MLflow run."""

import re
from collections.abc import Iterable
from contextlib import suppress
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
# In place of a tag that has been removed from a run of 0.2.0 or earlier.
UNKNOWN = "unknown"
ALIAS_CHANGES = (PROMOTED, ROLLED_BACK, MOVED, REMOVED)
DECIDED = (KEPT, *ALIAS_CHANGES)
# The triggers of the entries that train nothing.
ROLLBACK, BY_HAND = "rollback", "by hand"
# The trigger of an attempt with a user's own model.
CHALLENGE = "challenge"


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


def counted_day(history: Iterable[Attempt]) -> date | None:
    """The data day that the next attempt is counted from. Removing the alias starts anew.

    A user's model that has lost does not count, as it must not put off our own retraining.
    """
    decided = [a for a in history if a.decision in DECIDED]
    counted = [a for a in decided if (a.trigger, a.decision) != (CHALLENGE, KEPT)]
    return counted[-1].as_of if counted and counted[-1].decision != REMOVED else None


def in_production_since(history: Iterable[Attempt], version: int) -> date | None:
    """The data day on which the alias last came to this version."""
    moves = [a for a in history if a.decision in ALIAS_CHANGES and a.challenger_version == version]
    return moves[-1].as_of if moves else None


def succession(history: Iterable[Attempt]) -> list[int]:
    """The versions that were in production and have not been rolled back, oldest first."""
    versions: list[int] = []
    for attempt in history:
        if (version := attempt.challenger_version) is None:
            continue
        if attempt.decision == ROLLED_BACK:
            versions = versions[: versions.index(version)] if version in versions else []
        elif attempt.decision in ALIAS_CHANGES or attempt.trigger not in (ROLLBACK, BY_HAND):
            # A registered model that was deleted and made again uses its numbers a second time.
            versions = [earlier for earlier in versions if earlier != version]
        if attempt.decision in ALIAS_CHANGES:
            versions.append(version)
    return versions


def facts(run: "Run") -> dict[str, str]:
    """Anyone can edit a tag, and nobody a parameter. Older runs, and open ones, have only tags."""
    return {**run.data.tags, **run.data.params}


def is_attempt(run: "Run") -> bool:
    """Runs that a user adds to the experiment are not."""
    known = facts(run)
    return "challenger_version" in known or {"as_of", "trigger"} <= known.keys()


def is_unfinished(run: "Run") -> bool:
    return run.info.status in ("RUNNING", "SCHEDULED")


def read_attempt(run: "Run") -> Attempt:
    known, started = facts(run), datetime.fromtimestamp(run.info.start_time / 1000, UTC)
    decision = known.get("decision", PENDING if is_unfinished(run) else UNKNOWN)
    reason = known.get("reason", "No reason is on record.")
    if decision == PENDING:
        reason = "The challenger has not been judged yet."
    days = known.get("as_of"), run.info.run_name, known.get("data_to")
    return Attempt(
        run_id=run.info.run_id,
        as_of=next(filter(None, map(_day, days)), started.date()),
        time=started,
        trigger=known.get("trigger", UNKNOWN),
        decision=decision,
        reason=f"{reason} {known.get('note', '')}".strip(),
        scores=dict(run.data.metrics),
        challenger_version=_number(known.get("challenger_version", "")),
        champion_version=_number(known.get("champion_version", "")),
        cause=known.get("cause", ""),
        package_version=known.get("package_version", ""),
    )


def _day(text: str | None) -> date | None:
    found = re.search(r"\d{4}-\d\d-\d\d", text or "")
    with suppress(ValueError):
        return date.fromisoformat(found[0]) if found else None
    return None


def _number(text: str) -> int | None:
    return int(text) if text.isdecimal() else None
