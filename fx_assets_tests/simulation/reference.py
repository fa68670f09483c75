"""What the books should say, in exact fractions. It follows the manual and imports nothing of ours.

It has no gate: whoever gives it an answer says which of its rates are wrong.
"""

import math
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import cache
from itertools import pairwise

DAY = timedelta(1)
KUNA_JOINS, KUNA = date(2023, 1, 1), Fraction("7.53450")
IMPORTED = "BUDGET"


def days(first, last):
    return [first + n * DAY for n in range((last - first).days + 1)]


def month_of(day):
    return day.replace(day=1)


def end_of(day):
    return month_of(month_of(day) + 32 * DAY) - DAY


@cache
def month_before(day):
    return days(day - 31 * DAY, day)[::-1]


def months_back(month, count):
    return months_back(month_of(month - DAY), count - 1) if count else month


def money(amount, rate, target):
    if rate is None:
        return None
    decimals = 0 if target == "JPY" else 2
    exact = Fraction(amount) * rate * 10**decimals
    units = math.floor(abs(exact) + Fraction(1, 2))
    return Decimal(units if exact > 0 else -units).scaleb(-decimals)


def mean(rates):
    """None if a rate is lacking, or if the unit changes from one rate to the next."""
    if not rates or None in rates or any(max(a / b, b / a) >= 5 for a, b in pairwise(rates)):
        return None
    return sum(rates) / len(rates)


@dataclass
class Feed:
    """One publisher. A rate is in units per its home currency."""

    expected: frozenset
    rates: dict = field(default_factory=dict)
    held: dict = field(default_factory=dict)
    no_fixings: set = field(default_factory=set)

    def receive(self, day, rates, wrong):
        """Returns whether a stored rate has changed."""
        stored = self.rates.get(day, {})
        self.held[day] = set(wrong)
        self.rates[day] = stored | {code: rates[code] for code in rates.keys() - wrong}
        if self.rates[day]:
            self.no_fixings.discard(day)
        return any(self.rates[day][code] != rate for code, rate in stored.items())

    def is_open(self, day):
        return day in self.expected and (day not in self.no_fixings or day in self.held)

    def is_settled(self, day, codes):
        return not self.held.get(day) and self.rates.get(day, {}).keys() >= set(codes)

    def days_with(self, code):
        return [d for d in self.rates if code in self.rates[d] or code in self.held[d]]


@dataclass
class Imports:
    # By pair and first day: the base, the rate and the last day, which may be None.
    rows: dict = field(default_factory=dict)
    home: str | None = None

    def codes(self):
        return {code for pair, _ in self.rows for code in pair}

    def add(self, rows, replace):
        """Returns False, and changes nothing, if two rows of a pair overlap."""
        new = {(frozenset([b, q]), day): (b, rate, until) for day, b, q, rate, until in rows}
        merged = new if replace else self.rows | new
        for pair in {pair for pair, _ in merged}:
            starts = sorted(day for own, day in merged if own == pair)
            if any((merged[pair, a][2] or a) >= b for a, b in pairwise(starts)):
                return False
        self.rows = merged
        pairs = {pair for pair, _ in merged}
        shared = {code: sum(code in pair for pair in pairs) for code in self.codes()}
        if shared.get(self.home, 0) < 2:
            quoted = [min(pair - {base}) for (pair, _), (base, *_) in merged.items()]
            best = min(shared, key=lambda code: (-shared[code], -quoted.count(code), code))
            self.home = best if shared[best] >= 2 else None
        return True

    def leg(self, origin, target, day):
        """The rate of the pair's own row, and whether the day counts for a mean."""
        pair = frozenset([origin, target])
        for start in month_before(day):
            if row := self.rows.get((pair, start)):
                base, rate, until = row
                if day > (until or start + 6 * DAY):
                    return None
                return rate if base == origin else 1 / rate, bool(until) or day == start
        return None

    def rate(self, origin, target, day):
        if own := self.leg(origin, target, day):
            return own
        one, other = self.leg(origin, self.home, day), self.leg(self.home, target, day)
        if not one or not other:
            return None, True
        own_row_ended = bool(self.leg(origin, target, day - DAY))
        return one[0] * other[0], one[1] or other[1] or own_row_ended


