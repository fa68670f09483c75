"""Reading a workbook row by row, so that only the cells that it has take memory.

The libraries build a sheet's whole rectangle, take `0.00 USD` for a date format, or hide whether
a formula was ever calculated.
"""

import posixpath
import re
import zipfile
import zlib
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from itertools import takewhile
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from fx_assets import currencies
from fx_assets.sheets import Unreadable, table
from fx_assets.sheets.delimited import TITLE_ROWS
from fx_assets.sheets.header import Header, Search, shown
from fx_assets.sheets.table import Cell, Sheet

UNZIPPED_LIMIT = 500 * 2**20
# A column that is given by its number may have no name, so each of the first rows is this wide.
_WIDTH = 255
# The limits are checked after so many rows, and for each new column.
_CHECKED_ROWS = 100
# The number formats for dates and times that a workbook need not spell out.
_DATE_FORMATS = {*range(14, 23), *range(27, 37), 45, 46, 47, *range(50, 59)}
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|(?<=s)[.,]0+', re.IGNORECASE)
# In a number's format: a bracket's locale or colour, padding, quotes, and the places of digits.
_BESIDE_A_SIGN = re.compile(r'\[\$|-\w+\]|\[(?!\$)[^\]]*\]|[_*].|General|[-\]"\\\s0#?,.()]')
_ESCAPE = re.compile(r"_x(00[0-9A-Fa-f]{2})_")
_DAMAGE = zipfile.BadZipFile, zlib.error, ElementTree.ParseError, EOFError, RuntimeError

Row = dict[int, Cell]


def read(path: Path, search: Search, worksheet: str | None) -> Sheet:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > UNZIPPED_LIMIT:
                raise Unreadable(f"unzips to more than the limit of {UNZIPPED_LIMIT >> 20} MB")
            book = _Book(archive)
            tops = {name: _top(book.rows(name)) for name in book.sheet_names(worksheet)}
            best = search.best(tops)
            if len(best) > 1:
                names = ", ".join(f"'{shown(name)}'" for name in best)
                raise Unreadable(
                    f"has such a table on several sheets ({names}); choose one with --sheet"
                )
            ((name, place),) = best.items()
            header = search.header(tops[name], *place)
            money = {n for role, n in header.roles.items() if role in ("amount", "minus")}
            sheet = _sheet(book.rows(name, money), header)
            return replace(sheet, signs=book.signs)
    except (*_DAMAGE, LookupError, ValueError):
        raise Unreadable("is not an XLSX workbook, or is damaged or has a password") from None


def first_cell(path: Path) -> Cell:
    """That of the first sheet. None if the file is no workbook."""
    with suppress(*_DAMAGE, LookupError, ValueError, Unreadable), zipfile.ZipFile(path) as archive:
        book = _Book(archive)
        for _, row in book.rows(book.sheet_names(None)[0]):
            return row.get(0)
    return None


def _top(rows: Iterator[tuple[int, Row]]) -> list[list[Cell]]:
    top = dict(takewhile(lambda row: row[0] <= TITLE_ROWS, rows))
    lines = [top.get(line, {}) for line in range(1, max(top, default=0) + 1)]
    return [[row.get(n) for n in range(max(_WIDTH, *row, 0) + 1)] for row in lines]


def _sheet(rows: Iterator[tuple[int, Row]], header: Header) -> Sheet:
    first_line = header.row + 1 + header.has_names
    names: Row = {}
    columns: dict[int, list[Cell]] = {n: [] for n in header.roles.values()}
    length = characters = checked = 0
    for line, row in rows:
        if line >= first_line:
            length = line - first_line + 1
            if length >= checked + _CHECKED_ROWS or not row.keys() <= columns.keys():
                table.check_size(length, len(columns.keys() | row.keys()), characters)
                columns = {n: [] for n in row} | columns
                checked = length
            for n, cell in row.items():
                cells = columns[n]
                if len(cells) != length - 1:
                    cells += [None] * (length - 1 - len(cells))
                cells.append(cell)
                if type(cell) is str:
                    characters += len(cell)
        elif line == header.row + 1:
            names = row
            columns |= {n: [] for n in row}
    table.check_size(length, len(columns), characters)
    positions = sorted(columns)
    return Sheet(
        [table.text_of(names.get(n)) for n in positions],
        [columns[n] + [None] * (length - len(columns[n])) for n in positions],
        {role: positions.index(n) for role, n in header.roles.items()},
        np.arange(length) + first_line,
        np.zeros(length, bool),
        header.row,
        positions=positions,
    )


