"""Dates as people and spreadsheets write them. A whole column settles the order of their parts."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta
from enum import StrEnum

SPREADSHEET_EPOCH = date(1899, 12, 30)
# The years for which a user's own rate may be.
RATE_YEARS = range(1990, 2100)

TIME = r",?[ T]\d\d?:\d\d.*$"
# Seconds or milliseconds since 1970, from 1998 to 2033. A longer span would take in 2024031409.
UNIX_TIME = r"(?:9|1[0-9])[0-9]{8}(?:[0-9]{3})?"

_TIME = re.compile(TIME)
_SERIAL = re.compile(r"([3-9]\d{4})(?:[.,]\d+)?")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b")
_PART = re.compile(r"(\d+)(?:st|nd|rd|th)?|([^\W\d]{3,})")
_MONTH_NAMES = "january february march april may june july august september october november"
_MONTHS = {
    name[:letters]: number
    for number, name in enumerate([*_MONTH_NAMES.split(), "december"], 1)
    for letters in (3, 4, 9)
}


class Order(StrEnum):
    dmy = "dmy"
    mdy = "mdy"
    ymd = "ymd"


Reading = dict[str, date | None]


def readings(cells: Iterable[str], orders: Iterable[Order] = Order) -> list[Reading]:
    """The ways to read a column. More than one means that it is ambiguous.

    Each maps a cell to its date, or to None if it is no date. An order is ruled out by a cell
    that only another order can read. If that rules out all, the column mixes orders, and all stay.
    """
    orders = list(orders)
    dates = {cell: _in_each_order(cell, orders) for cell in dict.fromkeys(cells)}
    readable = [found for found in dates.values() if any(found)]
    fitting = [n for n in range(len(orders)) if all(found[n] for found in readable)]
    distinct: list[Reading] = []
    for n in fitting or range(len(orders)):
        if (reading := {cell: found[n] for cell, found in dates.items()}) not in distinct:
            distinct.append(reading)
    return distinct


def doubt(ways: list[Reading]) -> tuple[str, str]:
    """The first cell on which the readings differ, and what the file leaves open about it."""
    cell = next(cell for cell in ways[0] if len({way[cell] for way in ways}) > 1)
    years = {day.year for way in ways if (day := way[cell])}
    return cell, f"the day or the {'year' if len(years) > 1 else 'month'} first"


def is_date(cell: str) -> bool:
    return any(_in_each_order(cell, list(Order))) or bool(re.fullmatch(UNIX_TIME, cell))


def month(cell: str) -> date | None:
    """The first day of a month that is written without a day: 2024-03, 202403, 3/2024 or Mar-24."""
    text = re.sub(r"^(\d{4})(\d\d)$", r"\1-\2", cell.strip().lower())
    parts = [digits or word for digits, word in _PART.findall(text)]
    if len(parts) != 2 or all(part.isdigit() and len(part) < 4 for part in parts):
        return None
    if re.search(r"(?<![^\W\d])(?!m\d)[a-z]{1,2}(?![^\W\d])", text):
        # Q2 2024 is no February, although 2024M02 is.
        return None
    is_year_first = parts[0].isdigit() and len(parts[0]) == 4
    return _date([*parts, "1"], Order.ymd) if is_year_first else _date(["1", *parts], Order.dmy)


def months(cells: Iterable[str]) -> dict[str, date | None]:
    """As a number, 2026.10 is 2026.1. So that is a month only if the other cells show which."""
    found = {cell: month(cell) for cell in cells}
    endings = {cell[5:] for cell in found if re.fullmatch(r"\d{4}[.,]\d\d", cell)}
    for cell, day in found.items():
        if day and re.fullmatch(r"\d{4}[.,]1", cell) and "10" not in endings:
            is_padded = any(ending.startswith("0") for ending in endings)
            found[cell] = day.replace(month=10) if is_padded else None
    return found


def is_serial(cell: str) -> bool:
    return bool(_SERIAL.fullmatch(cell))


def half_swapped(made: Iterable[str], cells: Iterable[str]) -> tuple[str, str] | None:
    """A date and a text that show a column to have been opened in the wrong order, if it was.

    A spreadsheet that expects the month first makes 3 April of 04/03, and leaves 14/03 as text. So
    none of the dates that it `made` is past the 12th, and each text among the `cells` is.
    """
    orders, swapped = [Order.dmy, Order.mdy], []
    for cell in made:
        day, _ = _in_each_order(cell, orders)
        if day and day.day > 12:
            return None
        if day and day.day != day.month:
            swapped.append(cell)
    if not swapped:
        return None
    texts = {cell: _in_each_order(cell, orders) for cell in cells}
    telling = [cell for cell, (one, other) in texts.items() if one != other]
    if not telling or any(all(texts[cell]) for cell in telling):
        return None
    return swapped[0], telling[0]


def _in_each_order(cell: str, orders: list[Order]) -> list[date | None]:
    text = _TIME.sub("", cell.strip())
    with suppress(ValueError):
        return [date.fromisoformat(text)] * len(orders)
    if serial := _SERIAL.fullmatch(text):
        return [SPREADSHEET_EPOCH + timedelta(days=int(serial[1]))] * len(orders)
    parts = [digits or word for digits, word in _PART.findall(_WEEKDAY.sub("", text.lower()))]
    if len(parts) != 3:
        return [None] * len(orders)
    if len(parts[0]) == 4 and parts[0].isdigit():
        return [_date(parts, Order.ymd)] * len(orders)
    if parts[0] in _MONTHS:
        return [_date(parts, Order.mdy)] * len(orders)
    if parts[1] in _MONTHS:
        # Spreadsheets write 13-Mar-24 with the day first, so only the user can say otherwise.
        year_first = orders == [Order.ymd] and len(parts[2]) <= 2
        return [_date(parts, Order.ymd if year_first else Order.dmy)] * len(orders)
    return [_date(parts, order) for order in orders]


def _date(parts: list[str], order: Order) -> date | None:
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    try:
        century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
        return date(century + int(year), _MONTHS.get(month) or int(month), int(day))
    except (ValueError, OverflowError):
        return None