@dataclass
class Rates:
    """All that a home has at one moment. The provider None is the ECB with the extra currencies."""

    ecb: Feed
    extra: Feed
    bank: Feed
    imports: Imports = field(default_factory=Imports)

    def counts(self, provider, origin, target, day):
        """Whether a mean needs this day."""
        if provider == IMPORTED:
            return self.imports.rate(origin, target, day)[1]
        return (self.bank if provider == "NBP" else self.ecb).is_open(day)

    def side(self, provider, code, day, fixing):
        if code == ("PLN" if provider == "NBP" else "EUR"):
            return Fraction(1)
        if provider is None and code == "HRK" and day >= KUNA_JOINS:
            return KUNA
        feeds = {None: [self.ecb, self.extra], "ECB": [self.ecb], "NBP": [self.bank]}[provider]
        found = [feed.rates.get(fixing, {}).get(code) for feed in feeds]
        return next(filter(None, found), None)

    def fixing(self, provider, origin, target, day):
        while not self.counts(provider, origin, target, day) and day.year > 2020:
            day -= DAY
        return day

    def rate(self, provider, origin, target, day):
        if provider == IMPORTED:
            return self.imports.rate(origin, target, day)[0]
        fixing = self.fixing(provider, origin, target, day)
        one, other = (self.side(provider, code, day, fixing) for code in (origin, target))
        return other / one if one and other else None

    def series(self, provider, origin, target, first, last):
        """The rates at the fixings of a period, with None where one is lacking."""
        needed = [d for d in days(first, last) if self.counts(provider, origin, target, d)]
        return [self.rate(provider, origin, target, day) for day in needed]

    def extent(self, provider, code, base):
        """The days on which the currency was quoted, right or wrong, and the provider's newest."""
        if provider == IMPORTED:
            starts = [day for _, day in self.imports.rows]
            every_day = days(min(starts), max(starts) + 31 * DAY)
            found = {
                other: [d for d in every_day if all(self.imports.rate(other, base, d))]
                for other in self.imports.codes() - {base}
            }
            return found[code], max(day for own in found.values() for day in own or [date.min])
        feed = self.bank if provider == "NBP" else self.extra
        return feed.days_with(code), max(feed.rates)


@dataclass
class Close:
    rates: Rates
    month: date
    base: str
    provider: str | None
    year_starts: int
    entity: str | None

    @property
    def terms(self):
        return self.base, self.provider, self.year_starts

    def first_day(self, period):
        elapsed = (self.month.month - self.year_starts) % 12
        back = {"month": 0, "quarter": elapsed % 3, "year": elapsed}[period]
        return months_back(self.month, back)

    def figures(self, code):
        """By period, units of the currency for one base, and the reverse."""
        last, found = end_of(self.month), {}
        if closing := self.rates.rate(self.provider, self.base, code, last):
            found["closing"] = closing, 1 / closing
        for period in ("month", "quarter", "year"):
            series = self.rates.series(self.provider, self.base, code, self.first_day(period), last)
            if rate := mean(quoted := [rate for rate in series if rate]):
                found[period] = rate, mean([1 / rate for rate in quoted])
        joined_earlier = code == "HRK" and self.first_day("year") >= KUNA_JOINS
        return {} if joined_earlier else found

    def lacks(self, code):
        """Whether it has no closing rate, although the currency has begun and has not ended."""
        quoted, newest = self.rates.extent(self.provider, code, self.base)
        last = self.rates.fixing(self.provider, code, self.base, end_of(self.month))
        if "closing" in self.figures(code) or not quoted or min(quoted) > last:
            return False
        return max(quoted) >= last or newest - max(quoted) <= 14 * DAY


