"""The table in a user's CSV, XLSX or Parquet file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from fx_assets.errors import UsageError, plain
from fx_assets.sheets import Unreadable, csv_file, parquet_file, table, xlsx_file
from fx_assets.sheets.header import Search
from fx_assets.sheets.layout import ENDINGS, Layout
from fx_assets.sheets.table import Sheet


@contextmanager
def refusals(path: Path) -> Iterator[None]:
    """Turns whatever stops a file from being read into a sentence that names it."""
    try:
        yield
    except Unreadable as error:
        raise UsageError(f"The file {path} {error}.") from None
    except pa.ArrowException as error:
        raise UsageError(f"The file {path} cannot be read ({plain(error, 120)}).") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or plain(error, 120)}.") from None


def read(path: Path, search: Search, layout: Layout) -> Sheet:
    if path.stat().st_size > table.SIZE_LIMIT:
        raise Unreadable(f"is larger than the limit of {table.SIZE_LIMIT >> 20} MB")
    match path.suffix.lower():
        case ".xlsx" | ".xlsm":
            return _without_margins(xlsx_file.read(path, search, layout.worksheet))
        case ".csv" | ".tsv" | ".txt":
            return _without_margins(csv_file.read(path, search, layout.encoding or "utf-8"))
        case ".parquet":
            return parquet_file.read(path, search)
    raise Unreadable(f"must end in {' or '.join(ENDINGS)}; save it as one of those")


def _without_margins(sheet: Sheet) -> Sheet:
    """Without the empty rows below the table, and the empty columns that have no name."""
    length = len(sheet.lines)
    if all(table.are_empty(cells[-1:]).all() for cells in sheet.columns):
        blank = table.every(sheet.columns, table.are_empty, np.ones(length, bool))
        length = int(np.flatnonzero(~blank).max(initial=-1)) + 1
    kept = [
        n
        for n, cells in enumerate(sheet.columns)
        if sheet.header[n].strip() or n in sheet.roles.values() or not table.are_empty(cells).all()
    ]
    return replace(
        sheet,
        header=[sheet.header[n] for n in kept],
        columns=[sheet.columns[n][:length] for n in kept],
        roles={role: kept.index(n) for role, n in sheet.roles.items()},
        lines=sheet.lines[:length],
        overlong=sheet.overlong[:length],
    )
