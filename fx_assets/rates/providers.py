"""A provider is a record of facts: its calendar, its digits, its limits and its sources."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from typing import NamedTuple
from zoneinfo import ZoneInfo

from fx_assets.rates import calendar


class Source(NamedTuple):
    """One way of getting a provider's rates. Where two differ, the higher rank wins."""

    name: str
    rank: int
    # An official source is the provider's own publication, which nobody else has touched.
    official: bool


FRANKFURTER = Source("frankfurter", 1, official=False)
BUNDLED = Source("bundled", 2, official=True)
ECB_SITE = Source("ecb", 3, official=True)
FILE = Source("file", 3, official=False)
BDI_MIRROR = Source("frankfurter-bdi", 1, official=False)


class Limits(NamedTuple):
    """What a provider's real fixings stay within. Moves are absolute log changes, in percent."""

    # No real ECB rate has doubled or halved in a day. TRL came closest, +68% on 2001-02-22.
    doubling: float = 69.314718
    # No real day's median move reaches this, while a wrong base moves every rate at once.
    median_move: float = 6.0
    # A move is large above this and above a multiple of the currency's usual move.
    large_move: float = 2.0
    suspect_multiple: float = 6.0
    unusual_multiple: float = 8.0
    # Seven real rates have moved by more than both of these, the second in usual moves.
    extreme_move: float = 5.0
    extreme_multiple: float = 14.0
    # Pegs repeat their rate every day, but nine currencies in ten never do.
    copied_share: float = 0.9
    # At most two currencies have ever left on one day.
    gone_share: float = 0.2


@dataclass(frozen=True)
class Provider:
    # The name is what tables show and what Frankfurter calls it. The title is for sentences.
    name: str
    title: str
    first_day: date
    is_open: Callable[[date], bool]
    zone: ZoneInfo
    due_at: time
    # Until this time a missing fixing is only asked for again. After it, someone is told.
    late_at: time
    decimals: int
    limits: Limits
    sources: Mapping[str, Source]

    def open_days(self, first: date, last: date) -> list[date]:
        return [day for day in calendar.days(first, last) if self.is_open(day)]

    def without(self, skipped: Set[date]) -> "Provider":
        """The same provider, with these days closed."""
        return replace(self, is_open=lambda day: self.is_open(day) and day not in skipped)

    def last_due(self, moment: datetime, until: date | None = None) -> date:
        """The last calendar day that should be loaded by now. A closed day is due at once."""
        local = moment.astimezone(self.zone)
        day = local.date()
        if local.time() < self.due_at and self.is_open(day):
            day -= calendar.ONE_DAY
        return min(day, until) if until else day

    def is_late(self, day: date, moment: datetime) -> bool:
        return moment >= datetime.combine(day, self.late_at, self.zone)


ECB = Provider(
    name="ECB",
    title="the ECB",
    first_day=calendar.FIRST_DAY,
    is_open=calendar.is_open,
    zone=calendar.FRANKFURT,
    # The ECB publishes around 16:00, and the quarter of an hour lets mirrors pick the fixing up.
    due_at=time(16, 15),
    late_at=time(17, 0),
    decimals=6,
    limits=Limits(),
    sources={source.name: source for source in (FRANKFURTER, BUNDLED, ECB_SITE, FILE)},
)

# Banca d'Italia, which quotes the extra currencies on the ECB's calendar.
BDI = replace(
    ECB,
    name="BDI",
    title="Banca d'Italia",
    zone=ZoneInfo("UTC"),
    # Frankfurter polls the bank from 16:00 to 19:00 UTC.
    due_at=time(19, 15),
    late_at=time(21, 0),
    sources={BDI_MIRROR.name: BDI_MIRROR},
)
