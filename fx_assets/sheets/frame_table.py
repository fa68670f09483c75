"""A data frame as a table, so that it is read like a file."""

from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa

from fx_assets.sheets import Unreadable, table
from fx_assets.sheets.header import Search
from fx_assets.sheets.table import Cells, Sheet


def read(native: Any, search: Search) -> Sheet:
    try:
        frame = nw.from_native(native, eager_only=True)
    except TypeError:
        raise Unreadable("must be a pandas or Polars DataFrame, or an Arrow table") from None
    except nw.exceptions.DuplicateError:
        raise Unreadable("has several columns of one name") from None
    table.check_size(*frame.shape)
    names = [table.text_of(name) for name in frame.columns]
    columns = [_cells(column) for column in frame.iter_columns()]
    first_rows = zip(*(table.to_python(cells[:100]) for cells in columns), strict=True)
    header = search.header([names, *first_rows], 0, has_names=True)
    lines, overlong = np.arange(len(frame)) + 1, np.zeros(len(frame), bool)
    return Sheet(names, columns, header.roles, lines, overlong)


def _cells(column: nw.Series[Any]) -> Cells:
    try:
        return pa.chunked_array([column.to_arrow()])
    except (pa.ArrowException, OverflowError):
        # A column of pandas may mix kinds of values, as a worksheet's does.
        pairs = zip(column.to_list(), column.is_null().to_list(), strict=True)
        return [None if is_gap else cell for cell, is_gap in pairs]
