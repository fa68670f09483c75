"""Writing a user's table back, with columns added, as CSV, XLSX or Parquet."""

import csv
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from fx_assets.progress import Show
from fx_assets.sheets import numbers, target, workbook
from fx_assets.sheets.numbers import Mark
from fx_assets.sheets.reading import Cell, Sheet, cells_of, for_each

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write(
    path: Path, sheet: Sheet, added: Mapping[str, pa.Array], mark: Mark | None, show: Show
) -> None:
    """A CSV file keeps the input's separator and decimal mark, to open as the input did."""
    show(doing := f"Writing {path.name}")
    with target.replacing(path) as draft:
        if draft.suffix == ".parquet":
            return _write_parquet(draft, sheet, added)
        header = [*sheet.header, *added]
        columns = [*sheet.columns, *map(cells_of, added.values())]
        if draft.suffix == ".csv":
            usual = Mark.comma if sheet.separator == ";" else Mark.point
            return _write_csv(draft, header, columns, sheet.separator, mark or usual)
        number_formats = {
            header.index(name): f"#,##{0:.{column.type.scale}f}"
            for name, column in added.items()
            if pa.types.is_decimal(column.type)
        }
        with workbook.writing(draft) as book:
            return book.page("Converted").table(
                header, columns, number_formats, partial(show, doing)
            )


def _write_csv(
    draft: Path, header: list[str], columns: list[Sequence[Cell]], separator: str, mark: Mark
) -> None:
    point = "," if mark is Mark.comma else "."
    texts = [_csv_cells(cells, point) for cells in (header, *columns)]
    # Without a byte-order mark Excel garbles accents, and with one many programs misread a header.
    is_ascii = all("".join(cells).isascii() for cells in texts)
    with draft.open("w", encoding="utf-8" if is_ascii else "utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(texts[0])
        writer.writerows(zip(*texts[1:], strict=True))


def _csv_cells(cells: Sequence[Cell], point: str) -> list[str]:
    if set(map(type, cells)) == {str}:
        return [as_text(cell) if cell.startswith(_FORMULA_STARTS) else cell for cell in cells]
    return for_each(cells, partial(_csv_cell, point))


def _csv_cell(point: str, cell: Cell) -> str:
    if type(cell) is float:
        return repr(cell).removesuffix(".0").replace(".", point)
    if type(cell) is Decimal:
        return f"{cell:f}".replace(".", point)
    return "" if cell is None else as_text(str(cell))


def as_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running what looks like a formula."""
    if len(text) < 2 or not text.startswith(_FORMULA_STARTS):
        return text
    return text if numbers.is_plain(text) or numbers.amount(text) else f"'{text}"


def _write_parquet(draft: Path, sheet: Sheet, added: Mapping[str, pa.Array]) -> None:
    table = sheet.arrow
    if table is None:
        table = pa.table(list(map(_typed, sheet.columns)), _distinct(sheet.header))
    for name, column in added.items():
        table = table.append_column(name, column)
    pq.write_table(table, draft)


def _typed(cells: Sequence[Cell]) -> pa.Array:
    """A column that mixes kinds of values becomes text."""
    values = [None if cell == "" else cell for cell in cells]
    if len(set(map(type, values)) - {type(None)}) == 1 or all(
        value is None or type(value) in (int, float) for value in values
    ):
        return pa.array(values)
    return pa.array([None if value is None else str(value) for value in values], pa.string())


def _distinct(header: Sequence[str]) -> list[str]:
    return [
        name if name and name not in header[:n] else f"{name or 'column'}_{n + 1}"
        for n, name in enumerate(header)
    ]
