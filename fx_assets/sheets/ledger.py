"""A user's table of amounts: each line as it was meant, or the reason why it cannot be read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fx_assets import currencies
from fx_assets.errors import some
from fx_assets.sheets import (
    Unreadable,
    amounts,
    arrays,
    columns,
    fields,
    other_rows,
    questions,
    reading,
    sides,
    table,
)
from fx_assets.sheets.amounts import Amounts
from fx_assets.sheets.arrays import Coded, Mask
from fx_assets.sheets.fields import Problem
from fx_assets.sheets.header import Search, shown
from fx_assets.sheets.layout import Layout
from fx_assets.sheets.numbers import Mark
from fx_assets.sheets.other_rows import Kind
from fx_assets.sheets.reading import Source
from fx_assets.sheets.table import Sheet
from fx_assets.sheets.totals import Verdict

LINES_NAMED = 10
_OVERLONG = "The line has more cells than the header; check its separators."
_WHY_LEFT_OUT = {
    Kind.total: "the amount is a total of other lines",
    Kind.balance: "the amount is an opening or closing balance",
    Kind.note: "there is no amount and no currency",
    Kind.header: "the header is repeated",
}
_NO_SUM = {
    Verdict.wrong_total: "The row is called a total, but is not the sum of the lines above it.",
    Verdict.unclear: (
        "The row may be a total or a line. Remove it or, if it is a line, fill it in like the "
        "others, with no word for a total."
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
    # What each line stands at in the user's books, if a column was named for that.
    booked: Amounts | None
    # What may be wrong, although it is not likely enough for a refusal.
    doubts: list[str]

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
        yield from self.doubts

    def name(self, rows: Mask) -> str:
        lines = self.sheet.lines[rows]
        return f"{'line' if len(lines) == 1 else 'lines'} {some(lines.tolist(), LINES_NAMED)}"


def read(source: Source, layout: Layout, days: Literal["day", "due"] | None) -> Ledger:
    """`days` is the role of the column with the days. Only a due day may be absent."""
    needed = ["amount", "day"] if days == "day" else ["amount"]
    needed += filter(layout.names, ["side", "minus", "booked"])
    search = Search(layout, needed, ["currency", "due"] if days == "due" else ["currency"])
    with reading.refusals(source):
        sheet = reading.read(source, search, layout)
        if not len(sheet.lines):
            raise Unreadable("has a header but no lines")
        questions.about_amount(sheet, layout)
        # What is at risk is a balance, and what is converted are the movements.
        return _read_lines(sheet, search, layout, counts_opening=days == "due")


def _read_lines(sheet: Sheet, search: Search, layout: Layout, counts_opening: bool) -> Ledger:
    days = _days(sheet, layout)
    has_day = days.where(lambda day: isinstance(day, date))
    if "day" not in sheet.roles:
        has_day |= other_rows.days_in_any_column(sheet)
    money, booked, open_signs = _money(sheet, layout)
    codes = _currencies(sheet, money, layout)
    known = codes.map(lambda code: code if isinstance(code, str) and _is_known(code) else None)
    kinds = other_rows.kinds(sheet, money, known, has_day, counts_opening)
    is_other = kinds.where(lambda kind: isinstance(kind, Kind))
    if "currency" not in sheet.roles and not layout.currency and not any(known.among(~is_other)):
        raise Unreadable(search.lacking(["currency"], sheet.header))
    could_be_line = ~sheet.overlong & (has_day if "day" in sheet.roles else True)
    is_sure = could_be_line & kinds.where(lambda kind: kind in (None, Verdict.line))
    questions.about_minus(sheet, layout, money, is_sure, could_be_line)
    doubts = list(questions.about_side(sheet, layout, money, is_sure))
    if is_other.all():
        raise Unreadable("has a header but no lines")
    problems = _problems(money.units, open_signs, codes, days)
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
        booked,
        [*doubts, *_repeated_documents(sheet, money, ~no_line)],
    )


def _days(sheet: Sheet, layout: Layout) -> Coded[date | Problem | None]:
    if "day" in sheet.roles:
        return fields.days(sheet.columns[sheet.roles["day"]], sheet.lines, layout.order)
    if "due" in sheet.roles:
        cells = sheet.columns[sheet.roles["due"]]
        undated = fields.day_texts(cells).equals("")
        return fields.days(cells, sheet.lines, layout.order).put(undated, None)
    return Coded.repeat(None, len(sheet.lines))


def _money(sheet: Sheet, layout: Layout) -> tuple[Amounts, Amounts | None, Coded[Problem | None]]:
    """The amounts with their signs, any booked values, and the rows whose sign is open."""
    roles = [role for role in ("amount", "minus", "booked") if role in sheet.roles]
    cells = [sheet.columns[sheet.roles[role]] for role in roles]
    found = dict(zip(roles, amounts.read(cells, sheet.lines, layout), strict=True))
    money, booked = found["amount"], found.get("booked")
    open_signs: Coded[Problem | None] = Coded.repeat(None, len(sheet.lines))
    if "minus" in found:
        money = sides.less(money, found["minus"], sheet)
    if "side" in sheet.roles:
        money, open_signs = sides.by_side(money, sheet, layout)
    has_signs_apart = "minus" in found or "side" in sheet.roles
    if booked and has_signs_apart and not (booked.numbers < 0).any():
        booked = sides.negated(booked, money.numbers < 0)
    return money, booked, open_signs


def _currencies(sheet: Sheet, money: Amounts, layout: Layout) -> Coded[str | Problem]:
    stated = Coded.repeat("", len(sheet.lines))
    if "currency" in sheet.roles:
        stated = fields.codes(sheet.columns[sheet.roles["currency"]])
    units = money.units.map(lambda unit: unit if isinstance(unit, str) else "").compacted()
    codes = stated.paired(units).map(lambda pair: _currency(*pair, layout.currency))
    # A whole column often has one format, so a format does not count against a currency's cell.
    for sign in set(sheet.signs.values()) if layout.currency else ():
        if layout.currency not in currencies.meanings(sign):
            lines = [line for line, own in sheet.signs.items() if own == sign]
            text = f"The amount is formatted as {sign}, and not as {layout.currency}."
            codes = codes.put(np.isin(sheet.lines, lines) & stated.equals(""), Problem(text))
    return codes


def _repeated_documents(sheet: Sheet, money: Amounts, is_line: Mask) -> Iterator[str]:
    """An export of items may have the whole invoice's amount on each of them."""
    follows = is_line[1:] & is_line[:-1]
    same_amount = follows & (money.numbers[1:] == money.numbers[:-1])
    for n in columns.of_labels(sheet) if same_amount.any() else ():
        if not all(re.search(r"\d", text) for text in sheet.samples[n]):
            continue
        texts = table.texts(sheet.columns[n])
        same = follows & arrays.to_numpy(pc.equal(texts[1:], texts[:-1]))
        same &= ~table.are_empty(texts[1:])
        if same.any() and (follows & ~same).any() and not (same & ~same_amount).any():
            lines = np.union1d(sheet.lines[1:][same], sheet.lines[:-1][same])
            yield (
                f"The lines {some(lines.tolist(), LINES_NAMED)} repeat an amount with the same "
                f"{columns.title(sheet, n)}. Each counts, so if that is a whole invoice's amount, "
                "name the items' own with --amount."
            )
            return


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


def _problems(*parts: Coded[object]) -> Coded[str]:
    """All that is wrong with each row."""
    found = Coded.repeat("", len(parts[0].codes))
    for column in parts:
        if any(isinstance(value, Problem) for value in column.values):
            own = column.map(lambda value: value.text if isinstance(value, Problem) else "")
            pairs = found.paired(own.compacted())
            table.check_distinct(len(pairs.values), "problems")
            found = pairs.map(lambda texts: " ".join(filter(None, texts)))
    return found
