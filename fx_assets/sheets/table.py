"""A user's table in memory, its limits, and its cells as text."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fx_assets.sheets import Unreadable, arrays
from fx_assets.sheets.arrays import Coded, Mask, Positions

# With these, a CSV or Parquet file takes less than 1 GB, as benchmarks/files.py shows.
# The rows and columns are about as many as a worksheet holds.
ROW_LIMIT = 1_000_000
COLUMN_LIMIT = 16_384
CELL_LIMIT = 20_000_000
SIZE_LIMIT = 100 * 2**20
UNPACKED_LIMIT = 200 * 2**20
ROW_SIZE_LIMIT = 8 * 2**20
# Python holds each different day, code and unreadable cell. This many days are 270 years.
DISTINCT_LIMIT = 100_000
# So many cells show what a column holds.
SAMPLE, _SAMPLED_CELLS = 100, 10_000

Cell = Any
# A worksheet's column is a list, because it may mix kinds of values.
Cells: TypeAlias = pa.ChunkedArray | list[Cell]


@dataclass(frozen=True)
class Dialect:
    """How a CSV file was written."""

    separator: str = ","
    encoding: str = "utf-8"
    byte_order_mark: bool = False


@dataclass(frozen=True)
class Sheet:
    """The header and all that is below it, with the cells as they were saved."""

    header: list[str]
    columns: list[Cells]
    # The position of the column for each role, such as amount, that the file has.
    roles: Mapping[str, int]
    # The line or row of the file on which each row starts.
    lines: Positions
    # The rows of a CSV file whose cells are not under their names, for a separator too many.
    overlong: Mask
    title_rows: int = 0
    dialect: Dialect = Dialect()
    # A Parquet file's own, with its metadata.
    schema: pa.Schema | None = field(default=None, repr=False)
    # Each column's position in the file, if empty ones were left out.
    positions: Sequence[int] = ()
    # By line, the currency sign or code that a worksheet's format shows beside the amount.
    signs: Mapping[int, str] = field(default_factory=dict)

    @cached_property
    def samples(self) -> list[list[str]]:
        """Of each column, the first cells that are filled. A very wide table gives fewer."""
        size = min(SAMPLE, 5 + _SAMPLED_CELLS // len(self.columns))
        return [sample(cells, size) for cells in self.columns]

    def number(self, column: int) -> int:
        """As the user counts it."""
        return (self.positions[column] if self.positions else column) + 1


def check_size(rows: int, columns: int, unpacked: int = 0) -> None:
    for count, limit, what in (
        (rows, ROW_LIMIT, "rows"),
        (columns, COLUMN_LIMIT, "columns"),
        (rows * columns, CELL_LIMIT, "cells"),
    ):
        if count > limit:
            raise Unreadable(f"has more than the limit of {limit:,} {what}; split it")
    if unpacked > UNPACKED_LIMIT:
        raise Unreadable(f"has cells of more than the limit of {UNPACKED_LIMIT >> 20} MB; split it")


def check_distinct(count: int, what: str) -> None:
    if count > DISTINCT_LIMIT:
        raise Unreadable(
            f"has more than the limit of {DISTINCT_LIMIT:,} different {what}; "
            "check that the right columns are named"
        )


def distinct(batches: Iterable[pa.Array], what: str) -> Coded[str]:
    positions: dict[str, int] = {}
    codes = [np.zeros(0, np.int32)]
    for batch in batches:
        encoded = batch.dictionary_encode()
        own = [positions.setdefault(t, len(positions)) for t in encoded.dictionary.to_pylist()]
        check_distinct(len(positions), what)
        codes.append(np.array(own, np.int32)[arrays.to_numpy(encoded.indices)])
    return Coded(list(positions), np.concatenate(codes))


def texts(cells: Cells, point: str = ".") -> pa.Array:
    """Each cell as a CSV file has it. An empty one is an empty text."""
    if isinstance(cells, list):
        return arrays.from_texts(text_of(cell, point) for cell in cells)
    cells = decoded(cells)
    kind = cells.type
    if not (is_text(cells) or _is_number(kind) or pa.types.is_date(kind) or _is_moment(kind)):
        each = (cell for batch in arrays.batches(cells) for cell in to_python(batch))
        return arrays.from_texts(text_of(cell, point) for cell in each)
    if pa.types.is_date(kind):
        days = arrays.whole(cells).dictionary_encode()
        cells = days.dictionary.cast(pa.string()).take(days.indices)
    found = arrays.whole(cells.cast(pa.string())).fill_null(arrays.scalar(""))
    if _is_moment(kind):
        return pc.replace_substring_regex(found, r"\.0+($|[-+Z])", r"\1")
    if _is_number(kind):
        _, data = arrays.to_bytes(found)
        if ((data == ord("e")) | (data == ord("E"))).any():
            found = arrays.changed(found, arrays.matches(found, "[eE]"), _without_exponent)
        return found if point == "." else pc.replace_substring(found, ".", point)
    return found


def text_of(cell: Cell, point: str = ".") -> str:
    if type(cell) in (float, Decimal):
        return _without_exponent(str(cell)).removesuffix(".0").replace(".", point)
    return "" if cell is None else str(cell)


def _without_exponent(number: str) -> str:
    if "e" not in number.lower():
        return number
    value = Decimal(number)
    return f"{value:f}" if value.is_finite() and abs(value.adjusted()) < 40 else number


def to_python(cells: Cells) -> list[Cell]:
    if isinstance(cells, list):
        return cells
    cells = decoded(cells)
    if cells.type == pa.float32():
        # It is the number that it prints as: 0.1, and not 0.10000000149.
        cells = cells.cast(pa.string()).cast(pa.float64())
    try:
        if not pa.types.is_date(cells.type):
            return list(cells.to_pylist())
        # Arrow is slow to make a Python date, so it makes each different one only once.
        encoded = arrays.whole(cells).dictionary_encode("encode")
        days = encoded.dictionary.to_pylist()
        return [days[code] for code in encoded.indices.to_pylist()]
    except (OverflowError, ValueError):
        return [_value_or_text(cell) for cell in cells]


def _value_or_text(cell: pa.Scalar) -> Cell:
    """Python's dates end in the year 9999, and a database's do not."""
    try:
        return cell.as_py()
    except (OverflowError, ValueError):
        return "out of range"


def decoded(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells


def is_text(cells: Cells) -> bool:
    """Whether a column may have words."""
    if isinstance(cells, list):
        return True
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _is_number(kind: pa.DataType) -> bool:
    is_float = kind in (pa.float32(), pa.float64())
    return bool(is_float or pa.types.is_integer(kind) or pa.types.is_decimal(kind))


def _is_moment(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind))


def is_typed(cells: Cells) -> Mask:
    """Which cells were saved as a number or a date, and not as text."""
    if isinstance(cells, list):
        return np.array([not isinstance(cell, str) for cell in cells], bool)
    return np.full(len(cells), not is_text(cells))


def is_empty(cell: Cell) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def are_empty(cells: Cells) -> Mask:
    if not isinstance(cells, list) and not is_text(cells):
        return arrays.to_numpy(cells.is_null())
    found = texts(cells)
    offsets, data = arrays.to_bytes(found)
    empty = offsets[1:] == offsets[:-1]
    first_bytes = data[offsets[:-1][~empty]]
    if ((first_bytes > ord(" ")) & (first_bytes < 128)).all():
        return np.asarray(empty)
    return ~arrays.to_numpy(pc.binary_length(pc.utf8_trim_whitespace(found))).astype(bool)


def take(cells: Cells, rows: Positions) -> Cells:
    if isinstance(cells, list):
        return [cells[row] for row in rows.tolist()]
    # Arrow cannot take from every type, such as string_view, but it can from its text.
    source = texts(cells) if is_text(cells) else cells
    return source if len(rows) == len(cells) else source.take(arrays.from_numpy(rows))


def sample(cells: Cells, size: int = SAMPLE) -> list[str]:
    """The start of each of the first cells that are filled."""
    top = cells[:size]
    if are_empty(top).all():
        top = take(cells, np.flatnonzero(~are_empty(cells))[:size])
    starts = pc.utf8_slice_codeunits(pc.utf8_trim_whitespace(texts(top)), 0, 200)
    return list(filter(None, starts.to_pylist()))


def every(columns: Sequence[Cells], test: Callable[[Cells], Mask], among: Mask) -> Mask:
    """Those of some rows in which each column passes the test."""
    passing = among.copy()
    for cells in columns:
        if passing.any():
            passing[passing] = test(take(cells, np.flatnonzero(passing)))
    return passing
