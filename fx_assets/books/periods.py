"""A month's closing rate, and its means for the month, the fiscal quarter and the fiscal year."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from datetime import date
from decimal import Context, Decimal, localcontext
from enum import StrEnum
from operator import truediv
from typing import NamedTuple

from fx_assets import calendar, currencies
from fx_assets.errors import plain
from fx_assets.providers import LEGAL, OTHERS_RANK, RANKS


class Period(StrEnum):
    closing = "closing"
    month = "month"
    quarter = "quarter"
    year = "year"


PERIODS = tuple(period.value for period in Period)
_NEW_UNIT = "the unit changed within the {}, so no mean reaches back that far"
# Far more digits than a DOUBLE or an amount has, so that a mean is as good as an exact fraction.
_PRECISE = Context(prec=60)


class Fixing(NamedTuple):
    as_of: date
    currency: str
    # None for a named provider's, which has 1 of the pair's first currency = `rate` of its second.
    rate_per_eur: Decimal | None
    provider: str
    pair: str | None = None
    rate: Decimal | None = None
    # The last day on which an imported rate holds.
    until: date | None = None

    @property
    def figure(self) -> Decimal:
        """As it was published."""
        return self.rate_per_eur or self.rate or Decimal()

    def per(self, base: "Fixing") -> tuple[Decimal, Decimal]:
        """Units of this currency for one of the other, as a numerator and a denominator."""
        units, per = self._in_home()
        base_units, base_per = base._in_home()
        # A pair's own row needs no cross.
        if self._is_against(base):
            return units, per
        if base._is_against(self):
            return base_per, base_units
        return units * base_per, per * base_units

    def _is_against(self, other: "Fixing") -> bool:
        return other.currency != self.currency and other.currency in (self.pair or "").split("/")

    def _in_home(self) -> tuple[Decimal, Decimal]:
        is_priced = self.pair and self.pair.startswith(self.currency)
        return (Decimal(1), self.figure) if is_priced else (self.figure, Decimal(1))


class PeriodRate(NamedTuple):
    currency: str
    period: str
    rate: float
    base_per_unit: float
    fixings: int
    provider: str
    # Why the rate is not over the published fixings of its whole period.
    note: str | None


class Absences(NamedTuple):
    """What is known of the rates that a close lacks."""

    # The days on which each currency's rate is held.
    held: Mapping[str, Set[date]] = {}
    # The currencies that have begun by the month's end, and have not ended.
    current: Set[str] = frozenset()


NOTHING_KNOWN = Absences()


def parse_month(text: str) -> date:
    found = re.fullmatch(r"([1-9]\d{3})-(0?[1-9]|1[0-2])", text.strip())
    if not found:
        raise ValueError(f"'{plain(text)}' is not a month written YYYY-MM")
    return date(int(found[1]), int(found[2]), 1)


def starts(month: date, year_starts: int) -> dict[str, date]:
    """The first day of the month, and of the fiscal quarter and year that it is in."""
    elapsed = (month.month - year_starts) % 12

    def back(months: int) -> date:
        year, index = divmod(month.year * 12 + month.month - 1 - months, 12)
        return date(year, index + 1, 1)

    return {"month": month, "quarter": back(elapsed % 3), "year": back(elapsed)}


def mean(ratios: Sequence[tuple[Decimal | int, Decimal | int]]) -> Decimal:
    """The mean of rates that are each given as a numerator and a denominator."""
    with localcontext(_PRECISE):
        return sum((Decimal(n) / d for n, d in ratios), Decimal(0)) / len(ratios)


def provider_of(providers: Iterable[str]) -> str:
    """Who stands for a rate made of several, in the order that fx_quote follows too."""
    return max(set(providers), key=lambda provider: (RANKS.get(provider, OTHERS_RANK), provider))


def provider_of_pair(one: Fixing, other: Fixing) -> str:
    # The euro's own rate of 1 is nobody's figure.
    sides = [side for side in (one, other) if side.currency != "EUR"] or [one]
    return provider_of(side.provider for side in sides)


def with_legal_rates(published: Sequence[Fixing], base: str) -> list[Fixing]:
    """The fixings, in which each currency that joined the euro goes on at its legal rate."""
    days = {fixing.as_of for fixing in published}
    joiners = {base, *(fixing.currency for fixing in published)} & currencies.LEGAL_RATES.keys()
    legal = {
        (day, code): Fixing(day, code, rate, LEGAL)
        for code in joiners
        for day in days
        if (rate := currencies.legal_rate(code, day))
    }
    return sorted(({fixing[:2]: fixing for fixing in published} | legal).values())


def by_currency(fixings: Iterable[Fixing]) -> dict[str, dict[date, Fixing]]:
    series: dict[str, dict[date, Fixing]] = {}
    for fixing in sorted(fixings):
        series.setdefault(fixing.currency, {})[fixing.as_of] = fixing
    return series


def period_rates(
    fixings: Sequence[Fixing],
    base: str,
    month: date,
    year_starts: int,
    absences: Absences = NOTHING_KNOWN,
) -> list[PeriodRate]:
    """`fixings` are those of the fiscal year up to the month's end."""
    series = by_currency(fixings)
    days = sorted({fixing.as_of for fixing in fixings})
    rates = []
    for code in sorted(series):
        own: list[PeriodRate] = []
        needed = _without_carried(days, series[code])
        first_days = {"closing": needed[-1]} | starts(month, year_starts)
        for period in PERIODS:
            in_period = [day for day in needed if day >= first_days[period]]
            pairs = [
                (series[code][day], series[base][day])
                for day in in_period
                if day in series[code] and day in series.get(base, ())
            ]
            if _changes_unit(pairs):
                own = [rate._replace(note=_NEW_UNIT.format(period)) for rate in own]
                break
            if pairs:
                own.append(_period_rate(period, pairs, in_period, absences))
        rates += own
    return rates


