"""The quotes of one of the ECB's files, whatever its layout, and how their cells are read."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fx_assets import calendar
from fx_assets.errors import plain
from fx_assets.sheets import Unreadable, dates, numbers
from fx_assets.sheets.numbers import Mark

GAPS = ["", "N/A", "n/a", "N/a", "#N/A", "NA", "-"]
# So many fixings in a row do not come about by reading dates in the wrong order.
TELLING_RUN = 5


@dataclass(frozen=True)
class Table:
    """Entry n of each sequence belongs to one row of the file."""

    days: Sequence[date]
    currencies: Sequence[Sequence[str]]
    cells: Sequence[Sequence[str]]
    mark: Mark

    def between(self, first: date, last: date) -> pd.DataFrame:
        """A row for each quote on those days. A cell that is no number stays as it was written."""
        chosen = [n for n, day in enumerate(self.days) if first <= day <= last]
        days = np.array([self.days[n] for n in chosen], dtype="datetime64[ns]")
        positions, distinct = pd.factorize(_joined(self.cells[n] for n in chosen))
        cells = np.fromiter(map(str.strip, distinct), object)
        read = np.fromiter((numbers.digits(cell, self.mark) or cell for cell in cells), object)
        quoted = ~pd.Index(cells).isin(GAPS)[positions]
        return pd.DataFrame(
            {
                "as_of": days.repeat([len(self.cells[n]) for n in chosen])[quoted],
                "base": "EUR",
                "currency": _joined(self.currencies[n] for n in chosen)[quoted],
                "quote": read[positions[quoted]],
            }
        )


def _joined(rows: Iterable[Sequence[str]]) -> NDArray[np.object_]:
    return np.fromiter(chain.from_iterable(rows), object)


def from_quotes(quotes: Iterable[tuple[date, str, str]]) -> Table:
    """For the layouts that have an entry for each day and currency."""
    codes, cells, dollars = defaultdict(list), defaultdict(list), []
    for day, code, cell in quotes:
        if cell.strip() not in GAPS:
            codes[day].append(code)
            cells[day].append(cell)
            if code == "USD":
                dollars.append(cell)
    if not cells:
        raise Unreadable("has no rates")
    if not dollars:
        raise Unreadable("has no rates for USD, which every fixing needs")
    return Table(list(cells), list(codes.values()), list(cells.values()), decimal_mark(dollars))


def decimal_mark(dollars: Iterable[str]) -> Mark:
    # A euro has never cost a thousand dollars, so a comma in that rate can only be decimal.
    commas = sum(("," in cell) - ("." in cell) for cell in dollars)
    return Mark.comma if commas > 0 else Mark.point


def read_days(cells: Mapping[int, str]) -> list[date]:
    """The day of each cell. The keys are their lines."""
    ways = dates.readings(cells.values())
    for line, cell in cells.items():
        if not any(way[cell] for way in ways):
            raise Unreadable(f"has '{plain(cell)}' in line {line}, which is not a date")
    if len(ways) > 1:
        ways = [way for way in ways if _is_run_of_fixings(way)] or ways
    if len(ways) > 1:
        cell, question = dates.doubt(ways)
        line = next(line for line in cells if cells[line] == cell)
        raise Unreadable(
            f"does not show whether '{plain(cell)}' in line {line} has {question}; "
            "write its dates as YYYY-MM-DD"
        )
    return [day for cell in cells.values() if (day := ways[0][cell])]


def _is_run_of_fixings(reading: dates.Reading) -> bool:
    days = sorted({day for day in reading.values() if day})
    return (
        all(reading.values())
        and len(days) >= TELLING_RUN
        and days == calendar.open_days(days[0], days[-1])
    )
