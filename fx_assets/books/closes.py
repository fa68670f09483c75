"""A closed month, and how today's rates differ from those that it was closed on."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from math import inf
from typing import NamedTuple

from fx_assets import calendar, remedies
from fx_assets.books import periods
from fx_assets.books.periods import PERIODS, Fixing, PeriodRate
from fx_assets.errors import some
from fx_assets.providers import ECB

CHANGES_NAMED = 5


@dataclass(frozen=True)
class Close:
    month: date
    base: str
    # 1 for the first close, and one more for each reopening.
    version: int
    # The first day of the fiscal year.
    year_start: date
    closed_at: datetime
    rates: Sequence[PeriodRate]
    # All that the rates are computed from, and its digest.
    fixings: Sequence[Fixing]
    digest: str
    reopened_at: datetime | None = None
    reopen_reason: str | None = None
    # None for the ECB, with the extra currencies and the legal rates.
    provider: str | None = None

    @property
    def name(self) -> str:
        return f"{self.month:%Y-%m} in {self.base}"

    @property
    def has_pairs(self) -> bool:
        """Whether its fixings are a provider's pairs as published, and not rates per euro."""
        return self.provider not in (None, ECB.name)

    @property
    def with_closing_rate(self) -> set[str]:
        return {rate.currency for rate in self.rates if rate.period == "closing"}

    @property
    def span(self) -> tuple[date, date]:
        return self.year_start, calendar.month_end(self.month)


class Change(NamedTuple):
    """A fixing that differs now. A rate that a day has gained or lost has None on one side."""

    as_of: date
    # Or a named provider's pair.
    currency: str
    closed: Decimal | None
    now: Decimal | None

    def __str__(self) -> str:
        closed, now = (f"{rate.normalize():f}" if rate else "absent" for rate in self[2:])
        return f"{self.currency} on {self.as_of} was {closed} and is {now}"


class Difference(NamedTuple):
    """A period's rate as it was closed, and as it would be if the month were closed now."""

    currency: str
    period: str
    closed_rate: float | None
    present_rate: float | None

    @property
    def percent(self) -> float | None:
        if not self.closed_rate or not self.present_rate:
            return None
        return 100 * (self.present_rate / self.closed_rate - 1)


def make(
    published: Sequence[Fixing],
    month: date,
    base: str,
    year_start: date,
    version: int,
    at: datetime,
    provider: str | None = None,
    absences: periods.Absences = periods.NOTHING_KNOWN,
) -> Close:
    """`provider` is the one that was named, whose rates are then the only ones."""
    fixings = published if provider else periods.with_legal_rates(published, base)
    rates = periods.period_rates(fixings, base, month, year_start.month, absences)
    figures = rates, fixings, periods.digest(fixings)
    return Close(month, base, version, year_start, at, *figures, provider=provider)


def changes(closed: Sequence[Fixing], present: Sequence[Fixing]) -> list[Change]:
    """How a named provider's pairs differ. A currency's rate against itself is nobody's figure."""
    then, now = (
        {(f.as_of, f.pair or ""): f.rate for f in fixings if f.pair != f"{f.currency}/{f.currency}"}
        for fixings in (closed, present)
    )
    found = [Change(*key, then.get(key), now.get(key)) for key in sorted(then | now)]
    return [change for change in found if change.closed != change.now]


def differences(close: Close, published: Sequence[Fixing]) -> list[Difference]:
    """The largest is first."""
    when = close.year_start, close.version, close.closed_at
    fresh = make(published, close.month, close.base, *when, close.provider)
    closed, now = ({rate[:2]: rate.rate for rate in each.rates} for each in (close, fresh))
    found = [
        Difference(*key, closed.get(key), now.get(key))
        for key in closed | now
        if closed.get(key) != now.get(key)
    ]
    return sorted(found, key=lambda each: -inf if each.percent is None else -abs(each.percent))


def summary(close: Close) -> list[tuple[str, ...]]:
    """A header, and a row for each currency with its rates and the note of its longest period."""
    figures = {rate[:2]: f"{rate.rate:.8g}" for rate in close.rates}
    in_order = sorted(close.rates, key=lambda rate: (rate.currency, PERIODS.index(rate.period)))
    notes = {rate.currency: rate.note or "" for rate in in_order}
    return [
        (f"per {close.base}", *PERIODS, "note"),
        *((code, *(figures.get((code, p), "") for p in PERIODS), notes[code]) for code in notes),
    ]


def describe(month: date, base: str, changes: Sequence[Change]) -> str:
    rates = "rates" if "/" in changes[0].currency else "rates per euro"
    return (
        f"{month:%Y-%m} in {base} was closed on {rates} that have changed since: "
        f"{some(changes, CHANGES_NAMED, '; ')}. The close stands. To take the new rates: "
        f"{remedies.reopen(month, base)}."
    )
