"""The rows of a ledger that were never meant as lines: empty ones, headers, notes and sums."""

import math
from collections.abc import Iterable, Iterator
from enum import Enum

import numpy as np
import pyarrow.compute as pc

from fx_assets.sheets import arrays, columns, dates, fields, numbers, table, totals, wordless_totals
from fx_assets.sheets.amounts import Amounts
from fx_assets.sheets.arrays import Coded, Mask
from fx_assets.sheets.delimited import SEPARATORS
from fx_assets.sheets.header import name_of
from fx_assets.sheets.table import Cells, Sheet
from fx_assets.sheets.totals import Figures, Label, Verdict


class Kind(Enum):
    """The text is the remark beside such a row."""

    blank = ""
    header = "A repeated header."
    note = "A note or a detail, with no amount and no currency."
    total = "A total, which is not converted."
    balance = "An opening or closing balance, which is not converted."


def kinds(
    sheet: Sheet, amounts: Amounts, codes: Coded[str | None], has_day: Mask, counts_opening: bool
) -> Coded[Kind | Verdict | None]:
    """What each row is. A line has None or, if it looks like a total, the verdict on it."""
    has_amount = arrays.to_numpy(amounts.values.is_valid())
    blank = table.every(sheet.columns, table.are_empty, amounts.is_empty)
    repeated = _repeated_headers(sheet, ~has_amount & ~amounts.is_empty)
    no_currency = [sheet.columns[n] for role, n in sheet.roles.items() if role == "currency"]
    notes = table.every(no_currency, table.are_empty, amounts.is_empty & ~blank & ~sheet.overlong)
    notes |= _prose(sheet, ~has_amount & ~has_day & ~blank & ~notes, codes)
    notes &= ~_lines_in_one_cell(sheet, notes & ~has_day)
    found: Coded[Kind | Verdict | None] = Coded.repeat(None, len(blank))
    found = found.put(notes, Kind.note).put(repeated, Kind.header).put(blank, Kind.blank)
    breaks = notes | repeated | blank
    rows = ~breaks & ~sheet.overlong
    labels = _labels(sheet, rows & ~has_day, range(len(sheet.columns)))
    dated = _labels(sheet, rows & has_day, columns.of_labels(sheet))
    if "day" not in sheet.roles:
        # The day may be that of a whole report, which the user should hear of.
        found = found.put(_mask(dated, len(rows)), Verdict.line)
    figures = Figures(amounts.numbers, codes, labels, set(np.flatnonzero(breaks & ~has_day)))
    rows &= has_amount
    balances = _balances(sheet, figures, has_day, rows)
    if balances:
        opening, closing = balances
        rows &= ~_mask(balances, len(rows))
        figures = Figures(
            np.where(_mask([closing], len(rows)), np.nan, amounts.numbers),
            codes,
            {row: label for row, label in labels.items() if row not in balances},
            {*figures.breaks, opening + 1},
        )
        left_out = [closing] if counts_opening else balances
        found = found.put(_mask(left_out, len(rows)), Kind.balance)
    worded = {row for row, label in dated.items() if label.is_bare and rows[row]}
    wordless = wordless_totals.suspects(sheet, figures, has_day, rows & ~_mask(labels, len(rows)))
    verdicts = wordless_totals.judge(sheet, figures, has_day, wordless, worded)
    for verdict in Verdict:
        judged = _mask([row for row in verdicts if verdicts[row] is verdict], len(rows))
        found = found.put(judged, Kind.total if verdict is Verdict.total else verdict)
    return found


def _mask(rows: Iterable[int], length: int) -> Mask:
    found = np.zeros(length, bool)
    found[list(rows)] = True
    return found


