"""Finding the table in a CSV file: its separator, and its header below any title rows."""

import csv
import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from fx_assets.sheets import Unreadable

SEPARATORS = ",;\t|"
# How far down a header is looked for.
TITLE_ROWS = 100


@dataclass(frozen=True)
class Delimited:
    separator: str
    header_line: int
    header: list[str]
    # The rows below the header, by the line on which each starts.
    rows: dict[int, list[str]]


def first_rows(text: str) -> Iterator[tuple[str, int, list[str]]]:
    """Each row that could be the header, with its separator and the line on which it ends."""
    for separator in SEPARATORS:
        lines = io.StringIO(text[: 2**20], newline="")
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            for row in islice(reader, TITLE_ROWS):
                yield separator, reader.line_num, row


def find(text: str, is_header: Callable[[list[str]], bool]) -> Delimited | None:
    for separator, line, row in first_rows(text):
        if is_header(row):
            return Delimited(separator, line, row, _rows_below(text, separator, line))
    return None


def _rows_below(text: str, separator: str, header_line: int) -> dict[int, list[str]]:
    lines = islice(io.StringIO(text, newline=""), header_line, None)
    # Strict, because a quote that is never closed would swallow every later row.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    rows, line = {}, header_line + 1
    try:
        for row in reader:
            rows[line], line = row, header_line + reader.line_num + 1
    except csv.Error as error:
        raise Unreadable(f"is not valid CSV in line {line}; check its quotes ({error})") from None
    return rows
