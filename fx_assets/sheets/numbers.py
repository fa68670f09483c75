"""Numbers as people and spreadsheets write them, with either decimal mark."""

import re
from collections.abc import Iterable
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple


class Mark(StrEnum):
    """What stands before the decimals."""

    point = "point"
    comma = "comma"


def _pattern(point: str, group: str) -> re.Pattern[str]:
    groups = f"[{group}' \u00a0\u2009\u202f\u2019]"
    # Thousands come in threes, except in India, where all but the last group are twos.
    grouped = rf"(?!0)\d{{1,3}}(?:{groups}\d{{3}})+|(?!0)\d\d?(?:{groups}\d\d)+{groups}\d{{3}}"
    return re.compile(
        rf"(?=[{point}]?\d)(\d*|{grouped})(?:[{point}](\d*))?([eE][-+]?\d{{1,3}})?",
    )


_PATTERNS = {Mark.point: _pattern(".", ","), Mark.comma: _pattern(",", ".")}


def digits(cell: str, mark: Mark) -> str | None:
    """An unsigned number as programs write it, or None if the cell is none with that mark."""
    if cell.isascii() and (cell.replace(".", "", 1) if mark is Mark.point else cell).isdigit():
        return cell
    if not (found := _PATTERNS[mark].fullmatch(cell)):
        return None
    whole, fraction, exponent = found.groups("")
    number = re.sub(r"\D", "", whole) + "." * bool(fraction) + fraction + exponent
    # Digits of other scripts, such as the full-width ones of Japanese keyboards, become ASCII.
    return number if number.isascii() else re.sub(r"\d", lambda d: str(int(d[0])), number)


class Amount(NamedTuple):
    """A cell taken apart: its sign, its figure, and any currency sign or code beside it."""

    negative: bool
    figure: str
    unit: str

    def value(self, mark: Mark) -> Decimal | None:
        number = digits(self.figure, mark)
        return Decimal("-" * self.negative + number) if number else None


_UNIT = r"[A-Za-z]{3}|[A-Z]{0,2}\$|[€£¥₹₩₺₪₱฿₽]"
_AMOUNT = re.compile(
    rf"""(?P<a>[-+(]?) \s* (?P<before>{_UNIT})? \s* (?P<b>[-+(]?) \s*
    (?P<figure>[.,]?\d(?:[\d.,'\s\u2019]*\d)?[.,]?(?:[eE][-+]?\d+)?)
    \s* (?P<c>[-)]?) \s* (?P<after>{_UNIT})? \s* (?P<d>[-)]?)""",
    re.VERBOSE,
)
_SIGNS = {"": False, "+": False, "-": True, "()": True}
_TYPOGRAPHY = str.maketrans("\u2212\u2013\uff0d\uff0e\uff0c\uff08\uff09\uffe5", "---.,()¥")
_LONGEST_AMOUNT = 100
# Which digit stands where changes nothing about how a number is read, except for a leading zero.
_SHAPE = str.maketrans("23456789", "11111111")
# A number as programs write it, which `Decimal` reads as it is. Most amounts are such.
is_plain = re.compile(r"-?[0-9]{1,15}(?:\.[0-9]{1,18})?").fullmatch


def one_of_each_shape(cells: Iterable[str]) -> list[str]:
    """The first of each set of cells that differ only in their digits."""
    firsts: dict[str, str] = {}
    for cell in cells:
        firsts.setdefault(cell.translate(_SHAPE), cell)
    return list(firsts.values())


def amount(cell: str) -> Amount | None:
    """A negative amount has a minus before or after it, or stands in brackets."""
    text = " ".join(cell.translate(_TYPOGRAPHY).split())
    found = _AMOUNT.fullmatch(text) if len(text) <= _LONGEST_AMOUNT else None
    if not found or (found["before"] and found["after"]):
        return None
    negative = _SIGNS.get("".join(found.group("a", "b", "c", "d")))
    unit = found["before"] or found["after"] or ""
    return None if negative is None else Amount(negative, found["figure"], unit)
