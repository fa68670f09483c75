"""Closing a month: refusing one that is not ready, freezing its rates, and writing its workbook."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import NamedTuple

from fx_assets import calendar, remedies
from fx_assets.books import close_tables as stored
from fx_assets.books import closes, entities, naming, periods, readiness
from fx_assets.books.closes import Close, Key
from fx_assets.books.entities import Terms
from fx_assets.books.named_rates import NamedRates, require_key
from fx_assets.books.periods import Fixing
from fx_assets.errors import FxError, UsageError
from fx_assets.home import Home
from fx_assets.providers import DEFAULT, ECB, ECB_SITE, FILE
from fx_assets.rates import healths
from fx_assets.rates.findings import Finding
from fx_assets.rates.health import Health
from fx_assets.settings import Settings
from fx_assets.warehouse import provider_rates, views
from fx_assets.warehouse.sql import Connection


@dataclass(frozen=True)
class Request:
    """What is None stays as it was: in the month's earlier close, or else in the entity's last."""

    month: date
    # By default FX_BASE, but an entity's first close must name one.
    base: str | None = None
    # The fiscal year's first month, by default January.
    year_starts: int | None = None
    reopen: bool = False
    # Why the month is reopened, or else why it closes on new terms or without a closing rate.
    reason: str | None = None
    # By default DEFAULT: the ECB with the extra currencies.
    provider: str | None = None
    entity: str | None = None

    def __post_init__(self) -> None:
        if self.reopen and not (self.reason or "").strip():
            raise UsageError(f"Reopening a month needs a reason: add {remedies.option('reason')}.")
        if self.reason is not None and not self.reason.strip():
            raise UsageError("The reason is empty.")
        if self.year_starts is not None and not 1 <= self.year_starts <= 12:
            raise UsageError("A fiscal year starts in a month from 1 to 12.")


class Outcome(NamedTuple):
    standing: Close
    is_new: bool
    remarks: list[str]


def close(home: Home, request: Request, workbook: Path | None = None) -> Outcome:
    """Close the month, unless it is closed. `workbook` is where its workbook is going to be."""
    with home.warehouse.writing() as con:
        key, before = _subject(con, home.settings, request)
        terms = _terms(con, request, before or Terms(key.base))
        earlier = stored.versions(con, key)
        if workbook:
            from fx_assets.books import close_workbook

            close_workbook.require_own(workbook, [key, *(each.key for each in earlier)])
        if earlier and not request.reopen:
            outcome = Outcome(earlier[-1], False, _already_closed(con, earlier[-1], request, terms))
        else:
            has_new_terms = bool(not earlier and before and terms != before)
            if has_new_terms and not request.reason:
                raise UsageError(
                    f"{key.entity} closes {before}. To close {terms}, say why with "
                    f"{remedies.option('reason')}."
                )
            outcome = _freeze(con, home.settings, request, key, terms, earlier)
            if has_new_terms:
                reason = request.reason or ""
                stored.accept(con, outcome.standing, stored.NEW_TERMS, reason, key.base)
    home.warehouse.publish()
    return outcome


def _subject(con: Connection, settings: Settings, request: Request) -> tuple[Key, Terms | None]:
    """Which close is meant, and the terms that it has unless the request gives others."""
    if not request.entity:
        key = Key(request.month, request.base or settings.base)
        same = [close for close in stored.standing(con) if close.key == key]
        return key, Terms.of(same[0]) if same else None
    own = entities.closes_of(con, request.entity)
    if own:
        model = next((close for close in own if close.key.month == request.month), own[-1])
        return Key(request.month, request.base or model.key.base, model.key.entity), Terms.of(model)
    if not request.base:
        raise UsageError(
            f"{entities.without_closes(con, request.entity)} A first close needs the currency "
            f"of the books: add {remedies.option('base')}."
        )
    return Key(request.month, request.base, request.entity), None


def _terms(con: Connection, request: Request, before: Terms) -> Terms:
    provider = request.provider or before.provider
    if request.provider == DEFAULT and DEFAULT not in provider_rates.homes(con):
        provider = None
    elif request.provider:
        require_key(con, request.provider)
    return Terms(request.base or before.base, provider, request.year_starts or before.year_starts)


def _already_closed(con: Connection, standing: Close, request: Request, terms: Terms) -> list[str]:
    key, rates = standing.key, closes.rates_of(standing.provider)
    reopen = remedies.reopen(*key)
    if request.reason:
        raise UsageError(f"{key} is closed. To reopen it, add {remedies.option('reopen')}.")
    if terms.base != key.base:
        raise FxError(
            f"{key} is closed. To close it in {terms.base}, give that base and reopen it: {reopen}."
        )
    if terms.year_starts != standing.year_start.month:
        raise FxError(
            f"{key} is closed with a fiscal year that starts in "
            f"{standing.year_start:%B}. To change that, reopen it: {reopen}.{_way_beside(key)}"
        )
    is_the_ecbs = all(fixing.provider in (ECB.name, FILE.name) for fixing in standing.fixings)
    if terms.provider != standing.provider and not (terms.provider == ECB.name and is_the_ecbs):
        raise FxError(
            f"{key} is closed on {rates}. To close it on {closes.rates_of(terms.provider)}, "
            f"give that provider and reopen it: {reopen}.{_way_beside(key)}"
        )
    remarks = [
        f"{key} was closed on {standing.closed_at:%Y-%m-%d}, on {rates}; nothing is changed."
    ]
    changed = stored.changes(con, [close for close in stored.standing(con) if close.key == key])
    if changed:
        remarks.append(closes.describe(changed))
    return remarks


def _way_beside(key: Key) -> str:
    """A reopening replaces the close, which a second company in the same currency does not want."""
    if key.entity:
        return ""
    return f" To close another company's month beside it, add {remedies.option('entity')}."


def _freeze(
    con: Connection,
    settings: Settings,
    request: Request,
    key: Key,
    terms: Terms,
    earlier: Sequence[Close],
) -> Outcome:
    month, base, provider = key.month, key.base, terms.provider
    if request.reopen and not earlier:
        whose = f"for {key.entity}" if key.entity else f"in {base}"
        raise FxError(f"{month:%Y-%m} is not closed {whose}, so there is nothing to reopen.")
    span = periods.starts(month, terms.year_starts)["year"], calendar.month_end(month)
    basis = (
        _named_basis(naming.of(con, settings, provider), base, span)
        if provider
        else _usual(con, settings, span)
    )
    named = {base, *basis.named, *settings.required_currencies}
    if not basis.fixings:
        nothing = f"Cannot close {month:%Y-%m}: there is no fixing in that year."
        raise FxError("\n".join(_unsettled(basis, span, named, set())) or nothing)

    last = basis.fixings[-1].as_of
    absences = readiness.absences(basis.extents, basis.held, last, basis.newest)
    version = len(earlier) + 1
    made = closes.make(basis.fixings, key, span[0], version, calendar.utc(), provider, absences)
    lacking = named & absences.current - made.with_closing_rate
    # Every reopening has a reason, which must not cost a closing rate that stands.
    excusable = lacking - (earlier[-1].with_closing_rate if earlier else set())
    refused = lacking - excusable if request.reason else lacking
    problems = _unsettled(basis, span, named, lacking - refused)
    if not problems and not made.with_closing_rate - {base}:
        problems = [f"Cannot close {key}: {base} has no rate on {last}, its last fixing."]
    elif refused:
        way = f"To close without it, say why with {remedies.option('reason')}."
        if refused - excusable:
            way = "The close that stands has one, and stays."
        problems = problems or [f"Cannot close {key}."]
        problems.append(f"{readiness.describe_lack(refused, last, basis.held)} {way}")
    if problems:
        raise FxError("\n".join(problems))

    stored.store(con, made, request.reason)
    for code in sorted(lacking):
        stored.accept(con, made, stored.NO_CLOSING_RATE, request.reason or "", code)
    rates = closes.rates_of(provider)
    remarks = [f"Closed {key} on {rates}, in the fiscal year that began on {span[0]}."]
    if earlier:
        remarks.append(f"The figures of version {len(earlier)} are kept in fx_close_history.")
    if lacking:
        remarks.append(readiness.describe_lack(lacking, last, basis.held))
    return Outcome(made, True, remarks + _caveats(basis, span))


class _Basis(NamedTuple):
    """The rates that a month would be closed on."""

    fixings: list[Fixing]
    # Of each provider among them that is fetched.
    healths: list[Health]
    # Each currency's first and last day.
    extents: dict[str, calendar.Span]
    # The currencies that someone has asked for by name.
    named: set[str]

    @property
    def held(self) -> list[Finding]:
        return [f for health in self.healths for f in (*health.every_hold(), *health.open_jumps)]

    @property
    def newest(self) -> date:
        last_rate = max(last for _, last in self.extents.values())
        return min((health.newest for health in self.healths if health.newest), default=last_rate)


def _usual(con: Connection, settings: Settings, span: calendar.Span) -> _Basis:
    states = [healths.read(con, settings, each) for each in settings.providers_per_euro]
    _require_over(states[0].due, states[0].provider.first_day, span[1])
    named = {code for state in states for code in state.selection.named}
    extents = stored.extents(con, views.fixings())
    return _Basis(stored.published_fixings(con, *span), states, extents, named)


def _named_basis(rates: NamedRates, base: str, span: calendar.Span) -> _Basis:
    rates.require(base)
    state, extents = rates.health, rates.extents(base)
    if state:
        _require_over(state.due, state.provider.first_day, span[1])
        return _Basis(rates.fixings(*span, base), [state], extents, set(state.selection.named))
    _require_over(calendar.now().date(), date.min, span[1])
    if uncovered := set(calendar.days(span[1].replace(day=1), span[1])) - rates.days:
        raise FxError(
            f"Cannot close {span[1]:%Y-%m} on the rates of {rates.key}: none holds for "
            f"{calendar.describe(uncovered)}. To add them, {remedies.IMPORT}."
        )
    return _Basis(rates.fixings(*span, base), [], extents, set(extents))


def _require_over(due: date, first_fixing: date, last: date) -> None:
    if last < first_fixing:
        raise FxError(f"Cannot close {last:%Y-%m}: the first fixing is {first_fixing}.")
    if last > due:
        raise FxError(f"Cannot close {last:%Y-%m}: it is not over. Rates are due up to {due}.")


def _unsettled(basis: _Basis, span: calendar.Span, named: set[str], excused: set[str]) -> list[str]:
    found = (readiness.unsettled(health, span, named, excused) for health in basis.healths)
    # The extra currencies follow the ECB's days, so the ECB's problems come first and alone.
    return next(filter(None, found), [])


def _caveats(basis: _Basis, span: calendar.Span) -> list[str]:
    caveats = []
    for health in basis.healths:
        if unconfirmed := [day for day in health.unconfirmed if span[0] <= day <= span[1]]:
            confirm = remedies.load_from(ECB_SITE.name, min(unconfirmed), max(unconfirmed))
            caveats.append(
                f"Only Frankfurter has given the rates of {calendar.describe(unconfirmed)}. To "
                f"have the ECB confirm them: {confirm}. An alert follows if they differ."
            )
        if held := [hold for hold in health.every_hold() if span[0] <= hold.as_of <= span[1]]:
            caveats.append(health.describe("The figures leave out the held rates of", held))
    return caveats


def standing(home: Home, request: Request) -> Close:
    with home.warehouse.reading() as con:
        return stored.versions(con, _subject(con, home.settings, request)[0])[-1]


def write_workbook(home: Home, key: Key, path: Path) -> None:
    from fx_assets.books import close_workbook

    with home.warehouse.reading() as con:
        versions = stored.versions(con, key)
        records = stored.records(con, versions[-1])
        fixings = _present_fixings(con, home.settings, versions[-1])
    late = {fixing.as_of for fixing in fixings} - {fixing.as_of for fixing in versions[-1].fixings}
    close_workbook.write(path, versions, records, late)


def _present_fixings(con: Connection, settings: Settings, close: Close) -> list[Fixing]:
    rates = naming.named(con, settings, close.provider)
    if rates:
        return rates.fixings(*close.span, close.base)
    return stored.published_fixings(con, *close.span)


def differences(con: Connection, settings: Settings, key: Key) -> list[closes.Difference]:
    """What today's rates would do to a close's figures."""
    close = stored.versions(con, key)[-1]
    return closes.differences(close, _present_fixings(con, settings, close))
