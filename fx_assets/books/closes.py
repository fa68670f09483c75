"""A closed month, and how today's rates differ from those that it was closed on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from math import inf
from typing import NamedTuple

from fx_assets import calendar, remedies
from fx_assets.books import periods
from fx_assets.books.periods import PERIODS, Fixing, PeriodRate
from fx_assets.errors import some

CHANGES_NAMED, CLOSES_NAMED = 5, 6


class Key(NamedTuple):
    """Which close is meant. Without an entity, each base has its own close of a month."""

    month: date
    base: str
    entity: str = ""

    def __str__(self) -> str:
        whose = f" for {self.entity}" if self.entity else ""
        return f"{self.month:%Y-%m} in {self.base}{whose}"


@dataclass(frozen=True)
class Close:
    month: date
    base: str
    entity: str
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
    def key(self) -> Key:
        return Key(self.month, self.base, self.entity)

    @property
    def has_pairs(self) -> bool:
        """Whether its fixings are a provider's pairs as published, and not rates per euro."""
        return any(fixing.pair for fixing in self.fixings)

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
    key: Key,
    year_start: date,
    version: int,
    at: datetime,
    provider: str | None = None,
    absences: periods.Absences = periods.NOTHING_KNOWN,
) -> Close:
    """`provider` is the one that was named, whose rates are then the only ones."""
    fixings = published if provider else periods.with_legal_rates(published, key.base)
    rates = periods.period_rates(fixings, key.base, key.month, year_start.month, absences)
    figures = rates, fixings, periods.digest(fixings)
    return Close(*key, version, year_start, at, *figures, provider=provider)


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
    fresh = make(published, close.key, *when, close.provider)
    closed, now = ({rate[:2]: rate.rate for rate in each.rates} for each in (close, fresh))
    found = [
        Difference(*key, closed.get(key), now.get(key))
        for key in closed | now
        if closed.get(key) != now.get(key)
    ]
    return sorted(found, key=lambda each: -inf if each.percent is None else -abs(each.percent))


def summary(close: Close) -> list[list[tuple[str, ...]]]:
    """A table in units per base, and one in the base per unit. Each starts with its header.

    A currency's row has the note of its longest period.
    """
    in_order = sorted(close.rates, key=lambda rate: (rate.currency, PERIODS.index(rate.period)))
    notes = {rate.currency: rate.note or "" for rate in in_order}
    directions = {
        f"per {close.base}": {rate[:2]: f"{rate.rate:.8g}" for rate in close.rates},
        f"in {close.base}": {rate[:2]: f"{rate.base_per_unit:.8g}" for rate in close.rates},
    }
    tables = []
    for direction, figures in directions.items():
        rows = [
            (code, *(figures.get((code, period), "") for period in PERIODS), note)
            for code, note in notes.items()
        ]
        tables.append([(direction, *PERIODS, "note"), *rows])
    return tables


def rates_of(provider: str | None) -> str:
    return f"the rates of {provider}" if provider else "the default rates (ECB)"


def describe(changed: Mapping[Key, Sequence[Change]]) -> str:
    """What has changed under these closes, with one remedy for all of them."""
    lines = []
    for key, changes in list(changed.items())[:CLOSES_NAMED]:
        rates = "rates" if "/" in changes[0].currency else "rates per euro"
        which = some(changes, CHANGES_NAMED, "; ")
        lines.append(f"{key} was closed on {rates} that have changed since: {which}.")
    if len(changed) > CLOSES_NAMED:
        lines.append(f"And {len(changed) - CLOSES_NAMED:,} more.")
    reopen = remedies.reopen(*next(iter(changed)))
    if len(changed) == 1:
        return f"{lines[0]} The close stands. To take the new rates: {reopen}."
    remedy = f"The closes stand. To take the new rates, reopen each of them, as in: {reopen}."
    return "\n".join([*lines, remedy])
