"""The rate that a rule gives each currency and day of a file, or the reason why there is none."""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa

from fx_assets import currencies
from fx_assets.books import periods, quotes
from fx_assets.books.as_closed import AsClosed
from fx_assets.books.gaps import Gaps
from fx_assets.books.named_rates import NamedRates
from fx_assets.books.quotes import Key, Quote
from fx_assets.books.rules import Rule
from fx_assets.settings import Settings
from fx_assets.sheets import arrays
from fx_assets.warehouse.sql import Connection, column

# A mean is handed to the rounding as the nearest fraction with terms up to this size. That is the
# mean itself wherever an amount can land on a tie, and otherwise right to about 30 digits.
LARGEST_TERM = 10**15
# So many years of fixings are about 100 MB as Python objects.
_YEARS_AT_ONCE = 1000


@dataclass(frozen=True)
class Rates:
    # A row with the fields of a Quote for each key, and for each key without one the reason.
    quotes: pa.Table
    reasons: list[str]
    # The months whose close gave rates.
    closed_months: set[date]
    # A sentence for each of them whose rates differ from today's.
    remarks: list[str]


@dataclass(frozen=True)
class Finder:
    con: Connection
    settings: Settings
    target: str
    named: NamedRates | None = None
    entity: str = ""

    def rate_day(self, rule: Rule, day: date) -> date:
        # New Year's Day has the ECB's previous fixing anyway, and legal rates begin on it.
        is_new_year = (day.month, day.day) == (1, 1) and not rule.period and not self.named
        return day if is_new_year else rule.rate_day(day)

    def by_rule(self, keys: Sequence[Key], rule: Rule) -> Rates:
        """Each key has the rule's `rate_day`."""
        if not rule.is_mean:
            return self._on_days(keys)
        found: dict[Key, Quote | str] = {}
        at_once = _YEARS_AT_ONCE * (12 if rule.period == "month" else 1)
        for start in range(0, len(keys), at_once):
            found |= self._means(keys[start : start + at_once], rule)
        ordered = [found[key] for key in keys]
        ends = {last for _, last in keys}
        months = {end.replace(month=n, day=1) for end in ends for n in _months(rule, end)}
        return self._rates(
            quotes.to_table([q if isinstance(q, Quote) else None for q in ordered], True),
            [reason if isinstance(reason, str) else "" for reason in ordered],
            {self._as_closed.month_of(month, rule.period == "year") for month in months},
            keys,
        )

    def for_revaluation(self, codes: Sequence[str], day: date) -> Rates:
        return self._on_days([(code, day) for code in codes])

    def _on_days(self, keys: Sequence[Key]) -> Rates:
        found = self._quotes(keys)
        lacking = np.flatnonzero(arrays.to_numpy(found["rate"].is_null())).tolist()
        reasons = [""] * len(keys)
        for position, reason in zip(lacking, self._why([keys[n] for n in lacking]), strict=True):
            reasons[position] = reason
        fixings = found["fixing"].unique().drop_null().to_pylist()
        return self._rates(found, reasons, set(map(self._as_closed.month_of, fixings)), keys)

    def _rates(
        self, found: pa.Table, reasons: list[str], months: set[date | None], keys: Sequence[Key]
    ) -> Rates:
        closed = set(filter(None, months))
        codes = {code for code, _ in keys} if closed else set()
        return Rates(found, reasons, closed, self._as_closed.remarks(closed, codes))

    def _quotes(self, keys: Sequence[Key], whole_year: bool = False) -> pa.Table:
        today = quotes.on_days(self.con, keys, self.target, self.named.key if self.named else None)
        if not self._as_closed.may_differ:
            return today
        closed = (self._as_closed.quote(code, day, whole_year) for code, day in keys)
        return quotes.to_table(list(map(_as_it_was, closed, quotes.from_table(today))), False)

    @cached_property
    def _as_closed(self) -> AsClosed:
        return AsClosed(self.con, self.target, self.named, self.entity, self._mean_days)

    def _mean_days(self, code: str, first: date, last: date) -> list[date]:
        if self.named:
            base = currencies.major(self.target)
            return self.named.mean_days(currencies.major(code), base, first, last)
        days = self._open_days
        return days[bisect_left(days, first) : bisect_right(days, last)]

    @cached_property
    def _open_days(self) -> list[date]:
        return column(self.con, "SELECT day FROM fx_calendar WHERE day = as_of ORDER BY day")

    def _why(self, lacking: Sequence[Key]) -> list[str]:
        if not lacking:
            return []
        gaps = self.named or Gaps(self.con, self.settings)
        return [sys.intern(gaps.explain(code, self.target, day)) for code, day in lacking]

    def _means(self, keys: Sequence[Key], rule: Rule) -> dict[Key, Quote | str]:
        whole_year, needed = rule.period == "year", {}
        for code, last in keys:
            days = self._as_closed.mean_days(code, rule.first_day(last), last, whole_year)
            # The calendar may end within the period, so its last day must have a rate too.
            needed[code, last] = [*(days or [last]), last]
        asked = [(code, day) for (code, _), days in needed.items() for day in days]
        answers = iter(quotes.from_table(self._quotes(asked, whole_year)))
        found: dict[Key, Quote | str] = {}
        lacking = {}
        for key, days in needed.items():
            daily = list(islice(answers, len(days)))
            fixings = list(filter(None, daily[:-1]))
            if None in daily:
                lacking[key] = key[0], days[daily.index(None)]
            elif _changes_unit(fixings):
                name = f"{key[1]:%Y}" if rule.period == "year" else f"{key[1]:%Y-%m}"
                found[key] = f"There is no mean for {name}: the unit changed in that {rule.period}."
            else:
                found[key] = _mean(fixings)
        for key, reason in zip(lacking, self._why(list(lacking.values())), strict=True):
            found[key] = f"The mean needs the whole {rule.period}. {reason}"
        return found


def _months(rule: Rule, last: date) -> range:
    return range(rule.first_day(last).month, last.month + 1)


def _as_it_was(closed: Quote | None, today: Quote | None) -> Quote | None:
    """Where the two rates are equal, the line is just as it would be without a close."""
    if closed and today and Fraction(*closed[:2]) == Fraction(*today[:2]):
        return today
    return closed or today


def _changes_unit(daily: Sequence[Quote]) -> bool:
    return currencies.changes_unit([quote.rate for quote in daily])


def _mean(daily: Sequence[Quote]) -> Quote:
    mean = Fraction(periods.mean([quote[:2] for quote in daily]))
    near = min(mean, 1 / mean).limit_denominator(LARGEST_TERM)
    days = sorted({str(quote.fixing) for quote in daily if quote.fixing})
    providers = [quote.provider for quote in daily if quote.provider]
    return Quote(
        *(near if mean <= 1 else 1 / near).as_integer_ratio(),
        rate=float(mean),
        fixing=" to ".join(days[:1] + days[1:][-1:]) or None,
        provider=periods.provider_of(providers) if providers else None,
    )
