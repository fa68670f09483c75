"""One picture of a provider's health, for `status`, the checks, the sensors and the alerts."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from fx_assets import calendar, remedies
from fx_assets.providers import Provider, Selection
from fx_assets.rates import findings
from fx_assets.rates.findings import BLOCKING, HOLDING, Finding
from fx_assets.rates.gate.user_checks import Failures

# A secondary provider may still complete or correct this many of its newest fixings.
RECENT_FIXINGS = 5
# A fixing may come or be corrected this much later. It is a quarter and a week.
REVIEWED = timedelta(days=100)
# Frankfurter carries a rate for this long. A currency that stays away for longer has ended.
ENDED_AFTER = timedelta(days=14)


class Retry(NamedTuple):
    """How often a day that is not settled has been asked for, and how the last try went."""

    tries: int
    at: datetime
    error: str | None


class Delivery(NamedTuple):
    """How the last try at delivering to Postgres went."""

    # A digest of what Postgres has since then. It is None if that is not known.
    contents: str | None = None
    at: datetime | None = None
    error: str | None = None


@dataclass(frozen=True)
class Health(ABC):
    """Each kind of provider has its own, in rates/kinds/."""

    provider: Provider
    now: datetime
    # The last calendar day that should be loaded by now.
    due: date
    until: date | None
    # The open days on which nothing was published. To `provider` they are closed.
    skipped: Set[date]
    stored: Set[date]
    # The days with an answer that is on its way into the table.
    waiting: Set[date]
    # What needs attention: why days or rates are held, or days incomplete. The oldest is first.
    findings: Sequence[Finding]
    retries: Mapping[date, Retry]
    absent_currencies: Sequence[str]
    check_failures: Failures = field(default_factory=Failures)

    # These are the ECB's. The days whose answer in force is a mirror's:
    unconfirmed: Set[date] = frozenset()
    # The last drift report, and whether it has seen the present rates and champion.
    drift: dict[str, Any] | None = None
    drift_is_current: bool = False
    # None without FX_PUBLISH_URL.
    delivery: Delivery | None = None

    # These are any other provider's. The first and the last day that it may be asked for:
    askable: calendar.Span = (date.min, date.max)
    selection: Selection = field(default_factory=Selection)
    # The day of each selected currency's newest loaded rate.
    newest_rates: Mapping[str, date] = field(default_factory=dict)
    # Held rates that later ones have followed. They stay held, and need nobody's attention.
    old_holds: Sequence[Finding] = ()
    # Jumps that the next fixing will confirm or undo. Only a close waits for them.
    open_jumps: Sequence[Finding] = ()
    # Why each of the `absent_currencies` of a national bank cannot be loaded.
    refusals: Mapping[str, str] = field(default_factory=dict)
    # A bank's skipped days that nobody has recorded as having no fixing. They convert nothing.
    unexplained: Set[date] = frozenset()

    @cached_property
    def newest(self) -> date | None:
        return max(self.stored, default=None)

    @cached_property
    def recent(self) -> Set[date]:
        return set(sorted(self.stored | self.skipped)[-RECENT_FIXINGS:])

    @cached_property
    def awaited(self) -> Set[date]:
        """The skipped days that are still asked for, since a source may only have been behind."""
        since = max(min(self.stored, default=date.max), self.due - REVIEWED)
        return {day for day in self.skipped if day >= since}

    @cached_property
    def held(self) -> Set[date]:
        """The days whose answer is held as a whole."""
        return {finding.as_of for finding in self.holds() if self.holds_its_day(finding)}

    @cached_property
    def holidays(self) -> Set[date]:
        """A bank's holidays since its newest fixing. It may publish on one even so."""
        return set()

    @cached_property
    @abstractmethod
    def coverage(self) -> calendar.Span:
        """The first and the last of the days that should all be there."""

    @abstractmethod
    def within(self, span: calendar.Span) -> calendar.Span:
        """The part of a run's days that the provider can be asked for."""

    @abstractmethod
    def holds_its_day(self, hold: Finding) -> bool: ...

    @abstractmethod
    def stops_a_run(self, hold: Finding) -> bool: ...

    @abstractmethod
    def hold_incidents(self) -> list[tuple[str, Finding]]:
        """The holds that someone should be told of, each with the name of its incident."""

    @abstractmethod
    def advice(self, finding: Finding) -> str | None: ...

    @abstractmethod
    def _why_absent(self, days: Sequence[date]) -> str: ...

    @property
    def worth_asking_again(self) -> Sequence[Finding]:
        """Frankfurter never corrects an old extra rate, and a search that has stopped stays so."""
        given_up = self.check_failures.given_up
        return [
            finding
            for finding in (*self.findings, *self.old_holds)
            if self.holds_its_day(finding) or finding.as_of in self.recent
            if not (finding.check == BLOCKING and finding.as_of in given_up)
        ]

    @property
    def last_error(self) -> str | None:
        newest = max(self.retries.values(), key=lambda retry: retry.at, default=None)
        return newest.error if newest else None

    @property
    def delivery_error(self) -> str | None:
        return self.delivery.error if self.delivery else None

    def holds(self, first: date = date.min, last: date = date.max) -> list[Finding]:
        return [f for f in self.findings if f.check in HOLDING and first <= f.as_of <= last]

    def every_hold(self) -> list[Finding]:
        return sorted([*self.holds(), *self.old_holds])

    @cached_property
    def holds_by_day(self) -> Mapping[date, list[Finding]]:
        """The jumps that wait are among them."""
        found: dict[date, list[Finding]] = {}
        for hold in (*self.every_hold(), *self.open_jumps):
            found.setdefault(hold.as_of, []).append(hold)
        return found

    def gaps(self, first: date = date.min, last: date = date.max) -> list[Finding]:
        """The currencies that incomplete days lack."""
        return [f for f in self.findings if f.check == "complete" and first <= f.as_of <= last]

    def missing(self, first: date, last: date) -> list[date]:
        """The open days that are neither stored nor held."""
        open_days = self.provider.open_days(max(first, self.askable[0]), min(last, self.askable[1]))
        return [day for day in open_days if day not in self.stored and day not in self.held]

    @cached_property
    def overdue(self) -> list[date]:
        """The fixings that should have followed the newest one by now."""
        start = self.newest + calendar.ONE_DAY if self.newest else self.provider.first_day
        return self.provider.open_days(start, self.due)

    @cached_property
    def ended(self) -> dict[str, date]:
        """The named currencies that the provider no longer quotes, each with its last day."""
        last_seen = dict(self.newest_rates)
        for hold in (*self.every_hold(), *self.open_jumps):
            last_seen[hold.currency] = max(hold.as_of, last_seen.get(hold.currency, date.min))
        return {
            code: last_seen[code]
            for code in self.selection.named
            if self.newest and code in last_seen and self.newest - last_seen[code] > ENDED_AFTER
        }

    @property
    def endings(self) -> str:
        return " ".join(
            f"{code} has ended: its last rate is of {day}." for code, day in self.ended.items()
        )

    @property
    def _has_only_ended(self) -> bool:
        return bool(self.ended) and self.ended.keys() >= self.newest_rates.keys()

    @property
    def freshness(self) -> str:
        """`late` is one fixing behind, and `stale` is more."""
        if not self.newest or self._has_only_ended or len(self.overdue) > 1:
            return "stale"
        return "late" if self.overdue else "fresh"

    @property
    def staleness(self) -> str | None:
        """A sentence about rates that are not fresh."""
        if not self.newest:
            return "No fixing is stored yet."
        if self._has_only_ended:
            return f"The rates are stale, since every named currency has ended. {self.endings}"
        if not self.overdue:
            return None
        return (
            f"The rates are {self.freshness}: "
            f"the newest fixing is {self.newest}, and {self.overdue[-1]} is due."
        )

    @property
    def until_hint(self) -> str | None:
        """A sentence for when FX_UNTIL makes the rates look fresher than they are."""
        due = self.provider.last_due(self.now)
        if not (later := self.provider.open_days(self.due + calendar.ONE_DAY, due)):
            return None
        return f"FX_UNTIL stops the loads at {self.until}. Without it, {later[-1]} would be due."

    @property
    def shortfall(self) -> str | None:
        """A sentence about required currencies that the newest fixing lacks."""
        if not self.absent_currencies:
            return None
        codes = ", ".join(self.absent_currencies)
        return (
            f"The newest fixing, {self.newest}, lacks {codes}, which FX_REQUIRED_CURRENCIES names."
        )

    @property
    def remarks(self) -> list[str]:
        """Sentences about named codes that get no rates from this provider."""
        remarks = [self.endings] if self.ended else []
        quoted = {*self.newest_rates, *(f.currency for f in (*self.every_hold(), *self.open_jumps))}
        lacking = [code for code in self.selection.named if code not in {*quoted, *self.refusals}]
        if self.stored and lacking and not self.waiting:
            remarks.append(
                f"{self.provider.capital_title} has no rate for {', '.join(lacking)} on any "
                "stored day, though it is asked for that."
            )
        if own := sorted(self.selection.reserved.intersection(self.selection.words)):
            remarks.append(f"The rates for {', '.join(own)} always come from the ECB.")
        return remarks

    def holes(self, first: date = date.min, last: date = date.max) -> list[str]:
        """Sentences about the days of a range that are missing, held or incomplete."""
        start, end = max(first, self.coverage[0]), min(last, self.coverage[1])
        problems = []
        is_beyond = start > end and (
            self.provider.is_open(first) or calendar.next_open(first) <= last
        )
        if not self.stored or is_beyond:
            asked = [day for day in self.retries if first <= day <= last]
            problems.append(f"No fixing is stored for these days{self._way_to_get(asked)}")
        elif missing := self.missing(start, end):
            problems.append(self.describe_missing(missing))
        found = {"Held": self.holds(first, last), "Incomplete": self.gaps(first, last)}
        return problems + [self.describe(state, found[state]) for state in found if found[state]]

    def describe_missing(self, days: Collection[date]) -> str:
        return f"Missing {calendar.describe(days)}{self._way_to_get(days)}"

    def _way_to_get(self, days: Collection[date]) -> str:
        """The end of a sentence. `sync` cannot bring a day that the source has said it lacks."""
        lacking = self.asked_in_vain(days)
        if not lacking:
            return f": {remedies.SYNC}."
        others = f" For the other days, {remedies.SYNC}." if len(lacking) < len(days) else ""
        return f". {self._why_absent(lacking)}{others}"

    def asked_in_vain(self, days: Collection[date]) -> list[date]:
        """Those for which the source has answered, without a fixing."""
        answered = {day for day, retry in self.retries.items() if not retry.error}
        return sorted(answered.intersection(days) - self.stored - self.waiting)

    def problems(self) -> list[str]:
        """Everything that is not well with the rates."""
        found = [self.staleness, *self.holes(), self.shortfall, self.delivery_error]
        return [self.labelled(problem) for problem in found if problem]

    def describe(self, state: str, found: Sequence[Finding]) -> str:
        """The findings under a line such as 'Held 2024-03-13.'"""
        days = calendar.describe(finding.as_of for finding in found)
        return f"{state} {days}.\n{findings.summarize(found, self.advice)}"

    def labelled(self, text: str) -> str:
        return self.provider.labelled(text)

    def describe_absence(self, days: Sequence[date], error: str | None) -> str:
        """Tells a source that is broken from one that is late or lacks the days."""
        if error:
            return f"Could not fetch {calendar.describe(days) or 'closed days'}. {error}"
        return self._why_absent(days)
