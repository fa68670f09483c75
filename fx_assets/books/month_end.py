"""Closing a month: refusing one that is not ready, freezing its rates, and writing its workbook."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import NamedTuple

from fx_assets import remedies
from fx_assets.books import close_tables as stored
from fx_assets.books import closes, periods
from fx_assets.books.closes import Close
from fx_assets.books.named_rates import NamedRates, named, of, require_key
from fx_assets.books.periods import Fixing
from fx_assets.errors import FxError, UsageError
from fx_assets.home import Home
from fx_assets.rates import calendar, findings
from fx_assets.rates import health_queries as healths
from fx_assets.rates.health import Health
from fx_assets.rates.providers import ECB, ECB_SITE, FILE
from fx_assets.settings import Settings
from fx_assets.warehouse.sql import Connection


@dataclass(frozen=True)
class Request:
    month: date
    base: str
    # The fiscal year's first month. None keeps that of an earlier close, or else means January.
    year_starts: int | None = None
    reopen: bool = False
    reason: str | None = None
    # None keeps that of an earlier close, or else means the ECB with the extra currencies.
    provider: str | None = None

    def __post_init__(self) -> None:
        if self.reopen and not (self.reason or "").strip():
            raise UsageError(f"Reopening a month needs a reason: add {remedies.option('reason')}.")
        if self.reason and not self.reopen:
            raise UsageError(f"A reason is only for reopening: add {remedies.option('reopen')}.")
        if self.year_starts is not None and not 1 <= self.year_starts <= 12:
            raise UsageError("A fiscal year starts in a month from 1 to 12.")


class Outcome(NamedTuple):
    standing: Close
    is_new: bool
    remarks: list[str]


def close(home: Home, request: Request) -> Outcome:
    """Close the month, unless it is closed."""
    with home.warehouse.writing() as con:
        earlier = stored.versions(con, request.month, request.base)
        if request.provider:
            require_key(con, request.provider)
        if earlier and not request.reopen:
            outcome = Outcome(earlier[-1], False, _already_closed(con, earlier[-1], request))
        else:
            outcome = _freeze(con, home.settings, request, earlier)
    home.warehouse.publish()
    return outcome


def _already_closed(con: Connection, standing: Close, request: Request) -> list[str]:
    if request.year_starts not in (None, standing.year_start.month):
        raise FxError(
            f"{standing.name} is closed with a fiscal year that starts in "
            f"{standing.year_start:%B}. To change that, reopen it: "
            f"{remedies.reopen(standing.month, standing.base)}."
        )
    if request.provider not in (None, closed_on := standing.provider or ECB.name):
        raise FxError(
            f"{standing.name} is closed on the rates of {closed_on}. To close it on those of "
            f"{request.provider}, give that provider and reopen it: "
            f"{remedies.reopen(standing.month, standing.base)}."
        )
    remarks = [f"{standing.name} was closed on {standing.closed_at:%Y-%m-%d}; nothing is changed."]
    if changed := stored.changes(con).get((standing.month, standing.base, standing.version)):
        remarks.append(closes.describe(standing.month, standing.base, changed))
    return remarks


def _freeze(
    con: Connection, settings: Settings, request: Request, earlier: Sequence[Close]
) -> Outcome:
    month, base = request.month, request.base
    if request.reopen and not earlier:
        raise FxError(f"{month:%Y-%m} is not closed in {base}, so there is nothing to reopen.")
    year_starts = request.year_starts or (earlier[-1].year_start.month if earlier else 1)
    span = periods.starts(month, year_starts)["year"], periods.month_end(month)
    key = request.provider or (earlier[-1].provider if earlier else None)
    if key and key != ECB.name:
        fixings, caveats = _named_fixings(of(con, settings, key), base, span)
    else:
        fixings, caveats = _fixings_per_euro(con, settings, base, span, with_extra=not key)
    made = closes.make(fixings, month, base, span[0], len(earlier) + 1, calendar.utc(), key)
    if not any(rate.period == "closing" for rate in made.rates):
        last = fixings[-1].as_of
        raise FxError(f"Cannot close {made.name}: {base} has no rate on {last}, its last fixing.")
    stored.store(con, made, request.reason)
    source = f" on the rates of {key}" if key else ""
    remarks = [f"Closed {made.name}{source}, in the fiscal year that began on {span[0]}."]
    if earlier:
        remarks.append(f"The figures of version {len(earlier)} are kept in fx_close_history.")
    return Outcome(made, True, remarks + caveats)


def _fixings_per_euro(
    con: Connection, settings: Settings, base: str, span: calendar.Span, *, with_extra: bool
) -> tuple[list[Fixing], list[str]]:
    """The fixings, and what should be said of them."""
    _require_complete(health := healths.read(con, settings), *span)
    caveats, fixings = [], stored.published_fixings(con, *span)
    if unconfirmed := [day for day in health.unconfirmed if span[0] <= day <= span[1]]:
        confirm = remedies.load_from(ECB_SITE.name, min(unconfirmed), max(unconfirmed))
        caveats.append(
            f"Only Frankfurter has given the rates of {calendar.describe(unconfirmed)}. To have "
            f"the ECB confirm them: {confirm}. An alert follows if they differ."
        )
    if not with_extra:
        return [each for each in fixings if each.provider in (ECB.name, FILE.name)], caveats
    for provider in settings.providers[1:]:
        if not provider.is_national:
            state, required = healths.read(con, settings, provider), settings.required_currencies
            caveats += _require_single_rates(state, {base, *required}, span)
    return fixings, caveats


def _named_fixings(
    rates: NamedRates, base: str, span: calendar.Span
) -> tuple[list[Fixing], list[str]]:
    rates.require(base)
    state, refusal = rates.health, f"Cannot close {span[1]:%Y-%m} on the rates of {rates.key}"
    if span[1] > (state.due if state else calendar.now().date()):
        raise FxError(f"{refusal}: it is not over.")
    month = span[1].replace(day=1)
    if not state and (lacking := set(calendar.days(month, span[1])) - rates.days):
        raise FxError(
            f"{refusal}: none holds for {calendar.describe(lacking)}. "
            f"To add them, {remedies.IMPORT}."
        )
    if not (expected := rates.open_days(*span)):
        raise FxError(f"{refusal}: it has no fixing in that year.")
    # A history may begin within the year. The means then say so in their note.
    first = min({month, *(state.stored if state else ())})
    needed = {day for day in expected if day >= first}
    if state and state.provider.is_national and (holes := state.skipped & needed):
        raise FxError(
            f"{refusal}: no fixing came for {calendar.describe(holes)}. If it published nothing, "
            f"record that for each day: {remedies.no_fixing(min(holes), rates.key)}."
        )
    caveats = _require_single_rates(state, {base}, span) if state else []
    return rates.fixings(*span, base), caveats


def _require_single_rates(state: Health, required: Set[str], span: calendar.Span) -> list[str]:
    """Only a currency that is asked for by name holds up a close. Returns what is left out."""
    by_name = {"", state.provider.witness, *state.selection.named, *required}
    awaited = [f for f in (*state.holds(*span), *state.gaps(*span)) if f.currency in by_name]
    problems = [state.describe("Held or incomplete:", awaited)] if awaited else []
    if jumps := [jump for jump in state.open_jumps if span[0] <= jump.as_of <= span[1]]:
        problems.append(state.describe("A jump waits for the next fixing:", jumps))
    if missing := sorted({*state.missing(*span), *state.waiting} & {*calendar.days(*span)}):
        problems.append(f"Missing {calendar.describe(missing)}: {remedies.SYNC}.")
    if problems:
        refusal = f"Cannot close {span[1]:%Y-%m} with its {state.provider.subject}."
        if not state.provider.is_national:
            problems.append(
                "To close without waiting for them, leave them out of FX_EXTRA_CURRENCIES."
            )
        raise FxError("\n".join([refusal, *problems]))
    held = [hold for hold in state.every_hold() if span[0] <= hold.as_of <= span[1]]
    return [state.describe("The figures leave out the held rates of", held)] if held else []


def _require_complete(health: Health, first: date, last: date) -> None:
    """The means need every fixing from the fiscal year's first day to the month's last."""
    refusal = f"Cannot close {last:%Y-%m}"
    if last < health.provider.first_day:
        raise FxError(f"{refusal}: the first fixing is {health.provider.first_day}.")
    if last > health.due:
        raise FxError(f"{refusal}: it is not over. Rates are due up to {health.due}.")
    problems = []
    if missing := health.missing(first, last):
        problems.append(f"Missing {calendar.describe(missing)}: {remedies.SYNC}.")
    if waiting := {day for day in health.waiting if first <= day <= last} & health.stored:
        problems.append(f"A correction of {calendar.describe(waiting)} waits: {remedies.SYNC}.")
    # A stored day with a held answer counts too, because a close is final.
    if holds := health.holds(first, last):
        problems.append(findings.describe("Held", holds))
    if gaps := health.gaps(first, last):
        problems.append(findings.describe("Incomplete", gaps))
    if problems:
        raise FxError("\n".join([f"{refusal}: it needs every fixing from {first} on.", *problems]))


def standing(home: Home, request: Request) -> Close:
    with home.warehouse.reading() as con:
        return stored.versions(con, request.month, request.base)[-1]


def write_workbook(home: Home, request: Request, path: Path) -> None:
    from fx_assets.books import close_workbook

    with home.warehouse.reading() as con:
        versions = stored.versions(con, request.month, request.base)
        records = stored.records(con, versions[-1])
        fixings = _present_fixings(con, home.settings, versions[-1])
    late = {fixing.as_of for fixing in fixings} - {fixing.as_of for fixing in versions[-1].fixings}
    close_workbook.write(path, versions, records, late)


def _present_fixings(con: Connection, settings: Settings, close: Close) -> list[Fixing]:
    if rates := named(con, settings, close.provider):
        return rates.fixings(*close.span, close.base)
    return stored.published_fixings(con, *close.span)


def revised_since(
    con: Connection, settings: Settings
) -> tuple[str | None, dict[str, list[closes.Difference]]]:
    """What has changed under the closes that stand, and what that does to each, newest first."""
    texts, differences = [], {}
    for (month, base, _), changes in reversed(stored.changes(con).items()):
        close = stored.versions(con, month, base)[-1]
        texts.append(closes.describe(month, base, changes))
        differences[close.name] = closes.differences(close, _present_fixings(con, settings, close))
    return "\n".join(texts) or None, differences
