"""A user's table of amounts: finding its columns, and reading each line or saying why not."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from fx_assets.books import currencies
from fx_assets.errors import UsageError, plain
from fx_assets.sheets import Unreadable, dates, numbers, reading
from fx_assets.sheets.dates import Order
from fx_assets.sheets.layout import Layout
from fx_assets.sheets.numbers import Mark, Side
from fx_assets.sheets.reading import Cell, Sheet, for_each, is_empty

# What a column may be called if the user does not name it.
USUAL_NAMES = {
    "amount": ("amount",),
    "currency": ("currency", "ccy", "currency code"),
    "day": ("day", "date"),
}
# A spreadsheet saves a number from here on as 1.23457E+11, and the other digits are lost.
ABBREVIATED_FROM = 10**11
_TOTAL = re.compile(r"\s*(grand |sub-?)?(totals?|sum|summe|gesamt)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Problem:
    """Why a cell cannot be read."""

    text: str


@dataclass(frozen=True)
class Ledger:
    """The lists have an entry for each row of the sheet, which is None unless all were read."""

    sheet: Sheet
    amounts: list[Decimal | None]
    # In capitals, or a minor unit's spelling such as GBp.
    currencies: list[str | None]
    days: list[date | None]
    # By row: why a line cannot be read, and what a row is that is no line, such as a total.
    problems: dict[int, str]
    other_rows: dict[int, str]
    # The decimal mark that the file uses, if it shows one.
    mark: Mark | None


def read(path: Path, roles: Sequence[str], layout: Layout) -> Ledger:
    names = {role: layout.columns.get(role) for role in roles}
    wanted = {role: (_name(name),) if name else USUAL_NAMES[role] for role, name in names.items()}
    try:
        sheet = reading.read(path, lambda row: not _absent(wanted, row), layout)
        return _read_lines(sheet, _find_columns(sheet, wanted), layout)
    except reading.NoHeader as error:
        raise UsageError(f"The file {path} {_why_no_header(wanted, error.rows)}.") from None
    except Unreadable as error:
        raise UsageError(f"The file {path} {error}.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}.") from None


def read_holdings(path: Path, layout: Layout) -> list[tuple[str, Decimal]]:
    """Each line of a file of `currency, amount`. A bad line is an error."""
    ledger = read(path, ("currency", "amount"), layout)
    for row, problem in ledger.problems.items():
        raise UsageError(f"Line {ledger.sheet.lines[row]} of {path}: {problem}")
    return [
        (code, amount)
        for code, amount in zip(ledger.currencies, ledger.amounts, strict=True)
        if code and amount is not None
    ]


def _shown(cell: Cell) -> str:
    """Names such as Währung and errors such as #DIV/0! are harmless, and must be recognisable."""
    text = str(cell)
    return text if re.fullmatch(r"[\w #!?$€£%().,/-]{1,40}", text) else plain(text)


def _name(cell: Cell) -> str:
    return " ".join(str(cell).casefold().replace("_", " ").split())


def _absent(wanted: Mapping[str, Sequence[str]], row: Sequence[Cell]) -> list[str]:
    names = set(map(_name, row))
    return [role for role in wanted if names.isdisjoint(wanted[role])]


def _why_no_header(wanted: Mapping[str, Sequence[str]], rows: list[Sequence[Cell]]) -> str:
    filled = [[cell for cell in row if not is_empty(cell)] for row in rows]
    if not any(filled):
        return "is empty"
    nearest = max(filled, key=lambda row: (-len(_absent(wanted, row)), len(row)))
    absent = _absent(wanted, nearest)
    names = " or ".join(f"'{_shown(wanted[role][0])}'" for role in absent)
    found = ", ".join(_shown(cell) for cell in nearest[:20])
    # Only a command that reads days has options for the names.
    options = " and ".join(f"--{role}" for role in absent)
    advice = f"; name the right one with {options}" if "day" in wanted else ""
    return f"has no column {names}, only {found}{advice}"


def _find_columns(sheet: Sheet, wanted: Mapping[str, Sequence[str]]) -> dict[str, int]:
    found = {}
    for role, names in wanted.items():
        matches = [n for n, name in enumerate(sheet.header) if _name(name) in names]
        if role == "day" and len(matches) > 1:
            # Beside a column Date, a column Day often has the weekday.
            matches = [n for n in matches if _has_dates(sheet.columns[n])] or matches
        if len(matches) > 1:
            both = " and ".join(f"'{_shown(sheet.header[n])}'" for n in matches)
            raise Unreadable(f"has {both}, which could each be the {role}; name or rename one")
        found[role] = matches[0]
    return found


def _has_dates(cells: Sequence[Cell]) -> bool:
    return any(any(way.values()) for way in dates.readings(map(str, cells[:100])))


def _read_lines(sheet: Sheet, at: Mapping[str, int], layout: Layout) -> Ledger:
    cells = {role: sheet.columns[n] for role, n in at.items()}
    codes = _currencies(cells["currency"])
    days = _days(cells["day"], sheet.lines, layout.order) if "day" in at else [None] * len(codes)
    amounts, mark = _amounts(cells["amount"], codes, sheet.lines, layout)
    columns: tuple[list[Any], list[Any], list[Any]] = amounts, codes, days
    unread = {row for row, line in enumerate(sheet.lines) if line in sheet.overlong}
    for column in columns:
        unread.update(row for row, cell in enumerate(column) if type(cell) is Problem)
    problems, other_rows = {}, {}
    for row in sorted(unread):
        line = [column[row] for column in columns]
        if sheet.lines[row] in sheet.overlong:
            problems[row] = "The line has more cells than the header; check its separators."
        elif (kind := _kind_of_other_row(sheet, row, at, line)) is not None:
            other_rows[row] = kind
        else:
            problems[row] = " ".join(cell.text for cell in line if type(cell) is Problem)
        for column in columns:
            column[row] = None
    if len(other_rows) == len(codes):
        raise Unreadable("has a header but no lines")
    return Ledger(sheet, *columns, problems, other_rows, mark)


