"""Loading days: asking a source, keeping and judging its answers, and filling fx_rates."""

from collections.abc import Callable
from datetime import date

import pandas as pd

from fx_assets.errors import FxError, HeldError, SourceError
from fx_assets.rates import calendar, findings
from fx_assets.rates.health import Health
from fx_assets.rates.providers import ECB, FILE
from fx_assets.sources import choice
from fx_assets.warehouse import answers, health, notices, rates
from fx_assets.warehouse.sql import Connection, mark_for_publication
from fx_assets.workflows import gating
from fx_assets.workflows.home import Home

Warn = Callable[[str], None]


def fetch(home: Home, span: calendar.Span, source: str, warn: Warn) -> None:
    """Keep and judge what the source has for the days. SourceError unless every open day came."""
    before = home.health()
    quotes, error = _ask(home, before, span, source)
    answered = {day for frame in quotes for day in frame["as_of"].drop_duplicates().dt.date}
    absent = [day for day in before.provider.open_days(*span) if day not in answered]
    with home.warehouse.writing() as con:
        fetches = [answers.record(con, frame, chosen=source != "auto") for frame in quotes]
        if not error:
            _withdraw_holds(con, before, span, source, answered)
        gating.judge(con, changed=min(answered, default=None))
        for number, frame in zip(fetches, quotes, strict=True):
            _warn_of_outranked(con, number, frame["source"].iloc[0], warn)
        after = health.read(con, home.settings)
        _count_try(con, after, span, error)
        failure = _failure(con, after, absent, error) if absent or error else None
    if failure or after.holds(*span):
        # The run ends before fx_rates, so readers learn of the trouble now.
        home.warehouse.publish()
    if failure:
        raise failure


def _ask(
    home: Home, before: Health, span: calendar.Span, source: str
) -> tuple[list[pd.DataFrame], str | None]:
    """The quotes that arrived, a frame for each source, and the error that cut them short."""
    tries = max(
        (r.tries for day, r in before.retries.items() if span[0] <= day <= span[1]), default=0
    )
    chunks, error = [], None
    try:
        for chunk in choice.choose(source, home.settings).fetch(*span, tries):
            chunks.append(chunk)
    except SourceError as caught:
        error = str(caught)
    return [frame for _, frame in pd.concat(chunks).groupby("source")] if chunks else [], error


def _withdraw_holds(
    con: Connection, before: Health, span: calendar.Span, name: str, answered: set[date]
) -> None:
    """End the holds that no answer could replace."""
    for day in (day for day in before.held if span[0] <= day <= span[1]):
        source = choice.best_source(name, day)
        if day not in answered and not before.provider.is_open(day):
            # The source no longer claims a fixing on this closed day.
            answers.withdraw(con, [day], [s for s in ECB.sources.values() if s.rank <= source.rank])
        if source.official and name != "auto":
            # Someone has asked for the ECB's own word instead of the file that was held.
            answers.withdraw(con, [day], [FILE])


def _warn_of_outranked(con: Connection, fetch: int, source: str, warn: Warn) -> None:
    if outranked := answers.outranked(con, fetch):
        days = calendar.describe(day for day, _ in outranked)
        better = " and ".join(sorted({winner for _, winner in outranked}))
        warn(
            f"The answer of {source} for {days} differs from the stored rates. They stay, because "
            f"their source, {better}, outranks it. Both answers are in fx_answers."
        )


def _count_try(con: Connection, after: Health, span: calendar.Span, error: str | None) -> None:
    first, last = span[0], min(span[1], after.due)
    doubtful = {f.as_of for f in after.findings if first <= f.as_of <= last}
    unsettled = {*after.missing(first, last)} - after.waiting | doubtful
    health.count_try(con, span, unsettled, error)
    if unsettled:
        mark_for_publication(con)


def _failure(con: Connection, after: Health, absent: list[date], error: str | None) -> SourceError:
    overdue = [day for day in absent if day <= after.due]
    if absent and not overdue:
        return SourceError(f"The fixing of {calendar.describe(absent)} is not due yet.")
    text = after.describe_absence(overdue, error)
    if kept := [day for day in overdue if day in after.stored]:
        text += f" The stored rates of {calendar.describe(kept)} are kept."
    if kept == overdue:
        # A missing day is told of by the alerts that follow the home's health, but this is not.
        notices.add(con, notices.Kind.FAILED, text, once=f"{after.now.date()} {kept[:1]}")
    return SourceError(text)


def load(home: Home) -> None:
    """Bring fx_rates into line with the answers in force, and publish it."""
    with home.warehouse.writing() as con:
        rates.load_waiting(con)
    home.warehouse.publish()


def read(home: Home, table: str, span: calendar.Span) -> pd.DataFrame:
    """A table's rows for the days. Fails for a day without rates, which would look closed."""
    with home.warehouse.reading() as con:
        rows, state = rates.read(con, table, *span), health.read(con, home.settings)
    if table != "raw_rates" and (holds := state.holds(*span)):
        raise HeldError(findings.describe("Held", holds))
    present = set(rows["as_of"].drop_duplicates().dt.date)
    if absent := [day for day in state.provider.open_days(*span) if day not in present]:
        raise FxError(
            f"{table} has no rates for {calendar.describe(absent)}, because those days have not "
            "been fetched. Materialize them from raw_rates on."
        )
    return rows
