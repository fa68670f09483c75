"""The rows of a ledger that were never meant as lines: empty ones, headers, notes and totals."""

import re
from collections.abc import Iterator
from enum import Enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fx_assets.sheets import arrays, dates, fields, numbers, table, totals
from fx_assets.sheets.amounts import Amounts
from fx_assets.sheets.arrays import Coded, Mask
from fx_assets.sheets.delimited import SEPARATORS, TITLE_ROWS
from fx_assets.sheets.header import USUAL_NAMES, name_of
from fx_assets.sheets.table import Cells, Sheet
from fx_assets.sheets.totals import Label, Verdict


class Kind(Enum):
    """The text is the remark beside such a row."""

    blank = ""
    header = "A repeated header."
    note = "A note or a detail, with no amount and no currency."
    total = "A total, which is not converted."


def kinds(
    sheet: Sheet, amounts: Amounts, codes: Coded[str | None], has_day: Mask
) -> Coded[Kind | Verdict | None]:
    """What each row is. A line has None or, if it has the words of a total, the verdict on it."""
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
    labels = _labels(sheet, ~has_day & ~breaks & ~sheet.overlong)
    if "day" not in sheet.roles:
        # The day may be that of a whole report, which the user should hear of.
        dated = np.zeros_like(has_day)
        dated[list(_labels(sheet, has_day))] = True
        found = found.put(dated & ~breaks, Verdict.line)
    if not labels:
        return found
    values = amounts.values.fill_null(arrays.scalar("nan")).cast(pa.float64())
    by_row = np.array(codes.values, object)[codes.codes].tolist()
    edges = np.flatnonzero(breaks & ~has_day).tolist()
    verdicts = totals.judge(arrays.to_numpy(values), by_row, labels, edges)
    for verdict in Verdict:
        rows = np.zeros(len(blank), bool)
        rows[[row for row in verdicts if verdicts[row] is verdict]] = True
        found = found.put(rows, Kind.total if verdict is Verdict.total else verdict)
    return found


def days_in_any_column(sheet: Sheet) -> Mask:
    """Which rows have a day, for a command that reads none: in a column that is named for days, or
    that starts with dates which no account number could be taken for."""
    found = np.zeros(len(sheet.lines), bool)
    for n, cells in enumerate(sheet.columns):
        top = list(filter(None, next(fields.trimmed(cells[:TITLE_ROWS])).to_pylist()))
        days = [t for t in top if re.search(r"\d{4}\D|\D\d{4}", t) and dates.is_date(t)]
        if name_of(sheet.header[n]) in USUAL_NAMES["day"] or 2 * len(days) > len(top):
            found |= fields.day_texts(cells).where(dates.is_date)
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
    if len(sheet.roles) == 1:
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


def _labels(sheet: Sheet, among: Mask) -> dict[int, Label]:
    pattern = rf"(?i)(?:^|\PL)(?:{totals.WORDS})(?:$|\PL)"
    labels: dict[int, Label] = {}
    for cells in filter(table.is_text, sheet.columns):
        for row, text in _matching(cells, among, pattern, 200):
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