def _kind_of_other_row(
    sheet: Sheet, row: int, at: Mapping[str, int], line: Sequence[object]
) -> str | None:
    """What a row is that cannot be read, if it was never meant as a line."""
    cells = [column[row] for column in sheet.columns]
    filled = [str(cell) for cell in cells if not is_empty(cell)]
    _, code, day = line
    if not filled:
        return ""
    if all(_name(cells[n]) == _name(sheet.header[n]) for n in at.values()):
        return "A repeated header."
    if isinstance(day, date):
        return None
    is_currency = isinstance(code, str) and currencies.is_known(currencies.major(code))
    # A customer may be called Total, but then the line has a day, or without days a currency.
    key = cells[at.get("day", at["currency"])]
    if _TOTAL.match(str(key)) or (is_empty(key) and any(map(_TOTAL.match, filled))):
        return "A total, which is not converted."
    is_note = len(filled) == 1 and not is_currency and not numbers.amount(filled[0])
    # A whole line in one cell has the wrong separator, and must not pass for a note.
    return "A note." if is_note and not re.search(r"[,;\t|]", filled[0]) else None


def _currencies(cells: Sequence[Cell]) -> list[str | Problem]:
    return for_each(cells, lambda cell: _currency("" if cell is None else str(cell)))


def _currency(text: str) -> str | Problem:
    if _TOTAL.match(text):
        return Problem(f"'{plain(text)}' is not a currency.")
    try:
        return currencies.parse(text) if text.strip() else Problem("The currency is empty.")
    except ValueError as error:
        return Problem(f"{error}.")


def _days(cells: Sequence[Cell], lines: Sequence[int], order: Order | None) -> list[date | Problem]:
    texts = for_each(cells, _day_as_text)
    ways = dates.readings(texts, [order] if order else Order)
    if len(ways) > 1:
        text, question = dates.doubt(ways)
        raise Unreadable(
            f"does not show whether '{plain(text)}' in line {lines[texts.index(text)]} has "
            f"{question}; say which with --dates dmy, mdy or ymd"
        )
    days = {
        text: day or Problem(f"'{plain(text)}' is not a date." if text else "The day is empty.")
        for text, day in ways[0].items()
    }
    return [days[text] for text in texts]


def _day_as_text(cell: Cell) -> str:
    if isinstance(cell, datetime):
        return str(cell.date())
    return "" if cell is None else str(cell).strip().removesuffix(".0")


def _amounts(
    cells: Sequence[Cell], codes: Sequence[str | Problem], lines: Sequence[int], layout: Layout
) -> tuple[list[Decimal | Problem], Mark | None]:
    mark = layout.decimal or _decimal_mark(cells, lines)
    used = mark or Mark.point
    return [
        _amount(cell, used, layout.negative, code) for cell, code in zip(cells, codes, strict=True)
    ], mark


def _decimal_mark(cells: Sequence[Cell], lines: Sequence[int]) -> Mark | None:
    """An amount such as 12,5 or 1,234.5 shows the mark for the whole column. 1,234 does not."""
    telling: dict[Mark, str] = {}
    doubtful = []
    for text in numbers.one_of_each_shape(cell for cell in cells if isinstance(cell, str)):
        if not (amount := numbers.amount(text)):
            continue
        point, comma = (numbers.digits(amount.figure, mark) for mark in Mark)
        if bool(point) != bool(comma):
            telling.setdefault(Mark.point if point else Mark.comma, text)
        elif point != comma:
            doubtful.append(text)

    def quote(texts: Iterable[str]) -> str:
        return " and ".join(f"'{plain(t)}' in line {lines[cells.index(t)]}" for t in texts)

    advice = "say which with --decimal point or --decimal comma"
    if len(telling) > 1:
        raise Unreadable(f"has two decimal marks, in {quote(telling.values())}; {advice}")
    if doubtful and not telling:
        raise Unreadable(
            f"does not show whether {quote(doubtful[:1])} has decimals or thousands; {advice}"
        )
    return next(iter(telling), None)


def _amount(
    cell: Cell, mark: Mark, negative: Side | None, code: str | Problem
) -> Decimal | Problem:
    text = cell if type(cell) is str else str(cell) if type(cell) in (float, int) else ""
    if (mark is Mark.point or text is not cell) and numbers.is_plain(text):
        return Decimal(text)
    if is_empty(cell):
        return Problem("The amount is empty.")
    written = numbers.amount(cell) if isinstance(cell, str) else None
    if written and written.side and not negative:
        raise Unreadable("has CR or DR beside its amounts; say which is negative with --negative")
    value = written.value(mark, negative) if written else None
    if type(cell) in (float, int, Decimal):
        value = Decimal(str(cell))
    if value is None or value.is_nan():
        return Problem(f"'{_shown(cell)}' is not an amount.")
    if value.copy_abs() >= currencies.AMOUNT_LIMIT:
        return Problem(f"'{plain(cell)}' is too large to be exact.")
    if written and abs(value) >= ABBREVIATED_FROM and int(value.as_tuple().exponent) > 0:
        return Problem(f"'{plain(cell)}' was saved without all its digits.")
    if (
        written
        and written.unit
        and isinstance(code, str)
        and code not in currencies.meanings(written.unit)
    ):
        return Problem(f"The amount has another currency beside it than {code}.")
    return value
