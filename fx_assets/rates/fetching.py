"""Asking the sources for a range of days. Under `auto`, each fills in for the one before."""

import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import partial

import pandas as pd

from fx_assets.errors import SourceError
from fx_assets.home import Home
from fx_assets.rates import calendar
from fx_assets.rates.health import Health
from fx_assets.rates.providers import BUNDLED, ECB_SITE, FRANKFURTER
from fx_assets.rates.sources import choice

Warn = Callable[[str], None]
Keep = Callable[[pd.DataFrame], None]

# Every load under `auto` looks this far back for the ECB's corrections. It is a quarter and a week.
REVIEWED = timedelta(days=100)
# The other runs of one command leave a dead ECB alone, so that it costs a single timeout.
ECB_REST_SECONDS = 240


@dataclass
class Replies:
    # Each frame has the quotes of one source.
    quotes: list[pd.DataFrame] = field(default_factory=list)
    # Why the days could not be fetched. A source that only lacks them is no error.
    error: str | None = None

    @property
    def days(self) -> set[date]:
        return {day for frame in self.quotes for day in days_of(frame)}


def days_of(quotes: pd.DataFrame) -> set[date]:
    return set(quotes["as_of"].drop_duplicates().dt.date)


def ask(home: Home, health: Health, span: calendar.Span, source: str, warn: Warn) -> Replies:
    days = calendar.days(*span)
    if source != "auto":
        return _from(home, health, source, days)
    replies = _from(home, health, BUNDLED.name, days)
    later = {day for day in days if day > choice.bundled_end()}
    if not _needs_the_ecb(health, span):
        return replies
    ecb = _from_ecb(home, health, later | _days_to_review(health))
    lacking = {day for day in later - ecb.days if health.provider.is_open(day)}
    mirror = _from(home, health, FRANKFURTER.name, lacking)
    replies.quotes += ecb.quotes + mirror.quotes
    if ecb.error and mirror.error:
        replies.error = f"{ecb.error} {mirror.error}"
    elif ecb.error:
        warn(f"{ecb.error} A later load checks the rates against its file.")
    elif mirror.error:
        warn(mirror.error)
    return replies


def _needs_the_ecb(health: Health, span: calendar.Span) -> bool:
    """The bundled history is enough for old days, and for a home that is not past its end."""
    end = choice.bundled_end()
    start = max(
        span[0], min(health.due - REVIEWED, end) if health.due > end else end + calendar.ONE_DAY
    )
    return any(
        health.provider.is_open(day) or day in health.held for day in calendar.days(start, span[1])
    )


def _days_to_review(health: Health) -> set[date]:
    """The known days that the ECB may have corrected, or on which its word is still awaited."""
    recent = {day for day in health.stored if day >= health.due - REVIEWED}
    return recent | health.unconfirmed | health.skipped | {f.as_of for f in health.findings}


def _from_ecb(home: Home, health: Health, days: Collection[date]) -> Replies:
    failed_at, error = home.failures.get(ECB_SITE.name, (0, None))
    if error and time.monotonic() < failed_at + ECB_REST_SECONDS:
        return Replies(error=error)
    replies = _from(home, health, ECB_SITE.name, days, patient=False)
    home.failures[ECB_SITE.name] = time.monotonic(), replies.error
    return replies


def _from(
    home: Home, health: Health, source: str, days: Collection[date], *, patient: bool = True
) -> Replies:
    """What one source has for these days. The chunks that came before an error are kept."""
    chunks: list[pd.DataFrame] = []
    reader = choice.choose(source, home.settings, patient=patient)
    error = _receive(partial(_range_of, reader), health, days, chunks.append)
    return Replies([pd.concat(chunks)] if chunks else [], error)


def _range_of(reader: choice.Reader, days: Collection[date], tries: int) -> Iterable[pd.DataFrame]:
    return reader.fetch(min(days), max(days), tries)


def ask_for_extra(home: Home, health: Health, days: Collection[date], keep: Keep) -> Replies:
    """Each chunk is handed on as it comes. The result has only one row for each day."""
    replies = Replies()

    def receive(chunk: pd.DataFrame) -> None:
        keep(chunk)
        replies.quotes.append(chunk.drop_duplicates("as_of"))

    replies.error = _receive(choice.extra(home.settings).fetch, health, days, receive)
    return replies


def _receive(
    fetch: Callable[[Collection[date], int], Iterable[pd.DataFrame]],
    health: Health,
    days: Collection[date],
    keep: Keep,
) -> str | None:
    """Hand each chunk's rows for these days to `keep`. Returns the error that ended it early."""
    tries = max((health.retries[day].tries for day in days if day in health.retries), default=0)
    wanted = pd.DatetimeIndex(list(days))
    try:
        for chunk in fetch(days, tries) if days else ():
            if len(rows := chunk[chunk["as_of"].isin(wanted)]):
                keep(rows)
    except SourceError as error:
        return str(error)
    return None
