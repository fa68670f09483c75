"""Whether a month may close: its fixings are settled, and no closing rate is lacking."""

from collections.abc import Mapping, Sequence, Set
from datetime import date

from fx_assets import calendar, remedies
from fx_assets.books.periods import Absences
from fx_assets.rates.findings import Finding
from fx_assets.rates.health import ENDED_AFTER, Health


def unsettled(health: Health, span: calendar.Span, named: Set[str], excused: Set[str]) -> list[str]:
    """The means need every fixing from the fiscal year's first day to the month's last.

    Of single rates, only those of a `named` currency hold up a close, and a jump that waits.
    """
    first, last = span
    problems = []
    waiting = {day for day in health.waiting if first <= day <= last}
    if missing := {*health.missing(first, last), *(waiting - health.stored)}:
        problems.append(health.describe_missing(missing))
    if corrections := waiting & health.stored:
        problems.append(f"A correction of {calendar.describe(corrections)} waits: {remedies.SYNC}.")
    # A history may begin within the year. The means then say so in their note.
    began = max(first, min([last.replace(day=1), *health.stored]))
    if holes := sorted(day for day in health.unexplained if began <= day <= last):
        problems.append(health.describe_absence(holes, None))

    def counts(finding: Finding) -> bool:
        return health.holds_its_day(finding) or finding.currency in named - excused

    jumps = [jump for jump in health.open_jumps if first <= jump.as_of <= last]
    by_state = {
        # A stored day with a held answer counts too, because a close is final.
        "Held": list(filter(counts, health.holds(first, last))),
        "Incomplete": list(filter(counts, health.gaps(first, last))),
        "A jump waits for the next fixing:": [j for j in jumps if j.currency not in excused],
    }
    problems += [health.describe(state, found) for state, found in by_state.items() if found]
    refusal = f"Cannot close {last:%Y-%m}: it needs every fixing from {first} on."
    return [health.labelled(refusal), *problems] if problems else []


def absences(
    extents: Mapping[str, calendar.Span], held: Sequence[Finding], last: date, newest: date
) -> Absences:
    """`extents` has each currency's first and last rate, and `newest` is the provider's."""
    held_days: dict[str, set[date]] = {}
    for hold in held:
        held_days.setdefault(hold.currency, set()).add(hold.as_of)
    current = set()
    for code in extents.keys() | held_days.keys():
        seen = [*extents.get(code, ()), *held_days.get(code, ())]
        has_ended = max(seen) < last and newest - max(seen) > ENDED_AFTER
        if min(seen) <= last and not has_ended:
            current.add(code)
    return Absences(held_days, current)


def describe_lack(codes: Set[str], last: date, held: Sequence[Finding]) -> str:
    why = {hold.currency: "held" for hold in held if hold.as_of == last}
    return " ".join(
        f"{code} has no closing rate: its rate of {last} is {why.get(code, 'absent')}."
        for code in sorted(codes)
    )
