"""Loading days: asking a source, keeping and judging its answers, and filling fx_rates."""

from collections.abc import Collection, Set
from datetime import date

import pandas as pd

from fx_assets.alerts import notices
from fx_assets.errors import FxError, HeldError, SourceError
from fx_assets.home import Home
from fx_assets.rates import (
    answer_tables,
    calendar,
    fetching,
    findings,
    gating,
    health_queries,
    planning,
    rate_tables,
)
from fx_assets.rates.fetching import Replies, Warn
from fx_assets.rates.health import Health
from fx_assets.rates.providers import ECB, ECB_SITE, FILE, Provider
from fx_assets.rates.sources import choice
from fx_assets.warehouse.sql import Connection, mark_for_publication


def fetch(
    home: Home, span: calendar.Span, source: str, warn: Warn, *, refetch: bool = True
) -> None:
    """Keep and judge what the source has for the days. SourceError unless every open day came.

    Without `refetch`, a day that is stored or held may go unanswered.
    """
    before = home.health()
    replies = fetching.ask(home, before, span, source, warn)
    answered = replies.days
    needed = before.provider.open_days(*span) if refetch else before.missing(*span)
    absent = [day for day in needed if day not in answered]
    with home.warehouse.writing() as con:
        _keep(con, before, replies, span, source, warn)
        after = health_queries.read(con, home.settings)
        unsettled = planning.unsettled(after, (span[0], min(span[1], after.due)), source)
        count_try(con, before, replies, calendar.days(*span), unsettled)
        failed = absent or (replies.error and refetch)
        error = failure(con, after, absent, replies.error) if failed else None
    conclude(home, replies, error, warn, held=bool(after.holds(*span)))


def count_try(
    con: Connection, before: Health, replies: Replies, asked: Collection[date], unsettled: Set[date]
) -> None:
    health_queries.count_try(con, before.provider, asked, unsettled, replies.error)
    if unsettled or not before.retries.keys().isdisjoint(replies.days):
        mark_for_publication(con)


def conclude(
    home: Home, replies: Replies, error: SourceError | None, warn: Warn, *, held: bool = False
) -> None:
    """End a fetch, once its transaction is over."""
    if error or held:
        # The run ends before its last asset, so readers learn of the trouble now.
        home.warehouse.publish()
    if error:
        raise error
    if replies.error:
        warn(replies.error)


def _keep(
    con: Connection, before: Health, replies: Replies, span: calendar.Span, name: str, warn: Warn
) -> None:
    fetches = {
        answer_tables.record(con, quotes, chosen=name != "auto"): quotes["source"].iloc[0]
        for quotes in replies.quotes
    }
    for quotes in replies.quotes:
        _withdraw_held_files(con, before, quotes, chosen=name != "auto")
    if not replies.error:
        _withdraw_closed_days(con, before.held & {*calendar.days(*span)} - replies.days, name)
    gating.judge(con, changed=min(before.held & replies.days, default=None))
    for number, source in fetches.items():
        _warn_of_outranked(con, number, source, warn)


def _withdraw_held_files(
    con: Connection, before: Health, quotes: pd.DataFrame, *, chosen: bool
) -> None:
    """A held file gives way to the ECB's word, and to any answer for a day without rates."""
    source = ECB.sources[quotes["source"].iloc[0]]
    overrules = source == ECB_SITE or (source.official and chosen)
    days = [
        d for d in before.held & fetching.days_of(quotes) if overrules or d not in before.stored
    ]
    if days and source != FILE:
        answer_tables.withdraw(con, days, [FILE])


def _withdraw_closed_days(con: Connection, unanswered: Set[date], name: str) -> None:
    """No answer can replace one that is held for a closed day, so the lack of one does."""
    for day in (day for day in unanswered if not ECB.is_open(day)):
        source = choice.best_source(name, day)
        outranked = [other for other in ECB.sources.values() if other.rank <= source.rank]
        answer_tables.withdraw(con, [day], outranked + [FILE] * source.official)


def _warn_of_outranked(con: Connection, fetch: int, source: str, warn: Warn) -> None:
    if outranked := answer_tables.outranked(con, fetch):
        days = calendar.describe(day for day, _ in outranked)
        better = " and ".join(sorted({winner for _, winner in outranked}))
        warn(
            f"The answer of {source} for {days} differs from the stored rates. They stay, because "
            f"their source, {better}, outranks it. Both answers are in fx_answers."
        )


def failure(con: Connection, after: Health, absent: list[date], error: str | None) -> SourceError:
    overdue = [day for day in absent if day <= after.due]
    if absent and not overdue:
        return SourceError(f"The fixing of {calendar.describe(absent)} is not due yet.")
    text = after.describe_absence(overdue, error)
    if kept := [day for day in overdue if day in after.stored]:
        text += f" The stored rates of {calendar.describe(kept)} are kept."
    text = after.labelled(text)
    if kept == overdue:
        # A missing day is told of by the alerts that follow the home's health, but this is not.
        once = after.labelled(f"{after.now.date()} {kept[:1]}")
        notices.add(con, notices.Kind.FAILED, text, once=once)
    return SourceError(text)


def load(home: Home, provider: Provider = ECB) -> None:
    """Bring a provider's rates into line with the answers in force, and publish them."""
    with home.warehouse.writing() as con:
        rate_tables.load_waiting(con, provider)
    home.warehouse.publish()


def read(home: Home, table: str, span: calendar.Span) -> pd.DataFrame:
    """A table's rows for the days. Fails for a day without rates, which would look closed."""
    with home.warehouse.reading() as con:
        rows, state = rate_tables.read(con, table, *span), health_queries.read(con, home.settings)
    if table != "raw_rates" and (holds := state.holds(*span)):
        raise HeldError(findings.describe("Held", holds))
    present = set(rows["as_of"].drop_duplicates().dt.date)
    if absent := [day for day in state.provider.open_days(*span) if day not in present]:
        raise FxError(
            f"{table} has no rates for {calendar.describe(absent)}, because those days have not "
            "been fetched. Materialize them from raw_rates on."
        )
    return rows
