"""What to do next. `sync` loops over this, and the sensors ask it."""

from collections.abc import Callable, Set
from datetime import date
from functools import partial

from fx_assets import calendar
from fx_assets.errors import SourceError
from fx_assets.rates import catch_up, kinds
from fx_assets.rates.catch_up import LONG_LOAD, Load
from fx_assets.rates.health import Health
from fx_assets.rates.sources import choice
from fx_assets.settings import Settings


def expected_days(settings: Settings, source: str, due: date) -> calendar.Span:
    """The days that a source should have by now. A file that is a night behind is late."""
    try:
        first, last = choice.coverage(source, settings) or (calendar.FIRST_DAY, due)
    except SourceError:
        # The file cannot be read. The run that this leads to fails, and tells someone why.
        first, last = calendar.FIRST_DAY, due
    return max(first, calendar.FIRST_DAY), min(last, due) if source == "bundled" else due


def unsettled(health: Health, span: calendar.Span, source: str) -> set[date]:
    return catch_up.unsettled(health, span, partial(choice.best_source, source))


def to_ask_now(health: Health, span: calendar.Span, source: str) -> set[date]:
    """What `sync` asks for. Under `auto` it looks for corrections even if nothing is missing."""
    days, end = unsettled(health, span, source), choice.bundled_end()
    if source == "auto" and not any(day > end for day in days):
        days.update(sorted(day for day in health.stored if end < day <= span[1])[-1:])
    if not days and choice.is_live(source):
        return {day for day in health.awaited if span[0] <= day <= span[1]}
    return days


def to_retry(health: Health, span: calendar.Span, source: str) -> set[date]:
    """What automation asks for: the days that are not settled, each when its next try is due."""
    days = unsettled(health, span, source)
    return {day for day in days if catch_up.next_try(health, day) <= health.now}


def loads(
    health: Health, green: Callable[[], Set[date]], span: calendar.Span, source: str, ask: Set[date]
) -> list[Load]:
    """`green` gives the days whose partition shows as materialized, if there are partitions."""
    planned = kinds.of(health.provider).plan(health, green, span, ask)
    return [part for load in planned for part in _apart_from_network(load, source)]


def _apart_from_network(load: Load, source: str) -> list[Load]:
    """The bundled years get their own run, so that a dead network cannot fail them."""
    end = choice.bundled_end()
    if source == "auto" and load.fetch and load.first + LONG_LOAD < end < load.last:
        return catch_up.split(load, {end + calendar.ONE_DAY})
    return [load]
