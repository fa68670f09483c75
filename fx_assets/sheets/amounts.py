"""Reading a whole column of amounts.

Which digit stands where changes nothing about how a cell is read. So Python reads each *shape*
once, as `-1,111.11 EUR` for `-2,480.75 EUR`, and Arrow then takes the digits out of the cells.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fx_assets import currencies
from fx_assets.sheets import Unreadable, arrays, fields, numbers, table
from fx_assets.sheets.arrays import Coded, Mask, Positions
from fx_assets.sheets.fields import Problem
from fx_assets.sheets.header import shown
from fx_assets.sheets.layout import Layout
from fx_assets.sheets.numbers import Mark, Side
from fx_assets.sheets.table import Cells

# A spreadsheet saves a number from here on as 1.23457E+11, and the other digits are lost.
ABBREVIATED_FROM = 10**11
_WHAT = "cells that are no amounts"


@dataclass(frozen=True)
class Amounts:
    # As programs write them, and null where a cell cannot be read.
    values: pa.Array
    # The currency sign or code beside each, which may be empty, or why it cannot be read.
    units: Coded[str | Problem]
    is_empty: Mask
    # The decimal mark that the file uses, if it shows one.
    mark: Mark | None

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        """For comparing. NaN where a cell cannot be read."""
        return arrays.to_numpy(self.values.fill_null(arrays.scalar("nan")).cast(pa.float64()))


def read(columns: Sequence[Cells], lines: Positions, layout: Layout) -> list[Amounts]:
    """Several columns are read as one, because any of them may show the decimal mark."""
    joined, found = _read(columns, np.tile(lines, len(columns)), layout), []
    for n in range(len(columns)):
        part = slice(n * len(lines), (n + 1) * len(lines))
        units = Coded(joined.units.values, joined.units.codes[part])
        found.append(Amounts(joined.values[part], units, joined.is_empty[part], joined.mark))
    return found


def _read(columns: Sequence[Cells], lines: Positions, layout: Layout) -> Amounts:
    texts = _texts(columns, ".")
    forms = _forms(texts)
    is_typed = np.concatenate([table.is_typed(cells) for cells in columns])
    mark = _settle(texts, forms.put(is_typed, ""), lines, layout)
    used = mark or Mark.point
    if used is Mark.comma and is_typed.any():
        texts = _texts(columns, ",")
        forms = _forms(texts)
    value = partial(_value, used, layout.negative_mark)
    is_bad = forms.where(lambda form: isinstance(value(form), Problem))
    if is_bad.any():
        # A problem quotes its cell, so those cells stand for themselves.
        bad = table.distinct(arrays.batches(texts.filter(arrays.from_numpy(is_bad))), _WHAT)
        codes = forms.codes.copy()
        codes[is_bad] = bad.codes + len(forms.values)
        forms = Coded([*forms.values, *bad.values], codes)
    readings = forms.map(lambda form: (form, value(form)))
    units = readings.map(lambda pair: pair[1] if isinstance(pair[1], Problem) else _unit(pair[0]))
    values = _values(texts, readings, used, value)
    # In a pair of columns, a dash stands for nothing.
    empty = ("", "-", "\u2013") if layout.names("minus") else ("",)
    return Amounts(values, units, forms.where(lambda form: form in empty), mark)


def shapes(texts: pa.Array) -> pa.Array:
    """Each digit becomes 1, except a leading zero and what may be an exponent."""
    offsets, data = arrays.to_bytes(texts)
    is_digit = (data >= ord("0")) & (data <= ord("9"))
    follows_digit = np.concatenate([[False], is_digit])
    follows_digit[offsets] = False
    is_free = is_digit & (follows_digit[:-1] | (data != ord("0")))
    exponents = np.flatnonzero((data == ord("e")) | (data == ord("E")))
    for distance in range(1, 5):
        is_free[np.minimum(exponents + distance, len(data) - 1)] = False
    return arrays.from_bytes(offsets, np.where(is_free, np.uint8(ord("1")), data))


def _forms(texts: pa.Array) -> Coded[str]:
    return table.distinct(map(shapes, arrays.batches(texts)), _WHAT)


def _texts(columns: Sequence[Cells], point: str) -> pa.Array:
    texts = pa.concat_arrays([part for cells in columns for part in fields.trimmed(cells, point)])
    if arrays.to_numpy(pc.string_is_ascii(texts)).all():
        return texts
    return arrays.changed(texts, arrays.matches(texts, r"[^\P{Nd}0-9]"), numbers.ascii_digits)


def _settle(texts: pa.Array, forms: Coded[str], lines: Positions, layout: Layout) -> Mark | None:
    """Refuses a column that leaves something open, and gives its decimal mark.

    An amount such as 12,5 or 1,234.5 shows the mark for the whole column. 1,234 does not.
    """

    def quote(codes: Iterable[int]) -> str:
        rows = [int(np.argmax(forms.codes == code)) for code in codes]
        return " and ".join(f"'{shown(texts[row].as_py())}' in line {lines[row]}" for row in rows)

    telling: dict[Mark, int] = {}
    doubtful = []
    for code in np.flatnonzero(np.bincount(forms.codes)).tolist():
        amount = numbers.amount(forms.values[code])
        if not amount:
            continue
        if amount.side and not layout.negative_mark:
            raise Unreadable(
                f"does not show whether CR or DR is negative, as in {quote([code])}; "
                "say which with --negative cr or --negative dr"
            )
        point, comma = (numbers.digits(amount.figure, mark) for mark in Mark)
        if bool(point) != bool(comma):
            telling.setdefault(Mark.point if point else Mark.comma, code)
        elif point != comma:
            doubtful.append(code)
    if layout.decimal:
        return layout.decimal
    advice = "say which with --decimal point or --decimal comma"
    if len(telling) > 1:
        raise Unreadable(f"has two decimal marks, in {quote(telling.values())}; {advice}")
    if doubtful and not telling:
        raise Unreadable(
            f"does not show whether {quote(doubtful[:1])} has decimals or thousands; {advice}"
        )
    return next(iter(telling), None)


def _value(mark: Mark, negative: Side | None, text: str) -> Decimal | Problem:
    written = numbers.amount(text)
    value = written.value(mark, negative) if written else None
    if value is None:
        return fields.unreadable(text, "amount", f"'{shown(text)}' is not an amount.")
    if value.copy_abs() >= currencies.AMOUNT_LIMIT:
        return Problem(f"'{shown(text)}' is too large to be exact.")
    if value.copy_abs() >= ABBREVIATED_FROM and int(value.as_tuple().exponent) > 0:
        return Problem(f"'{shown(text)}' was saved without all its digits.")
    return value


def _unit(text: str) -> str:
    written = numbers.amount(text)
    return written.unit if written else ""


def _values(
    texts: pa.Array,
    readings: Coded[tuple[str, Decimal | Problem]],
    mark: Mark,
    value: Callable[[str], Decimal | Problem],
) -> pa.Array:
    """`readings` has each cell's shape, and the value of that shape."""
    is_read = readings.where(lambda pair: isinstance(pair[1], Decimal))
    if all(isinstance(own, Problem) or form == f"{own:f}" for form, own in readings.values):
        return arrays.only(texts, is_read)
    is_negative = readings.where(lambda pair: isinstance(pair[1], Decimal) and pair[1].is_signed())
    signs = arrays.from_texts(["", "-"]).take(arrays.from_numpy(is_negative.astype(np.int8)))
    digits = pa.concat_arrays([_digits(batch, mark) for batch in arrays.batches(texts)])
    values = pc.binary_join_element_wise(signs, digits, arrays.scalar(""))
    # The digits and marks of some shapes, such as 1.1E+3 or Fr. 1.11, are not their value.
    own_digits = _digits(arrays.from_texts(form for form, _ in readings.values), mark).to_pylist()
    differs = [
        isinstance(own, Decimal) and text not in _spellings(own.copy_abs())
        for text, (_, own) in zip(own_digits, readings.values, strict=True)
    ]
    is_rare = np.array(differs)[readings.codes]
    one_by_one = arrays.changed(texts, is_rare, lambda text: table.text_of(value(text)))
    return arrays.only(pc.if_else(arrays.from_numpy(is_rare), one_by_one, values), is_read)


def _spellings(number: Decimal) -> tuple[str, ...]:
    text = f"{number:f}"
    return (text,) if "." in text else (text, f"{text}.")


def _digits(texts: pa.Array, mark: Mark) -> pa.Array:
    offsets, data = arrays.to_bytes(texts)
    is_mark = data == ord("," if mark is Mark.comma else ".")
    is_kept = is_mark | ((data >= ord("0")) & (data <= ord("9")))
    starts = np.searchsorted(np.flatnonzero(is_kept), offsets).astype(np.int32)
    return arrays.from_bytes(starts, np.where(is_mark, np.uint8(ord(".")), data)[is_kept])
