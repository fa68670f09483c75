"""The steps of every provider's assets: fetching and judging answers, and publishing days."""

from collections.abc import Set
from datetime import date

import pandas as pd

from fx_assets import remedies
from fx_assets.alerts import notices
from fx_assets.errors import FxError, HeldError, SourceError
from fx_assets.home import Home
from fx_assets.rates import (
    announcement,
    bank_references,
    calendar,
    check_runs,
    fetching,
    health_queries,
    held_days,
    held_rates,
    no_fixings,
    planning,
    rate_tables,
)
from fx_assets.rates.fetching import Replies, Warn
from fx_assets.rates.findings import BLOCKING
from fx_assets.rates.health import Health
from fx_assets.rates.providers import Provider
from fx_assets.warehouse.sql import Connection, mark_for_publication, value


def fetch(
    home: Home,
    provider: Provider,
    span: calendar.Span,
    source: str,
    warn: Warn,
    *,
    refetch: bool = True,
) -> None:
    """Keep and judge what the source has for the days. SourceError unless every open day came.

    Without `refetch`, a day that is stored or held may go unanswered.
    """
    before = home.health(provider)
    if not provider.is_primary:
        span = max(span[0], before.coverage[0]), min(span[1], before.coverage[1])
    if not (asked := _days_to_ask(before, span, source, refetch)):
        return
    replies = fetching.ask(home, before, asked, source, warn)
    needed = before.provider.open_days(*span) if refetch else before.missing(*span)
    with home.warehouse.writing() as con:
        if provider.is_primary:
            held_days.take_in(con, before, replies, asked, source, warn)
        else:
            held_rates.judge(con, provider)
        after = health_queries.read(con, home.settings, provider)
        _count_try(con, before, after, replies, asked, source)
        if unanswered := set(needed) - replies.days:
            # The try may have shown that the provider does not have a day.
            after = health_queries.read(con, home.settings, provider)
        absent = sorted(unanswered - after.skipped)
        has_failed = absent or (replies.error and refetch)
        error = _failure(con, after, absent, replies.error) if has_failed else None
    if skipped := after.skipped - before.skipped:
        again = remedies.ask_again(provider.named("load"), min(skipped))
        days = calendar.describe(skipped)
        warn(f"Frankfurter has no fixing for {days} from {provider.title}. To ask again: {again}.")
    if error or after.held & asked:
        # The run may end before its last asset, so readers learn of the trouble now.
        home.warehouse.publish()
    if error:
        raise error
    if replies.error:
        warn(replies.error)


def _days_to_ask(health: Health, span: calendar.Span, source: str, refetch: bool) -> set[date]:
    if health.provider.is_primary:
        return set(calendar.days(*span))
    if refetch:
        unpublished = {day for day in health.skipped if span[0] <= day <= span[1]}
        days = set(health.provider.open_days(*span)) | unpublished
    else:
        days = planning.unsettled(health, span, source)
        if days and health.newest and max(days) > health.newest:
            # The same request brings what the provider has added to its last few fixings.
            days |= health.recent
        days = days or set(health.awaited)
    if health.provider.is_national and (refetch or days):
        # A rate that the bank has published on a day which its calendar calls closed loads too.
        near = span if refetch else (max(span[0], min(days) - calendar.LONGEST_BREAK), max(days))
        within = calendar.days(*near)
        days |= {day for day in within if not health.provider.is_open(day)} - health.skipped
    return days


def _count_try(
    con: Connection, before: Health, after: Health, replies: Replies, asked: Set[date], source: str
) -> None:
    unsettled = planning.unsettled(after, (min(asked), min(max(asked), after.due)), source)
    if not before.provider.is_primary:
        # The tries are what marks a day as not published, and an error says nothing about that.
        asked = asked - before.skipped if replies.error else asked
        unsettled = (unsettled | after.skipped | after.holidays) & asked
    health_queries.count_try(con, before.provider, asked, unsettled, replies.error)
    if unsettled or not before.retries.keys().isdisjoint(replies.days):
        mark_for_publication(con)


def _failure(con: Connection, after: Health, absent: list[date], error: str | None) -> SourceError:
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


def judge(home: Home, provider: Provider) -> None:
    """Judge the answers that a killed run or a migration has left."""
    with home.warehouse.reading() as con:
        query = "SELECT count(*) FROM answers WHERE provider = ? AND state = 'new'"
        if not value(con, query, provider.name):
            return
    with home.warehouse.writing() as con:
        if provider.is_primary:
            held_days.judge(con)
        else:
            held_rates.judge(con, provider)


def review(home: Home, provider: Provider) -> str | None:
    """Names, once, the stored rates that an earlier release let through and this one would hold."""
    with home.warehouse.reading() as con:
        if not value(con, "SELECT count(*) FROM unreviewed WHERE provider = ?", provider.name):
            return None
    with home.warehouse.writing() as con:
        remark = bank_references.review(con, provider)
    home.warehouse.publish()
    return remark


def refuse_held(home: Home, provider: Provider, stage: str, span: calendar.Span) -> None:
    """Raise if a day is held before this stage. The stage's own checks have yet to run."""
    health, stage_name = home.health(provider), provider.named(stage)
    holds = [
        hold
        for hold in health.holds(*span)
        if provider.is_primary or hold.check == BLOCKING
        if not hold.rule.startswith(f"{stage_name}:")
    ]
    if holds:
        raise HeldError(health.labelled(health.describe("Held", holds)))


def publish(
    home: Home, provider: Provider, span: calendar.Span, checks: Set[str] = frozenset()
) -> None:
    """Load the days' answers that have come into force, if all have passed users' checks."""
    with home.warehouse.writing() as con:
        days = rate_tables.waiting_days(con, provider, span)
        unpassed = check_runs.unpassed(con, provider, days, checks)
        if not unpassed:
            if new_days := rate_tables.load(con, provider, days):
                announcement.add(con, home.settings, provider, new_days)
            check_runs.forget(con, provider)
    if unpassed:
        raise HeldError(
            "\n".join(
                f"The new answer for {calendar.describe(days)} has not passed the blocking check "
                f"{check}. Materialize it from {provider.named('raw')} on, with that check."
                for check, days in unpassed.items()
            )
        )
    home.warehouse.publish()


def read(home: Home, provider: Provider, stage: str, span: calendar.Span) -> pd.DataFrame:
    """An asset's rows for the days. Fails for a day without rates, which would look closed."""
    with home.warehouse.reading() as con:
        rows = rate_tables.read(con, provider, stage, span)
        skipped = no_fixings.days(con)
    if provider.is_primary:
        absent = set(provider.open_days(*span)) - skipped - fetching.days_of(rows)
        if absent:
            raise FxError(
                f"{provider.named(stage)} has no rates for {calendar.describe(absent)}, because "
                "those days have not been fetched. Materialize them from raw_rates on."
            )
    return rows
