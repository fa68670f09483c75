"""The steps of every provider's assets: fetching and judging answers, and publishing days."""

from datetime import date

import pandas as pd

from fx_assets import calendar, remedies
from fx_assets.alerts import notices
from fx_assets.errors import FxError, HeldError, SourceError
from fx_assets.home import Home
from fx_assets.providers import ECB, Provider
from fx_assets.rates import (
    announcement,
    check_runs,
    fetching,
    health_queries,
    healths,
    kinds,
    planning,
    rate_tables,
    team_checks,
)
from fx_assets.rates.fetching import Replies, Warn
from fx_assets.rates.health import Health
from fx_assets.rates.kinds.bank import Bank
from fx_assets.rates.team_checks import NO_CHECKS, RunChecks
from fx_assets.warehouse import no_fixings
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
    """Keep and judge what the source has for the days. SourceError unless every due day came.

    Without `refetch`, a day that is stored or held may go unanswered.
    """
    kind, before = kinds.of(provider), healths.of(home, provider)
    span = before.within(span)
    asked = kind.days_to_ask(before, span, refetch)
    if not asked:
        return
    replies = fetching.ask(home, before, asked, source, warn)
    needed = before.provider.open_days(*span) if refetch else before.missing(*span)
    with home.warehouse.writing() as con:
        kind.take_in(con, before, replies, warn)
        after = kind.health(con, home.settings)
        _count_try(con, before, after, replies)
        unanswered = set(needed) - replies.days
        if unanswered:
            # The try may have shown that the provider does not have a day.
            after = kind.health(con, home.settings)
        absent = sorted(unanswered - after.skipped)
        overdue = [day for day in absent if day <= after.due]
        has_failed = overdue or (replies.error and refetch and not absent)
        error = _failure(con, after, span, overdue, replies.error) if has_failed else None
    skipped = after.skipped - before.skipped
    if skipped:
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


def _count_try(con: Connection, before: Health, after: Health, replies: Replies) -> None:
    span = min(replies.asked), min(max(replies.asked), after.due)
    in_vain = planning.unsettled(after, span, replies.source)
    asked, unsettled = kinds.of(before.provider).tries(before, after, replies, in_vain)
    health_queries.count_try(con, before.provider, asked, unsettled, replies.error)
    if unsettled or not before.retries.keys().isdisjoint(replies.days):
        mark_for_publication(con)


def _failure(
    con: Connection, after: Health, span: calendar.Span, overdue: list[date], error: str | None
) -> SourceError:
    text = after.describe_absence(overdue, error)
    if kept := [day for day in overdue if day in after.stored]:
        text += f" The stored rates of {calendar.describe(kept)} are kept."
    text = after.labelled(text)
    if kept == overdue:
        # A missing day is told of by the alerts that follow the home's health, but this is not.
        once = after.labelled(f"{after.now.date()} {kept[:1]}")
        notices.add(con, notices.Kind.FAILED, text, once=once)
    # The run ends here, before the checks that would name its held days.
    holds = list(filter(after.stops_a_run, after.holds(*span)))
    return SourceError(
        f"{text}\n{after.labelled(after.describe('Held', holds))}" if holds else text
    )


def judge(home: Home, provider: Provider) -> None:
    """Judge the answers that a killed run or a migration has left."""
    with home.warehouse.reading() as con:
        query = "SELECT count(*) FROM answers WHERE provider = ? AND state = 'new'"
        if not value(con, query, provider.name):
            return
    with home.warehouse.writing() as con:
        kinds.of(provider).judge(con)


def review(home: Home, provider: Provider) -> str | None:
    """Names, once, the stored rates that an earlier release let through and this one would hold."""
    with home.warehouse.reading() as con:
        if not value(con, "SELECT count(*) FROM unreviewed WHERE provider = ?", provider.name):
            return None
    with home.warehouse.writing() as con:
        remark = Bank(provider).review(con)
    home.warehouse.publish()
    return remark


def refuse_held(home: Home, provider: Provider, stage: str, span: calendar.Span) -> None:
    """Raise if a day is held before this stage. The stage's own checks have yet to run."""
    health, stage_name = healths.of(home, provider), provider.named(stage)
    holds = [
        hold
        for hold in health.holds(*span)
        if health.stops_a_run(hold) and not hold.rule.startswith(f"{stage_name}:")
    ]
    if holds:
        raise HeldError(health.labelled(health.describe("Held", holds)))


def publish(
    home: Home, provider: Provider, span: calendar.Span, checks: RunChecks = NO_CHECKS
) -> None:
    """Load the days' answers that have come into force, if all have passed users' checks."""
    with home.warehouse.writing() as con:
        days = rate_tables.waiting_days(con, provider, span)
        obstacles = _unpassed_checks(con, provider, days, checks)
        if not obstacles:
            kind = kinds.of(provider)
            new_days = kind.load(con, days)
            if new_days:
                announcement.add(con, kind.news(home.settings), new_days)
            check_runs.forget(con, provider)
    if obstacles:
        raise HeldError("\n".join(obstacles))
    home.warehouse.publish()


def _unpassed_checks(
    con: Connection, provider: Provider, days: list[date], checks: RunChecks
) -> list[str]:
    """A sentence for each check that some of the days have yet to pass."""
    team_checks.follow(con, provider, checks)
    lacking = team_checks.lacking(con, provider, checks)
    required, sentences = {*checks.defined, *lacking}, []
    for check, unpassed in check_runs.unpassed(con, provider, days, required).items():
        text = f"The new answer for {calendar.describe(unpassed)} has not passed the blocking check"
        if check in lacking:
            text = f"{text} {check}. {team_checks.describe_lack(check, lacking[check])}"
            notices.add(con, notices.Kind.FAILED, text, once=f"{calendar.now().date()} {check}")
        else:
            text = (
                f"{text} {check}. Materialize it from {provider.named('raw')} on, with that check."
            )
        sentences.append(text)
    return sentences


def read(home: Home, provider: Provider, stage: str, span: calendar.Span) -> pd.DataFrame:
    with home.warehouse.reading() as con:
        return kinds.of(provider).read(con, stage, span)


def read_every_day(home: Home, stage: str, span: calendar.Span) -> tuple[pd.DataFrame, date | None]:
    """The rows of one of the ECB's assets, and the first day that has none as it is not due yet.

    Any other day without rates fails, as it would look closed.
    """
    with home.warehouse.reading() as con:
        rows = kinds.of(ECB).read(con, stage, span)
        skipped = no_fixings.days(con)
    absent = set(ECB.open_days(*span)) - skipped - fetching.days_of(rows)
    due = ECB.last_due(calendar.now(), home.settings.until)
    overdue = {day for day in absent if day <= due}
    if overdue:
        raise FxError(
            f"{ECB.named(stage)} has no rates for {calendar.describe(overdue)}, because "
            "those days have not been fetched. Materialize them from raw_rates on."
        )
    return rows, min(absent, default=None)