def _without_carried(days: Sequence[date], own: Mapping[date, Fixing]) -> list[date]:
    """Another pair's fixing means nothing to an imported rate that still holds."""
    needed, until = [], date.min
    for day in days:
        if day in own:
            until = own[day].until or day
        if day in own or day > until:
            needed.append(day)
    return needed


def _changes_unit(pairs: Sequence[tuple[Fixing, Fixing]]) -> bool:
    """A mean of rates in an old unit and a new one would be a rate in neither."""
    return currencies.changes_unit([float(truediv(*own.per(base))) for own, base in pairs])


def _period_rate(
    period: str, pairs: Sequence[tuple[Fixing, Fixing]], days: Sequence[date], absences: Absences
) -> PeriodRate:
    ratios = [own.per(base) for own, base in pairs]
    return PeriodRate(
        currency=pairs[0][0].currency,
        period=period,
        rate=float(mean(ratios)),
        base_per_unit=float(mean([(d, n) for n, d in ratios])),
        fixings=len(pairs),
        provider=provider_of(provider_of_pair(*pair) for pair in pairs),
        note="; ".join(_notes(pairs, days, absences)) or None,
    )


def _notes(
    pairs: Sequence[tuple[Fixing, Fixing]], days: Sequence[date], absences: Absences
) -> Iterable[str]:
    own, base = pairs[-1]
    quoted = {fixing.as_of for fixing, _ in pairs}
    held = {day for side in (own, base) for day in absences.held.get(side.currency, ())}
    held &= set(days) - quoted
    first, last = min(quoted | held), max(quoted | held)
    if own.currency in absences.current:
        last = days[-1]
    if first > days[0]:
        yield f"began on {first}"
    if last < days[-1]:
        yield f"ended on {last}"
    if held:
        yield f"held on {calendar.describe(held)}"
    if gaps := {day for day in days if first < day <= last} - quoted - held:
        yield f"not quoted on {calendar.describe(gaps)}"
    if own.provider == LEGAL:
        yield f"legal rate since {currencies.LEGAL_RATES[own.currency].since}"


def digest(fixings: Iterable[Fixing]) -> str:
    """The SHA-256 of a line `2024-03-28,GBP,0.855100` for each fixing, in sorted order.

    A named provider's line is like `2024-03-28,USD/PLN,3.9886000000`.
    """
    lines = (
        f"{each.as_of},{each.pair or each.currency},{each.figure:.{10 if each.pair else 6}f}\n"
        for each in fixings
    )
    return hashlib.sha256("".join(sorted(lines)).encode()).hexdigest()
