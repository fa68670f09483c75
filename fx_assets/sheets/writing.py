"""Writing a user's table back, with columns added, as CSV, XLSX or Parquet."""

import codecs
import shutil
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fx_assets.errors import UsageError
from fx_assets.progress import Show
from fx_assets.sheets import amounts, arrays, numbers, table, target
from fx_assets.sheets.numbers import Mark
from fx_assets.sheets.table import Cells, Dialect, Sheet

_FORMULA_STARTS = "=+-@\t\r"
# A workbook is written a fifth faster from memory, where a cell takes 100 bytes.
_CELLS_IN_MEMORY = 3_000_000


def write(
    path: Path, sheet: Sheet, added: Mapping[str, pa.Array], mark: Mark | None, show: Show
) -> None:
    """A CSV file keeps the input's separator, encoding and decimal mark, to open as that did."""
    show(doing := f"Writing {path.name}")
    header, columns = [*sheet.header, *added], [*sheet.columns, *added.values()]
    with target.replacing(path) as draft:
        if draft.suffix == ".parquet":
            return _write_parquet(draft, sheet, added)
        if draft.suffix == ".csv":
            usual = Mark.comma if sheet.dialect.separator == ";" else Mark.point
            return _write_csv(draft, header, columns, sheet.dialect, mark or usual)
        from fx_assets.sheets import workbook

        number_formats = {
            header.index(name): f"#,##{0:.{column.type.scale}f}"
            for name, column in added.items()
            if pa.types.is_decimal(column.type)
        }
        with workbook.writing(draft, len(header) * len(sheet.lines) < _CELLS_IN_MEMORY) as book:
            return book.page("Converted").table(
                header, list(map(table.to_python, columns)), number_formats, partial(show, doing)
            )


def _write_csv(
    draft: Path, header: list[str], columns: list[Cells], dialect: Dialect, mark: Mark
) -> None:
    point, is_ascii = "," if mark is Mark.comma else ".", True
    with draft.open("wb") as file:
        names: list[Cells] = [[name] for name in header]
        for part in (names, columns):
            for batch in _batches(part):
                lines = _csv_lines(batch, dialect.separator, point)
                is_ascii &= bool(lines.max() < 128)
                file.write(lines.data)
    is_utf8 = codecs.lookup(dialect.encoding).name == "utf-8"
    if is_utf8 and is_ascii:
        return
    # Without a byte-order mark Excel garbles accents, and with one many programs misread a header.
    with (
        draft.rename(draft.with_suffix(".utf8")).open(encoding="utf-8", newline="") as source,
        draft.open("w", encoding=dialect.encoding, errors="backslashreplace", newline="") as copy,
    ):
        if is_utf8 or dialect.byte_order_mark:
            copy.write("\ufeff")
        shutil.copyfileobj(source, copy)


def _batches(
    columns: Sequence[Cells], start: int = 0, stop: int | None = None
) -> Iterator[list[Cells]]:
    """The rows in parts that are small enough to be copied several times."""
    stop = len(columns[0]) if stop is None else stop
    if stop - start <= arrays.BATCH_ROWS:
        part = [cells[start:stop] for cells in columns]
        size = sum(_size(cells) for cells in part if not isinstance(cells, list))
        if size <= 2 * table.ROW_SIZE_LIMIT:
            yield part
            return
        if stop - start == 1:
            raise UsageError(f"A row is larger than the limit of {table.ROW_SIZE_LIMIT >> 20} MB.")
    middle = (start + stop) // 2
    yield from _batches(columns, start, middle)
    yield from _batches(columns, middle, stop)


def _size(cells: pa.ChunkedArray) -> int:
    """Text that is kept once, in a dictionary or for all slices, counts for each of these rows."""
    is_shared = table.is_text(cells) and cells.type != pa.string()
    return int((table.texts(cells) if is_shared else cells).nbytes)


def _csv_lines(columns: Sequence[Cells], separator: str, point: str) -> np.ndarray:
    cells = [_csv_cells(column, separator, point) for column in columns]
    cells[-1] = pc.binary_join_element_wise(cells[-1], arrays.scalar("\r\n"), arrays.scalar(""))
    return arrays.to_bytes(pc.binary_join_element_wise(*cells, arrays.scalar(separator)))[1]


def _csv_cells(cells: Cells, separator: str, point: str) -> pa.Array:
    if isinstance(cells, pa.DictionaryArray) and len(cells.dictionary) < len(cells):
        own = _csv_cells(cells.dictionary, separator, point)
        return own.take(cells.indices).fill_null(arrays.scalar(""))
    texts = table.texts(cells, point)
    if table.is_text(cells):
        texts = _without_formulas(texts)
    data, special = arrays.to_bytes(texts)[1].tobytes(), f'{separator}"\r\n'
    if not any(byte in data for byte in special.encode()):
        return texts
    quote = arrays.scalar('"')
    doubled = pc.replace_substring(texts, '"', '""') if b'"' in data else texts
    quoted = pc.binary_join_element_wise(quote, doubled, quote, arrays.scalar(""))
    return pc.if_else(pc.match_substring_regex(texts, f"[{special}]"), quoted, texts)


def _without_formulas(texts: pa.Array) -> pa.Array:
    """An apostrophe keeps a spreadsheet from running what looks like a formula."""
    offsets, data = arrays.to_bytes(texts)
    suspect = np.diff(offsets) > 1
    suspect[suspect] = np.isin(data[offsets[:-1][suspect]], list(f" {_FORMULA_STARTS}".encode()))
    if suspect.any():
        shapes = amounts.shapes(texts.filter(arrays.from_numpy(suspect)))
        suspect[suspect] = table.distinct([shapes], "formulas").where(_is_formula)
    return arrays.changed(texts, suspect, lambda text: f"'{text}")


def _is_formula(text: str) -> bool:
    """Some spreadsheets drop the spaces before an equals sign."""
    looks_so = text[0] in _FORMULA_STARTS or text.lstrip(" ").startswith("=")
    return looks_so and not numbers.amount(text)


def _write_parquet(draft: Path, sheet: Sheet, added: Mapping[str, pa.Array]) -> None:
    schema = sheet.schema
    columns: list[pa.Array] = sheet.columns
    if schema is None:
        columns = list(map(_typed, columns))
        schema = pa.schema(zip(_distinct(sheet.header), (c.type for c in columns), strict=True))
    for name, column in added.items():
        schema = schema.append(pa.field(name, table.decoded(column[:0]).type))
    with pq.ParquetWriter(draft, schema) as writer:
        for part in _batches([*columns, *added.values()]):
            new = map(table.decoded, part[len(columns) :])
            writer.write_table(pa.Table.from_arrays([*part[: len(columns)], *new], schema=schema))


def _typed(cells: Cells) -> pa.Array:
    """A column that mixes kinds of values becomes text, and an empty cell is null."""
    if isinstance(cells, list) and len(set(map(type, cells)) - {type(None)}) == 1:
        return pa.array(cells)
    texts = table.texts(cells)
    return arrays.only(texts, arrays.to_numpy(pc.binary_length(texts)) > 0)


def _distinct(header: Sequence[str]) -> list[str]:
    return [
        name if name and name not in header[:n] else f"{name or 'column'}_{n + 1}"
        for n, name in enumerate(header)
    ]
