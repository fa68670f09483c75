"""The table in a user's CSV, XLSX or Parquet file, or in a data frame."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from fx_assets.errors import UsageError, plain
from fx_assets.sheets import Unreadable, csv_file, parquet_file, table, xlsx_file
from fx_assets.sheets.header import Search
from fx_assets.sheets.layout import ENDINGS, Layout
from fx_assets.sheets.table import Sheet

# A file's path, or a frame of any library.
Source: TypeAlias = Path | Any


@contextmanager
def refusals(source: Source) -> Iterator[None]:
    """Turns whatever stops a table from being read into a sentence that names it."""
    subject = f"The file {source}" if isinstance(source, Path) else "The frame"
    try:
        yield
    except Unreadable as error:
        raise UsageError(f"{subject} {error}.") from None
    except pa.ArrowException as error:
        raise UsageError(f"{subject} cannot be read ({plain(error, 120)}).") from None
    except OSError as error:
        raise UsageError(f"Cannot read {source}: {error.strerror or plain(error, 120)}.") from None


def read(source: Source, search: Search, layout: Layout) -> Sheet:
    if isinstance(source, Path):
        return _read_file(source, search, layout)
    from fx_assets.sheets import frame_table

    return frame_table.read(source, search)


def _read_file(path: Path, search: Search, layout: Layout) -> Sheet:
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
        positions=[sheet.number(n) - 1 for n in kept],
    )
