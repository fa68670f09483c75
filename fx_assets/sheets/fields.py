"""Reading a whole column as days or as currencies. Each different cell is read once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fx_assets import currencies
from fx_assets.sheets import Unreadable, arrays, dates, table
from fx_assets.sheets.arrays import Coded, Positions
from fx_assets.sheets.dates import Order
from fx_assets.sheets.header import shown
from fx_assets.sheets.numbers import LONGEST_AMOUNT
from fx_assets.sheets.table import Cells

_DAY_SECONDS = 86_400


@dataclass(frozen=True)
class Problem:
    """Why a cell cannot be read."""

    text: str


def trimmed(cells: Cells, point: str = ".") -> Iterator[pa.Array]:
    """The cells' texts, in batches. Of one that is too long to be read, only the start is kept."""
    for batch in arrays.batches(cells):
        texts = pc.utf8_trim_whitespace(table.texts(batch, point))
        too_long = arrays.to_numpy(pc.binary_length(texts)) > LONGEST_AMOUNT
        yield arrays.changed(texts, too_long, lambda text: f"{text[:5]}...")


def unreadable(text: str, role: str, reason: str) -> Problem:
    if not text:
        return Problem(f"The {role} is empty.")
    if text.startswith("="):
        return Problem(f"The {role} is a formula without a value: open and save the workbook.")
    return Problem(reason)


def currency(text: str) -> str | Problem:
    try:
        return currencies.parse(text)
    except ValueError as error:
        return unreadable(text, "currency", f"{error}.")


def codes(cells: Cells) -> Coded[str]:
    return table.distinct(trimmed(cells), "cells for a currency")


def day_texts(cells: Cells) -> Coded[str]:
    """Without the time of day, which would make every cell a different one."""
    if not isinstance(cells, list) and pa.types.is_timestamp(cells.type):
        cells = pc.local_timestamp(cells).cast(pa.date32(), safe=False)
    if not isinstance(cells, list) and pa.types.is_date32(cells.type):
        days = arrays.whole(cells).dictionary_encode("encode")
        texts = table.distinct([table.texts(days.dictionary)], "cells for a day")
        return Coded(texts.values, texts.codes[arrays.to_numpy(days.indices)])
    return table.distinct(map(_without_times, trimmed(cells)), "cells for a day")


def _without_times(texts: pa.Array) -> pa.Array:
    encoded = texts.dictionary_encode()
    days = pc.replace_substring_regex(encoded.dictionary, dates.TIME, "")
    days = pc.replace_substring_regex(days, r"^(\d{5,})[.,]\d+$", r"\1")
    is_unix = arrays.matches(days, f"^{dates.UNIX_TIME}$")
    if is_unix.any():
        mask = arrays.from_numpy(is_unix)
        times = arrays.to_numpy(days.filter(mask).cast(pa.int64()))
        seconds = np.where(times > 10**11, times // 1000, times)
        found = arrays.from_numpy((seconds // _DAY_SECONDS).astype(np.int32)).cast(pa.date32())
        days = pc.replace_with_mask(days, mask, found.cast(pa.string()))
    return days.take(encoded.indices)


def days(
    cells: Cells, lines: Positions, order: Order | None, beside: Sequence[str] = ()
) -> Coded[date | Problem]:
    """The dates of other columns, `beside`, may settle the order of this one's."""
    texts = day_texts(cells)

    def quote(text: str) -> str:
        return f"'{shown(text)}' in line {lines[texts.equals(text).argmax()]}"

    is_made = table.is_typed(cells) | texts.where(dates.is_serial)
    made = texts.among(is_made)
    swapped = dates.half_swapped(made, texts.values)
    if swapped:
        raise Unreadable(
            f"has dates such as {quote(swapped[0])} beside text such as {quote(swapped[1])}, so a "
            "spreadsheet has read some cells with day and month swapped; import them again as "
            "text, or make dates of them all"
        )
    ways = dates.readings(texts.values, [order] if order else Order)
    if len(ways) > 1 and beside:
        together = dates.readings([*texts.values, *beside], [order] if order else Order)
        ways = together if len(together) == 1 else ways
    if len(ways) > 1:
        text, question = dates.doubt(ways)
        raise Unreadable(
            f"does not show whether {quote(text)} has {question}; "
            "say which with --dates dmy, mdy or ymd"
        )
    return texts.map(lambda t: ways[0][t] or unreadable(t, "day", f"'{shown(t)}' is not a date."))
