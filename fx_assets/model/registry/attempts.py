"""An attempt, and how it is read from its MLflow run."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING

from fx_assets.model_rules import BUILTIN, Rules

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
# The trigger of an attempt with a model that a user brings, and what stands for its trainer.
CHALLENGE = "challenge"
RULES = tuple(rule.name for rule in fields(Rules))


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
    # What made the two versions, as in FX_MODEL. Empty for a version that never met the gate.
    trainer: str
    champion_trainer: str
    # The settings that it was judged under. Empty if there was no contest, and up to 0.3.0.
    rules: dict[str, float]
    # Only `Registry.with_picture` fills this in.
    holdout_png: bytes | None = field(default=None, repr=False, compare=False)

    @property
    def promoted(self) -> bool:
        return self.decision == PROMOTED

    @property
    def is_only_a_move(self) -> bool:
        return self.trigger in (ROLLBACK, BY_HAND)

    @property
    def was_contest(self) -> bool:
        return self.decision in (PROMOTED, KEPT)

    @property
    def production_version(self) -> int | None:
        """The version in production once this attempt was over."""
        moved = self.decision in ALIAS_CHANGES
        return self.challenger_version if moved else self.champion_version

    @property
    def production_trainer(self) -> str:
        return self.trainer if self.decision in ALIAS_CHANGES else self.champion_trainer

    @property
    def trainers(self) -> str:
        """A sentence for each of the two versions, on what made it."""
        made = {self.challenger_version: self.trainer, self.champion_version: self.champion_trainer}
        return " ".join(
            f"Version {version} is {origin(trainer)}."
            for version, trainer in made.items()
            if version
        )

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


def origin(trainer: str) -> str:
    if trainer == CHALLENGE:
        return "from a challenge"
    return f"by the trainer {trainer}" if trainer else "of unknown origin"


def trainer_in(known: Mapping[str, str]) -> str:
    """What made the model of a run. Up to 0.3.0 there was only the built-in trainer."""
    if known.get("trigger") == CHALLENGE:
        return CHALLENGE
    return known.get("trainer", BUILTIN if "trained_to" in known else "")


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


def registered_on(history: Iterable[Attempt], version: int) -> date | None:
    """The data day on which this version was made. A deleted one may have had its number."""
    made = [a for a in history if a.challenger_version == version and not a.is_only_a_move]
    return made[-1].as_of if made else None


def succession(history: Iterable[Attempt]) -> list[int]:
    """The versions that were in production and have not been rolled back, oldest first."""
    versions: list[int] = []
    for attempt in history:
        if (version := attempt.challenger_version) is None:
            continue
        if attempt.decision == ROLLED_BACK:
            versions = versions[: versions.index(version)] if version in versions else []
        elif attempt.decision in ALIAS_CHANGES or not attempt.is_only_a_move:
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


def read_history(runs: Iterable["Run"]) -> list[Attempt]:
    """A version's trainer is on record only in the run that made it, and is carried on here."""
    history, trainers = [], dict[int | None, str]()
    for attempt in map(read_attempt, runs):
        if attempt.is_only_a_move:
            attempt = replace(attempt, trainer=trainers.get(attempt.challenger_version, ""))
        elif attempt.challenger_version:
            trainers[attempt.challenger_version] = attempt.trainer
        champion_trainer = trainers.get(attempt.champion_version, "")
        history.append(replace(attempt, champion_trainer=champion_trainer))
    return history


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
        trainer=trainer_in(known),
        champion_trainer="",
        rules={name: float(run.data.params[name]) for name in RULES if name in run.data.params},
    )


def _day(text: str | None) -> date | None:
    found = re.search(r"\d{4}-\d\d-\d\d", text or "")
    with suppress(ValueError):
        return date.fromisoformat(found[0]) if found else None
    return None


def _number(text: str) -> int | None:
    return int(text) if text.isdecimal() else None
