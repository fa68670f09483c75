"""Which days to load next, and when a source may be asked for a day again."""

from collections.abc import Callable, Set
from datetime import date, datetime, timedelta
from typing import NamedTuple

from fx_assets import calendar
from fx_assets.providers import FILE, Source
from fx_assets.rates.health import Health

# Twelve tries, at most an hour apart, see a late fixing through the evening.
EVENING_TRIES = 12
# A load of more days than this takes seconds, most of them for its partitions.
LONG_LOAD = timedelta(days=366)


class Load(NamedTuple):
    """One run over consecutive days. Without `fetch` it reuses the answers that are stored."""

    first: date
    last: date
    fetch: bool
    # Someone has asked for the stored days again, so the run fails if they do not come.
    refetch: bool = False

    @property
    def is_long(self) -> bool:
        return self.last - self.first > LONG_LOAD


def unsettled(
    health: Health, span: calendar.Span, source_of: Callable[[date], Source]
) -> set[date]:
    """The missing, held, incomplete and unconfirmed days that this source could put right."""
    doubtful = {
        finding.as_of
        for finding in health.worth_asking_again
        if source_of(finding.as_of).rank >= health.provider.source(finding.source).rank
        or (finding.source == FILE.name and finding.as_of not in health.stored)
    }
    doubtful.update(day for day in health.unconfirmed if source_of(day).official)
    doubtful |= health.holidays - health.retries.keys()
    missing = set(health.missing(*span)) - health.waiting
    return missing | {day for day in doubtful if span[0] <= day <= span[1]}


def next_try(health: Health, day: date) -> datetime:
    """When automation may ask for the day again."""
    if not (retry := health.retries.get(day)):
        return health.now
    doubled = 2 ** min(retry.tries - 1, 10)
    if day in health.held or day in health.stored:
        return retry.at + timedelta(hours=min(doubled, 24))
    minutes = min(5 * doubled, 60) if retry.tries < EVENING_TRIES else 240
    return retry.at + timedelta(minutes=minutes)


def plan(health: Health, green: Set[date], span: calendar.Span, ask: Set[date]) -> list[Load]:
    """The runs that fetch the days in `ask`, and finish every other day that can be finished.

    `green` has the days whose partition shows as materialized. An answer that is waiting gets a run
    even outside the span, because a fetch also brings corrections of earlier days.
    """
    unfinished = set(calendar.days(*span)) - green | _unpublished(health)
    return _between_cuts(health, _by_partition(health, unfinished, span, ask), ask)


def plan_without_partitions(health: Health, ask: Set[date]) -> list[Load]:
    days = ask | _unpublished(health)
    return _between_cuts(health, [Load(min(days), max(days), bool(ask))] if days else [], ask)


def _unpublished(health: Health) -> Set[date]:
    failures = health.check_failures
    return (health.waiting | failures.suspect) - failures.held.keys()


def _between_cuts(health: Health, loads: list[Load], ask: Set[date]) -> list[Load]:
    """A range that a user's check has failed is run in parts, without the days that it holds."""
    failures = health.check_failures
    parts = [part for load in loads for part in split(load, failures.cuts)]
    held = failures.held.keys() - ask
    return [part for part in parts if not held >= set(calendar.days(part.first, part.last))]


def split(load: Load, cuts: Set[date]) -> list[Load]:
    """The load as runs that begin on each of these days."""
    starts = [load.first, *sorted(day for day in cuts if load.first < day <= load.last)]
    ends = [*(day - calendar.ONE_DAY for day in starts[1:]), load.last]
    return [load._replace(first=first, last=last) for first, last in zip(starts, ends, strict=True)]


def _by_partition(
    health: Health, unfinished: Set[date], span: calendar.Span, ask: Set[date]
) -> list[Load]:
    missing = set(health.missing(*span)) - health.waiting
    unfinished -= missing | health.held | health.check_failures.held.keys()

    def breaks_a_run(day: date) -> bool:
        return health.provider.is_open(day) or day in health.held

    # A fetch also covers the missing and closed days around it, so that an outage is one run.
    nearby = missing | {day for day in unfinished if not breaks_a_run(day)}
    loads = [
        Load(first, last, fetch=True)
        for first, last in calendar.spans(ask | nearby, breaks_a_run)
        if not ask.isdisjoint(calendar.days(first, last))
    ]
    unfinished -= {day for load in loads for day in calendar.days(load.first, load.last)}
    loads += [
        Load(first, last, fetch=False)
        for first, last in calendar.spans(unfinished, breaks_a_run)
        if health.provider.open_days(first, last) or _follows_a_fixing(health, first)
    ]
    return sorted(loads)


def _follows_a_fixing(health: Health, day: date) -> bool:
    """Closed days wait for the fixing before them, or an outage would cost a run each weekend."""
    while day > health.provider.first_day and not health.provider.is_open(day):
        day -= calendar.ONE_DAY
    return day in health.stored or day in health.held
