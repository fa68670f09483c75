"""The rates of a provider that someone has named: its days, its fixings, and why one is absent."""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Sequence, Set
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import cache, cached_property

from fx_assets import remedies
from fx_assets.books import close_tables, currencies, imported_fixings
from fx_assets.books.periods import Fixing
from fx_assets.errors import FxError, UsageError
from fx_assets.rates import calendar, health_queries, provider_rates, providers
from fx_assets.rates.health import Health
from fx_assets.rates.providers import Provider
from fx_assets.settings import Settings
from fx_assets.warehouse import views
from fx_assets.warehouse.sql import Connection, column, day_list, literal, value


def require_key(con: Connection, key: str) -> str | None:
    """Raise if there is no such provider. Returns its home currency, if it has one."""
    homes = provider_rates.homes(con)
    if key not in homes:
        raise UsageError(f"{key} is no provider. There are {', '.join(homes)}.")
    return homes[key]


class NamedRates(ABC):
    """It reads the warehouse and fx.duckdb alike, and each fact once."""

    # It is None for imported rates.
    provider: Provider | None = None

    def __init__(self, con: Connection, settings: Settings, key: str) -> None:
        self._con, self._settings, self.key = con, settings, key
        self.home = require_key(con, key)

    @property
    def health(self) -> Health | None:
        return None

    @property
    def is_per_euro(self) -> bool:
        return bool(self.provider and not self.provider.is_national)

    @property
    @abstractmethod
    def codes(self) -> Set[str]:
        """The currencies that have a rate on some day."""

    @property
    @abstractmethod
    def days(self) -> Set[date]:
        """The days that have some rate."""

    @abstractmethod
    def newest(self) -> date:
        """The day for a conversion that names none."""

    @abstractmethod
    def open_days(self, first: date, last: date) -> list[date]:
        """The days that should have rates."""

    @abstractmethod
    def mean_days(self, code: str, base: str, first: date, last: date) -> list[date]:
        """The days that a pair's mean needs."""

    @abstractmethod
    def mean_days_query(self, base: str, first: date, last: date) -> str:
        """A subquery of `day` and `currency`, with how many days its month's mean has `needed`."""

    @abstractmethod
    def fixings(self, first: date, last: date, base: str) -> list[Fixing]:
        """What a close in the base is computed from."""

    @abstractmethod
    def extents(self, base: str) -> dict[str, calendar.Span]:
        """Each currency's first and last day."""

    @abstractmethod
    def _why_absent(self, codes: Sequence[str], day: date) -> str: ...

    @abstractmethod
    def _how_to_add(self, code: str) -> str: ...

    def require(self, unit: str) -> None:
        if currencies.major(unit) not in self.codes:
            raise UsageError(self._never(currencies.major(unit)))

    def explain(self, origin: str, target: str, day: date) -> str:
        """Why there is no rate."""
        codes = [currencies.major(unit) for unit in (origin, target)]
        for code in codes:
            if code not in self.codes and code != self.home:
                return self._never(code)
        why = self._why_absent(codes, day)
        return f"{self.key} has no rate from {codes[0]} to {codes[1]} for {day}: {why}"

    def _never(self, code: str) -> str:
        lacking = f"No stored rate of {self.key} has {code or 'any currency'}."
        return f"{lacking} {self._how_to_add(code)}".strip()


