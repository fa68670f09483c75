"""What a column holds, as its first cells show, and how messages name it."""

import re

import numpy as np

from fx_assets.errors import some
from fx_assets.sheets import dates, fields, numbers, table
from fx_assets.sheets.header import name_of, shown
from fx_assets.sheets.table import Cells, Sheet

_SAMPLE = 100
_UNUSED_NAMED = 20
# Unlike an account's number or a sort code: with a whole year, slashes, dots or a month's name.
_LIKE_A_DATE = re.compile(r"\d{4}\D|\D\d{4}|/.*/|^\d\d\.\d\d\.\d\d|[a-zA-Z]{3}")
_NAMED_FOR_DAYS = re.compile(r"date\b|\b(day|due|maturity)\b")


def unused(sheet: Sheet) -> list[int]:
    return [n for n in range(len(sheet.columns)) if n not in sheet.roles.values()]


def sample(cells: Cells) -> list[str]:
    """The first cells that are filled."""
    top = cells[:_SAMPLE]
    if table.are_empty(top).all():
        top = table.take(cells, np.flatnonzero(~table.are_empty(cells))[:_SAMPLE])
    return [text for batch in fields.trimmed(top) for text in batch.to_pylist() if text]


def of_days(sheet: Sheet) -> list[int]:
    """The unused columns with dates. A plain number is one only under a name for days."""
    found = []
    for n in unused(sheet):
        texts = sample(sheet.columns[n])
        days = [text for text in texts if dates.is_date(text)]
        is_named = _NAMED_FOR_DAYS.search(name_of(sheet.header[n]))
        if days and (is_named or 2 * sum(map(_is_like_a_date, days)) >= len(texts)):
            found.append(n)
    return found


def _is_like_a_date(text: str) -> bool:
    return bool(_LIKE_A_DATE.search(text)) and not dates.is_serial(text)


def of_labels(sheet: Sheet) -> list[int]:
    """The unused columns that say what a line is, such as its payee or its document's number."""
    days = of_days(sheet)
    return [n for n in unused(sheet) if n not in days and _has_labels(sample(sheet.columns[n]))]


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
