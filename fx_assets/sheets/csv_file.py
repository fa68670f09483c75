"""Reading a user's CSV file into whole columns of text."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fx_assets.errors import plain
from fx_assets.sheets import Unreadable, arrays, delimited, table
from fx_assets.sheets.arrays import Mask, Positions
from fx_assets.sheets.header import Header, Search, reads
from fx_assets.sheets.table import Dialect, Sheet

_LINE_END = r"\r\n|\r|\n"
_TELLING = ("amount", "rate", "day", "currency")
_QUOTED = r'"[^"]*(?:""[^"]*)*"'


def read(path: Path, search: Search, encoding: str) -> Sheet:
    data, has_mark = _as_utf8(path, encoding)
    tops: dict[str, list[list[str]]] = {separator: [] for separator in delimited.SEPARATORS}
    lines_above = {separator: [0] for separator in delimited.SEPARATORS}
    for separator, line, row in delimited.first_rows(data[: 2**20].decode(errors="ignore")):
        tops[separator].append(row)
        lines_above[separator].append(line)
    best = search.best(tops)
    # Among equals that split the header, the comma comes last: it also stands within amounts.
    splitting = [one for one, (row, _) in best.items() if len(tops[one][row]) > 1]
    if splitting:
        separator = min(splitting, key=lambda one: one == ",")
    else:
        separator = min(best, key=lambda one: max(map(len, tops[one])))
    header = search.header(tops[separator], *best[separator])
    title_rows = lines_above[separator][header.row]
    data = re.sub(rf"\A(?:[^\r\n]*(?:{_LINE_END})){{{title_rows}}}".encode(), b"", data, count=1)
    line_count = _count_lines(data.rstrip())
    table.check_size(line_count - header.has_names, header.width)
    data = _with_plain_quotes(data.rstrip(b"\r\n") + b"\n", separator, title_rows)
    below = tops[separator][header.row :]
    ((usual_width, _),) = Counter(len(row) for row in below if row).most_common(1)
    columns, widths = _columns(data, separator, usual_width)
    lines = np.arange(len(widths)) + title_rows + 1
    if _count_lines(data) - 1 > len(widths):
        breaks = sum(arrays.to_numpy(pc.count_substring_regex(c, _LINE_END)) for c in columns)
        lines += np.cumsum(breaks) - breaks
        _refuse_swallowed_lines(columns, np.flatnonzero(breaks), lines, header, separator)
    start = int(header.has_names)
    names = [column[0].as_py() if header.has_names else "" for column in columns]
    columns = [column[start:] for column in columns]
    overlong = _overlong(header, names, columns, widths[start:], separator)
    if separator == ",":
        overlong |= _cut_at_thousands(header, columns)
    dialect = Dialect(separator, encoding, has_mark)
    return Sheet(names, columns, header.roles, lines[start:], overlong, title_rows, dialect)


def _as_utf8(path: Path, encoding: str) -> tuple[bytes, bool]:
    """The text without a byte-order mark, and whether it had one."""
    advice = "name its encoding with --encoding, such as cp1252 or utf-16"
    try:
        data = path.read_bytes().decode(encoding).encode()
    except UnicodeError as error:
        place = ""
        if isinstance(error, UnicodeDecodeError):
            place = f" (line {_count_lines(error.object[: error.start])})"
        raise Unreadable(f"is not {plain(encoding.upper())}{place}; {advice}") from None
    if b"\0" in data[:4]:
        raise Unreadable(f"is not {plain(encoding.upper())}; {advice}")
    if len(data) > table.SIZE_LIMIT:
        raise Unreadable(f"is larger than the limit of {table.SIZE_LIMIT >> 20} MB in UTF-8")
    mark = "\ufeff".encode()
    return data.removeprefix(mark), data.startswith(mark)


def _count_lines(data: bytes) -> int:
    text = np.frombuffer(data, np.uint8)
    ends = text == ord("\n")
    if b"\r" in data:
        returns = text == ord("\r")
        returns[:-1] &= ~ends[1:]
        ends |= returns
    return int(np.count_nonzero(ends)) + 1


def _with_plain_quotes(data: bytes, separator: str, title_rows: int) -> bytes:
    """Arrow takes a quote after a space for text, and lets an open one swallow every later row."""
    ends = rf"{separator}\r\n"
    if b'"' in data and (f'{separator} "'.encode() in data or b'  "' in data):
        text = arrays.from_bytes(np.array([0, len(data)], np.int32), data)
        text = pc.replace_substring_regex(text, f"(^|[{ends}]) *({_QUOTED})", r"\1\2")
        data = text[0].as_buffer().to_pybytes()
    if b'"' in data:
        cell, within_text = f"(?<![^{ends}])(?>{_QUOTED})(?![^{ends}])", f'(?<=[^{ends}])"'
        valid = re.match(f'(?:[^"]*+(?:{cell}|{within_text}))*+[^"]*+'.encode(), data)
        if valid and valid.end() < len(data):
            line = title_rows + _count_lines(data[: valid.end()])
            raise Unreadable(f"is not valid CSV in line {line}; check its quotes")
    return data


def _refuse_swallowed_lines(
    columns: list[pa.ChunkedArray],
    rows: Positions,
    lines: Positions,
    header: Header,
    separator: str,
) -> None:
    """A stray quote closes one that was left open, and so makes one cell of the lines between."""

    def is_line(text: str) -> bool:
        cells = text.split(separator)
        found = [reads(role, cells, n) for role, n in header.roles.items() if role in _TELLING]
        return len(cells) >= header.width - 1 and any(found) and all(found)

    for n, column in enumerate(columns):
        texts = table.take(column, rows)
        is_long = arrays.to_numpy(pc.count_substring(texts, separator)) >= max(header.width - 2, 1)
        for row in rows[is_long & arrays.matches(texts, _LINE_END)].tolist():
            cells = [other[row].as_py().replace(separator, "") for other in columns]
            cells[n] = column[row].as_py()
            if sum(map(is_line, re.split(_LINE_END, separator.join(cells)))) > 1:
                raise Unreadable(
                    f"has a quote in line {lines[row]} that makes one cell of several lines; "
                    "check its quotes"
                )


def _cut_at_thousands(header: Header, columns: list[pa.ChunkedArray]) -> Mask:
    """An unquoted 1,234.50 makes no cell too many in a row that omits its last one.

    It shows if the next column has no other numbers.
    """
    amount = header.roles.get("amount", len(columns))
    nowhere = np.zeros(len(columns[0]), bool)
    if amount + 1 >= len(columns) or amount + 1 in header.roles.values():
        return nowhere
    amounts, beside = columns[amount : amount + 2]
    decimals = r"\.\d+" if arrays.matches(amounts, r"\.\d").any() else r"(\.\d+)?"
    is_cut = arrays.matches(amounts, r"^[^\d.]*[1-9]\d{0,2}$")
    is_cut &= arrays.matches(beside, rf"^\d{{3}}{decimals}\)?$")
    if not is_cut.any() or (is_cut.all() and len(is_cut) > 1):
        return nowhere
    has_other_numbers = (arrays.matches(beside, r"^\PL*\d\PL*$") & ~is_cut).any()
    return nowhere if has_other_numbers else is_cut


def _columns(data: bytes, separator: str, width: int) -> tuple[list[pa.ChunkedArray], Positions]:
    """Also how many cells each row has. Rows of another width are padded and read again."""
    rows: list[int] = []
    counts: list[int] = []
    texts: list[bytes] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        rows.append(row.number - 1)
        counts.append(row.actual_columns)
        texts.append(row.text.encode())
        return "skip"

    def parse(source: bytes | bytearray, count: int) -> list[pa.ChunkedArray]:
        names = list(map(str, range(count)))
        try:
            found = pyarrow.csv.read_csv(
                pa.BufferReader(pa.py_buffer(source)),
                # Only a single thread knows the number of a row.
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=table.ROW_SIZE_LIMIT
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            limit = table.ROW_SIZE_LIMIT >> 20
            raise Unreadable(f"has a row of more than the limit of {limit} MB") from None
        return list(found.columns)

    table.check_size(_count_lines(data.rstrip()) - 1, width)
    columns = parse(data, width)
    widths = np.full(len(columns[0]) + len(rows), width)
    if not rows:
        return columns, widths
    widths[rows] = counts
    widest = max(width, *counts)
    table.check_size(len(widths) - 1, widest)
    padded = bytearray()
    for text, count in zip(texts, counts, strict=True):
        padded += text + separator.encode() * (widest - count) + b"\n"
    texts.clear()
    blank = pa.chunked_array([pa.repeat(arrays.scalar(""), len(columns[0]))])
    columns += [blank] * (widest - width)
    order = arrays.from_numpy(np.argsort(np.argsort(widths != width, kind="stable")))
    rest = parse(padded, widest)
    for n in range(widest):
        columns[n] = pa.chunked_array([*columns[n].chunks, *rest.pop(0).chunks]).take(order)
    return columns, widths


def _overlong(
    header: Header,
    names: list[str],
    columns: list[pa.ChunkedArray],
    widths: Positions,
    separator: str,
) -> Mask:
    """Extra cells are harmless only if they are empty and the file's habit, as when each line ends
    in a separator. Nor may the amount and the next cell be the halves of one number."""
    named = max((n + 1 for n, name in enumerate(names) if name.strip()), default=header.width)
    usual = int(np.bincount(widths, minlength=1).argmax())
    overlong = widths > header.width
    if usual > header.width:
        overlong &= (widths > usual) | ~table.every(columns[named:], table.are_empty, overlong)
    amount = header.roles.get("amount", len(columns))
    suspect = (widths > min(usual, header.width)) | (header.has_names and amount + 1 == named)
    if separator != "," or amount + 1 >= len(columns) or not suspect.any():
        return overlong
    is_split = suspect & arrays.matches(columns[amount], r"^\D*\d[\d.]*$")
    is_split &= arrays.matches(columns[amount + 1], r"^\d{2,3}(\.\d+)?\D{0,5}$")
    is_habit = widths == usual
    if amount + 1 < named and (is_habit & ~is_split).any():
        is_split &= ~is_habit
    return overlong | is_split
