"""The steps that are particular to the extra currencies: what to ask for, and their own gate."""

from collections import defaultdict
from datetime import date

import pandas as pd

from fx_assets.errors import FxError, UsageError
from fx_assets.home import Home
from fx_assets.rates import (
    answer_tables,
    calendar,
    extra_gate,
    extra_rates,
    fetching,
    health_queries,
    loading,
    planning,
    rate_tables,
)
from fx_assets.rates.extra_health import ExtraHealth
from fx_assets.rates.fetching import Warn
from fx_assets.rates.gate import Ruling
from fx_assets.rates.providers import BDI, BDI_MIRROR
from fx_assets.warehouse.sql import Connection


def fetch(home: Home, span: calendar.Span, warn: Warn, *, refetch: bool) -> None:
    """Keep and judge the provider's rates for the days that are not settled, or for all of them.

    SourceError unless each day came. Every reply is kept as it comes, so that none is asked twice.
    """
    before = home.extra_health()
    span = span[0], min(span[1], before.due)
    if not (days := _days_to_ask(before, span, refetch)):
        return

    def keep(quotes: pd.DataFrame) -> None:
        with home.warehouse.writing() as con:
            answer_tables.record(con, quotes, chosen=False, scope=before.selection.scope)

    replies = fetching.ask_for_extra(home, before, days, keep)
    with home.warehouse.writing() as con:
        judge(con)
        after = health_queries.read_extra(con, home.settings)
        # An error says nothing about the days that the provider is known not to have.
        asked = days - before.skipped if replies.error else days
        unsettled = planning.unsettled(after, (min(days), max(days)), BDI_MIRROR.name)
        loading.count_try(con, before, replies, asked, (unsettled | after.skipped) & asked)
        after = health_queries.read_extra(con, home.settings) if days - replies.days else after
        needed = {day for day in days if day >= span[0] and (refetch or day not in before.stored)}
        absent = sorted(needed - after.skipped - replies.days)
        failure = loading.failure(con, after, absent, replies.error) if absent else None
    if skipped := after.skipped - before.skipped:
        warn(f"{BDI.title} has no fixing for {calendar.describe(skipped)}; --from asks again.")
    loading.conclude(home, replies, failure, warn)


def _days_to_ask(state: ExtraHealth, span: calendar.Span, refetch: bool) -> set[date]:
    if refetch:
        return {day for day in state.ecb_days if span[0] <= day <= span[1]}
    days = planning.unsettled(state, span, BDI_MIRROR.name)
    if days and state.newest and max(days) > state.newest:
        # The same request brings what the provider has added to its last few fixings.
        days |= state.recent
    return days


def judge(con: Connection) -> None:
    """Judge the new answers, and with them the held rates that they may settle."""
    while len(quotes := extra_rates.new_quotes(con)):
        # The loaded rates are the reference, so they must have all that has passed so far.
        rate_tables.load_waiting(con, BDI)
        span = quotes["as_of"].min().date(), quotes["as_of"].max().date()
        ruling, offered = extra_gate.screen(quotes, extra_rates.dollars(con, *span))
        extra_rates.store_screening(con, ruling)
        _judge_rates(con, offered if len(offered) else None, span)


def _judge_rates(con: Connection, offered: pd.DataFrame | None, span: calendar.Span) -> None:
    ruling = Ruling(findings=defaultdict(list))
    for answer, finding in extra_gate.judge(extra_rates.undecided(con, offered, *span)):
        ruling.findings[answer].append(finding)
    extra_rates.store_holds(con, ruling)


def read(home: Home, table: str, span: calendar.Span) -> pd.DataFrame:
    with home.warehouse.reading() as con:
        return rate_tables.read(con, table, *span)


def accept(home: Home, day: date, code: str, reason: str) -> None:
    """Release one held rate, and those that only waited for it."""
    if not reason.strip():
        raise UsageError("Accepting a rate needs a reason.")
    with home.warehouse.writing() as con:
        rate_tables.load_waiting(con, BDI)
        if not extra_rates.accept(con, day, code, reason):
            if never := health_queries.extra_holds(con).get((day, code)):
                raise FxError(f"A malformed rate cannot be accepted.\n{never}")
            raise FxError(f"No extra rate for {code} is held on {day}, so there is none to accept.")
        _judge_rates(con, None, (day, day))
        judge(con)
    # The rates are loaded here, so that this works without FX_EXTRA_CURRENCIES too.
    loading.load(home, BDI)
