"""The rates of a file's lines, in which a closed month's fixings count as they were."""

from collections.abc import Callable, Collection, Iterable
from datetime import date
from fractions import Fraction
from functools import cache

from fx_assets import calendar, currencies
from fx_assets.books import close_tables, closes, periods
from fx_assets.books.close_tables import Standing
from fx_assets.books.imported_rates import ImportedRates
from fx_assets.books.named_rates import NamedRates
from fx_assets.books.periods import Fixing
from fx_assets.books.quotes import Quote
from fx_assets.providers import ECB, LEGAL
from fx_assets.warehouse.sql import Connection

# The days of a range that a currency's mean needs today.
MeanDays = Callable[[str, date, date], list[date]]


class _Fixings:
    def __init__(self, fixings: Iterable[Fixing]) -> None:
        self.series = periods.by_currency(fixings)
        self.days = sorted(set().union(*self.series.values()))

    def get(self, code: str, day: date) -> Fixing | None:
        return self.series.get(code, {}).get(day)


def heeds(close: Standing, target: str, provider: str | None) -> bool:
    """Whether a close is of the rates that a conversion asks for."""
    asked = currencies.major(target), provider or ECB.name
    return (close.key.base, close.provider or ECB.name) == asked


class AsClosed:
    """The closes that a conversion heeds: its entity's, in its target and on its provider."""

    def __init__(
        self,
        con: Connection,
        target: str,
        named: NamedRates | None,
        entity: str,
        mean_days: MeanDays,
    ) -> None:
        self._con, self._named, self._todays_days = con, named, mean_days
        self._target, self._base, self._entity = target, currencies.major(target), entity
        self._is_imported = isinstance(named, ImportedRates)
        heeded = [
            close
            for close in close_tables.standing(con)
            if close.key.entity == entity and heeds(close, target, named.key if named else None)
        ]
        self._year_starts = {close.key.month: close.year_start for close in heeded}
        changes = close_tables.changes(con, heeded)
        self._changes = {key.month: found for key, found in changes.items()}
        self._closed, self._present = cache(self._read_closed), cache(self._read_present)

    @property
    def may_differ(self) -> bool:
        """If not, today's rates are those of the closes."""
        return any(map(self._may_differ, self._year_starts))

    def _may_differ(self, month: date) -> bool:
        # An imported row can hold for other days than it did, with no fixing changed.
        return self._is_imported or month in self._changes

    def month_of(self, day: date, whole_year: bool = False) -> date | None:
        """The closed month that decides about a day. For a year's mean that may be December."""
        december = date(day.year, 12, 1)
        if whole_year and self._year_starts.get(december) == date(day.year, 1, 1):
            return december
        return day.replace(day=1) if day.replace(day=1) in self._year_starts else None

    def remarks(self, months: Collection[date], codes: Collection[str]) -> list[str]:
        """What has changed since, for these months and currencies."""
        wanted = {self._base, *map(currencies.major, codes)}
        remarks = []
        for month in sorted(months):
            changes = self._changes.get(month, ())
            own = [each for each in changes if wanted.intersection(each.currency.split("/"))]
            if own:
                remarks.append(closes.describe({self._key(month): own}))
        return remarks

    def mean_days(self, code: str, first: date, last: date, whole_year: bool) -> list[date]:
        """The days of a range that a mean needs."""
        today = self._todays_days(code, first, last)
        if not self.may_differ:
            return today
        days, needed_today = [], set(today)
        for day in calendar.days(first, last):
            fixing = self._closed_fixing(code, day, whole_year)
            if fixing == day or (not fixing and day in needed_today):
                days.append(day)
        return days

    def quote(self, code: str, day: date, whole_year: bool) -> Quote | None:
        """None where today's rate stands."""
        month_before = max(day.replace(day=1), date(1, 2, 1)) - calendar.ONE_DAY
        if not self._close(day, whole_year) and not self._close(month_before, whole_year):
            return None
        fixing = self._fixing_in_month(code, day, whole_year)
        fixing = fixing or self._fixing_in_month(code, month_before, whole_year)
        if not fixing:
            return None
        own, base = self._pair(currencies.major(code), day, fixing, whole_year)
        if not own or not base:
            return None
        numerator, denominator = map(Fraction, base.per(own))
        units = Fraction(currencies.per_major(self._target), currencies.per_major(code))
        n, d = (numerator / denominator * units).as_integer_ratio()
        # As in the macros, two rates per euro are divided as floats.
        rate = n / d if own.pair else float(numerator * units) / float(denominator)
        return Quote(n, d, rate, fixing, periods.provider_of_pair(own, base))

    def _close(self, day: date, whole_year: bool) -> _Fixings | None:
        month = self.month_of(day, whole_year)
        return self._closed(month) if month and self._may_differ(month) else None

    def _closed_fixing(self, code: str, day: date, whole_year: bool) -> date | None:
        """The fixing that was in force at the close. None if the close does not tell."""
        close = self._close(day, whole_year)
        if not close:
            return None
        last = max((each for each in close.days if each <= day), default=date.min)
        if not self._is_imported:
            return last
        own = close.series.get(currencies.major(code), {})
        fixing = own.get(max((each for each in own if each <= day), default=date.min))
        if not fixing:
            return None
        # A close of format 3 has no `until`. It has each pair on every fixing on which it held.
        holds = day <= fixing.until if fixing.until else fixing.as_of == last
        return fixing.as_of if holds else None

    def _fixing_in_month(self, code: str, day: date, whole_year: bool) -> date | None:
        """None if the day still has a fixing of the month before."""
        first = day.replace(day=1)
        fixing = self._closed_fixing(code, day, whole_year)
        fixing = fixing or max(self._todays_days(code, first, day), default=date.min)
        return fixing if fixing >= first else None

    def _pair(
        self, code: str, day: date, fixing: date, whole_year: bool
    ) -> tuple[Fixing | None, Fixing | None]:
        """What the close lacks, such as a currency that was added later, is today's."""
        present = self._present(fixing.replace(day=1))
        close = self._close(fixing, whole_year) or present
        if self._is_imported:
            # The home may be another than it was, so the two are never mixed.
            origin = close if close.get(code, fixing) else present
            return origin.get(code, fixing), origin.get(self._base, fixing)

        def side(side: str) -> Fixing | None:
            legal = None if self._named or side == "EUR" else currencies.legal_rate(side, day)
            if legal:
                return Fixing(fixing, side, legal, LEGAL)
            return close.get(side, fixing) or present.get(side, fixing)

        return side(code), side(self._base)

    def _key(self, month: date) -> closes.Key:
        return closes.Key(month, self._base, self._entity)

    def _read_closed(self, month: date) -> _Fixings:
        return self._own(close_tables.versions(self._con, self._key(month))[-1].fixings)

    def _read_present(self, month: date) -> _Fixings:
        span = month, calendar.month_end(month)
        if self._named:
            return self._own(self._named.fixings(*span, self._base))
        return self._own(close_tables.published_fixings(self._con, *span))

    def _own(self, fixings: Iterable[Fixing]) -> _Fixings:
        key = self._named.key if self._named else None
        return _Fixings(fixing for fixing in fixings if key in (None, fixing.provider))
