"""Numbers as people and spreadsheets write them, with either decimal mark."""

import re
from enum import StrEnum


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
