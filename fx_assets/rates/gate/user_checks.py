"""What follows from the results of blocking checks that users have added to our assets.

Such a check says only whether a run's days passed together. So a range that fails is halved, until
the days that fail stand alone.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from fx_assets import calendar

# One bad day in the whole history takes 15 failed runs to find.
MOST_FAILED_RUNS = 30


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    # Someone has accepted the day. That counts only where the check is not, or no longer, defined.
    WAIVED = "waived"


class CheckRun(NamedTuple):
    """One check in one run, with the answers that were in force when the run showed it its days."""

    id: int
    # The asset and the check, as in raw_rates:my_check.
    check: str
    run_id: str
    first: date
    last: date
    answers: Set[int]
    outcome: Outcome | None


# For each day, the answers that are in force now.
Answers = Mapping[date, Set[int]]
Verdicts = dict[tuple[date, str], CheckRun]


@dataclass(frozen=True)
class Failures:
    # The days of failed ranges that have yet to be run in halves.
    suspect: Set[date] = frozenset()
    # The days that failed alone or were given up, each with the runs that failed.
    held: Mapping[date, Sequence[CheckRun]] = field(default_factory=dict)
    # A run must begin on each of these days.
    cuts: Set[date] = frozenset()

    @property
    def given_up(self) -> Set[date]:
        return {day for day, runs in self.held.items() if any(r.first < r.last for r in runs)}


def verdicts(runs: Sequence[CheckRun], answers: Answers) -> Verdicts:
    """For each day and check, the newest result that is about the day's present answers."""
    return {
        (day, run.check): run
        for run in sorted(runs)
        if run.outcome
        for day in _days_shown(run, answers)
    }


def _days_shown(run: CheckRun, answers: Answers) -> list[date]:
    days = calendar.days(run.first, run.last)
    return [day for day in days if answers.get(day, set()) <= run.answers]


def failures(runs: Sequence[CheckRun], answers: Answers) -> Failures:
    days_of: dict[CheckRun, set[date]] = defaultdict(set)
    for (day, _), run in verdicts(runs, answers).items():
        if run.outcome == Outcome.FAILED:
            days_of[run].add(day)
    suspect, cuts = set(), set()
    held: dict[date, list[CheckRun]] = defaultdict(list)
    for run, days in days_of.items():
        cuts |= {run.first, run.last + calendar.ONE_DAY}
        if run.first == run.last or _failed_runs(run, runs) >= MOST_FAILED_RUNS:
            for day in days:
                held[day].append(run)
        else:
            suspect |= days
            cuts.add(run.first + (run.last - run.first) // 2 + calendar.ONE_DAY)
    return Failures(suspect - held.keys(), dict(held), cuts)


def _failed_runs(run: CheckRun, runs: Sequence[CheckRun]) -> int:
    """How many the search has cost. It began with the newest of the widest runs around this one."""
    failed = [other for other in runs if other.outcome == Outcome.FAILED]
    around = [other for other in failed if other.first <= run.first and run.last <= other.last]
    start = max(around, key=lambda other: (other.last - other.first, other.id))
    return len(
        {
            other.run_id
            for other in failed
            if other.id >= start.id and start.first <= other.first and other.last <= start.last
        }
    )


def unpassed(
    runs: Sequence[CheckRun], answers: Answers, days: Collection[date], defined: Set[str]
) -> dict[str, list[date]]:
    """By check, the days that may not be published: it is defined, or was, and has not passed."""
    found, lacking = verdicts(runs, answers), defaultdict(list)
    begun = {(d, r.check) for r in runs if not r.outcome for d in _days_shown(r, answers)}
    for check in sorted(defined | {run.check for run in runs}):
        enough = {Outcome.PASSED} if check in defined else {Outcome.PASSED, Outcome.WAIVED}
        for day in days:
            verdict = found.get((day, check))
            is_required = check in defined or verdict or (day, check) in begun
            if is_required and not (verdict and verdict.outcome in enough):
                lacking[check].append(day)
    return dict(lacking)
