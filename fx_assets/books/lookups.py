"""Answers from fx.duckdb for the commands that only read. No pandas, so that they start fast."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from functools import cache, partial

from fx_assets.books import currencies
from fx_assets.books.named_rates import NamedRates
from fx_assets.errors import FxError, UsageError
from fx_assets.rates import calendar
from fx_assets.rates import health_queries as healths
from fx_assets.rates.findings import Finding
from fx_assets.rates.health import Health
from fx_assets.rates.providers import (
    BDI,
    ECB_CURRENCIES,
    EVERYTHING,
    WITNESS,
    Provider,
    find,
    per_euro,
)
from fx_assets.settings import Settings
from fx_assets.warehouse.sql import Connection, column, literal, value

_IS_STORED = "SELECT EXISTS (FROM _fx_fixings WHERE currency = ?)"


@dataclass(frozen=True)
class Conversion:
    amount: float
    rate: float
    # None only for equal currencies on a day without a fixing.
    as_of: date | None
    money: Decimal
    provider: str | None


def convert(
    con: Connection,
    settings: Settings,
    named: NamedRates | None,
    amount: Decimal,
    origin: str,
    target: str,
    day: date,
) -> Conversion:
    provider = f"provider := {literal(named.key) if named else 'NULL'}"
    query = f"SELECT fx_quote($2, $3, $4, {provider}), fx_money($1, $2, $3, $4, {provider})"
    quote, money = con.execute(query, [str(amount), origin, target, day]).fetchall()[0]
    if quote is None:
        gaps = named or Gaps(con, healths.read(con, settings))
        raise FxError(gaps.explain(origin, target, day))
    return Conversion(
        amount=float(amount) * quote["rate"], money=currencies.shown(money, target), **quote
    )


def require_target(con: Connection, named: NamedRates | None, unit: str) -> None:
    """Raise unless a currency has a rate on some day."""
    code = currencies.major(unit)
    if named:
        named.require(code)
    elif code not in currencies.LEGAL_RATES and not value(con, _IS_STORED, code):
        raise UsageError(unknown(con, code))


def newest_day(
    con: Connection,
    settings: Settings,
    named: NamedRates | None,
    units: Iterable[str],
    warn: Callable[[str], None],
) -> date:
    """The day for a conversion that names none. `warn` is told if a later one should be there."""
    health = named.health if named else _last_to_publish(con, settings, units)
    if not (day := named.newest() if named else health and health.newest):
        raise FxError("No fixing is stored yet: run `fx-assets sync`.")
    if health and health.staleness:
        warn(health.labelled(health.staleness))
    return day


def _last_to_publish(con: Connection, settings: Settings, units: Iterable[str]) -> Health:
    """The health of the provider whose newest fixing is the last to have both of a pair."""
    codes = {currencies.major(unit) for unit in units} - ECB_CURRENCIES
    query = """SELECT arg_max(provider, as_of), currency FROM _fx_fixings WHERE currency IN ?
        GROUP BY currency"""
    extra = sorted(codes - set(currencies.LEGAL_RATES))
    found = con.execute(query, [extra]).fetchall() if extra else []
    states = [healths.read(con, settings)]
    for provider in per_euro()[1:]:
        if own := tuple(code for name, code in found if name == provider.name):
            states.append(healths.read(con, settings, replace(provider, currencies=own)))
    # Of two that are equally far, the one that is not the ECB may still be waited for.
    return min(reversed(states), key=lambda state: state.newest or date.max)


def unknown(con: Connection, code: str) -> str:
    """Why a currency has no rate on any day."""
    code = currencies.major(code)
    if code in ECB_CURRENCIES or not currencies.is_known(code):
        return f"{code} is an unknown code: no stored fixing has a rate for it."
    if _answered_days(con, code):
        return f"Neither the ECB nor {BDI.title} has a rate for {code} on any stored day."
    return (
        f"No stored fixing of the ECB has {code}. To get it from {BDI.title}, add it to "
        f"the setting, as in FX_EXTRA_CURRENCIES={code}, and run `fx-assets sync`."
    )


def _answered_days(con: Connection, code: str) -> set[date]:
    """The days for which the provider of extra currencies has been asked for this one."""
    query = """SELECT as_of FROM answers
        WHERE state = 'in force' AND provider IN ? AND list_has_any(scope, ?)"""
    return set(column(con, query, [each.name for each in per_euro()], [code, EVERYTHING]))


class Gaps:
    """Says why there is no rate. It reads each fact once, as a file may ask for many lines."""

    def __init__(self, con: Connection, health: Health) -> None:
        self._con, self._health = con, health
        self._in_force = dict(con.execute("SELECT day, as_of FROM fx_calendar").fetchall())
        self._quoted: dict[str, dict[date, str]] = {}
        self._unknown = cache(partial(unknown, con))
        self._answered = cache(partial(_answered_days, con))
        self._extra_holds = {
            (hold.as_of, hold.currency): hold
            for provider in per_euro()[1:]
            for hold in healths.findings(con, provider)
        }

    def explain(self, origin: str, target: str, day: date) -> str:
        codes = [currencies.major(code) for code in (origin, target)]
        codes = [code for code in codes if not currencies.legal_rate(code, day)]
        if day < calendar.FIRST_DAY:
            return f"There is no rate for {day}: the ECB's first fixing is {calendar.FIRST_DAY}."
        fixing = self._in_force.get(day) or calendar.open_days_before(day, 1)[0]
        if day not in self._in_force and calendar.is_open(day):
            fixing = day
        stored = self._health.stored
        if fixing not in stored and fixing in self._health.held:
            return f"There is no rate for {day}: the fixing of {fixing} is held; see fx_quarantine."
        for code in codes:
            if fixing not in self._providers(code) and (hold := self._hold(code, fixing)):
                return f"{code} has no rate for {day}: it is held; see fx_quarantine. {hold}"
            if not self._providers(code):
                legal = currencies.LEGAL_RATES.get(code)
                return f"{code} has no rate before {legal.since}." if legal else self._unknown(code)
        if fixing not in stored:
            return f"There is no rate for {day}: {self._why_absent(fixing)}"
        code = next(code for code in codes if fixing not in self._providers(code))
        return self._why_unquoted(code, day, fixing)

    def _providers(self, code: str) -> dict[date, str]:
        """Who published each of a currency's rates, oldest first."""
        if code not in self._quoted:
            query = "SELECT as_of, provider FROM _fx_fixings WHERE currency = ? ORDER BY as_of"
            self._quoted[code] = dict(self._con.execute(query, [code]).fetchall())
        return self._quoted[code]

    def _hold(self, code: str, fixing: date) -> Finding | None:
        """An extra currency's rate is held by itself, or with a reply that was refused."""
        if code in ECB_CURRENCIES:
            return None
        refusal = self._extra_holds.get((fixing, WITNESS)) if self._providers(code) else None
        refusal = refusal or self._extra_holds.get((fixing, ""))
        return self._extra_holds.get((fixing, code), refusal)

    def _why_no_extra(self, provider: Provider, code: str, fixing: date) -> str:
        if fixing in self._answered(code):
            return f"{provider.title} did not quote it on {fixing}."
        if fixing > provider.last_due(self._health.now):
            due = f"{provider.due_at:%H:%M} {provider.zone}"
            return f"{provider.title}'s fixing of {fixing} is not due before {due}."
        setting = f" with {code} in FX_EXTRA_CURRENCIES" if provider.currencies is None else ""
        return f"{provider.title}'s fixing of {fixing} is missing; run `fx-assets sync`{setting}."

    def _why_absent(self, fixing: date) -> str:
        newest = self._health.newest
        if fixing > self._health.provider.last_due(self._health.now):
            return f"the fixing of {fixing} is not yet published."
        if newest and fixing > newest:
            return (
                f"its fixing is not yet published here. The newest is {newest}; "
                "run `fx-assets sync`."
            )
        return f"the fixing of {fixing} is missing; run `fx-assets sync`."

    def _why_unquoted(self, code: str, day: date, fixing: date) -> str:
        if any(gap.currency == code for gap in self._health.gaps(fixing, fixing)):
            return f"{code} has no rate for {day}: the fixing of {fixing} is incomplete."
        quoted = self._providers(code)
        first, last = next(iter(quoted)), next(reversed(quoted))
        if (provider := find(quoted[last])) and not provider.is_primary:
            return f"{code} has no rate for {day}: {self._why_no_extra(provider, code, fixing)}"
        if fixing > last:
            return f"{code} is discontinued: its last fixing is {last}."
        if fixing < first:
            return f"{code} has no rate for {day}: its first fixing is {first}."
        return f"{code} has no rate for {day}: the ECB did not quote it on {fixing}."
