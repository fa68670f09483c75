"""The calendars of TARGET and of central banks, the clock, and working with sets of days."""

from calendar import monthrange
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import holidays

from fx_assets.errors import plain, some

FIRST_DAY = date(1999, 1, 4)
FRANKFURT = ZoneInfo("Europe/Berlin")
ONE_DAY = timedelta(days=1)
# No bank is closed for longer than this.
LONGEST_BREAK = timedelta(days=7)

Span = tuple[date, date]


@cache
def _holidays(year: int) -> frozenset[date]:
    return frozenset(holidays.financial_holidays("XECB", years=year))


def parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise ValueError(f"'{plain(text)}' is not a date written YYYY-MM-DD") from None


def is_open(day: date) -> bool:
    """Whether TARGET, the euro's payment system, is open on this day."""
    return day >= FIRST_DAY and day.weekday() < 5 and day not in _holidays(day.year)


def working_days(
    country: str, region: str | None = None, kinds: tuple[str, ...] = ("public",)
) -> Callable[[date], bool]:
    """A test for the weekdays that are no holiday in a country."""

    @cache
    def closed(year: int) -> frozenset[date]:
        return frozenset(holidays.country_holidays(country, region, year, categories=kinds))

    return lambda day: day.weekday() < 5 and day not in closed(day.year)


def days(first: date, last: date) -> list[date]:
    """Every calendar day from first to last, both included."""
    return [date.fromordinal(n) for n in range(first.toordinal(), last.toordinal() + 1)]


def month_end(day: date) -> date:
    return day.replace(day=monthrange(day.year, day.month)[1])


def open_days(first: date, last: date) -> list[date]:
    return [day for day in days(first, last) if is_open(day)]


def next_open(day: date) -> date:
    """The first open day after this one."""
    day = max(day + ONE_DAY, FIRST_DAY)
    while not is_open(day):
        day += ONE_DAY
    return day


def open_days_before(day: date, count: int) -> list[date]:
    """Up to `count` open days that precede this one, oldest first."""
    found: list[date] = []
    while len(found) < count and (day := day - ONE_DAY) >= FIRST_DAY:
        if is_open(day):
            found.append(day)
    return found[::-1]


def now() -> datetime:
    """The time in Frankfurt. Nothing else reads the clock to decide what is due."""
    return datetime.now(FRANKFURT)


def utc() -> datetime:
    """The same moment as the warehouse stores it: in UTC, without a zone."""
    return now().astimezone(UTC).replace(tzinfo=None)


def spans(some_days: Iterable[date], breaks: Callable[[date], bool] = is_open) -> list[Span]:
    """The days as stretches. Two neighbours are in one stretch unless a day between breaks it."""
    found: list[Span] = []
    for day in sorted(set(some_days)):
        if found and not any(map(breaks, days(found[-1][1] + ONE_DAY, day - ONE_DAY))):
            found[-1] = (found[-1][0], day)
        else:
            found.append((day, day))
    return found


def describe(some_days: Iterable[date], most: int = 6) -> str:
    """Days for a sentence: '2024-03-01, 2024-03-27 to 2024-04-03'."""
    words = [str(a) if a == b else f"{a} to {b}" for a, b in spans(some_days)]
    return some(words, most)
