"""Putting the ECB's stored answers before the gate for whole days, and keeping what it finds."""

from collections.abc import Set
from datetime import date
from typing import TYPE_CHECKING

import pandas as pd

from fx_assets import calendar
from fx_assets.providers import BUNDLED, ECB, ECB_SITE, FILE, Source
from fx_assets.rates import answer_tables
from fx_assets.rates.findings import Finding
from fx_assets.rates.gate import whole_days
from fx_assets.rates.gate.answers import Answer, State
from fx_assets.rates.health import Health
from fx_assets.rates.sources import choice
from fx_assets.rates.sources.ecb import Bundled
from fx_assets.warehouse.sql import Connection

if TYPE_CHECKING:
    from fx_assets.rates.fetching import Replies, Warn

# This is six half-lives of the usual move. Older fixings weigh under 2% together.
REFERENCE_FIXINGS = 126


def judge(con: Connection, changed: date | None = None) -> None:
    """Judge the new answers. Held ones from the first change on are judged again with them."""
    starts = answer_tables.days_in(con, State.NEW)[:1]
    if changed:
        starts.append(changed)
    undecided = answer_tables.days_in(con, *whole_days.UNDECIDED)
    if starts and undecided:
        ruling = whole_days.decide(ECB, *_with_reference(con, min(starts), max(undecided)))
        answer_tables.store_ruling(con, ruling)


def _with_reference(con: Connection, first: date, last: date) -> tuple[list[Answer], pd.DataFrame]:
    """The answers of a range, with the trusted fixings before it and the first one after it."""
    in_force, bundled_end = answer_tables.days_in(con, State.IN_FORCE), choice.bundled_end()
    trusted = {day for day in in_force if day < first}
    # Holds that reach up to the range belong to it, while earlier ones have no reference here.
    unbroken_since = max(trusted, default=date.min)
    first = min(
        [first, *(day for day in answer_tables.days_in(con, State.HELD) if day > unbroken_since)]
    )
    trusted.update(
        calendar.open_days_before(min(first, bundled_end + calendar.ONE_DAY), REFERENCE_FIXINGS)
    )
    start = min([first, *sorted(trusted)[-REFERENCE_FIXINGS:]])
    end = next((day for day in in_force if day > last), last)
    found, quotes = answer_tables.standing(con, start, end)
    found = [answer for answer in found if answer.day >= first or answer.state == State.IN_FORCE]
    frames = [quotes[quotes["answer"].isin([answer.id for answer in found])]]
    own = {answer.day for answer in found if answer.source == BUNDLED}
    if wanted := [
        day for day in calendar.open_days(start, min(end, bundled_end)) if day not in own
    ]:
        history = next(Bundled().fetch(wanted[0], wanted[-1]))
        # Negative ids keep these days apart from the stored answers.
        ids = {pd.Timestamp(day): -day.toordinal() for day in wanted}
        found += [Answer(n, day.date(), BUNDLED, State.REFERENCE) for day, n in ids.items()]
        history = history[history["as_of"].isin(ids)]
        frames.append(history.assign(answer=history["as_of"].map(ids), fetched_at=history["as_of"]))
    return found, pd.concat(frames, ignore_index=True)


def objections(con: Connection, day: date) -> list[Finding]:
    """The moves for which a day in force would be held if it came now."""
    return whole_days.objections(ECB, *_with_reference(con, day, day), day)


def take_in(con: Connection, before: Health, replies: "Replies", warn: "Warn") -> None:
    """Judge what a fetch has brought."""
    asked, name = replies.asked, replies.source
    for source, days in replies.by_source.items():
        _withdraw_held_files(con, before, ECB.source(source), days, chosen=name != "auto")
    if not replies.error:
        _withdraw_unanswered(con, before.held & asked - replies.days, name, warn)
    judge(con, changed=min(before.held & replies.days, default=None))
    for source in replies.by_source:
        _warn_of_outranked(con, replies.first_fetch, source, warn)


def _withdraw_held_files(
    con: Connection, before: Health, source: Source, answered: Set[date], *, chosen: bool
) -> None:
    """A held file gives way to the ECB's word, and to any answer for a day without rates."""
    overrules = source == ECB_SITE or (source.official and chosen)
    days = [day for day in before.held & answered if overrules or day not in before.stored]
    if days and source != FILE:
        answer_tables.withdraw(con, days, [FILE])


def _withdraw_unanswered(con: Connection, days: Set[date], name: str, warn: "Warn") -> None:
    """Release a hold when the source confirms that the day had no fixing.

    For an open day, only the ECB's own file can confirm that, and only if it alone was asked.
    """
    disproved = {day for day in days if name == ECB_SITE.name or not ECB.is_open(day)}
    for day in disproved:
        source = choice.best_source(name, day)
        outranked = [other for other in ECB.sources if other.rank <= source.rank]
        if source.official:
            outranked.append(FILE)
        answer_tables.withdraw(con, [day], outranked)
    if open_days := calendar.describe(filter(ECB.is_open, disproved)):
        warn(f"The ECB's file lacks {open_days}, which is no longer held. fx_answers keeps it.")


def _warn_of_outranked(con: Connection, fetch: int, source: str, warn: "Warn") -> None:
    if outranked := answer_tables.outranked(con, source, fetch):
        days = calendar.describe(day for day, _ in outranked)
        better = " and ".join(sorted({winner for _, winner in outranked}))
        warn(
            f"The answer of {source} for {days} differs from the stored rates. They stay, because "
            f"their source, {better}, outranks it. Both answers are in fx_answers."
        )
