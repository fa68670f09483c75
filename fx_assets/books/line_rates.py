"""The rate that a rule gives each currency and day of a file, or the reason why there is none."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from itertools import islice

import numpy as np
import pyarrow as pa

from fx_assets.books import close_tables, currencies, lookups, periods, quotes
from fx_assets.books.named_rates import NamedRates
from fx_assets.books.periods import Fixing
from fx_assets.books.quotes import Key, Quote
from fx_assets.books.rules import Rule
from fx_assets.rates.gate import jumps
from fx_assets.rates.health import Health
from fx_assets.rates.providers import ECB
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


@dataclass(frozen=True)
class Finder:
    con: Connection
    health: Health
    target: str
    named: NamedRates | None = None

    def rate_day(self, rule: Rule, day: date) -> date:
        # New Year's Day has the ECB's previous fixing anyway, and legal rates begin on it.
        is_new_year = (day.month, day.day) == (1, 1) and not rule.period and not self.named
        return day if is_new_year else rule.rate_day(day)

    def by_rule(self, keys: Sequence[Key], rule: Rule) -> Rates:
        """Each key has the rule's `rate_day`."""
        if not rule.period:
            return self._on_days(keys)
        frozen = self._closed_quotes(keys, rule)
        rest = [key for key in keys if key not in frozen]
        found: dict[Key, Quote | str] = dict(frozen)
        if rule.is_mean:
            at_once = _YEARS_AT_ONCE * (12 if rule.period == "month" else 1)
            for start in range(0, len(rest), at_once):
                found |= self._means(rest[start : start + at_once], rule)
        else:
            daily = self._on_days(rest)
            each = zip(rest, quotes.from_table(daily.quotes), daily.reasons, strict=True)
            found |= {key: quote or reason for key, quote, reason in each}
        ordered = [found[key] for key in keys]
        return Rates(
            quotes.to_table([q if isinstance(q, Quote) else None for q in ordered], rule.is_mean),
            [reason if isinstance(reason, str) else "" for reason in ordered],
            {last.replace(day=1) for _, last in frozen},
        )

    def for_revaluation(self, codes: Sequence[str], day: date) -> Rates:
        """From a month's last fixing on, the rate is the month's last, which a close keeps."""
        series = self._closed_fixings(day.replace(day=1))
        if series and day >= _days(series)[-1]:
            return self.by_rule([(code, periods.month_end(day)) for code in codes], Rule.month_end)
        return self._on_days([(code, day) for code in codes])

    def _on_days(self, keys: Sequence[Key]) -> Rates:
        found = self._quotes(keys)
        lacking = np.flatnonzero(arrays.to_numpy(found["rate"].is_null())).tolist()
        reasons = [""] * len(keys)
        for position, reason in zip(lacking, self._why([keys[n] for n in lacking]), strict=True):
            reasons[position] = reason
        return Rates(found, reasons, set())

    def _quotes(self, keys: Sequence[Key]) -> pa.Table:
        return quotes.on_days(self.con, keys, self.target, self.named.key if self.named else None)

    def _open_days(self, keys: Sequence[Key], rule: Rule) -> dict[date, list[date]]:
        """The days that a mean is taken over, by the last day of its period."""
        if self.named:
            ends = {last for _, last in keys}
            return {last: self.named.open_days(rule.first_day(last), last) for last in ends}
        found: dict[date, list[date]] = {}
        for day in column(self.con, "SELECT day FROM fx_calendar WHERE day = as_of ORDER BY day"):
            found.setdefault(rule.rate_day(day), []).append(day)
        return found

    def _why(self, lacking: Sequence[Key]) -> list[str]:
        if not lacking:
            return []
        gaps = self.named or lookups.Gaps(self.con, self.health)
        return [sys.intern(gaps.explain(code, self.target, day)) for code, day in lacking]

    def _means(self, keys: Sequence[Key], rule: Rule) -> dict[Key, Quote | str]:
        open_days = self._open_days(keys, rule)
        # The calendar may end within the period, so its last day must have a rate too.
        needed = {key: [*(open_days.get(key[1]) or [key[1]]), key[1]] for key in keys}
        asked = [(code, day) for (code, _), days in needed.items() for day in days]
        answers = iter(quotes.from_table(self._quotes(asked)))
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

    def _closed_fixings(self, month: date) -> Mapping[str, Mapping[date, Fixing]]:
        """The fiscal year's to date, if the month is closed in the target on these rates."""
        versions = close_tables.versions(self.con, month, currencies.major(self.target))
        key = self.named.key if self.named else None
        if not versions or (versions[-1].provider or ECB.name) != (key or ECB.name):
            return {}
        return periods.by_currency(f for f in versions[-1].fixings if key in (None, f.provider))

    def _closed_quotes(self, keys: Sequence[Key], rule: Rule) -> dict[Key, Quote]:
        """A period whose last month is closed keeps the rates that it was closed on."""
        base = currencies.major(self.target)
        closed = {periods.month_end(month) for month in close_tables.closed_months(self.con, base)}
        found = {}
        for last in closed & {day for _, day in keys}:
            series, first = self._closed_fixings(last.replace(day=1)), rule.first_day(last)
            days = [day for day in _days(series) if day >= first]
            if not days or days[0].month != first.month or base not in series:
                # It is another provider's, or the fiscal year began later than the calendar's.
                continue
            days = days if rule.is_mean else days[-1:]
            for code in {code for code, day in keys if day == last}:
                own = series.get(currencies.major(code), {})
                if all(day in own and day in series[base] for day in days):
                    daily = [_frozen(own[d], code, series[base][d], self.target) for d in days]
                    if not _changes_unit(daily):
                        found[code, last] = _mean(daily) if rule.is_mean else daily[0]
        return found


def _days(series: Mapping[str, Mapping[date, Fixing]]) -> list[date]:
    return sorted(set().union(*series.values()))


def _changes_unit(daily: Sequence[Quote]) -> bool:
    return jumps.changes_unit([quote.rate for quote in daily])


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


def _frozen(own: Fixing, code: str, base: Fixing, target: str) -> Quote:
    numerator, denominator = map(Fraction, base.per(own))
    units = Fraction(currencies.per_major(target), currencies.per_major(code))
    n, d = (numerator / denominator * units).as_integer_ratio()
    return Quote(n, d, n / d, own.as_of, periods.provider_of_pair(own, base))
