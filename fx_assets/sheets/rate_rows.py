"""A user's own table of rates. It is read whole or not at all."""

import re
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from fx_assets.books import currencies, periods
from fx_assets.sheets import Unreadable, amounts, dates, fields, reading
from fx_assets.sheets.fields import Problem
from fx_assets.sheets.header import Search, name_of, shown
from fx_assets.sheets.layout import Layout
from fx_assets.sheets.table import Sheet

MOST_ROWS = 100_000
# These keep the exact product of two rates and an amount within 128 bits.
DECIMALS, DIGITS, LARGEST = 10, 12, 10**8
YEARS = range(1990, 2100)
_DAY_ROLES = ["month", "day", "until"]


class Row(NamedTuple):
    line: int
    as_of: date
    base: str
    quote: str
    rate: Decimal
    until: date | None


def read(path: Path, layout: Layout) -> tuple[list[Row], list[int]]:
    """The rates, and the lines that were left out as notes."""
    search = Search(layout, ["base", "quote", "rate"], _DAY_ROLES)
    with reading.refusals(path):
        sheet = reading.read(path, search, layout)
        if len(sheet.lines) > MOST_ROWS:
            raise Unreadable(f"has more than the limit of {MOST_ROWS:,} rates")
        if not {"month", "day"} & sheet.roles.keys():
            raise Unreadable(search.lacking(["month", "day"], sheet.header))
        found = list(_rows(sheet, layout)) if len(sheet.lines) else []
        if not (rows := [row for row in found if isinstance(row, Row)]):
            raise Unreadable("has a header but no rates")
    return rows, [line for line in found if isinstance(line, int)]


def _rows(sheet: Sheet, layout: Layout) -> Iterator[Row | int]:
    cells = {role: sheet.columns[n] for role, n in sheet.roles.items()}
    texts = {role: fields.day_texts(cells[role]) for role in cells if role in _DAY_ROLES}
    days = {role: fields.days(cells[role], sheet.lines, layout.order) for role in texts}
    texts |= {role: fields.codes(cells[role]) for role in ("base", "quote", "rate")}
    (money,) = amounts.read([cells["rate"]], sheet.lines, layout)
    header = {role: name_of(sheet.header[n]) for role, n in sheet.roles.items()}
    for n, (line, rate) in enumerate(
        zip(sheet.lines.tolist(), money.values.to_pylist(), strict=True)
    ):
        said = {role: texts[role][n] for role in texts if texts[role][n]}
        if not said or all(name_of(text) == header[role] for role, text in said.items()):
            continue
        if (
            len(said) == 1
            and re.search(r"[^\W\d]{4}", "".join(said.values()))
            and not sheet.overlong[n]
        ):
            yield line
            continue
        try:
            if sheet.overlong[n]:
                raise ValueError("it has more cells than the header; check its separators")
            base, quote = _pair(said)
            span = _span(said, {role: days[role][n] for role in days if role in said})
            yield Row(line, span[0], base, quote, _rate(said, rate, money.units[n], quote), span[1])
        except ValueError as error:
            raise Unreadable(f"cannot be imported, because in line {line} {error}") from None


def _pair(said: dict[str, str]) -> tuple[str, str]:
    base, quote = (currencies.parse(_filled(said, role)) for role in ("base", "quote"))
    for code in (base, quote):
        if code in currencies.MINOR_UNITS:
            raise ValueError(f"{code} is a minor unit; give the rate of {currencies.major(code)}")
    if base == quote:
        raise ValueError(f"base and quote are both {base}")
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
    rate = Decimal(digits)
    if rate != round(rate, DECIMALS) or len(rate.normalize().as_tuple().digits) > DIGITS:
        raise ValueError(f"'{text}' has more than {DECIMALS} decimals or {DIGITS} digits; round it")
    return rate


def _span(said: dict[str, str], days: dict[str, date | Problem]) -> tuple[date, date | None]:
    """A row's first day, and its last if it has one."""
    if ("month" in said) == ("day" in said) or {"month", "until"} <= said.keys():
        raise ValueError("there must be either a month, or a day with or without an until")
    if "month" in said:
        day = dates.month(said["month"]) or days["month"]
        if isinstance(day, Problem) or day not in (day.replace(day=1), periods.month_end(day)):
            raise ValueError(f"'{shown(said['month'])}' is not a month, such as 2024-03")
        days = {"day": day.replace(day=1), "until": periods.month_end(day)}
    found = {}
    for role, day in days.items():
        if isinstance(day, Problem):
            raise ValueError(f"'{shown(said[role])}' is not a date")
        if day.year not in YEARS:
            raise ValueError(f"{day} is not in the years {YEARS[0]} to {YEARS[-1]}")
        found[role] = day
    if found.get("until", date.max) < found["day"]:
        raise ValueError("until is before the day")
    return found["day"], found.get("until")
