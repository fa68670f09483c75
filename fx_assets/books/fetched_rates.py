"""The rates of the ECB, of the extra currencies or of a bank, where someone names it."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence, Set
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import cached_property

from fx_assets import calendar, providers, remedies
from fx_assets.books import close_tables, gaps
from fx_assets.books.named_rates import NamedRates
from fx_assets.books.periods import Fixing
from fx_assets.errors import FxError
from fx_assets.providers import Provider
from fx_assets.rates import healths
from fx_assets.rates.health import Health
from fx_assets.settings import Settings
from fx_assets.warehouse import provider_rates, views
from fx_assets.warehouse.sql import Connection, column, day_list, literal, value


class FetchedRates(NamedRates):
    provider: Provider

    def __init__(self, con: Connection, settings: Settings, provider: Provider) -> None:
        super().__init__(con, settings, provider.name)
        self.provider = provider
        self._rows = f"(FROM {self._pairs()} WHERE provider = {literal(self.key)})"

    def _pairs(self) -> str:
        return provider_rates.fetched()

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
        if provider not in self._settings.providers:
            provider = replace(provider, currencies=tuple(self.codes - {provider.home}))
        return healths.read(self._con, self._settings, provider)

    def newest(self) -> date:
        if not self.days:
            raise FxError(self._never(""))
        return max(self.days)

    def open_days(self, first: date, last: date) -> list[date]:
        return provider_rates.open_days(self._con, providers.ECB, first, last)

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
        fixing = self._in_force(day)
        return gaps.why_absent(self.health, codes, fixing) or f"the fixing of {fixing} lacks it."

    def _in_force(self, day: date) -> date:
        position = bisect_right(self._open, day)
        return self._open[position - 1] if position and day <= calendar.now().date() else day

    @cached_property
    def _open(self) -> list[date]:
        first = min([self.provider.first_day, *self.days])
        return self.open_days(first, calendar.now().date())

    def _how_to_add(self, code: str) -> str:
        return ""


class ExtraRates(FetchedRates):
    is_in_pairs = False


class EcbRates(FetchedRates):
    is_in_pairs = False

    def _pairs(self) -> str:
        return f"(SELECT *, 'EUR' AS base, currency AS quote FROM {views.fixings()})"

    def fixings(self, first: date, last: date, base: str) -> list[Fixing]:
        published = close_tables.published_fixings(self._con, first, last)
        return [each for each in published if each.provider in (self.key, providers.FILE.name)]


class BankRates(FetchedRates):
    def open_days(self, first: date, last: date) -> list[date]:
        return provider_rates.open_days(self._con, self.provider, first, last)

    def _how_to_add(self, code: str) -> str:
        query = "SELECT reason FROM refusals WHERE provider = ? AND currency = ?"
        if reason := value(self._con, query, self.key, code):
            return f"It is not loaded, because {reason}."
        example = f"{self.key}:{code if code not in ('', self.home) else 'EUR'}"
        return f"Name it, as in FX_OFFICIAL_RATES={example}, and {remedies.SYNC}."
