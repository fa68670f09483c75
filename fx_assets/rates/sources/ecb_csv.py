"""The ECB's CSV files, as published or as a spreadsheet saves them again.

The wide layout has a column for each currency. The data portal's SDMX layout has a row for each
rate, and may hold other series beside the fixings.
"""

import re
from collections.abc import Mapping, Sequence

from fx_assets.currencies import is_known
from fx_assets.errors import plain
from fx_assets.rates.sources.ecb_table import Table, decimal_mark, from_quotes, read_days
from fx_assets.sheets import Unreadable, delimited

Rows = Mapping[int, Sequence[str]]

# The parts of a series key such as EXR.D.USD.EUR.SP00.A, and their values for a fixing.
DIMENSIONS = ("FREQ", "CURRENCY", "CURRENCY_DENOM", "EXR_TYPE", "EXR_SUFFIX")
FIXING = {"FREQ": "D", "CURRENCY_DENOM": "EUR", "EXR_TYPE": "SP00", "EXR_SUFFIX": "A"}
NO_FIXINGS = "has only other series than the daily rates per euro, such as EXR.D.USD.EUR.SP00.A"

_SERIES_KEY = re.compile(r"\bEXR" + r"\.(\w+)" * len(DIMENSIONS))
_NO_DAY = re.compile(r"date|time.period|total|sum|average|mean", re.IGNORECASE)
_CALCULATIONS = {"AVG", "CHG", "DAY", "DEV", "INV", "MAX", "MID", "MIN", "PCT", "ROW", "STD", "SUM"}


def read(text: str) -> Table:
    found = delimited.find(text, lambda row: _is_sdmx(_names(row)) or _is_wide(_names(row)))
    if not found:
        raise Unreadable(_why_no_header(text))
    names = _names(found.header)
    if _is_sdmx(names):
        return _read_sdmx(names, _data(found, names.index("TIME_PERIOD")))
    return _read_wide(found.header, _data(found, names.index("DATE")))


def _names(header: Sequence[str]) -> list[str]:
    return [_code(name).replace(" ", "_") for name in header]


def _code(cell: str) -> str:
    """The portal can add a label to each code, as in 'D: Daily'."""
    return cell.partition(":")[0].strip().upper()


def _is_sdmx(names: Sequence[str]) -> bool:
    return "TIME_PERIOD" in names and "OBS_VALUE" in names


def _is_wide(names: Sequence[str]) -> bool:
    return "DATE" in names and any(is_known(name) or "(EXR." in name for name in names)


def _why_no_header(text: str) -> str:
    for _, _, row in delimited.first_rows(text):
        names = set(_names(row))
        if len(names) > 2 and names & {"CURRENCY", "QUOTE", "OBS_VALUE"}:
            return (
                "has a row for each rate, but not the columns TIME_PERIOD and OBS_VALUE of the "
                "ECB's SDMX layout; use that, or a column for each currency as in 'Date,USD,JPY'"
            )
        if len(row) > 1 and _code(row[0]) == "USD" and not is_known(_code(row[1])):
            return "has its currencies in rows; it needs a column for each, as in 'Date,USD,JPY'"
        if len(row) > 1 and "USD" in names:
            return "has no column named Date, or mixes separators in its header row"
        if len(row) > 1 and "DATE" in names:
            return "has no column named by a currency code, as in 'Date,USD,JPY'"
    return "has no header row like 'Date,USD,JPY'" if text.strip() else "is empty"


def _data(found: delimited.Delimited, dates: int) -> Rows:
    rows = {line: row for line, row in found.rows.items() if _is_data(row, dates)}
    if not rows:
        raise Unreadable("has a header but no rates")
    end = max(n for n, name in enumerate(found.header) if name.strip()) + 1
    for line, row in rows.items():
        if len(row) < end or any(cell.strip() for cell in row[end:]):
            raise Unreadable(
                f"has {len(row)} cells in line {line}, for {end} columns; "
                "it may be cut off, or use its separator inside numbers"
            )
    return rows


def _is_data(row: Sequence[str], dates: int) -> bool:
    """Not an empty row, a repeated header, a total, or a note."""
    day = row[dates].strip() if dates < len(row) else ""
    if day[:1].isdigit() or (row and _SERIES_KEY.match(row[0])):
        return True
    label = day or next(filter(None, map(str.strip, row)), "")
    return not _NO_DAY.match(label) and any(map(_is_number, row))


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"\s*-?\d[\d.,\s]*", cell))


