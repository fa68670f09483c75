"""A user's table of amounts: each line as it was meant, or the reason why it cannot be read."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

import pyarrow as pa

from fx_assets.books import currencies
from fx_assets.errors import some
from fx_assets.sheets import Unreadable, amounts, arrays, fields, other_rows, reading, table
from fx_assets.sheets.arrays import Coded, Mask
from fx_assets.sheets.fields import Problem
from fx_assets.sheets.header import Search, shown
from fx_assets.sheets.layout import Layout
from fx_assets.sheets.numbers import Mark
from fx_assets.sheets.other_rows import Kind
from fx_assets.sheets.table import Sheet
from fx_assets.sheets.totals import Verdict

LINES_NAMED = 10
_OVERLONG = "The line has more cells than the header; check its separators."
_WHY_LEFT_OUT = {
    Kind.total: "the words and the sum are those of a total",
    Kind.note: "there is no amount and no currency",
    Kind.header: "the header is repeated",
}
_NO_SUM = {
    Verdict.wrong_total: "The row is called a total, but is not the sum of the lines above it.",
    Verdict.unclear: (
        "The row may be a total or a line. Remove it, or if it is a line, its word for a total."
    ),
}


@dataclass(frozen=True)
class Ledger:
    """A column has an entry for each row of the sheet, which is empty but for a good line."""

    sheet: Sheet
    # As programs write them.
    amounts: pa.Array
    # In capitals, or a minor unit's spelling such as GBp.
    currencies: Coded[str | None]
    days: Coded[date | None]
    # Why a line cannot be read, and what a row is that is no line.
    problems: Coded[str]
    kinds: Coded[Kind | Verdict | None]
    # The decimal mark that the file uses, if it shows one.
    mark: Mark | None

    def notices(self, left_out: str) -> Iterator[str]:
        """What the user should know of the reading. `left_out` is, say, 'Not converted'."""
        sheet = self.sheet
        if not any(sheet.header):
            yield f"The file has no header, so its first line is line {sheet.lines[0]}."
        elif sheet.title_rows:
            yield f"The header is in line {sheet.title_rows + 1}; what is above it is left out."
        for kind, why in _WHY_LEFT_OUT.items():
            if self.kinds.equals(kind).any():
                yield f"{left_out}: {self.name(self.kinds.equals(kind))}, where {why}."
        rows = self.kinds.equals(Verdict.line) & self.currencies.where()
        if rows.any():
            yield f"Taken as no total, for a day or a sum that does not fit: {self.name(rows)}."
        for code in sorted(currencies.MINOR_UNITS.keys() & set(self.currencies.values)):
            count = int(self.currencies.equals(code).sum())
            if count:
                lines = "1 line is" if count == 1 else f"{count:,} lines are"
                unit = f"{code}, of which {currencies.per_major(code):,} are one"
                yield f"{lines} in {unit} {currencies.major(code)}."

    def name(self, rows: Mask) -> str:
        lines = self.sheet.lines[rows]
        return f"{'line' if len(lines) == 1 else 'lines'} {some(lines.tolist(), LINES_NAMED)}"


def read(path: Path, layout: Layout, days: Literal["day", "due"] | None) -> Ledger:
    """`days` is the role of the column with the days. Only a due day may be absent."""
    needed = ["amount", "day"] if days == "day" else ["amount"]
    search = Search(layout, needed, ["currency", "due"] if days == "due" else ["currency"])
    with reading.refusals(path):
        return _read_lines(reading.read(path, search, layout), search, layout)


def _read_lines(sheet: Sheet, search: Search, layout: Layout) -> Ledger:
    cells = {role: sheet.columns[n] for role, n in sheet.roles.items()}
    length = len(sheet.lines)
    if not length:
        raise Unreadable("has a header but no lines")
    days: Coded[date | Problem | None] = Coded.repeat(None, length)
    if "day" in cells:
        days = fields.days(cells["day"], sheet.lines, layout.order)
    elif "due" in cells:
        undated = fields.day_texts(cells["due"]).equals("")
        days = fields.days(cells["due"], sheet.lines, layout.order).put(undated, None)
    has_day = days.where(lambda day: isinstance(day, date))
    if "day" not in cells:
        has_day |= other_rows.days_in_any_column(sheet)
    money = amounts.read(cells["amount"], sheet.lines, layout)
    stated = fields.codes(cells["currency"]) if "currency" in cells else Coded.repeat("", length)
    units = money.units.map(lambda unit: unit if isinstance(unit, str) else "").compacted()
    codes = stated.paired(units).map(lambda pair: _currency(*pair, layout.currency))
    known = codes.map(lambda code: code if isinstance(code, str) and _is_known(code) else None)
    if "currency" not in cells and not layout.currency and not any(known.values):
        raise Unreadable(search.lacking(["currency"], sheet.header))
    kinds = other_rows.kinds(sheet, money, known, has_day)
    is_other = kinds.where(lambda kind: isinstance(kind, Kind))
    if is_other.all():
        raise Unreadable("has a header but no lines")
    problems = _problems(money.units, codes, days)
    for verdict, text in _NO_SUM.items():
        problems = problems.put(kinds.equals(verdict), text)
    problems = problems.put(sheet.overlong, _OVERLONG).put(is_other, "")
    no_line = is_other | problems.where()
    return Ledger(
        sheet,
        arrays.only(money.values, ~no_line),
        codes.map(lambda code: code if isinstance(code, str) else None).put(no_line, None),
        days.map(lambda day: day if isinstance(day, date) else None).put(no_line, None),
        problems,
        kinds,
        money.mark,
    )


def _currency(cell: str, unit: str, for_all: str | None) -> str | Problem:
    """From the line's cell for it, the sign or code beside its amount, and the user's option."""
    code = fields.currency(cell)
    meanings = currencies.meanings(unit) if unit else []
    if for_all:
        if isinstance(code, str) and _is_known(code) and code != for_all:
            return Problem(f"The line is in {code}, and not in {for_all} as --from says.")
        code = for_all
    elif meanings and not cell:
        if len(meanings) > 1:
            return Problem(f"The currency is empty, and '{shown(unit)}' is the sign of several.")
        return fields.currency(meanings[0])
    if meanings and isinstance(code, str) and code not in meanings:
        return Problem(f"The amount has another currency beside it than {code}.")
    return code


def _is_known(code: str) -> bool:
    return currencies.is_known(currencies.major(code))


def _problems(*columns: Coded[object]) -> Coded[str]:
    """All that is wrong with each row."""
    found = Coded.repeat("", len(columns[0].codes))
    for column in columns:
        if any(isinstance(value, Problem) for value in column.values):
            own = column.map(lambda value: value.text if isinstance(value, Problem) else "")
            pairs = found.paired(own.compacted())
            table.check_distinct(len(pairs.values), "problems")
            found = pairs.map(lambda texts: " ".join(filter(None, texts)))
    return found
