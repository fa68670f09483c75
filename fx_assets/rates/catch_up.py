"""Which days to load next, and when a source may be asked again."""

from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple

from fx_assets.rates import calendar

# A currency that is still absent after this many fetches of a day has left.
TRIES_FOR_A_CURRENCY = 4


class Asked(NamedTuple):
    tries: int
    at: datetime


@dataclass(frozen=True)
class Ledger:
    """What the warehouse knows about each day."""

    stored: Set[date]
    held: Set[date]
    # Fetched and not held, but not yet in fx_rates.
    waiting: Set[date]
    # Recent, stored, and without a currency that the fixings before it have.
    short: Set[date]
    asked: Mapping[date, Asked]

    def missing(self, first: date, last: date) -> list[date]:
        """Open days that are neither stored nor held."""
        return [
            day
            for day in calendar.open_days(first, last)
            if day not in self.stored and day not in self.held
        ]


class Load(NamedTuple):
    """One run over consecutive days. Without `fetch` it reuses the raw rates that are stored."""

    first: date
    last: date
    fetch: bool


def worth_asking(ledger: Ledger, first: date, last: date) -> set[date]:
    """The days that only a new answer from the source can mend."""
    short = {
        day
        for day in ledger.short
        if day not in ledger.asked or ledger.asked[day].tries < TRIES_FOR_A_CURRENCY
    }
    wanted = {*ledger.missing(first, last), *ledger.held, *short} - ledger.waiting
    return {day for day in wanted if first <= day <= last}


def rested(ledger: Ledger, days: Collection[date], moment: datetime) -> set[date]:
    """Those of the days that automation may ask for again by now."""
    return {
        day
        for day in days
        if day not in ledger.asked or moment >= ledger.asked[day].at + _pause(ledger, day)
    }


def _pause(ledger: Ledger, day: date) -> timedelta:
    tries = ledger.asked[day].tries
    doubled = 2 ** min(tries - 1, 10)
    if day in ledger.held or day in ledger.stored:
        return timedelta(hours=min(doubled, 24))
    # Twelve tries see a late fixing through the evening, at most an hour apart.
    return timedelta(minutes=min(5 * doubled, 60)) if tries < 12 else timedelta(hours=4)


def plan(
    ledger: Ledger, green: Set[date], first: date, last: date, ask: Set[date] = frozenset()
) -> list[Load]:
    """The runs that fetch the days in `ask`, and finish every other day that can be finished.

    `green` has the days whose partition shows as materialized.
    """
    blocked = {*ledger.missing(first, last)} - ledger.waiting | ledger.held
    days = {
        day
        for day in calendar.days(first, last)
        if day in ask or day in ledger.waiting or not (day in green or day in blocked)
    }
    # Days that are still resting come along, or one outage would split into a run for each day.
    for start, end in calendar.spans(days | (blocked - ledger.held)):
        if any(start <= day <= end for day in ask):
            days.update(day for day in calendar.days(start, end) if first <= day <= last)
    return [
        Load(start, end, fetch=any(start <= day <= end for day in ask))
        for start, end in calendar.spans(days)
        if calendar.open_days(start, end) or _follows_a_fixing(ledger, start)
    ]


def _follows_a_fixing(ledger: Ledger, closed_day: date) -> bool:
    """Closed days wait for the fixing before them, or an outage would cost a run each weekend."""
    (previous,) = calendar.open_days_before(closed_day, 1)
    return previous in ledger.stored or previous in ledger.held
