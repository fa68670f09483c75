"""Writing XLSX workbooks, in which text is always text and never a formula."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from fx_assets.errors import FxError
from fx_assets.sheets.dates import SPREADSHEET_EPOCH
from fx_assets.sheets.table import Cell

# Excel's own limits.
ROWS, CHARACTERS, DIGITS = 1_048_576, 32_767, 15
# Excel takes 1900 for a leap year, so it counts earlier days wrongly.
_FIRST_YEAR = 1901
# A wider table, in characters, would be too small to read on one printed page.
_FITS_A_PAGE = 240
# Two spaces after a number keep it apart from text in the next column.
_MARGIN = "_)_)"
_RIGHT = {"align": "right", "indent": 1}
_STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 14},
    "header": {"bold": True, "bg_color": "#DDE5F0", "bottom": 1, "text_wrap": True},
    "label": {"bold": True, "valign": "top"},
    "prose": {"text_wrap": True, "valign": "top", "align": "left"},
    "day": {"num_format": "yyyy-mm-dd", "align": "left"},
    "moment": {"num_format": "yyyy-mm-dd hh:mm:ss", "align": "left"},
}


class Page:
    """A worksheet that is written from top to bottom."""

    def __init__(self, book: Any, name: str) -> None:
        self._book, self._sheet, self._row = book, book.add_worksheet(name), 0
        self._styles = {name: book.add_format(style) for name, style in _STYLES.items()}
        self._sheet.set_landscape()
        self._sheet.set_footer("&L&A&RPage &P of &N")

    def title(self, text: str, *explanations: str) -> None:
        self._add([text], [self._styles["title"]])
        for explanation in explanations:
            self._add([explanation], [None])
        self._row += 1

    def facts(self, facts: Mapping[str, str], width: int = 100) -> None:
        """Labels, each with a paragraph beside it."""
        self._sheet.set_column(0, 0, max(map(len, facts)) + 3)
        self._sheet.set_column(1, 1, width)
        self._sheet.fit_to_pages(1, 0)
        for label, text in facts.items():
            self._sheet.set_row(self._row, 15 * math.ceil(len(text) / width) + 4)
            self._add([label, text], [self._styles["label"], self._styles["prose"]])

    def table(
        self,
        header: Sequence[str],
        columns: Sequence[Sequence[Cell]],
        number_formats: Mapping[int, str] | None = None,
        on_share: Callable[[float], None] = lambda _: None,
    ) -> None:
        """The page's last part. `number_formats` are Excel's, by column.

        `on_share` is told, row by row, what share of the rows is written.
        """
        top, length = self._row, len(columns[0])
        if top + 1 + length > ROWS:
            raise FxError(f"A worksheet holds {ROWS:,} rows, too few: write CSV or Parquet.")
        formats = number_formats or {}
        looks = [_RIGHT if n in formats or _has_numbers(c) else {} for n, c in enumerate(columns)]
        styles = [
            self._book.add_format({"num_format": formats.get(n, "General") + _MARGIN})
            if look
            else None
            for n, look in enumerate(looks)
        ]
        widths = [_width(name, cells) for name, cells in zip(header, columns, strict=True)]
        for n, width in enumerate(widths):
            self._sheet.set_column(n, n, width)
        self._sheet.freeze_panes(top + 1, 1 if top else 0)
        self._sheet.repeat_rows(top)
        self._sheet.repeat_columns(0)
        if sum(widths) < _FITS_A_PAGE:
            self._sheet.fit_to_pages(1, 0)
        self._sheet.set_row(top, 15 * max(name.count("\n") + 1 for name in header) + 2)
        self._add(header, [self._book.add_format(_STYLES["header"] | look) for look in looks])
        for done, row in enumerate(zip(*columns, strict=True)):
            on_share(done / length)
            self._add(row, styles)

    def _add(self, cells: Iterable[Cell], styles: Sequence[Any]) -> None:
        sheet, row = self._sheet, self._row
        for column, cell in enumerate(cells):
            kind = type(cell)
            if cell is None or cell == "":
                continue
            if kind is str:
                self._text(column, cell, styles[column])
            elif (kind is float and math.isfinite(cell)) or (
                kind in (int, Decimal) and _fits(cell)
            ):
                sheet.write_number(row, column, float(cell), styles[column])
            elif kind is date and cell.year >= _FIRST_YEAR:
                serial = (cell - SPREADSHEET_EPOCH).days
                sheet.write_number(row, column, serial, self._styles["day"])
            elif isinstance(cell, datetime) and not cell.tzinfo and cell.year >= _FIRST_YEAR:
                sheet.write_datetime(row, column, cell, self._styles["moment"])
            elif kind is bool:
                sheet.write_boolean(row, column, cell)
            else:
                self._text(column, str(cell), None)
        self._row += 1

    def _text(self, column: int, text: str, style: Any) -> None:
        if len(text) > CHARACTERS:
            raise FxError(f"A worksheet's cell holds {CHARACTERS:,} characters: write CSV instead.")
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would put such a text into the file as markup, unless it comes in pieces.
            self._sheet.write_rich_string(self._row, column, text[0], text[1], text[2:])
        else:
            self._sheet.write_string(self._row, column, text, style)


class Workbook:
    def __init__(self, book: Any) -> None:
        self._book = book

    def page(self, name: str) -> Page:
        return Page(self._book, name)


@contextmanager
def writing(draft: Path, in_memory: bool = False) -> Iterator[Workbook]:
    """Scratch files go beside the draft, whose folder is a temporary one."""
    options = {"constant_memory": not in_memory, "tmpdir": draft.parent}
    try:
        with xlsxwriter.Workbook(draft, options) as book:
            yield Workbook(book)
    except FileCreateError as error:
        raise error.args[0] from None


def _fits(number: int | Decimal) -> bool:
    """A number with more digits than a spreadsheet keeps is written as text."""
    text = str(number)
    return len(text) <= DIGITS or len(text.replace(".", "").strip("-0")) <= DIGITS


def _has_numbers(cells: Sequence[Cell]) -> bool:
    return any(type(cell) in (int, float, Decimal) for cell in cells[:300])


def _width(name: str, cells: Sequence[Cell]) -> int:
    """Wide enough for a sample of the cells."""
    sample = cells[:: len(cells) // 1000 + 1]
    longest = max(
        (len(str(cell)[: 13 if type(cell) is float else 80]) for cell in sample), default=0
    )
    return max(*map(len, name.split("\n")), longest, 7) + 3
