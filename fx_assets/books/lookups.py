"""Answers from fx.duckdb for the commands that only read. No pandas, so that they start fast."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal

from fx_assets import currencies
from fx_assets.books.gaps import Gaps, unknown
from fx_assets.books.named_rates import NamedRates
from fx_assets.errors import FxError, UsageError
from fx_assets.providers import (
    ECB_CURRENCIES,
    extras,
)
from fx_assets.rates import healths
from fx_assets.rates.health import Health
from fx_assets.settings import Settings
from fx_assets.warehouse.sql import Connection, literal, value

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
        gaps = named or Gaps(con, settings)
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
    for provider in extras():
        if own := tuple(code for name, code in found if name == provider.name):
            states.append(healths.read(con, settings, replace(provider, currencies=own)))
    # Of two that are equally far, the one that is not the ECB may still be waited for.
    return min(reversed(states), key=lambda state: state.newest or date.max)
