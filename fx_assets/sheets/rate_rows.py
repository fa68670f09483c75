"""A user's own table of rates. It is read whole or not at all."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from enum import Enum
from typing import NamedTuple

from fx_assets import calendar, currencies
from fx_assets.errors import some
from fx_assets.sheets import Unreadable, amounts, dates, fields, rate_spans, rate_table, reading
from fx_assets.sheets.dates import RATE_YEARS
from fx_assets.sheets.fields import Problem
from fx_assets.sheets.header import name_of, shown
from fx_assets.sheets.layout import Layout, from_options
from fx_assets.sheets.rate_spans import Row
from fx_assets.sheets.rate_table import RateTable
from fx_assets.sheets.reading import Source

# These keep the exact product of two rates and an amount within 128 bits.
DECIMALS, DIGITS, LARGEST = 10, 12, 10**8
_DAY_ROLES = ["month", "day", "until"]
_LINES_NAMED = 10


class _Remark(Enum):
    note = "Left out as notes"
    home = "Left out, as a currency against itself at 1"
    reverse = "Left out, as the inverse of an earlier line"
    rounded = f"Rounded to {DECIMALS} decimals or {DIGITS} digits"


class _Rate(NamedTuple):
    """A row before it is rounded."""

    row: Row
    # By how much the rate may be off, if the file has rounded it to its last digit.
    slack: Decimal


def layout_of(options: Mapping[str, object]) -> Layout:
    """From keywords or fields that are named as the options of `import-rates`."""
    return from_options(options, ["base", "quote", "rate", "units", *_DAY_ROLES])


def read(source: Source, layout: Layout, open_days: int) -> tuple[list[Row], list[str]]:
    """The rates, and what to say of them. A row without an end holds for `open_days`."""
    with reading.refusals(source):
        found = rate_table.read(source, layout)
        remarks: dict[_Remark, list[int]] = defaultdict(list, {_Remark.note: [*found.notes]})
        rates = list(_rates(found, layout, remarks)) if len(found.sheet.lines) else []
        rows = list(_to_store(rates, remarks))
        if not rows:
            raise Unreadable("has a header but no rates")
    if rate_table.holds_until_next(layout):
        rows = rate_spans.until_next(rows)
    notices = [found.used]
    for remark, lines in remarks.items():
        if lines:
            noun = "line" if len(set(lines)) == 1 else "the lines"
            notices.append(f"{remark.value}: {noun} {some(sorted(set(lines)), _LINES_NAMED)}.")
    return rows, notices + rate_spans.gaps(rows, open_days)


def _rates(found: RateTable, layout: Layout, remarks: dict[_Remark, list[int]]) -> Iterator[_Rate]:
    sheet = found.sheet
    cells = {role: sheet.columns[n] for role, n in sheet.roles.items()}
    texts = {role: fields.day_texts(cells[role]) for role in cells if role in _DAY_ROLES}
    all_days = [text for column in texts.values() for text in column.values]
    days = {role: fields.days(cells[role], sheet.lines, layout.order, all_days) for role in texts}
    texts |= {role: fields.codes(cells[role]) for role in cells if role not in _DAY_ROLES}
    months = dates.months([*texts["month"].values] if "month" in texts else found.fixed.values())
    figures = [cells[role] for role in ("rate", "units") if role in cells]
    money, *counts = amounts.read(figures, sheet.lines, layout)
    digits = money.values.to_pylist()
    units = counts[0].values.to_pylist() if counts else ["1"] * len(digits)
    header = {role: name_of(sheet.header[n]) for role, n in sheet.roles.items()}
    for n, line in enumerate(sheet.lines.tolist()):
        said = {role: texts[role][n] for role in texts if texts[role][n]}
        if all(name_of(text) == header[role] for role, text in said.items()):
            continue
        is_prose = len(said) == 1 and re.search(r"[^\W\d]{4}", "".join(said.values()))
        if is_prose and not sheet.overlong[n]:
            remarks[_Remark.note].append(line)
            continue
        try:
            if sheet.overlong[n]:
                raise ValueError("it has more cells than the header; check its separators")
            own_days = {role: days[role][n] for role in days if role in said}
            said |= found.fixed
            base, quote = _pair(said)
            first, last = _span(said, own_days, months)
            written, count = _rate(said, digits[n], money.units[n], quote), _count(said, units[n])
            if base == quote and written != count:
                raise ValueError(f"base and quote are both {base}")
        except ValueError as error:
            raise _refusal(line, error) from None
        slack = Decimal(5).scaleb(int(written.as_tuple().exponent) - 1)
        yield _Rate(Row(line, first, base, quote, written / count, last), slack / count)


def _refusal(line: int, cause: object) -> Unreadable:
    return Unreadable(f"cannot be imported, because in line {line} {cause}")


def _to_store(rates: list[_Rate], remarks: dict[_Remark, list[int]]) -> Iterator[Row]:
    """Rounded, and without the rows that say nothing new."""
    kept: dict[tuple[str, str, date, date | None], _Rate] = {}
    for rate in rates:
        row = rate.row
        reverse = kept.get((row.quote, row.base, row.as_of, row.until))
        if row.base == row.quote:
            remarks[_Remark.home].append(row.line)
        elif reverse and _are_inverses(rate, reverse):
            remarks[_Remark.reverse].append(row.line)
        else:
            kept.setdefault((row.base, row.quote, row.as_of, row.until), rate)
            yield _rounded(row, remarks)


def _are_inverses(one: _Rate, other: _Rate) -> bool:
    lowest = (one.row.rate - one.slack) * (other.row.rate - other.slack)
    highest = (one.row.rate + one.slack) * (other.row.rate + other.slack)
    # A spreadsheet's own division is off in its last digits.
    return round(lowest, DIGITS) <= 1 <= round(highest, DIGITS)


def _rounded(row: Row, remarks: dict[_Remark, list[int]]) -> Row:
    decimals = min(DECIMALS, DIGITS - 1 - row.rate.adjusted())
    rate = row.rate.quantize(Decimal(1).scaleb(-decimals), ROUND_HALF_UP)
    if not 0 < rate < LARGEST:
        raise _refusal(row.line, f"the rate would be rounded to {rate:f}; give its inverse")
    if rate != row.rate:
        remarks[_Remark.rounded].append(row.line)
    return row._replace(rate=rate)


def _pair(said: dict[str, str]) -> tuple[str, str]:
    base, quote = (currencies.parse(_filled(said, role)) for role in ("base", "quote"))
    for code in (base, quote):
        if code in currencies.MINOR_UNITS:
            raise ValueError(f"{code} is a minor unit; give the rate of {currencies.major(code)}")
    return base, quote


def _filled(said: dict[str, str], role: str) -> str:
    if role not in said:
        raise ValueError(f"the {role} is empty")
    return said[role]


def _rate(said: dict[str, str], digits: str | None, unit: str | Problem, quote: str) -> Decimal:
    text = shown(_filled(said, "rate"))
    is_in_quote = isinstance(unit, str) and (not unit or quote in currencies.meanings(unit))
    if digits is None or not is_in_quote or not 0 < Decimal(digits) < LARGEST:
        raise ValueError(f"'{text}' is not a rate in {quote} above 0 and below {LARGEST:,}")
    return Decimal(digits)


def _count(said: dict[str, str], digits: str | None) -> int:
    count = Decimal(digits or 0)
    if count < 1 or count != int(count):
        raise ValueError(f"'{shown(said.get('units', ''))}' is not a count of units, such as 100")
    return int(count)


def _span(
    said: dict[str, str], days: dict[str, date | Problem], months: Mapping[str, date | None]
) -> tuple[date, date | None]:
    """A row's first day, and its last if it has one."""
    if ("month" in said) == ("day" in said) or {"month", "until"} <= said.keys():
        raise ValueError("there must be either a month, or a day with or without an until")
    if "month" in said:
        day = months[said["month"]] or days.get("month")
        if not isinstance(day, date) or day not in (day.replace(day=1), calendar.month_end(day)):
            doubt = "may be January or October, and so " if dates.month(said["month"]) else ""
            raise ValueError(f"'{shown(said['month'])}' {doubt}is not a month, such as 2024-03")
        days = {"day": day.replace(day=1), "until": calendar.month_end(day)}
    found = {}
    for role, day in days.items():
        if isinstance(day, Problem):
            raise ValueError(f"'{shown(said[role])}' is not a date")
        if day.year not in RATE_YEARS:
            raise ValueError(f"{day} is not in the years {RATE_YEARS[0]} to {RATE_YEARS[-1]}")
        found[role] = day
    if found.get("until", date.max) < found["day"]:
        raise ValueError("until is before the day")
    return found["day"], found.get("until")
