"""The rates of a provider that someone has named: its days, its fixings, and why one is absent."""

from bisect import bisect_right
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import cached_property

from fx_assets import remedies
from fx_assets.books import currencies
from fx_assets.books.periods import Fixing
from fx_assets.errors import FxError, UsageError
from fx_assets.rates import calendar, health_queries, provider_rates, providers
from fx_assets.rates.health import Health
from fx_assets.settings import Settings
from fx_assets.warehouse import views
from fx_assets.warehouse.sql import Connection, column, literal, value


def require_key(con: Connection, key: str) -> str | None:
    """Raise if there is no such provider. Returns its home currency, if it has one."""
    homes = provider_rates.homes(con)
    if key not in homes:
        raise UsageError(f"{key} is no provider. There are {', '.join(homes)}.")
    return homes[key]


class NamedRates:
    """It reads the warehouse and fx.duckdb alike, and each fact once."""

    def __init__(self, con: Connection, settings: Settings, key: str) -> None:
        self._con, self._settings, self.key, self.home = con, settings, key, require_key(con, key)
        # None for imported rates.
        self.provider = providers.find(key)
        rows = provider_rates.fixings()
        if self.provider and self.provider.is_primary:
            rows = f"(SELECT *, 'EUR' AS base, currency AS quote FROM {views.fixings()})"
        self._rows = f"(FROM {rows} WHERE provider = {literal(key)})"

    @property
    def is_per_euro(self) -> bool:
        return bool(self.provider and not self.provider.is_national)

    @cached_property
    def days_of(self) -> dict[str, set[date]]:
        """The fixings that have each currency."""
        query = f"""SELECT code, list(DISTINCT as_of)
            FROM (SELECT as_of, unnest([base, quote]) AS code FROM {self._rows}) GROUP BY code"""
        return {code: set(days) for code, days in self._con.execute(query).fetchall()}

    @cached_property
    def health(self) -> Health | None:
        """It is about the stored currencies too, whatever this process has for settings."""
        if not (provider := self.provider):
            return None
        if not provider.is_primary and not self._settings.selection(provider):
            provider = replace(provider, currencies=tuple(self.days_of.keys() - {provider.home}))
        return health_queries.read(self._con, self._settings, provider)

    def require(self, unit: str) -> None:
        code = currencies.major(unit)
        if not value(
            self._con, f"SELECT EXISTS (FROM {self._rows} WHERE ? IN (base, quote))", code
        ):
            raise UsageError(self._never(code))

    def newest(self) -> date:
        """The newest fixing. Imported rates may lie ahead, so theirs is today at the latest."""
        if not self.days_of:
            raise FxError(self._never(""))
        days = set().union(*self.days_of.values()) if self.provider else self._covered
        today = date.max if self.provider else calendar.now().date()
        return max((day for day in days if day <= today), default=today)

    def open_days(self, first: date, last: date) -> list[date]:
        """The days that a mean needs. Of imported rates, that is also each day without any."""
        if self.provider:
            own = self.provider if self.provider.is_national else providers.ECB
            return provider_rates.open_days(self._con, own, first, last)
        fixed = set().union(*self.days_of.values())
        return [
            day for day in calendar.days(first, last) if day in fixed or day not in self._covered
        ]

    def fixings(self, first: date, last: date, base: str) -> list[Fixing]:
        """Against the home or, if there is none, against the base, which has a row on each day."""
        home = self.home or base
        rows = self._con.execute(
            f"""SELECT as_of, if(base = $3, quote, base), base || '/' || quote, rate
            FROM {self._rows} WHERE as_of BETWEEN $1 AND $2 AND $3 IN (base, quote)""",
            [first, last, home],
        ).fetchall()
        rows += [(day, home, f"{home}/{home}", Decimal(1)) for day in self.open_days(first, last)]
        return sorted(Fixing(day, code, None, self.key, *rate) for day, code, *rate in rows)

    def uncovered(self, first: date, last: date) -> list[date]:
        """The days on which no imported row holds."""
        return [day for day in calendar.days(first, last) if day not in self._covered]

    def explain(self, origin: str, target: str, day: date) -> str:
        """Why there is no rate."""
        codes = [currencies.major(unit) for unit in (origin, target)]
        for code in codes:
            if code not in self.days_of and code != self.home:
                return self._never(code)
        subject = f"{self.key} has no rate from {codes[0]} to {codes[1]} for {day}"
        if not self.health:
            crossed = "" if self.home else ", and its rows share no currency to cross through"
            return f"{subject}: no imported row holds on that day{crossed}."
        provider = self.health.provider
        if day < provider.first_day:
            return f"{subject}: its first fixing is {provider.first_day}."
        fixing = self._in_force(day)
        holds = (*self.health.every_hold(), *self.health.open_jumps)
        for hold in holds:
            if hold.as_of == fixing and (hold.currency in codes or self.health.holds_its_day(hold)):
                return f"{subject}: it is held; see fx_quarantine. {hold}"
        if fixing in self.health.stored:
            return f"{subject}: the fixing of {fixing} lacks it."
        if fixing > provider.last_due(self.health.now):
            return f"{subject}: the fixing of {fixing} is not yet published."
        retry = self.health.retries.get(fixing)
        if provider.is_national and (fixing in self.health.skipped or (retry and not retry.error)):
            remedy = remedies.no_fixing(fixing, self.key)
            return f"{subject}: none came for {fixing}. If it published nothing that day: {remedy}."
        return f"{subject}: the fixing of {fixing} is missing; {remedies.SYNC}."

    def _in_force(self, day: date) -> date:
        position = bisect_right(self._open, day)
        return self._open[position - 1] if position and day <= calendar.now().date() else day

    @cached_property
    def _open(self) -> list[date]:
        assert self.provider
        return self.open_days(self.provider.first_day, calendar.now().date())

    @cached_property
    def _covered(self) -> set[date]:
        query = f"SELECT DISTINCT day FROM {provider_rates.imported_by_day()} WHERE provider = ?"
        return set(column(self._con, query, self.key))

    def _never(self, code: str) -> str:
        lacking = f"No stored rate of {self.key} has {code or 'any currency'}."
        if not self.provider:
            return f"{lacking} To add it, {remedies.IMPORT}."
        if not self.provider.is_national:
            return lacking
        query = "SELECT reason FROM refusals WHERE provider = ? AND currency = ?"
        if reason := value(self._con, query, self.key, code):
            return f"{lacking} It is not loaded, because {reason}."
        example = f"{self.key}:{code if code not in ('', self.home) else 'EUR'}"
        return f"{lacking} Name it, as in FX_OFFICIAL_RATES={example}, and {remedies.SYNC}."


def named(con: Connection, settings: Settings, key: str | None) -> NamedRates | None:
    return NamedRates(con, settings, key) if key else None
