"""The ECB's wide CSV, zipped or not, as published or as a spreadsheet saves it again."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd

from fx_assets.errors import plain

# The whole history is 2 MB unzipped.
CSV_LIMIT = 32 * 2**20
GAPS = ["", "N/A", "n/a", "N/a", "#N/A", "NA", "-"]
NAMED_MONTHS = ("%d %B %Y", "%d %b %Y", "%d %b %y", "%B %d %Y", "%b %d %Y", "%Y %b %d")
SPREADSHEET_EPOCH = date(1899, 12, 30)

# A line with a cell "Date", and a three-letter cell after a separator.
_HEADER = re.compile(
    r'^(?=(?:[^\n]*[,;\t|])?[ "]*date[ "]*(?:[,;\t|]|$))[^\n]*?([,;\t|])[ "]*[a-z]{3}\b',
    re.IGNORECASE | re.MULTILINE,
)
_NO_DAY = re.compile(r"date|total|sum|average|mean", re.IGNORECASE)
_TIME = re.compile(r"[ T]\d\d?:\d\d.*$")


class Unreadable(Exception):
    """The text completes the sentence 'The file ...'."""


@dataclass(frozen=True)
class Table:
    days: Sequence[date]
    currencies: Sequence[str]
    rows: Sequence[Sequence[str]]
    decimal_comma: bool

    def between(self, first: date, last: date) -> pd.DataFrame:
        """A row for each quote on those days. A cell that is no number stays as it was written."""
        chosen = [n for n, day in enumerate(self.days) if first <= day <= last]
        days = np.array([self.days[n] for n in chosen], dtype="datetime64[ns]")
        quotes = pd.DataFrame(
            {
                "as_of": days.repeat(len(self.currencies)),
                "base": "EUR",
                "currency": np.tile(np.array(self.currencies, dtype=object), len(days)),
                "quote": np.array([cell.strip() for n in chosen for cell in self.rows[n]], object),
            }
        )
        quotes = quotes[~quotes["quote"].isin(GAPS)]
        return quotes.assign(quote=[self._number(cell) for cell in quotes["quote"]]).astype(
            {"quote": object}
        )

    def _number(self, cell: str) -> str:
        if not self.decimal_comma and cell.replace(".", "", 1).isdigit():
            return cell
        point, group = (",", ".") if self.decimal_comma else (".", ",")
        groups = f"[{group}' \u00a0\u202f\u2019]"
        if re.fullmatch(rf"[1-9]\d{{0,2}}({groups}\d{{3}})+([{point}]\d*)?", cell):
            cell = re.sub(groups, "", cell)
        return cell.replace(point, ".")


def read(content: bytes) -> Table:
    data = _unzip(content) if content.startswith(b"PK") else content
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="replace").read()
    header = _HEADER.search(text)
    if not header:
        raise Unreadable("has no header row like 'Date,USD,JPY'; save it as CSV in UTF-8")
    try:
        lines = io.StringIO(text[header.start() :])
        names, *body = csv.reader(lines, delimiter=header[1], skipinitialspace=True)
    except csv.Error as error:
        raise Unreadable(f"is not valid CSV: {error}") from None
    names = [name.strip().upper() for name in names]
    if "DATE" not in names:
        raise Unreadable("mixes separators in its header row")
    dates, end = names.index("DATE"), max(n for n, name in enumerate(names) if name) + 1
    rows = {
        line: row
        for line, row in enumerate(body, text.count("\n", 0, header.start()) + 2)
        if _is_data(row, dates)
    }
    if not rows:
        raise Unreadable("has a header but no rates")
    for line, row in rows.items():
        if len(row) < end or any(cell.strip() for cell in row[end:]):
            raise Unreadable(
                f"has {len(row)} cells in line {line}, for {end} columns; "
                "it may be cut off, or use its separator inside numbers"
            )
    # A column of remarks is left out. One of numbers under a bad code stays, for the gate to hold.
    columns = [
        n
        for n, name in enumerate(names[:end])
        if n != dates
        and (len(name) == 3 or (name and any(_is_number(r[n]) for r in rows.values())))
    ]
    currencies, cells = (
        [names[n] for n in columns],
        [[r[n] for n in columns] for r in rows.values()],
    )
    days = _days({line: row[dates] for line, row in rows.items()})
    return Table(days, currencies, cells, _has_decimal_comma(currencies, cells))


def _unzip(content: bytes) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = [
                member
                for member in archive.infolist()
                if member.filename.lower().endswith(".csv") and "__MACOSX" not in member.filename
            ]
            if len(members) != 1:
                raise Unreadable(
                    f"is a zip with {len(members)} CSV files, not one; save a workbook as CSV"
                )
            if members[0].file_size > CSV_LIMIT:
                raise Unreadable(f"unzips to more than the limit of {CSV_LIMIT >> 20} MB")
            return archive.read(members[0])
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise Unreadable("is a zip that is damaged, cut off or locked") from None


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"\s*-?\d[\d.,\s]*", cell))


def _is_data(row: Sequence[str], dates: int) -> bool:
    """Not an empty row, a repeated header, a total, or a note."""
    day = row[dates].strip() if dates < len(row) else ""
    return day[:1].isdigit() or (not _NO_DAY.match(day) and any(map(_is_number, row)))


def _has_decimal_comma(currencies: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    # A euro has never cost a thousand dollars, so a comma in that column can only be decimal.
    if "USD" not in currencies:
        raise Unreadable("has no USD column")
    column = currencies.index("USD")
    return sum(("," in row[column]) - ("." in row[column]) for row in rows) > 0


def _days(cells: dict[int, str]) -> list[date]:
    readings = {line: _readings(cell) for line, cell in cells.items()}
    for line, both in readings.items():
        if not any(both):
            raise Unreadable(f"has '{plain(cells[line])}' in line {line}, which is not a date")
    orders = {order for order in zip(*readings.values(), strict=True) if all(order)}
    if len(orders) != 1:
        line = next(line for line, (one, other) in readings.items() if one != other)
        raise Unreadable(
            f"does not show whether '{plain(cells[line])}' in line {line} has the day or the "
            "month first; write its dates as YYYY-MM-DD"
        )
    return list(orders.pop())


def _readings(cell: str) -> tuple[date | None, date | None]:
    """The date if days come before months, and the date if months come first."""
    text = _TIME.sub("", cell.strip())
    with suppress(ValueError):
        return (date.fromisoformat(text),) * 2
    if re.fullmatch(r"[3-9]\d{4}", text):
        return (SPREADSHEET_EPOCH + timedelta(days=int(text)),) * 2
    words = " ".join(re.findall(r"\d+|[^\W\d]{3,}", text))
    if day := _parse(words, "%Y %m %d", *NAMED_MONTHS):
        return day, day
    return _parse(words, "%d %m %Y", "%d %m %y"), _parse(words, "%m %d %Y", "%m %d %y")


def _parse(words: str, *formats: str) -> date | None:
    named = not words.replace(" ", "").isdigit()
    for spelling in formats:
        # Skipping what cannot match also keeps strptime's small cache of formats warm.
        if named == ("%b" in spelling.lower()):
            with suppress(ValueError):
                return datetime.strptime(words, spelling).date()
    return None
