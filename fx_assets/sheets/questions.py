"""An unused column that could change the result is asked about, and never passed over.

Each refusal names the column, and the option that settles it either way.
"""

import re
from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np
import pyarrow.compute as pc

from fx_assets.sheets import Unreadable, arrays, columns, dates, fields, numbers, sides, table
from fx_assets.sheets.amounts import Amounts
from fx_assets.sheets.arrays import Coded, Mask
from fx_assets.sheets.dates import Order
from fx_assets.sheets.header import name_of, shown
from fx_assets.sheets.layout import Layout
from fx_assets.sheets.table import Cells, Sheet

# An invoice may be dated a few days after the newest fixing, but hardly more.
_AHEAD = timedelta(days=7)
_POWER_OF_TEN = re.compile(r"1[0.,' ]*")
# With three zeros it may be a thousand.
_ONE = re.compile(r"1([.,](0{1,2}|0{4,}))?")


def about_amount(sheet: Sheet, layout: Layout) -> None:
    if layout.columns.get("amount"):
        return
    for n in columns.unused(sheet):
        name = name_of(sheet.header[n])
        if "amount" in name and "foreign" in name and sheet.samples[n]:
            own = sheet.roles["amount"]
            raise Unreadable(
                f"has the column {columns.title(sheet, n)} beside {columns.title(sheet, own)}; "
                "say which is in the line's currency, with "
                f"{columns.option(sheet, 'amount', n)} or {columns.option(sheet, 'amount', own)}"
            )


def about_minus(sheet: Sheet, layout: Layout, money: Amounts, lines: Mask, rows: Mask) -> None:
    """`lines` are sure to be lines, and `rows` could be if they had an amount."""
    if layout.columns.get("minus") or layout.names("side"):
        return
    counts = np.abs(money.numbers) > 0
    amounts = [sheet.columns[sheet.roles["amount"]]]
    gaps = np.flatnonzero(table.every(amounts, _are_nil, rows & ~counts))
    if not len(gaps):
        return
    # If no line has an amount, any column is filled just there, and a document's number too.
    labels = (
        [] if (lines & counts).any() or money.is_empty[gaps].all() else columns.of_labels(sheet)
    )
    for n in (n for n in columns.unused(sheet) if n not in labels):
        cells = sheet.columns[n]
        filled = gaps[~_are_nil(table.take(cells, gaps))]
        texts = table.sample(table.take(cells, filled))
        has_numbers = 2 * sum(map(numbers.is_amount, texts)) > len(texts)
        if has_numbers and _are_nil(table.take(cells, np.flatnonzero(lines & counts))).all():
            raise Unreadable(
                f"has numbers in its column {columns.title(sheet, n)} just where the amount is "
                f"empty or 0, as in line {sheet.lines[filled[0]]}; subtract them with "
                f"{columns.option(sheet, 'minus', n)}, or leave them out with --minus none"
            )


def _are_nil(cells: Cells) -> Mask:
    """Empty, a dash, or 0 in any spelling."""
    texts = table.texts(cells)
    is_zero = arrays.matches(texts, "0") & ~arrays.matches(texts, "[1-9]")
    return is_zero | ~arrays.matches(texts, r"[\pL\pN]")


def about_side(sheet: Sheet, layout: Layout, money: Amounts, lines: Mask) -> Iterator[str]:
    """Where some amounts have a minus, it gives a notice if the marks do not follow them."""
    if layout.columns.get("side") or layout.names("minus"):
        return
    has_minus = (lines & (money.numbers < 0)).any()
    rows = np.flatnonzero(lines & (money.numbers > 0) if has_minus else lines)
    for n in columns.unused(sheet):
        pair = _opposite_marks(sheet, n, rows)
        if not pair:
            continue
        found = f"'{shown(pair[0])}' and '{shown(pair[1])}' in its column {columns.title(sheet, n)}"
        option = columns.option(sheet, "side", n)
        if not has_minus:
            raise Unreadable(
                f"has no negative amount, but {found}; say which of them is negative with "
                f"{option} --negative VALUE, or that neither is with --side none"
            )
        yield (
            f"The file has positive amounts beside both {found}. The amounts keep their own "
            f"signs; if that column gives them, name it with {option}."
        )


def _opposite_marks(sheet: Sheet, n: int, rows: arrays.Positions) -> tuple[str, str] | None:
    """Letters may be grades, so they must fill the column. Words need only fill most of it."""
    known = {spelling for pair in sides.OPPOSITES for mark in pair for spelling in mark}
    if known.isdisjoint(text.casefold() for text in sheet.samples[n]):
        return None
    cells = table.take(sheet.columns[n], rows)
    tally = pc.value_counts(pc.utf8_trim_whitespace(table.texts(cells)))
    texts, counts = tally.field(0).to_pylist(), tally.field(1).to_pylist()
    count_of = {text: count for text, count in zip(texts, counts, strict=True) if text}
    for pair in sides.OPPOSITES:
        ones, others = ([text for text in count_of if text.casefold() in mark] for mark in pair)
        if ones and others:
            share = sum(count_of[text] for text in ones + others) / sum(count_of.values())
            if share == 1 or (share > 0.5 and len(ones[0]) > 1):
                return ones[0], others[0]
    return None


def about_due(sheet: Sheet, layout: Layout, lines: Mask, newest: date) -> None:
    orders = [layout.order] if layout.order else [Order.dmy, Order.mdy]
    for n in columns.of_days(sheet):
        texts: Coded[str] = fields.day_texts(sheet.columns[n])
        for reading in dates.readings(texts.among(lines), orders):
            later = [text for text, day in reading.items() if day and day > newest + _AHEAD]
            if later:
                raise Unreadable(
                    f"has no column of due days, but its column {columns.title(sheet, n)} has days "
                    f"after the newest fixing, such as '{shown(later[0])}'; if the lines fall due "
                    f"then, say {columns.option(sheet, 'due', n)}, and otherwise --due none"
                )


def about_units(sheet: Sheet, layout: Layout, among: list[int], rows: arrays.Positions) -> None:
    if layout.columns.get("units"):
        return
    for n in among:
        texts = list(filter(None, fields.codes(table.take(sheet.columns[n], rows)).values))
        if are_counts(texts) and not all(map(_ONE.fullmatch, texts)):
            raise Unreadable(
                f"has only 1, 10, 100 or the like in its column {columns.title(sheet, n)}; if a "
                f"rate is for so many of the base, say {columns.option(sheet, 'units', n)}, and "
                "otherwise --units none"
            )


def are_counts(texts: list[str]) -> bool:
    return bool(texts) and all(map(_POWER_OF_TEN.fullmatch, texts))
