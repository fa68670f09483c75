"""Asking the sources for a range of days. Under `auto`, each fills in for the one before."""

import time
from collections.abc import Callable, Set
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

import pandas as pd

from fx_assets import calendar
from fx_assets.errors import SourceError
from fx_assets.home import Home
from fx_assets.providers import BUNDLED, ECB_SITE, FRANKFURTER
from fx_assets.rates import answer_tables, kinds
from fx_assets.rates.health import REVIEWED, Health
from fx_assets.rates.sources import choice
from fx_assets.rates.sources.frankfurter import Reply

Warn = Callable[[str], None]

# The other runs of one command leave a dead ECB alone, so that it costs a single timeout.
ECB_REST_SECONDS = 240


class Question(NamedTuple):
    health: Health
    source: str
    days: Set[date]
    # How often these days were asked for before.
    tries: int
    patient: bool


@dataclass
class Replies:
    # The days that were wanted, and the source that was named for them, or `auto`.
    asked: Set[date]
    source: str
    # The days that each source has answered.
    by_source: dict[str, set[date]] = field(default_factory=dict)
    # The number under which the first of them is stored.
    first_fetch: int = 0
    # Why the days could not be fetched. A source that only lacks them is no error.
    error: str | None = None

    @property
    def days(self) -> set[date]:
        return set().union(*self.by_source.values())


def days_of(quotes: pd.DataFrame) -> set[date]:
    return set(quotes["as_of"].drop_duplicates().dt.date)


def ask(home: Home, health: Health, days: Set[date], source: str, warn: Warn) -> Replies:
    """Each reply is stored as it comes, so that none is asked for twice."""
    request = _Request(home, health, Replies(days, source))
    if not request.is_auto:
        request.replies.error = request.send(
            source, days | health.awaited if choice.is_live(source) else days
        )
        return request.replies
    request.send(BUNDLED.name, days)
    if not _needs_the_ecb(health, (min(days), max(days))):
        return request.replies
    later = {day for day in days if day > choice.bundled_end()}
    ecb_error = request.send_to_the_ecb(later | _days_to_review(health))
    lacking = {day for day in later - request.replies.days if health.provider.is_open(day)}
    mirror_error = request.send(FRANKFURTER.name, lacking)
    if ecb_error and mirror_error:
        request.replies.error = f"{ecb_error} {mirror_error}"
    elif ecb_error and lacking - request.replies.days:
        # A mirror's silence does not show that the ECB is late.
        request.replies.error = f"{ecb_error} Frankfurter does not have the fixing either."
    elif ecb_error:
        warn(f"{ecb_error} A later load checks the rates against its file.")
    elif mirror_error:
        warn(mirror_error)
    return request.replies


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


@dataclass
class _Request:
    home: Home
    health: Health
    replies: Replies

    @property
    def is_auto(self) -> bool:
        return self.replies.source == "auto"

    def send_to_the_ecb(self, days: Set[date]) -> str | None:
        failed_at, error = self.home.failures.get(ECB_SITE.name, (0, None))
        if not error or time.monotonic() >= failed_at + ECB_REST_SECONDS:
            error = self.send(ECB_SITE.name, days, patient=False)
            self.home.failures[ECB_SITE.name] = time.monotonic(), error
        return error

    def send(self, source: str, days: Set[date], *, patient: bool = True) -> str | None:
        """Store what one source has for these days. Returns the error that ended it early."""
        retries, wanted = self.health.retries, pd.DatetimeIndex(list(days))
        tries = max((retries[day].tries for day in days if day in retries), default=0)
        question = Question(self.health, source, days, tries, patient)
        replies = kinds.of(self.health.provider).replies(self.home.settings, question)
        try:
            for reply in replies if days else ():
                if len(rows := reply.quotes[reply.quotes["as_of"].isin(wanted)]):
                    self._store(rows, reply)
        except SourceError as error:
            return str(error)
        return None

    def _store(self, quotes: pd.DataFrame, reply: Reply) -> None:
        provider = self.health.provider
        with self.home.warehouse.writing() as con:
            number = answer_tables.record(
                con, provider, quotes, chosen=not self.is_auto, scope=reply.scope, asked=reply.asked
            )
            if reply.refusals or self.health.refusals:
                quoted = {*quotes["base"], *quotes["currency"]}
                answer_tables.store_refusals(con, provider, reply.refusals, quoted)
        self.replies.first_fetch = self.replies.first_fetch or number
        self.replies.by_source.setdefault(quotes["source"].iloc[0], set()).update(days_of(quotes))
