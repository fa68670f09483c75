"""A book from what a user has: a spreadsheet, a data frame or a mapping."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fx_assets.books import currencies
from fx_assets.errors import UsageError, plain
from fx_assets.portfolio.measures import Book
from fx_assets.sheets import ledger
from fx_assets.sheets.layout import Layout


def read(
    exposures: Any, layout: Layout | None = None, say: Callable[[str], None] = lambda _: None
) -> Book:
    """The net units of each currency, in the order of their codes.

    `say` is told which rows of a file were not counted, and why.
    """
    if isinstance(exposures, str | PathLike):
        return _net(_lines(Path(exposures).expanduser(), layout or Layout(), say))
    if isinstance(exposures, Mapping):
        return _net(exposures.items())
    import narwhals

    frame = narwhals.from_native(exposures, eager_only=True, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame) or {"currency", "amount"} - set(frame.columns):
        raise UsageError(
            "The exposures must be a file, a mapping from currency to amount, "
            "or a frame with the columns currency and amount."
        )
    return _net(zip(frame["currency"].to_list(), frame["amount"].to_list(), strict=True))


def _lines(path: Path, layout: Layout, say: Callable[[str], None]) -> Iterator[tuple[str, str]]:
    """A bad line is an error, because a book without it would be another book."""
    book = ledger.read(path, layout, with_days=False)
    for row in np.flatnonzero(book.problems.where())[:1]:
        raise UsageError(f"Line {book.sheet.lines[row]} of {path}: {book.problems[row]}")
    for notice in book.notices("Not counted"):
        say(notice)
    for row, amount in enumerate(book.amounts.to_pylist()):
        code = book.currencies[row]
        if code:
            yield code, amount


def _net(lines: Iterable[tuple[Any, Any]]) -> Book:
    amounts: dict[str, list[float]] = {}
    for currency, amount in lines:
        try:
            code, units = currencies.parse(str(currency)), float(amount)
        except (TypeError, ValueError) as error:
            problem = f"'{plain(currency)}' and '{plain(amount)}' are not a currency and an amount."
            raise UsageError(problem) from error
        if not abs(units) < currencies.AMOUNT_LIMIT:
            raise UsageError(f"The amount of {code}, {plain(amount)}, is missing or too large.")
        amounts.setdefault(currencies.major(code), []).append(units / currencies.per_major(code))
    if not amounts:
        raise UsageError("The book has no positions.")
    return {code: math.fsum(amounts[code]) for code in sorted(amounts)}