def _read_wide(header: Sequence[str], rows: Rows) -> Table:
    codes = {n: code for n, name in enumerate(header) if (code := _currency(name, n, rows))}
    currencies = list(codes.values())
    if not codes:
        raise Unreadable(NO_FIXINGS)
    _refuse_misspelt(header, currencies, rows)
    if "USD" not in currencies:
        raise Unreadable("has no USD column")
    cells = [[row[n] for n in codes] for row in rows.values()]
    dates, dollars = _names(header).index("DATE"), currencies.index("USD")
    days = read_days({line: row[dates] for line, row in rows.items()})
    return Table(days, [currencies] * len(days), cells, decimal_mark(row[dollars] for row in cells))


def _currency(name: str, column: int, rows: Rows) -> str | None:
    """The currency whose fixings a column holds. None for a helper column, such as Row or Day."""
    name = name.strip()
    if series := _series(name):
        return series["CURRENCY"] if _is_fixing(series) else None
    if is_known(name.upper()):
        return name.upper()
    # The ECB may start to quote a currency that is newer than our list of codes.
    is_code = re.fullmatch("[A-Z]{3}", name) and name not in _CALCULATIONS
    return name if is_code and _has_fractions(column, rows) else None


def _has_fractions(column: int, rows: Rows) -> bool:
    return any(re.fullmatch(r"\s*\d+[.,]0*[1-9]\d*\s*", row[column]) for row in rows.values())


def _refuse_misspelt(header: Sequence[str], currencies: Sequence[str], rows: Rows) -> None:
    """Leaving out a column such as 'JPY (yen)' would lose a currency without a word."""
    for column, name in enumerate(header):
        codes = {word[:3] for word in re.findall(r"\b[A-Z]{3,4}\b", name) if is_known(word[:3])}
        lost = codes - {"EUR", *currencies}
        if lost and not _series(name) and _has_fractions(column, rows):
            raise Unreadable(
                f"has a column '{plain(name)}'; if it holds rates per euro, name it {min(lost)}"
            )


def _read_sdmx(names: Sequence[str], rows: Rows) -> Table:
    dates, values = names.index("TIME_PERIOD"), names.index("OBS_VALUE")
    describing = {n: name for n, name in enumerate(names) if name in DIMENSIONS or "KEY" in name}
    known: dict[tuple[str, ...], str | None] = {}
    codes = {}
    for line, row in rows.items():
        cells = tuple(row[n] for n in describing)
        if cells not in known:
            known[cells] = _sdmx_currency(dict(zip(describing.values(), cells, strict=True)), line)
        # The portal lists some closed days too, with NaN for a rate.
        if (code := known[cells]) and row[values].strip().upper() != "NAN":
            codes[line] = code
    if not codes:
        raise Unreadable(NO_FIXINGS)
    days = read_days({line: rows[line][dates] for line in codes})
    return from_quotes(zip(days, codes.values(), (rows[n][values] for n in codes), strict=True))


def _sdmx_currency(cells: Mapping[str, str], line: int) -> str | None:
    """The currency of a row that is a fixing. Its key and its columns must agree."""
    keyed = _series(" ".join(cells.values()))
    stated = {name: _code(cell) for name, cell in cells.items() if name in DIMENSIONS}
    if in_words := not re.fullmatch(r"\w{0,3}", stated.get("CURRENCY", "")):
        stated = {}
    if in_words and not keyed:
        raise Unreadable(
            f"names its currencies in words ('{plain(cells['CURRENCY'])}' in line {line}); "
            "download it again from the ECB's data portal, with codes"
        )
    series = keyed | stated
    if differing := [name for name in keyed if keyed[name] != series[name]]:
        raise Unreadable(
            f"has '{plain(cells[differing[0]])}' under {differing[0]} in line {line}, "
            f"where its series key has {plain(keyed[differing[0]])}"
        )
    if absent := [name for name in DIMENSIONS[:3] if name not in series]:
        raise Unreadable(
            f"has no {absent[0]} or series key in line {line}, "
            "so it does not show which rows are daily rates per euro"
        )
    return series["CURRENCY"] if _is_fixing(series) else None


def _series(text: str) -> dict[str, str]:
    key = _SERIES_KEY.search(text.upper())
    return dict(zip(DIMENSIONS, key.groups(), strict=True)) if key else {}


def _is_fixing(series: Mapping[str, str]) -> bool:
    return all(series.get(name, value) == value for name, value in FIXING.items())
