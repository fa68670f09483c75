"""The TARGET calendar: which days have a fixing, and when each is due."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import holidays

from fx_assets.errors import plain

FIRST_DAY = date(1999, 1, 4)
FRANKFURT = ZoneInfo("Europe/Berlin")
# The ECB publishes around 16:00; the quarter of an hour lets mirrors pick the fixing up.
DUE_AT = time(16, 15)
# Until then a missing fixing is only asked for again; from then on it is worth an alert.
LATE_AT = time(17, 0)
ONE_DAY = timedelta(days=1)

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
    """Whether the ECB fixes rates on this day."""
    return day >= FIRST_DAY and day.weekday() < 5 and day not in _holidays(day.year)


def days(first: date, last: date) -> list[date]:
    """Every calendar day from first to last, both included."""
    return [date.fromordinal(n) for n in range(first.toordinal(), last.toordinal() + 1)]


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


def last_due(moment: datetime, until: date | None = None, at: time = DUE_AT) -> date:
    """The last calendar day that should be loaded by now. A closed day is due at once."""
    local = moment.astimezone(FRANKFURT)
    today = local.date()
    day = today if local.time() >= at or not is_open(today) else today - ONE_DAY
    return min(day, until) if until else day


def overdue(newest: date, due: date) -> list[date]:
    """The fixings that should have followed the newest one by now."""
    return open_days(newest + ONE_DAY, due)


def freshness(newest: date, due: date) -> str:
    """`late` is one fixing behind, and `stale` is more."""
    return ("fresh", "late", "stale")[min(len(overdue(newest, due)), 2)]


def staleness(newest: date, due: date) -> str | None:
    """A sentence about rates that are not fresh."""
    if behind := overdue(newest, due):
        state = freshness(newest, due)
        return f"The rates are {state}: the newest fixing is {newest}, and {behind[-1]} is due."
    return None


def spans(some_days: Iterable[date]) -> list[Span]:
    """The days as runs of consecutive calendar days."""
    runs: list[Span] = []
    for day in sorted(set(some_days)):
        if runs and day == runs[-1][1] + ONE_DAY:
            runs[-1] = (runs[-1][0], day)
        else:
            runs.append((day, day))
    return runs


def describe(some_days: Iterable[date], most: int = 6) -> str:
    """Days for a sentence: '2024-03-01, 2024-03-27 to 2024-04-02'. Closed days join a stretch."""
    runs: list[Span] = []
    for first, last in spans(some_days):
        if runs and first <= next_open(runs[-1][1]):
            first = runs.pop()[0]
        runs.append((first, last))
    words = [str(a) if a == b else f"{a} to {b}" for a, b in runs]
    more = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more
