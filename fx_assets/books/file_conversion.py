"""Converting each line of a user's file, and saying which rate it got or why it has none."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from pathlib import Path

import pyarrow as pa

from fx_assets.books import close_tables, currencies, lookups, periods, quotes
from fx_assets.books.periods import Fixing
from fx_assets.books.quotes import Quote
from fx_assets.books.rules import Rule
from fx_assets.errors import UsageError
from fx_assets.progress import Show
from fx_assets.rates import jumps
from fx_assets.rates.health import Health
from fx_assets.sheets import writing
from fx_assets.sheets.ledger import Ledger
from fx_assets.warehouse.sql import Connection, column

ADDED = ("converted", "rate", "fixing", "provider", "problem")
# A mean is handed to the rounding as the nearest fraction with terms up to this size. That is the
# mean itself wherever an amount can land on a tie, and otherwise right to about 30 digits.
LARGEST_TERM = 10**15

Key = tuple[str, date]


@dataclass(frozen=True)
class Outcome:
    converted: int
    # By the line of the input.
    problems: dict[int, str]
    added: list[str]
    closed_months: list[date]


def convert(
    con: Connection, health: Health, ledger: Ledger, out: Path, target: str, rule: Rule, show: Show
) -> Outcome:
    if not lookups.is_convertible(con, target):
        raise UsageError(lookups.unknown(con, target))
    show(f"Converting {len(ledger.days):,} lines")
    rate_days = {day: rule.rate_day(day) for day in set(ledger.days) if day}
    keys = [
        (code, rate_days[day]) if code and day else None
        for code, day in zip(ledger.currencies, ledger.days, strict=True)
    ]
    asked = {key for key in keys if key}
    frozen = _closed_quotes(con, asked, target, rule) if rule.is_monthly else {}
    found, reasons = _quotes(con, health, asked - frozen.keys(), target, rule)
    found |= frozen
    used = [found.get(key) if key else None for key in keys]
    problems = ledger.problems | {n: reasons[k] for n, k in enumerate(keys) if k and k in reasons}
    remarks = ledger.other_rows | problems
    fixing_type = pa.string() if rule is Rule.month_average else pa.date32()
    columns = (
        quotes.money(con, ledger.amounts, used, target),
        pa.array([quote and quote.rate for quote in used], pa.float64()),
        pa.array([quote and quote.fixing for quote in used], fixing_type),
        pa.array([quote and quote.provider for quote in used], pa.string()),
        pa.array([remarks.get(row) or None for row in range(len(keys))], pa.string()),
    )
    names = _free_names(ledger.sheet.header)
    writing.write(out, ledger.sheet, dict(zip(names, columns, strict=True)), ledger.mark, show)
    by_line = {ledger.sheet.lines[row]: problems[row] for row in sorted(problems)}
    months = sorted({day for _, day in frozen})
    return Outcome(len(used) - used.count(None), by_line, names, months)


def _free_names(header: Sequence[str]) -> list[str]:
    """The added columns' names. One that the file already has gets a number."""
    taken = {name.strip().lower() for name in header}
    suffixes = ["", *(f"_{n}" for n in range(2, len(header) + 3))]
    return [next(name + s for s in suffixes if name + s not in taken) for name in ADDED]


def _quotes(
    con: Connection, health: Health, asked: Collection[Key], target: str, rule: Rule
) -> tuple[dict[Key, Quote], dict[Key, str]]:
    """The quote of each key that has one, and the reason for each of the others."""
    if rule is Rule.month_average:
        return _means(con, health, asked, target)
    found = quotes.on_days(con, asked, target)
    return found, _why_lacking(con, health, {k: k[1] for k in asked if k not in found}, target)


def _means(
    con: Connection, health: Health, asked: Collection[Key], target: str
) -> tuple[dict[Key, Quote], dict[Key, str]]:
    months = _open_days_by_month(con)
    needed = {key: months.get(key[1], [key[1]]) for key in asked}
    daily = quotes.on_days(con, [(key[0], day) for key in needed for day in needed[key]], target)
    found, lacking, mixed = {}, {}, {}
    for (code, day), days in needed.items():
        if absent := [each for each in days if (code, each) not in daily]:
            lacking[code, day] = absent[0]
        elif _changes_unit([daily[code, each] for each in days]):
            mixed[code, day] = f"There is no mean for {day:%Y-%m}: the unit changed in that month."
        else:
            found[code, day] = _by_rule([daily[code, each] for each in days], Rule.month_average)
    reasons = _why_lacking(con, health, lacking, target)
    return found, {
        k: f"The mean needs the whole month. {why}" for k, why in reasons.items()
    } | mixed


def _why_lacking(
    con: Connection, health: Health, lacking: Mapping[Key, date], target: str
) -> dict[Key, str]:
    """`lacking` has, for each key, a day without a rate."""
    if not lacking:
        return {}
    gaps = lookups.Gaps(con, health)
    return {key: gaps.explain(key[0], target, day) for key, day in lacking.items()}


def _changes_unit(daily: Sequence[Quote]) -> bool:
    return jumps.changes_unit([quote.rate for quote in daily])


def _open_days_by_month(con: Connection) -> dict[date, list[date]]:
    months: dict[date, list[date]] = {}
    for day in column(con, "SELECT day FROM fx_calendar WHERE day = as_of ORDER BY day"):
        months.setdefault(periods.month_end(day), []).append(day)
    return months


def _by_rule(daily: Sequence[Quote], rule: Rule) -> Quote:
    if rule is not Rule.month_average:
        return daily[-1]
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


def _closed_quotes(
    con: Connection, asked: Collection[Key], target: str, rule: Rule
) -> dict[Key, Quote]:
    """A month that is closed in the target keeps the rates that it was closed on."""
    base = currencies.major(target)
    closed = {periods.month_end(month) for month in close_tables.closed_months(con, base)}
    found = {}
    for last in closed & {day for _, day in asked}:
        month = last.replace(day=1)
        fixings = close_tables.versions(con, month, base)[-1].fixings
        series = periods.by_currency(fixing for fixing in fixings if fixing.as_of >= month)
        days = list(series["EUR"]) if rule is Rule.month_average else [max(series["EUR"])]
        for code in {code for code, day in asked if day == last}:
            own = series.get(currencies.major(code), {})
            if all(day in own and day in series[base] for day in days):
                daily = [_frozen(own[day], code, series[base][day], target) for day in days]
                if not _changes_unit(daily):
                    found[code, last] = _by_rule(daily, rule)
    return found


def _frozen(own: Fixing, code: str, base: Fixing, target: str) -> Quote:
    n, d = (
        int(fixing.rate_per_eur * 10**6) * currencies.per_major(unit)
        for fixing, unit in ((base, target), (own, code))
    )
    return Quote(n, d, n / d, own.as_of, periods.provider_of_pair(own, base))
