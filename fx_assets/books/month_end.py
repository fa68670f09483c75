"""Closing a month: refusing one that is not ready, freezing its rates, and writing its workbook."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import NamedTuple

from fx_assets import calendar, remedies
from fx_assets.books import close_tables as stored
from fx_assets.books import closes, naming, periods, readiness
from fx_assets.books.closes import Close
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
    month: date
    base: str
    # The fiscal year's first month. None keeps that of an earlier close, or else means January.
    year_starts: int | None = None
    reopen: bool = False
    # Why the month is reopened, or else why it closes without a currency's closing rate.
    reason: str | None = None
    # None keeps that of an earlier close, or else is DEFAULT: the ECB with the extra currencies.
    provider: str | None = None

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


def close(home: Home, request: Request) -> Outcome:
    """Close the month, unless it is closed."""
    with home.warehouse.writing() as con:
        earlier = stored.versions(con, request.month, request.base)
        key = _provider(con, request, earlier)
        if earlier and not request.reopen:
            outcome = Outcome(earlier[-1], False, _already_closed(con, earlier[-1], request, key))
        else:
            outcome = _freeze(con, home.settings, request, earlier, key)
    home.warehouse.publish()
    return outcome


def _provider(con: Connection, request: Request, earlier: Sequence[Close]) -> str | None:
    """None stands for the rates that are used where no provider is named."""
    if not request.provider:
        return earlier[-1].provider if earlier else None
    if request.provider == DEFAULT and DEFAULT not in provider_rates.homes(con):
        return None
    require_key(con, request.provider)
    return request.provider


def _already_closed(
    con: Connection, standing: Close, request: Request, key: str | None
) -> list[str]:
    reopen = remedies.reopen(standing.month, standing.base)
    if request.reason:
        raise UsageError(
            f"{standing.name} is closed. To reopen it, add {remedies.option('reopen')}."
        )
    if request.year_starts not in (None, standing.year_start.month):
        raise FxError(
            f"{standing.name} is closed with a fiscal year that starts in "
            f"{standing.year_start:%B}. To change that, reopen it: {reopen}."
        )
    is_the_ecbs = all(fixing.provider in (ECB.name, FILE.name) for fixing in standing.fixings)
    if key != standing.provider and not (key == ECB.name and is_the_ecbs):
        raise FxError(
            f"{standing.name} is closed on {_rates_of(standing.provider)}. To close it on "
            f"{_rates_of(key)}, give that provider and reopen it: {reopen}."
        )
    remarks = [f"{standing.name} was closed on {standing.closed_at:%Y-%m-%d}; nothing is changed."]
    if changed := stored.changes(con).get((standing.month, standing.base, standing.version)):
        remarks.append(closes.describe(standing.month, standing.base, changed))
    return remarks


def _rates_of(key: str | None) -> str:
    return f"the rates of {key}" if key else "the default rates"


def _freeze(
    con: Connection, settings: Settings, request: Request, earlier: Sequence[Close], key: str | None
) -> Outcome:
    month, base = request.month, request.base
    if request.reopen and not earlier:
        raise FxError(f"{month:%Y-%m} is not closed in {base}, so there is nothing to reopen.")
    year_starts = request.year_starts or (earlier[-1].year_start.month if earlier else 1)
    span = periods.starts(month, year_starts)["year"], calendar.month_end(month)
    basis = (
        _named_basis(naming.of(con, settings, key), base, span)
        if key
        else _usual(con, settings, span)
    )
    named = {base, *basis.named, *settings.required_currencies}
    if not basis.fixings:
        nothing = f"Cannot close {month:%Y-%m}: there is no fixing in that year."
        raise FxError("\n".join(_unsettled(basis, span, named, set())) or nothing)

    last = basis.fixings[-1].as_of
    absences = readiness.absences(basis.extents, basis.held, last, basis.newest)
    version = len(earlier) + 1
    made = closes.make(basis.fixings, month, base, span[0], version, calendar.utc(), key, absences)
    lacking = named & absences.current - made.with_closing_rate
    # Every reopening has a reason, which must not cost a closing rate that stands.
    excusable = lacking - (earlier[-1].with_closing_rate if earlier else set())
    refused = lacking - excusable if request.reason else lacking
    problems = _unsettled(basis, span, named, lacking - refused)
    if not problems and not made.with_closing_rate - {base}:
        problems = [f"Cannot close {made.name}: {base} has no rate on {last}, its last fixing."]
    elif refused:
        way = f"To close without it, say why with {remedies.option('reason')}."
        if refused - excusable:
            way = "The close that stands has one, and stays."
        problems = problems or [f"Cannot close {made.name}."]
        problems.append(f"{readiness.describe_lack(refused, last, basis.held)} {way}")
    if problems:
        raise FxError("\n".join(problems))

    stored.store(con, made, request.reason)
    for code in sorted(lacking):
        stored.accept_lack(con, made, code, request.reason or "")
    source = f" on {_rates_of(key)}" if key else ""
    remarks = [f"Closed {made.name}{source}, in the fiscal year that began on {span[0]}."]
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
    rates = naming.named(con, settings, close.provider)
    if rates:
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
