"""The rates that were imported under a name."""

from collections.abc import Sequence, Set
from datetime import date
from functools import cache, cached_property

from fx_assets import calendar, remedies
from fx_assets.books import close_tables, imported_fixings
from fx_assets.books.named_rates import NamedRates
from fx_assets.books.periods import Fixing
from fx_assets.settings import Settings
from fx_assets.warehouse import provider_rates
from fx_assets.warehouse.sql import Connection, column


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
