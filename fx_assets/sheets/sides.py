"""Signs that stand apart from their amounts: in a column of marks, or as a second column."""

from collections.abc import Collection
from dataclasses import replace
from decimal import MAX_PREC, Context, Decimal

import numpy as np
import pyarrow.compute as pc

from fx_assets.errors import some
from fx_assets.sheets import Unreadable, arrays, columns, fields, table
from fx_assets.sheets.amounts import Amounts
from fx_assets.sheets.arrays import Coded, Mask
from fx_assets.sheets.fields import Problem
from fx_assets.sheets.header import shown
from fx_assets.sheets.layout import Layout
from fx_assets.sheets.table import Cells, Sheet

# Each mark has its spellings.
OPPOSITES = (
    ({"debit", "dr", "d"}, {"credit", "cr", "c"}),
    ({"soll", "s"}, {"haben", "h"}),
    ({"buy", "b"}, {"sell", "s"}),
    ({"receivable", "receivables"}, {"payable", "payables"}),
    ({"+"}, {"-"}),
)
_EXACT = Context(prec=MAX_PREC)
_TWO_SIGNS = Problem("The amount has a minus as well as a side, so its sign cannot be told.")


def marks(cells: Cells) -> Coded[str]:
    return table.distinct(fields.trimmed(cells), "cells for a side").map(str.casefold)


def by_side(money: Amounts, sheet: Sheet, layout: Layout) -> tuple[Amounts, Coded[Problem | None]]:
    """The amounts with their signs, and the rows whose sign is open."""
    side = marks(sheet.columns[sheet.roles["side"]])
    counts = np.abs(money.numbers) > 0
    others = set(side.among(counts)) - {"", *layout.negatives}
    is_negative = side.where(lambda mark: mark in layout.negatives)
    _refuse_a_slip(sheet, layout, others, bool(is_negative.any()))
    problems: Coded[Problem | None] = Coded.repeat(None, len(counts))
    has_minus = money.numbers < 0
    marked = counts & side.where()
    if has_minus[marked].any() and (has_minus == is_negative)[marked].all():
        # The signs follow the sides already.
        return money, problems
    if others:
        problems = problems.put(counts & side.equals(""), Problem("The side is empty."))
    return negated(money, is_negative), problems.put(has_minus, _TWO_SIGNS)


def _refuse_a_slip(sheet: Sheet, layout: Layout, others: Collection[str], is_found: bool) -> None:
    """`others` would be positive. None may spell a negative value, and two need one beside them."""
    spellings = [mark for pair in OPPOSITES for mark in pair if mark & set(layout.negatives)]
    is_respelled = any(other in mark for mark in spellings for other in others)
    if is_respelled or (len(others) > 1 and not is_found):
        values = some([f"'{shown(other)}'" for other in sorted(others)], 10)
        raise Unreadable(
            f"has {values} in its column {columns.title(sheet, sheet.roles['side'])}, which "
            f"--negative {shown(layout.negative)} would leave positive; give each negative value "
            "as the file spells it, with commas, or say --side none"
        )


def negated(money: Amounts, rows: Mask) -> Amounts:
    rows = rows & (np.abs(money.numbers) > 0)
    signs = arrays.from_texts(["-", ""]).take(arrays.from_numpy((money.numbers < 0).view(np.int8)))
    figures = pc.utf8_ltrim(money.values, "-")
    opposite = pc.binary_join_element_wise(signs, figures, arrays.scalar(""))
    return replace(money, values=pc.if_else(arrays.from_numpy(rows), opposite, money.values))


def less(money: Amounts, minus: Amounts, sheet: Sheet) -> Amounts:
    """Each amount less the one in the other column. An empty cell is 0, unless both are."""
    if (minus.numbers < 0).any() and not (minus.numbers > 0).any():
        raise Unreadable(
            f"has only negative amounts in its column {columns.title(sheet, sheet.roles['minus'])}"
            ", which --minus would add; remove their signs, or put them in the amount's column"
        )
    has_first = ~money.is_empty & (money.numbers != 0)
    has_second = ~minus.is_empty & (minus.numbers != 0)
    is_second = ~has_first & (has_second | money.is_empty)
    opposite = negated(minus, has_second).values
    values = pc.if_else(arrays.from_numpy(is_second), opposite, money.values)
    units = money.units.merged(is_second, minus.units)
    both = has_first & has_second
    if both.any():
        terms = [column.values.fill_null(arrays.scalar("nan")) for column in (money, minus)]
        pairs = pc.binary_join_element_wise(*terms, arrays.scalar(" "))
        differences = arrays.changed(pairs, both, _difference)
        values = pc.if_else(arrays.from_numpy(both), differences, values)
        units = units.merged(both, money.units.paired(minus.units).map(_shared_unit))
    is_read = units.where(lambda unit: isinstance(unit, str))
    return Amounts(arrays.only(values, is_read), units, money.is_empty & minus.is_empty, money.mark)


def _difference(pair: str) -> str:
    return f"{_EXACT.subtract(*map(Decimal, pair.split())):f}"


def _shared_unit(units: tuple[str | Problem, str | Problem]) -> str | Problem:
    for unit in units:
        if isinstance(unit, Problem):
            return unit
    if all(units) and units[0] != units[1]:
        return Problem("The two amounts have different currencies beside them.")
    return units[0] or units[1]
