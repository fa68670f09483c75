"""What a column holds, as its first cells show, and how messages name it."""

import re

from fx_assets.errors import some
from fx_assets.sheets import dates, numbers
from fx_assets.sheets.header import USUAL_NAMES, name_of, shown
from fx_assets.sheets.table import Sheet

_UNUSED_NAMED = 20
# Unlike an account's number or a sort code: with a whole year, slashes, dots or a month's name.
_LIKE_A_DATE = re.compile(r"\d{4}\D|\D\d{4}|/.*/|^\d\d\.\d\d\.\d\d|[a-zA-Z]{3}")
_NAMED_FOR_DAYS = re.compile(r"(?i:^date\b|(?<!to )(?<![a-z])(date|day|maturity)$)|[a-z]Date$")


def unused(sheet: Sheet) -> list[int]:
    return [n for n in range(len(sheet.columns)) if n not in sheet.roles.values()]


def of_days(sheet: Sheet) -> list[int]:
    """The unused columns with dates. A plain number is one only under a name for days."""
    found = []
    for n in unused(sheet):
        texts = sheet.samples[n]
        is_named = _NAMED_FOR_DAYS.search(sheet.header[n].strip())
        days = sum(map(dates.is_date, texts if is_named else filter(_is_like_a_date, texts)))
        if days and (2 * days >= len(texts) or name_of(sheet.header[n]) in USUAL_NAMES["day"]):
            found.append(n)
    return found


def _is_like_a_date(text: str) -> bool:
    return bool(_LIKE_A_DATE.search(text)) and not dates.is_serial(text)


def of_labels(sheet: Sheet) -> list[int]:
    """The unused columns that say what a line is, such as its payee or its document's number."""
    days = of_days(sheet)
    return [n for n in unused(sheet) if n not in days and _has_labels(sheet.samples[n])]


def _has_labels(texts: list[str]) -> bool:
    """Figures, such as a tax or a balance, are none, because a total may have them too."""
    are_whole = bool(texts) and all(map(str.isdigit, texts))
    return are_whole or not all(map(numbers.is_amount, texts))


def title(sheet: Sheet, n: int) -> str:
    name = sheet.header[n].strip()
    return f"'{shown(name)}'" if name else f"number {sheet.number(n)}"


def option(sheet: Sheet, role: str, n: int) -> str:
    return f"--{role} {sheet.number(n)}"


def used(sheet: Sheet, rates_across: list[int] | None = None) -> str:
    """One line, on which column stood for what."""
    parts = [f"{title(sheet, n)} for {role}" for role, n in sheet.roles.items()]
    if rates_across:
        first, last = title(sheet, rates_across[0]), title(sheet, rates_across[-1])
        parts.append(f"{first} for rates" if first == last else f"{first} to {last} for rates")
    others = [title(sheet, n) for n in unused(sheet) if n not in (rates_across or [])]
    rest = f" Not used: {some(others, _UNUSED_NAMED)}." if others else ""
    return f"Columns used: {', '.join(parts)}.{rest}"
