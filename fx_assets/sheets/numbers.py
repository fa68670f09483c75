"""Numbers as people and spreadsheets write them, with either decimal mark."""

import re
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

from fx_assets.currencies import SIGNS, is_known, major, meanings


class Mark(StrEnum):
    """What stands before the decimals."""

    point = "point"
    comma = "comma"


class Side(StrEnum):
    """The marks of credit and debit beside an amount."""

    cr = "cr"
    dr = "dr"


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
    return ascii_digits(number)


def ascii_digits(text: str) -> str:
    """Digits of other scripts, such as the full-width ones of Japanese keyboards, become ASCII."""
    return text if text.isascii() else re.sub(r"\d", lambda digit: str(int(digit[0])), text)


class Amount(NamedTuple):
    """A cell taken apart: its minus, its figure, any currency sign or code, and any CR or DR."""

    minus: bool
    figure: str
    unit: str
    side: Side | None

    def value(self, mark: Mark, negative: Side | None = None) -> Decimal | None:
        number = digits(self.figure, mark)
        if not number:
            return None
        is_negative = self.side is negative if self.side else self.minus
        return Decimal(f"-{number}" if is_negative else number)


_UNIT = "|".join(
    [r"[A-Za-z]{3}|[A-Z]{1,3}\$", *map(re.escape, sorted(SIGNS, key=len, reverse=True))]
)
_SIDE = r"(?i:[CD]R)\.?"
_AMOUNT = re.compile(
    rf"""(?P<leading>{_SIDE})?? \s* (?P<a>[-+(]?) \s* (?P<before>{_UNIT})? \s* (?P<b>[-+(]?) \s*
    (?P<figure>[.,]?\d(?:[\d.,'\s\u2019]*\d)?[.,]?(?:[eE][-+]?\d+)?)
    \s* (?P<c>[-)]?) \s* (?P<after>{_UNIT})? \s* (?P<d>[-)]?) \s* (?P<trailing>{_SIDE})?""",
    re.VERBOSE,
)
_NO_CENTS = re.compile(r"(?<=\d[.,])[-\u2014]{1,2}")
_IS_MINUS = {"": False, "+": False, "-": True, "()": True}
_TYPOGRAPHY = str.maketrans("\u2212\u2013\uff0d\uff0e\uff0c\uff08\uff09\uffe5", "---.,()¥")
LONGEST_AMOUNT = 100


def amount(cell: str) -> Amount | None:
    """A minus stands before or after the figure, or is a pair of brackets.

    A dash straight after the decimal mark is no minus: 1.250,- has no cents.
    """
    text = _NO_CENTS.sub("", " ".join(cell.translate(_TYPOGRAPHY).split()))
    found = _AMOUNT.fullmatch(text) if len(cell) <= LONGEST_AMOUNT else None
    if not found:
        return None
    signs = "".join(found.group("a", "b", "c", "d"))
    units = [unit for unit in found.group("before", "after") if unit]
    sides = [Side(side[:2].lower()) for side in found.group("leading", "trailing") if side]
    if signs not in _IS_MINUS or len(units) > 1 or len(sides) + bool(signs) > 1:
        return None
    return Amount(_IS_MINUS[signs], found["figure"], "".join(units), sides[0] if sides else None)


def is_amount(cell: str) -> bool:
    """Not if what stands beside the figure is no currency, as in INV 1001."""
    found = amount(cell)
    return found is not None and (not found.unit or is_known(major(meanings(found.unit)[0])))
