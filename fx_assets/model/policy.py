"""When to retrain. It needs no library, because an idle sensor tick imports it."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from fx_assets.model_rules import DEFAULT_RULES, FIXINGS_BETWEEN_ATTEMPTS, Rules

# Four years, so that the 1% tails of each currency rest on about ten moves.
TRAINING_FIXINGS = 1000
HOLDOUT_FIXINGS = 120
FIXINGS_NEEDED = TRAINING_FIXINGS + HOLDOUT_FIXINGS
# In fixings. An extra rate that is late or held is asked for again for this long.
EXTRA_LAG = 5

Trigger = Literal["first", "drift", "age"]


@dataclass(frozen=True)
class Situation:
    """All that the decision rests on. A rollback counts as an attempt."""

    as_of: date | None
    fixings: int
    has_champion: bool
    last_attempt: date | None = None
    fixings_since_attempt: int = 0
    # The newest alarm that no attempt has answered.
    alarm_day: date | None = None
    alarm_signal: str | None = None
    # A signal that has alarmed and not yet calmed down, answered or not.
    lasting_signal: str | None = None


@dataclass(frozen=True)
class Decision:
    trigger: Trigger | None
    reason: str


def too_little_history(fixings: int) -> str:
    return f"A model needs {FIXINGS_NEEDED:,} fixings of history, and there are {fixings:,}."


def _wanted(situation: Situation, rules: Rules) -> tuple[Trigger, str] | None:
    if not situation.has_champion:
        return "first", "There is no production model"
    if situation.alarm_day:
        return "drift", f"Drift ({situation.alarm_signal}) alarmed on {situation.alarm_day}"
    # The holdout hides a change from the first challenger after it; later ones get to see it.
    if situation.lasting_signal:
        return "drift", f"The drift still lasts ({situation.lasting_signal})"
    if situation.last_attempt is None:
        return "age", "No attempt is on record"
    if situation.fixings_since_attempt >= rules.retrain_every:
        return "age", f"The last attempt was {situation.fixings_since_attempt:,} fixings ago"
    return None


def retraining_due(situation: Situation, rules: Rules = DEFAULT_RULES) -> Decision:
    """The one decision behind the sensor, `sync` and the replay."""
    if situation.fixings < FIXINGS_NEEDED:
        return Decision(None, too_little_history(situation.fixings))
    wanted = _wanted(situation, rules)
    if wanted is None:
        left = rules.retrain_every - situation.fixings_since_attempt
        return Decision(None, f"No drift; the next routine attempt is {_away(left)}.")
    trigger, why = wanted
    left = FIXINGS_BETWEEN_ATTEMPTS - situation.fixings_since_attempt
    if situation.last_attempt and left > 0:
        return Decision(
            None, f"{why}; after the attempt of {situation.last_attempt} the next is {_away(left)}."
        )
    return Decision(trigger, f"{why}.")


def _away(fixings: int) -> str:
    return "one fixing away" if fixings == 1 else f"{fixings} fixings away"
