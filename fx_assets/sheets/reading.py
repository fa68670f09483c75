"""The table in a user's CSV, XLSX or Parquet file, with its cells as they were saved."""

import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from fx_assets.errors import plain
from fx_assets.sheets import Unreadable, delimited
from fx_assets.sheets.layout import ENDINGS, Layout

if TYPE_CHECKING:
    import pyarrow as pa

# About as many as a worksheet holds.
ROW_LIMIT = 1_000_000
# Cells are held in memory, at up to 100 bytes each.
CELL_LIMIT = 20_000_000
SIZE_LIMIT = 100 * 2**20
UNZIPPED_LIMIT = 500 * 2**20

Cell = Any
_Result = TypeVar("_Result")
IsHeader = Callable[[Sequence[Cell]], bool]


class NoHeader(Unreadable):
    """No row is the header that was asked for. `rows` are those that were looked at."""

    def __init__(self, rows: list[Sequence[Cell]]) -> None:
        super().__init__("has no header row")
        self.rows = rows


@dataclass(frozen=True)
class Sheet:
    """The header and all that is below it. An empty cell is None or an empty string."""

    header: list[str]
    columns: list[Sequence[Cell]]
    # The line or row of the file on which each row starts.
    lines: Sequence[int]
    title_rows: int = 0
    # Lines of a CSV file that have more cells than its header.
    overlong: frozenset[int] = frozenset()
    separator: str = ","
    # A Parquet file's own columns, whose types Python's values do not fully keep.
    arrow: "pa.Table | None" = field(default=None, repr=False)


def read(path: Path, is_header: IsHeader, layout: Layout) -> Sheet:
    if path.stat().st_size > SIZE_LIMIT:
        raise Unreadable(f"is larger than the limit of {SIZE_LIMIT >> 20} MB")
    match path.suffix.lower():
        case ".xlsx" | ".xlsm":
            return _read_workbook(path, is_header, layout.worksheet)
        case ".parquet":
            return _read_parquet(path, is_header)
        case ".csv" | ".tsv" | ".txt":
            return _read_csv(path, is_header, layout.encoding)
    raise Unreadable(f"must end in {' or '.join(ENDINGS)}; save it as one of those")


def _check_size(rows: int, columns: int) -> None:
    if rows > ROW_LIMIT:
        raise Unreadable(f"has more than the limit of {ROW_LIMIT:,} rows; split it")
    if rows * columns > CELL_LIMIT:
        raise Unreadable(f"has more than the limit of {CELL_LIMIT:,} cells; split it")


def _read_csv(path: Path, is_header: IsHeader, encoding: str | None) -> Sheet:
    try:
        text = path.read_bytes().decode(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Unreadable(f"is not UTF-8 (line {line}); name its --encoding") from None
    _check_size(text.count("\n") - delimited.TITLE_ROWS, 1)
    if not (found := delimited.find(text, is_header)):
        raise NoHeader([row for _, _, row in delimited.first_rows(text)])
    named = max(n for n, name in enumerate(found.header) if name.strip()) + 1
    overlong = frozenset(
        line
        for line, row in found.rows.items()
        if len(row) > len(found.header) and any(map(str.strip, row[named:]))
    )
    header, columns, lines = _tabulate(found.header, found.rows)
    return Sheet(header, columns, lines, found.header_line - 1, overlong, found.separator)


def _read_workbook(path: Path, is_header: IsHeader, worksheet: str | None) -> Sheet:
    tables, looked_at = {}, []
    for name, rows in _worksheets(path, worksheet).items():
        looked_at += (top := rows[: delimited.TITLE_ROWS])
        if (at := next((n for n, row in enumerate(top) if is_header(row)), None)) is not None:
            tables[name] = at, rows
    if not tables:
        raise NoHeader(list(looked_at))
    if len(tables) > 1:
        names = ", ".join(f"'{plain(name)}'" for name in tables)
        raise Unreadable(f"has such a table on several sheets ({names}); choose one with --sheet")
    ((at, rows),) = tables.values()
    return Sheet(*_tabulate(rows[at], dict(enumerate(rows[at + 1 :], at + 2))), title_rows=at)


def _worksheets(path: Path, only: str | None) -> dict[str, list[list[Cell]]]:
    """The sheet that was asked for, or every visible one. A formula gives its saved value."""
    from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > UNZIPPED_LIMIT:
                raise Unreadable(f"unzips to more than the limit of {UNZIPPED_LIMIT >> 20} MB")
        book, sheets = CalamineWorkbook.from_path(path), {}
        for about in book.sheets_metadata:
            visible = about.visible == SheetVisibleEnum.Visible
            if about.name.casefold() == only.casefold() if only else visible:
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
                _check_size(sheet.height - delimited.TITLE_ROWS, sheet.width)
                sheets[about.name] = [
                    [cell.value if type(cell) is CellError else cell for cell in row]
                    for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
                ]
    except zipfile.BadZipFile:
        raise Unreadable("is not an XLSX workbook, or is damaged or has a password") from None
    except CalamineError as error:
        raise Unreadable(f"cannot be read as a workbook ({plain(error, 120)})") from None
    if only and not sheets:
        names = ", ".join(map(plain, book.sheet_names))
        raise Unreadable(f"has no sheet '{plain(only)}', only {names}")
    return sheets


def _read_parquet(path: Path, is_header: IsHeader) -> Sheet:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            _check_size(file.metadata.num_rows, file.metadata.num_columns)
            table = file.read()
    except pa.ArrowException:
        raise Unreadable("is not a Parquet file, or is damaged") from None
    if not is_header(table.column_names):
        raise NoHeader([table.column_names])
    # Through text, a 32-bit float is the number that it prints as: 0.1, and not 0.10000000149.
    columns: list[Sequence[Cell]] = [
        cells_of(column.cast("string").cast("double") if column.type == "float" else column)
        for column in table.columns
    ]
    return Sheet(table.column_names, columns, range(1, len(table) + 1), arrow=table)


def cells_of(column: "pa.Array | pa.ChunkedArray") -> list[Cell]:
    """Arrow is slow to make a Python date, so it makes each different one only once."""
    if column.type != "date32":
        return list(column.to_pylist())
    import pyarrow.compute as pc

    distinct = column.unique()
    days = distinct.to_pylist()
    return [days[n] for n in pc.index_in(column, distinct).to_numpy().tolist()]


def _tabulate(
    header: Sequence[Cell], rows: Mapping[int, Sequence[Cell]]
) -> tuple[list[str], list[Sequence[Cell]], list[int]]:
    """Names, columns and lines, without the empty margins beside and below the table."""
    lines = list(rows)
    while lines and all(map(is_empty, rows[lines[-1]])):
        lines.pop()
    _check_size(len(lines), max(map(len, rows.values()), default=0))
    columns = zip_longest(header, *(rows[line] for line in lines), fillvalue="")
    kept = [column for column in columns if not all(map(is_empty, column))]
    return [str(column[0]) for column in kept], [column[1:] for column in kept], lines


def for_each(cells: Sequence[Cell], function: Callable[[Cell], _Result]) -> list[_Result]:
    """The function of each cell. Texts and days repeat, so each is worked on only once."""
    # Other cells may be equal and yet be written differently, as 1.0, 1.00 and True are.
    if not set(map(type, cells)) <= {str, date, type(None)}:
        return list(map(function, cells))
    results = {cell: function(cell) for cell in set(cells)}
    return list(map(results.__getitem__, cells))


def is_empty(cell: Cell) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())