def _balances(sheet: Sheet, figures: Figures, has_day: Mask, rows: Mask) -> list[int]:
    """The first row and the last, if they have no day, and the lines lead from one to the other."""
    called_totals = [row for row, label in figures.labels.items() if label.is_bare]
    others = np.flatnonzero(rows & ~_mask(called_totals, len(rows)))
    lines = rows & has_day
    if not lines.any() or has_day[others[0]] or has_day[others[-1]]:
        return []
    if "due" in sheet.roles and not columns.of_days(sheet):
        # Any line may lack a due day.
        return []
    first, last = int(others[0]), int(others[-1])
    codes = set(figures.codes.among(lines | _mask([first, last], len(rows)))) - {None}
    gap = math.fsum([figures.amounts[first], *figures.amounts[lines], -figures.amounts[last]])
    return [first, last] if len(codes) <= 1 and abs(gap) < 0.005 else []


def days_in_any_column(sheet: Sheet) -> Mask:
    """Which rows have a day, for a command that reads none."""
    found = np.zeros(len(sheet.lines), bool)
    for n in columns.of_days(sheet):
        found |= fields.day_texts(sheet.columns[n]).where(dates.is_date)
    return found


def _repeated_headers(sheet: Sheet, among: Mask) -> Mask:
    for n in sheet.roles.values():
        name = name_of(sheet.header[n])

        def is_name(cells: Cells, name: str = name) -> Mask:
            texts = table.distinct(fields.trimmed(cells), "unreadable cells")
            return texts.where(lambda text: name and name_of(text) == name)

        among = table.every([sheet.columns[n]], is_name, among)
    return among


def _prose(sheet: Sheet, among: Mask, codes: Coded[str | None]) -> Mask:
    """A remark that starts in the column of amounts or currencies, or that its commas cut apart."""
    if sheet.roles.keys() <= {"amount", "minus"}:
        # With nothing but amounts to read, such a row may as well be a mistyped one.
        return np.zeros_like(among)
    if "currency" in sheet.roles:
        among = among & ~codes.where()
    rows = np.flatnonzero(among)
    starts, is_prose = np.zeros(len(rows), int), np.ones(len(rows), bool)
    for cells in sheet.columns if len(rows) else ():
        texts = table.texts(table.take(cells, rows))
        is_filled = arrays.matches(texts, r"\S")
        is_first = is_filled & (starts == 0)
        is_prose &= ~is_first | arrays.matches(texts, r"^\s*[^=#\s\d].*\pL")
        is_prose &= ~is_filled | is_first | arrays.matches(texts, r"^ \S")
        starts += is_filled
    found = np.zeros_like(among)
    found[rows] = is_prose
    return found


def _lines_in_one_cell(sheet: Sheet, among: Mask) -> Mask:
    """A line with the wrong separator, or in quotes as a whole, must not pass for a note."""

    def is_line(text: str) -> bool:
        splits = (text.split(separator) for separator in SEPARATORS)
        return any(
            len(cells) > max(1, *sheet.roles.values())
            and numbers.amount(cells[sheet.roles["amount"]].strip('"'))
            for cells in splits
        )

    found = np.zeros_like(among)
    for row, text in _matching(sheet.columns[0], among, f"[{SEPARATORS}]", 10_000):
        found[row] = is_line(text)
    return found


def _labels(sheet: Sheet, among: Mask, searched: Iterable[int]) -> dict[int, Label]:
    labels: dict[int, Label] = {}
    rows = np.flatnonzero(among)
    for cells in filter(table.is_text, (sheet.columns[n] for n in searched if len(rows))):
        if not arrays.matches_anywhere(table.texts(table.take(cells, rows)), f"(?i){totals.WORDS}"):
            continue
        for row, text in _matching(cells, among, totals.PATTERN, 200):
            if row not in labels or not labels[row].is_bare:
                labels[row] = totals.label(text)
    return labels


def _matching(cells: Cells, among: Mask, pattern: str, most: int) -> Iterator[tuple[int, str]]:
    """The rows whose cell matches, each with the start of its text."""
    rows = np.flatnonzero(among)
    if not len(rows):
        return
    texts = table.texts(table.take(cells, rows))
    found = arrays.matches(texts, pattern)
    starts = pc.utf8_slice_codeunits(texts.filter(arrays.from_numpy(found)), 0, most)
    each = (text for batch in arrays.batches(starts) for text in batch.to_pylist())
    yield from zip(rows[found].tolist(), each, strict=True)