class FetchedRates(NamedRates):
    provider: Provider

    def __init__(self, con: Connection, settings: Settings, provider: Provider) -> None:
        super().__init__(con, settings, provider.name)
        self.provider = provider
        rows = provider_rates.fetched()
        if provider.is_primary:
            rows = f"(SELECT *, 'EUR' AS base, currency AS quote FROM {views.fixings()})"
        self._rows = f"(FROM {rows} WHERE provider = {literal(self.key)})"

    @cached_property
    def codes(self) -> Set[str]:
        return set(column(self._con, f"SELECT DISTINCT unnest([base, quote]) FROM {self._rows}"))

    @cached_property
    def days(self) -> Set[date]:
        return set(column(self._con, f"SELECT DISTINCT as_of FROM {self._rows}"))

    @cached_property
    def health(self) -> Health:
        """It is about the stored currencies too, whatever this process has for settings."""
        provider = self.provider
        if not provider.is_primary and not self._settings.selection(provider):
            provider = replace(provider, currencies=tuple(self.codes - {provider.home}))
        return health_queries.read(self._con, self._settings, provider)

    def newest(self) -> date:
        if not self.days:
            raise FxError(self._never(""))
        return max(self.days)

    def open_days(self, first: date, last: date) -> list[date]:
        own = self.provider if self.provider.is_national else providers.ECB
        return provider_rates.open_days(self._con, own, first, last)

    def mean_days(self, code: str, base: str, first: date, last: date) -> list[date]:
        today = calendar.now().date()
        past = self._open[bisect_left(self._open, first) : bisect_right(self._open, last)]
        return past + self.provider.open_days(max(first, today + calendar.ONE_DAY), last)

    def mean_days_query(self, base: str, first: date, last: date) -> str:
        return f"""(FROM (
            SELECT day, count(*) OVER (PARTITION BY last_day(day)) AS needed
            FROM {day_list(self.open_days(first, last))}
        ), (SELECT unnest({sorted(self.codes - {base})}) AS currency))"""

    def fixings(self, first: date, last: date, base: str) -> list[Fixing]:
        """Each rate as it was published. The home has a row on each day."""
        if self.provider.is_primary:
            published = close_tables.published_fixings(self._con, first, last)
            return [each for each in published if each.provider in (self.key, providers.FILE.name)]
        home = self.provider.home
        rows = self._con.execute(
            f"""SELECT as_of, if(base = $3, quote, base), base || '/' || quote, rate
            FROM {self._rows} WHERE as_of BETWEEN $1 AND $2""",
            [first, last, home],
        ).fetchall()
        rows += [(day, home, f"{home}/{home}", Decimal(1)) for day in self.open_days(first, last)]
        return sorted(Fixing(day, code, None, self.key, *rate) for day, code, *rate in rows)

    def extents(self, base: str) -> dict[str, calendar.Span]:
        codes = f"(SELECT as_of, unnest([base, quote]) AS currency FROM {self._rows})"
        return close_tables.extents(self._con, codes)

    def _why_absent(self, codes: Sequence[str], day: date) -> str:
        provider = self.health.provider
        if day < provider.first_day:
            return f"its first fixing is {provider.first_day}."
        fixing = self._in_force(day)
        holds = (*self.health.every_hold(), *self.health.open_jumps)
        for hold in holds:
            if hold.as_of == fixing and (hold.currency in codes or self.health.holds_its_day(hold)):
                return f"it is held; see fx_quarantine. {hold}"
        if fixing in self.health.stored:
            return f"the fixing of {fixing} lacks it."
        if fixing > provider.last_due(self.health.now):
            return f"the fixing of {fixing} is not yet published."
        retry = self.health.retries.get(fixing)
        if provider.is_national and (fixing in self.health.skipped or (retry and not retry.error)):
            return self.health.describe_absence([fixing], None)
        return f"the fixing of {fixing} is missing; {remedies.SYNC}."

    def _in_force(self, day: date) -> date:
        position = bisect_right(self._open, day)
        return self._open[position - 1] if position and day <= calendar.now().date() else day

    @cached_property
    def _open(self) -> list[date]:
        first = min([self.provider.first_day, *self.days])
        return self.open_days(first, calendar.now().date())

    def _how_to_add(self, code: str) -> str:
        if not self.provider.is_national:
            return ""
        query = "SELECT reason FROM refusals WHERE provider = ? AND currency = ?"
        if reason := value(self._con, query, self.key, code):
            return f"It is not loaded, because {reason}."
        example = f"{self.key}:{code if code not in ('', self.home) else 'EUR'}"
        return f"Name it, as in FX_OFFICIAL_RATES={example}, and {remedies.SYNC}."


class ImportedRates(NamedRates):
    def __init__(self, con: Connection, settings: Settings, key: str) -> None:
        super().__init__(con, settings, key)
        self._year = cache(self._read_year)

    @cached_property
    def codes(self) -> Set[str]:
        query = "SELECT DISTINCT unnest([base, quote]) FROM fx_provider_rates WHERE provider = ?"
        return set(column(self._con, query, self.key))

    @cached_property
    def days(self) -> Set[date]:
        query = f"SELECT DISTINCT day FROM {provider_rates.imported_by_day()} WHERE provider = ?"
        return set(column(self._con, query, self.key))

    def newest(self) -> date:
        """Imported rates may lie ahead, so it is today at the latest."""
        today = calendar.now().date()
        return max((day for day in self.days if day <= today), default=today)

    def open_days(self, first: date, last: date) -> list[date]:
        return calendar.days(first, last)

    def mean_days(self, code: str, base: str, first: date, last: date) -> list[date]:
        """The pair's fixings, and each day on which it has no rate at all."""
        days = calendar.days(first, last)
        if self.days.isdisjoint(days):
            return days
        return [day for day in days if (code, day) not in self._year(base, day.year)]

    def _read_year(self, base: str, year: int) -> set[tuple[str, date]]:
        """The days on which each currency has an earlier fixing's rate."""
        span = date(year, 1, 1), date(year, 12, 31)
        rows = imported_fixings.days_against(self._con, self.key, base, span)
        query = f"SELECT currency, day FROM {rows} WHERE NOT is_fixing"
        return set(self._con.execute(query).fetchall())

    def mean_days_query(self, base: str, first: date, last: date) -> str:
        return f"""(
            SELECT day, currency,
                day(last_day(day)) - count(*) FILTER (NOT is_fixing) OVER own_month AS needed
            FROM {imported_fixings.days_against(self._con, self.key, base, (first, last))}
            WINDOW own_month AS (PARTITION BY currency, last_day(day)) QUALIFY is_fixing
        )"""

    def fixings(self, first: date, last: date, base: str) -> list[Fixing]:
        return imported_fixings.read(self._con, self.key, base, (first, last))

    def extents(self, base: str) -> dict[str, calendar.Span]:
        rows = imported_fixings.days_against(self._con, self.key, base, (date.min, date.max))
        fixings = f"(SELECT day AS as_of, currency FROM {rows} WHERE is_fixing)"
        return close_tables.extents(self._con, fixings)

    def _why_absent(self, codes: Sequence[str], day: date) -> str:
        crossed = "" if self.home else ", and its rows share no currency to cross through"
        return f"no imported row holds on that day{crossed}."

    def _how_to_add(self, code: str) -> str:
        return f"To add it, {remedies.IMPORT}."


def of(con: Connection, settings: Settings, key: str) -> NamedRates:
    provider = providers.find(key)
    return FetchedRates(con, settings, provider) if provider else ImportedRates(con, settings, key)


def named(con: Connection, settings: Settings, key: str | None) -> NamedRates | None:
    return of(con, settings, key) if key else None
