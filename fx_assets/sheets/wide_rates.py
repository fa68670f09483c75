"""Rates with months or currencies across the header, put into rows of one rate each."""

import re
from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np

from fx_assets import calendar, currencies
from fx_assets.sheets import Unreadable, columns, dates, numbers, questions, table
from fx_assets.sheets.dates import Order
from fx_assets.sheets.header import Rows, Search, name_of, shown
from fx_assets.sheets.table import Cell, Sheet, text_of

_CODE = re.compile(r"(?:([1-9][0-9]{0,6}) ?)?([A-Za-z]{3})")
_NO_RATE = ("", "-", "\u2013", "n/a", "na")
# What a header says of the rates below it: their month, or their code and its units.
Heading = dict[str, str]


class NotWide(Exception):
    """No row has months or currencies across."""


class WideSearch(Search):
    def best(self, tops: Mapping[str, Rows]) -> dict[str, tuple[int, bool]]:
        fits = {key: max(_headers(rows), default=(0, 0, 0)) for key, rows in tops.items()}
        most = max((count for count, _, _ in fits.values()), default=0)
        if not most:
            raise NotWide
        return {key: (row, True) for key, (count, _, row) in fits.items() if count == most}


def _headers(rows: Rows) -> list[tuple[int, int, int]]:
    """The rows with headings above numbers. The greatest has the most, just above the first."""
    found = []
    for n, row in enumerate(rows):
        across = headings(row)
        for below in range(n + 1, len(rows)) if across else ():
            if any(map(_is_number, (rows[below][c] for c in across if c < len(rows[below])))):
                found.append((len(across), -below, n))
                break
    return found


def headings(header: Sequence[Cell]) -> dict[int, Heading]:
    """By column. A row with a rate in it, or with a column of rates, has none."""
    texts = {n: text_of(cell).strip() for n, cell in enumerate(header) if not table.is_empty(cell)}
    codes, months = {}, {}
    for n, text in texts.items():
        found = _CODE.fullmatch(text)
        if found and currencies.is_known(found[2].upper()):
            codes[n] = {"code": found[2], "units": found[1] or "1"}
        elif _month(text):
            months[n] = {"month": _month(text)}
        elif _is_number(text) or dates.is_date(text) or name_of(text) == "rate":
            return {}
    as_numbers = sum(_is_number(texts[n]) for n in months)
    if as_numbers and (as_numbers == 1 or as_numbers < len(months)):
        # Unless all are spelled so, it may as well be a rate, such as 1.2000.
        return {}
    return max(months, codes, key=len)


def _month(text: str) -> str:
    """A spreadsheet keeps a month as its first or last day."""
    month = dates.month(text)
    if month:
        return text if month.year in dates.RATE_YEARS else ""
    days = [way[text] for way in dates.readings([text], [Order.dmy, Order.mdy])]
    edges = [day for day in days if day and _is_an_edge(day)]
    return f"{edges[0]:%Y-%m}" if edges else ""


def _is_an_edge(day: date) -> bool:
    return day.day == 1 or day == calendar.month_end(day)


def _is_number(cell: Cell) -> bool:
    return numbers.is_amount(text_of(cell))


def with_roles(across: dict[int, Heading], given: set[str]) -> dict[int, Heading]:
    """A code is whichever of base and quote is not `given`, by a column or for every row."""
    if all("month" in heading for heading in across.values()):
        if given & {"month", "day", "until"}:
            raise Unreadable("has months across, and so can have no other month or day for a row")
        return across
    if len(given & {"base", "quote"}) != 1:
        raise Unreadable(
            "has currencies across; give either --quote, if one of each is worth its rate in that "
            "currency, or --base, if one of that currency is worth the rate in each"
        )
    has_counts = any(heading["units"] != "1" for heading in across.values())
    if has_counts and given & {"base", "units"}:
        raise Unreadable("has counts of its currencies across, which need --quote and no --units")
    role = "quote" if "base" in given else "base"
    return {
        n: {role: heading["code"]} | ({"units": heading["units"]} if has_counts else {})
        for n, heading in across.items()
    }


def unfolded(sheet: Sheet, across: dict[int, Heading]) -> tuple[Sheet, list[int]]:
    """A row for each rate, and the lines that are notes."""
    cells = {n: table.to_python(sheet.columns[n]) for n in [*sheet.roles.values(), *across]}
    day = sheet.roles.get("day", sheet.roles.get("month"))
    found: dict[str, list[Cell]] = {role: [] for role in (*sheet.roles, *across[min(across)])}
    found["rate"], rows, notes = [], [], []
    for row, line in enumerate(sheet.lines.tolist()):
        texts = {n: text_of(cells[n][row]).strip() for n in across}
        rates = {n: text for n, text in texts.items() if text.casefold() not in _NO_RATE}
        when = "" if day is None else text_of(cells[day][row]).strip()
        is_dated = day is None or re.search(r"\d", when)
        is_header = all(text == sheet.header[n].strip() for n, text in texts.items())
        if not is_dated:
            _refuse_other_headings(sheet, across, rates, line)
        if is_header or (not is_dated and (when or not any(map(_is_number, rates.values())))):
            notes += [line] if when or rates else []
            continue
        for n in rates:
            own = {role: cells[column][row] for role, column in sheet.roles.items()}
            for role, cell in (own | across[n] | {"rate": cells[n][row]}).items():
                found[role].append(cell)
            rows.append(row)
    roles = {role: n for n, role in enumerate(found)}
    taken = np.array(rows, int)
    long = Sheet(list(found), [*found.values()], roles, sheet.lines[taken], sheet.overlong[taken])
    return long, notes


def _refuse_other_headings(
    sheet: Sheet, across: dict[int, Heading], texts: dict[int, str], line: int
) -> None:
    """A row of codes or of units, which is left out, must say what the header says."""
    are_counts = questions.are_counts(list(texts.values()))
    for n, text in texts.items():
        found = f"has '{shown(text)}' in line {line} under {columns.title(sheet, n)}"
        if are_counts and re.sub(r"\D", "", text) != across[n].get("units", "1"):
            raise Unreadable(
                f"{found}; if the rates are for so many units, write that in the header, as in "
                "100 JPY"
            )
        if currencies.is_known(text[-3:]) and text[-3:] not in sheet.header[n].upper():
            raise Unreadable(f"{found}; give each table a file of its own")