@dataclass
class Books:
    now: Rates
    # By month and entity or, without an entity, by month and base.
    closes: dict = field(default_factory=dict)
    # A name for each thing that was decided or revised, which cannot be fetched again.
    records: set = field(default_factory=set)

    def last_close(self, entity):
        months = [month for month, name in self.closes if name == entity]
        return self.closes[max(months), entity] if months else None

    def draft(self, month, base, provider, year_starts, entity):
        """The close that these options ask for. What is not given is kept from the last."""
        last = self.closes.get((month, entity or base)) or self.last_close(entity)
        provider = provider or (last and last.provider)
        year_starts = year_starts or (last.year_starts if last else 1)
        provider = None if provider == "default" else provider
        return Close(deepcopy(self.now), month, base or last.base, provider, year_starts, entity)

    def provider_on(self, day, provider, entity):
        """An entity's closed month keeps the provider that it was closed on."""
        close = self.closes.get((month_of(day), entity))
        return close.provider if close else provider

    def ledger_rate(self, provider, origin, target, day, rule, entity):
        """The rate of `convert-file`, in which a closed month counts as it was."""
        has_legal_rates = not self.provider_on(day, provider, entity)
        if rule == "previous-fixing" and not (has_legal_rates and (day.month, day.day) == (1, 1)):
            day -= DAY
        deciding = date(day.year, 12, 31) if rule == "year-average" else day
        provider = self.provider_on(deciding, provider, entity)
        ledger = Ledger(self, provider, origin, target, entity)
        if rule == "month-average":
            return ledger.mean(month_of(day), end_of(day))
        if rule == "year-average":
            december = ledger.close(date(day.year, 12, 1))
            ledger.whole_year = december if december and december.year_starts == 1 else None
            return ledger.mean(date(day.year, 1, 1), date(day.year, 12, 31))
        return ledger.rate(end_of(day) if rule == "month-end" else day)


@dataclass
class Ledger:
    """One pair in a file."""

    books: Books
    provider: str | None
    origin: str
    target: str
    entity: str | None
    whole_year: Close | None = None

    def close(self, day):
        if self.whole_year and self.whole_year.month.year == day.year:
            return self.whole_year
        close = self.books.closes.get((month_of(day), self.entity or self.target))
        asked = self.target, self.provider or "ECB"
        return close if close and (close.base, close.provider or "ECB") == asked else None

    def as_it_was(self, day):
        """The rates that decide about this day."""
        close, pair = self.close(day), (self.provider, self.origin, self.target)
        if not close:
            return self.books.now
        # A close has imported rows only where one held that began in its fiscal year.
        is_lacking = self.provider == IMPORTED and (
            not close.rates.rate(*pair, day)
            or close.rates.fixing(*pair, day) < close.first_day("year")
        )
        return self.books.now if is_lacking else close.rates

    def counts(self, day):
        return self.as_it_was(day).counts(self.provider, self.origin, self.target, day)

    def rate(self, day):
        pair = self.provider, self.origin, self.target
        if self.provider == IMPORTED:
            if self.as_it_was(day).fixing(*pair, day) < month_of(day):
                day = month_of(day) - DAY
            return self.as_it_was(day).rate(*pair, day)
        fixing = day
        while not self.counts(fixing):
            fixing -= DAY
        one, other = (self.side(code, day, fixing) for code in (self.origin, self.target))
        return other / one if one and other else self.books.now.rate(*pair, day)

    def side(self, code, day, fixing):
        close = self.close(fixing)
        closed = close and close.rates.side(self.provider or close.provider, code, day, fixing)
        today = self.books.now.side(self.provider, code, day, fixing)
        return KUNA if today is KUNA else closed or today

    def mean(self, first, last):
        rates = [self.rate(day) for day in days(first, last) if self.counts(day)]
        return mean(rates) if self.rate(last) else None