class _Book:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
        main = self._links("")["officeDocument"]
        root, links = self._xml(main), self._links(main)
        self._namespace = root.tag.removesuffix("workbook")
        self._formula = self._namespace + "f"
        self._sheets = {
            sheet.attrib["name"]: (links[link], sheet.get("state", "visible"))
            for sheet in root.iterfind("{*}sheets/{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id")
        }
        settings = {key for part in root for key, value in part.items() if value in ("1", "true")}
        self._epoch = datetime(1904, 1, 1) if "date1904" in settings else datetime(1899, 12, 30)
        # A program that cannot calculate saves 0 for each formula, and asks for this.
        self._is_uncalculated = "fullCalcOnLoad" in settings
        styles = self._xml(links["styles"]) if "styles" in links else Element("styles")
        self._date_styles, self._sign_of_style = _date_styles(styles), _signs(styles)
        # By line, the currency that a format shows in the columns of money.
        self.signs: dict[int, str] = {}
        shared = self._elements(links["sharedStrings"], "si") if "sharedStrings" in links else ()
        self._strings = [self._text(element) for element in shared]

    def sheet_names(self, only: str | None) -> list[str]:
        """The sheet that was asked for, or every visible one."""
        if not only:
            return [name for name, (_, state) in self._sheets.items() if state == "visible"]
        names = [name for name in self._sheets if name.casefold() == only.casefold()]
        if not names:
            known = ", ".join(map(shown, self._sheets))
            raise Unreadable(f"has no sheet '{shown(only)}', only {known}")
        return names

    def rows(self, name: str, money: Container[int] = ()) -> Iterator[tuple[int, Row]]:
        """The number of each row that has something, and its cells by position."""
        line = 0
        for element in self._elements(self._sheets[name][0], "row"):
            above, line = line, int(element.get("r", line + 1))
            if line <= above:
                raise ValueError("The rows are out of order")
            row, position = {}, -1
            for cell in element:
                place = cell.get("r")
                position = _position(place.rstrip("0123456789")) if place else position + 1
                value = self._value(cell) if len(cell) else ""
                if value != "":
                    row[position] = value
                if position in money and type(value) is float:
                    sign = self._sign_of_style.get(cell.get("s", "0"))
                    if sign and value:
                        self.signs[line] = sign
            if row:
                yield line, row

    def _value(self, cell: Element) -> Cell:
        """A formula gives its saved value or, if it has none, its own text."""
        kind, first = cell.get("t", "n"), cell[0]
        if kind == "inlineStr":
            return self._text(cell[-1])
        text = first.text
        if first.tag == self._formula:
            text = cell.findtext(self._namespace + "v")
            is_missing = text is None or (not text and kind != "str")
            if is_missing or (text == "0" and self._is_uncalculated):
                return f"={first.text or '...'}"
        if not text:
            return ""
        if kind == "s":
            return self._strings[int(text)]
        if kind == "n":
            return self._moment(float(text)) if cell.get("s") in self._date_styles else float(text)
        if kind == "d":
            with suppress(ValueError):
                return datetime.fromisoformat(text)
        return text in ("1", "true") if kind == "b" else text

    def _moment(self, days: float) -> Cell:
        try:
            if days >= 1 and days.is_integer():
                return self._epoch.date() + timedelta(days)
            moment = self._epoch + timedelta(milliseconds=round(days * 86_400_000))
        except OverflowError:
            return days
        return moment.time() if 0 <= days < 1 else moment

    def _text(self, element: Element) -> str:
        """Without the reading aids of Japanese text, which are in other elements."""
        tag = self._namespace + "t"
        text = element.findtext(tag)
        if text is None:
            text = "".join(run.findtext(tag, "") for run in element.findall(self._namespace + "r"))
        return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), text) if "_x" in text else text

    def _elements(self, part: str, name: str) -> Iterator[Element]:
        tag = self._namespace + name
        with self._archive.open(self._members[part.lower()]) as file:
            for _, element in ElementTree.iterparse(file):
                if element.tag == tag:
                    yield element
                    element.clear()

    def _xml(self, part: str) -> Element:
        return ElementTree.fromstring(self._archive.read(self._members[part.lower()]))

    def _links(self, part: str) -> dict[str, str]:
        """The parts that a part refers to, by their id and by their type."""
        folder, name = posixpath.split(part)
        links = {}
        for link in self._xml(posixpath.join(folder, "_rels", f"{name}.rels")):
            path = posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")
            if path.lower() in self._members:
                links[link.attrib["Id"]] = links[posixpath.basename(link.attrib["Type"])] = path
        return links


def _date_styles(styles: Element) -> set[str]:
    """A format with a place for a digit is a number's, whatever letters stand beside it."""
    is_date = dict.fromkeys(map(str, _DATE_FORMATS), True)
    for own in styles.iterfind("{*}numFmts/{*}numFmt"):
        code = _LITERALS.sub("", own.get("formatCode", "")).lower()
        has_digits = re.search("[0#?]|general", code)
        is_date[own.attrib["numFmtId"]] = bool(re.search("[dmyhs]", code)) and not has_digits
    used = styles.iterfind("{*}cellXfs/{*}xf")
    return {str(n) for n, style in enumerate(used) if is_date.get(style.get("numFmtId", ""))}


def _signs(styles: Element) -> dict[str, str]:
    """The currency sign or code of each style that shows one."""
    sign_of_format = {}
    for own in styles.iterfind("{*}numFmts/{*}numFmt"):
        positive = own.get("formatCode", "").partition(";")[0]
        rest = _BESIDE_A_SIGN.sub("", positive).replace("\uffe5", "¥")
        if rest in currencies.SIGNS or currencies.is_known(rest):
            sign_of_format[own.get("numFmtId")] = rest
    formats = [style.get("numFmtId") for style in styles.iterfind("{*}cellXfs/{*}xf")]
    return {str(n): sign_of_format[key] for n, key in enumerate(formats) if key in sign_of_format}


@cache
def _position(letters: str) -> int:
    if not re.fullmatch("[A-Z]{1,3}", letters):
        raise ValueError(letters)
    return int(sum((ord(letter) - 64) * 26**n for n, letter in enumerate(reversed(letters))) - 1)
