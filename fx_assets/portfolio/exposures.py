"""A book from what a user has: a spreadsheet, a data frame or a mapping."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, datetime
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fx_assets.books import currencies
from fx_assets.errors import UsageError, plain
from fx_assets.portfolio.book import Book, Net
from fx_assets.sheets import ledger
from fx_assets.sheets.header import USUAL_NAMES, name_of, shown
from fx_assets.sheets.layout import Layout

# A currency, a due day and an amount, as the user gave them.
Line = tuple[Any, Any, Any]


def read(
    exposures: Any, layout: Layout | None = None, say: Callable[[str], None] = lambda _: None
) -> Book:
    """The net units of each currency and due day, in the order of their codes.

    `say` is told which rows of a file were not counted, and why.
    """
    if isinstance(exposures, str | PathLike):
        return _net(_lines(Path(exposures).expanduser(), layout or Layout(), say))
    if isinstance(exposures, Mapping):
        return _net((currency, None, amount) for currency, amount in exposures.items())
    import narwhals

    frame = narwhals.from_native(exposures, eager_only=True, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame) or {"currency", "amount"} - set(frame.columns):
        raise UsageError(
            "The exposures must be a file, a mapping from currency to amount, "
            "or a frame with the columns currency and amount."
        )
    dues = frame["due"].to_list() if "due" in frame.columns else [None] * len(frame)
    return _net(zip(frame["currency"].to_list(), dues, frame["amount"].to_list(), strict=True))


def _lines(path: Path, layout: Layout, say: Callable[[str], None]) -> Iterator[Line]:
    """A bad line is an error, because a book without it would be another book."""
    book = ledger.read(path, layout, "due")
    for row in np.flatnonzero(book.problems.where())[:1]:
        raise UsageError(f"Line {book.sheet.lines[row]} of {path}: {book.problems[row]}")
    for notice in book.notices("Not counted"):
        say(notice)
    dated = [name for name in book.sheet.header if name_of(name) in USUAL_NAMES["day"]]
    if dated and "due" not in book.sheet.roles:
        say(
            f"The column '{shown(dated[0])}' is not used, as it may be an invoice's date. "
            "If the lines fall due on those days, name it with --due."
        )
    keys = book.currencies.paired(book.days)
    for key, amount in zip(keys.codes.tolist(), book.amounts.to_pylist(), strict=True):
        code, due = keys.values[key]
        if code:
            yield code, due, amount


def _net(lines: Iterable[Line]) -> Book:
    amounts: dict[tuple[str, date | None], list[float]] = defaultdict(list)
    unit_of, day_of = cache(_unit), cache(_due_day)
    for currency, due, amount in lines:
        try:
            (code, per_major), units = unit_of(currency), float(amount)
        except (TypeError, ValueError) as error:
            problem = f"'{plain(currency)}' and '{plain(amount)}' are not a currency and an amount."
            raise UsageError(problem) from error
        if not abs(units) < currencies.AMOUNT_LIMIT:
            raise UsageError(f"The amount of {code}, {plain(amount)}, is missing or too large.")
        try:
            amounts[code, day_of(due)].append(units / per_major)
        except (TypeError, ValueError):
            raise UsageError(f"The due day '{plain(due)}' is not a date, or YYYY-MM-DD.") from None
    if not amounts:
        raise UsageError("The book has no positions.")
    ordered = sorted(amounts, key=lambda key: (key[0], key[1] or date.max))
    return {key: Net(math.fsum(amounts[key]), len(amounts[key])) for key in ordered}


def _unit(currency: object) -> tuple[str, int]:
    code = currencies.parse(str(currency))
    return currencies.major(code), currencies.per_major(code)


def _due_day(due: Any) -> date | None:
    if pd.isna(due) or due == "":
        return None
    if isinstance(due, datetime):
        return due.date()
    return due if isinstance(due, date) else date.fromisoformat(due)
