"""One picture of a home's health, for `status`, the checks, the sensors and the alerts."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any, NamedTuple

from fx_assets.delivery.records import Delivery
from fx_assets.rates import calendar, findings
from fx_assets.rates.findings import HOLDING, Finding
from fx_assets.rates.providers import ECB, Provider
from fx_assets.rates.selection import ECB_CURRENCIES


class Retry(NamedTuple):
    """How often a day that is not settled has been asked for, and how the last try went."""

    tries: int
    at: datetime
    error: str | None


@dataclass(frozen=True)
class Health:
    provider: Provider
    now: datetime
    # The last calendar day that should be loaded by now.
    due: date
    until: date | None
    # The open days on which nothing was published. To `provider` they are closed.
    skipped: Set[date]
    stored: Set[date]
    # The days whose answer in force is a mirror's.
    unconfirmed: Set[date]
    # The days with an answer that is on its way into fx_rates.
    waiting: Set[date]
    # Why days are held or incomplete, oldest first.
    findings: Sequence[Finding]
    retries: Mapping[date, Retry]
    absent_currencies: Sequence[str]
    # The last drift report, and whether it has seen the present rates and champion.
    drift: dict[str, Any] | None
    drift_is_current: bool
    # The last delivery to Postgres. It is None without FX_PUBLISH_URL.
    delivery: Delivery | None = field(default=None, kw_only=True)

    @cached_property
    def newest(self) -> date | None:
        return max(self.stored, default=None)

    @cached_property
    def held(self) -> Set[date]:
        return {finding.as_of for finding in self.holds()}

    @property
    def doubts(self) -> Sequence[Finding]:
        """The findings that asking again may settle."""
        return self.findings

    @property
    def last_error(self) -> str | None:
        newest = max(self.retries.values(), key=lambda retry: retry.at, default=None)
        return newest.error if newest else None

    @property
    def delivery_error(self) -> str | None:
        return self.delivery.error if self.delivery else None

    def holds(self, first: date = date.min, last: date = date.max) -> list[Finding]:
        return [f for f in self.findings if f.check in HOLDING and first <= f.as_of <= last]

    def hold_incidents(self) -> list[tuple[str, Finding]]:
        """The holds that someone should be told of, each with the name of its incident."""
        return [(f"held {finding.as_of}", finding) for finding in self.holds()]

    def gaps(self, first: date = date.min, last: date = date.max) -> list[Finding]:
        """The currencies that incomplete days lack."""
        return [f for f in self.findings if f.check == "complete" and first <= f.as_of <= last]

    @cached_property
    def coverage(self) -> calendar.Span:
        """The first and the last day that is stored or held."""
        known = [*self.stored, *self.held] or [self.due]
        return min(known), max(known)

    def missing(self, first: date, last: date) -> list[date]:
        """The open days that are neither stored nor held."""
        open_days = self.provider.open_days(first, last)
        return [day for day in open_days if day not in self.stored and day not in self.held]

    @cached_property
    def overdue(self) -> list[date]:
        """The fixings that should have followed the newest one by now."""
        start = self.newest + calendar.ONE_DAY if self.newest else self.provider.first_day
        return self.provider.open_days(start, self.due)

    @property
    def freshness(self) -> str:
        """`late` is one fixing behind, and `stale` is more."""
        return ("fresh", "late", "stale")[min(len(self.overdue), 2) if self.newest else 2]

    @property
    def staleness(self) -> str | None:
        """A sentence about rates that are not fresh."""
        if not self.newest:
            return "No fixing is stored yet."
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
        if not (codes := ", ".join(self.absent_currencies)):
            return None
        hint = ""
        if self.provider.name == ECB.name and set(self.absent_currencies) - ECB_CURRENCIES:
            hint = " FX_EXTRA_CURRENCIES adds currencies that the ECB lacks."
        return (
            f"The newest fixing, {self.newest}, lacks {codes}, which FX_REQUIRED_CURRENCIES names."
            + hint
        )

    def holes(self, first: date = date.min, last: date = date.max) -> list[str]:
        """Sentences about the days of a range that are missing, held or incomplete."""
        start, end = max(first, self.coverage[0]), min(last, self.coverage[1])
        problems = []
        if not self.stored or (
            start > end and (self.provider.is_open(first) or calendar.next_open(first) <= last)
        ):
            problems.append("No fixing is stored for these days: run `fx-assets sync`.")
        elif missing := self.missing(start, end):
            problems.append(f"Missing {calendar.describe(missing)}: run `fx-assets sync`.")
        found = {"Held": self.holds(first, last), "Incomplete": self.gaps(first, last)}
        return problems + [self.describe(state, found[state]) for state in found if found[state]]

    def problems(self) -> list[str]:
        """Everything that is not well with the rates."""
        found = [self.staleness, *self.holes(), self.shortfall, self.delivery_error]
        return [self.labelled(problem) for problem in found if problem]

    def describe(self, state: str, found: Sequence[Finding]) -> str:
        return findings.describe(state, found)

    def labelled(self, text: str) -> str:
        """A sentence about these rates, for a place that also has others'."""
        return text

    def describe_absence(self, days: Sequence[date], error: str | None) -> str:
        """Tells a source that is broken from one that is late or lacks the days."""
        if error:
            return f"Could not fetch {calendar.describe(days) or 'closed days'}. {error}"
        text = f"The source has no fixing for {calendar.describe(days)}"
        if calendar.next_open(days[-1]) >= self.now.date():
            text += ": it is late"
        return (
            f"{text}. If the ECB has published nothing, record that: "
            f"fx-assets no-fixing {days[0]} --reason TEXT, "
            "or in the UI Jobs > record_no_fixing > Launchpad."
        )
