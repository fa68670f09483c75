"""Asking a source for a range of days, and telling closed, late and broken apart."""

from datetime import date

from fx_assets.defs.resources import Home
from fx_assets.errors import SourceError
from fx_assets.rates import calendar
from fx_assets.sources.choice import Source
from fx_assets.warehouse import ledger, loads, notices

# Enough for the usual move to settle, and to outlast an error of some weeks.
REFERENCE_FIXINGS = 60


def fetch(fx: Home, source: Source, first: date, last: date) -> None:
    """Store what the source has for the range. SourceError unless every open day came."""
    open_days = calendar.open_days(first, last)
    before = calendar.open_days_before(first, REFERENCE_FIXINGS) if open_days else []
    with fx.warehouse.transaction() as con:
        has_reference = not before or loads.days_in(con, "raw_rates", before[-1], before[-1])
        tries = ledger.tries(con, open_days[-1]) if open_days else 0
    arrived: set[date] = set()
    error = None
    try:
        for said in source.fetch(first if has_reference else before[0], last, tries):
            with fx.warehouse.transaction() as con:
                loads.store_raw(con, said, first)
            arrived.update(said["as_of"].drop_duplicates().dt.date)
    except SourceError as caught:
        error = caught
    absent = [day for day in open_days if day not in arrived]
    with fx.warehouse.transaction() as con:
        ledger.count_try(con, calendar.days(first, min(last, fx.settings.due())))
        if not error:
            closed = {*calendar.days(first, last)} - {*open_days} - arrived
            loads.forget_closed_days(con, closed)
    if absent or error:
        raise _report(fx, absent, error)


def _report(fx: Home, absent: list[date], error: SourceError | None) -> SourceError:
    overdue = [day for day in absent if day <= fx.settings.due()]
    if absent and not overdue:
        return SourceError(f"The fixing of {calendar.describe(absent)} is not due yet.")
    days = calendar.describe(overdue) or "closed days"
    if error:
        text = f"Could not fetch {days}. {error}"
    else:
        recent = calendar.next_open(overdue[-1]) > calendar.now().date() - calendar.ONE_DAY
        text = f"The source has no fixing for {days}" + (": it is late." if recent else ".")
    late = calendar.last_due(calendar.now(), fx.settings.until, calendar.LATE_AT)
    if overdue and (error or overdue[0] <= late):
        kind = notices.Kind.FAILED if error else notices.Kind.LATE
        with fx.warehouse.transaction() as con:
            if new := sorted({*overdue} - loads.days_in(con, "raw_rates", overdue[0], overdue[-1])):
                notices.add_gap(con, kind, ledger.gap_start(con, new[0]), text)
            else:
                notices.add(con, kind, f"{overdue[0]} on {calendar.now().date()}", text)
    return SourceError(text)
