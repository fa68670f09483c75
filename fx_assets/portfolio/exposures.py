"""A book from what a user has: a spreadsheet, a data frame or a mapping."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fx_assets import currencies
from fx_assets.errors import UsageError, plain
from fx_assets.portfolio.book import Book, Net
from fx_assets.settings import load_settings
from fx_assets.sheets import columns, ledger, questions
from fx_assets.sheets.header import USUAL_NAMES, name_of, shown
from fx_assets.sheets.layout import Layout, from_options
from fx_assets.sheets.ledger import Ledger
from fx_assets.sheets.reading import Source, refusals
from fx_assets.warehouse.published import reading
from fx_assets.warehouse.sql import value

# A currency, a due day and an amount, as the user gave them.
Line = tuple[Any, Any, Any]


def read(
    exposures: Any,
    layout: Layout | None = None,
    say: Callable[[str], None] = lambda _: None,
    home: Path | None = None,
    say_columns: Callable[[str], None] = lambda _: None,
) -> Book:
    """The net units of each currency and due day, in the order of their codes.

    `say` is told which rows were not counted and why, and `say_columns` which columns were used.
    `home` has the newest fixing, and defaults to FX_HOME.
    """
    layout = layout or Layout()
    has_options = any(layout.columns.values()) or replace(layout, columns={}) != Layout()
    if isinstance(exposures, Mapping):
        if has_options:
            raise UsageError("The options for reading are for a file or a frame, not a mapping.")
        return _net((currency, None, amount) for currency, amount in exposures.items())
    if isinstance(exposures, str | PathLike):
        exposures = Path(exposures).expanduser()
    else:
        frame = _frame(exposures)
        if not has_options and set(frame.columns) - {"due"} == {"currency", "amount"}:
            dues = frame["due"].to_list() if "due" in frame.columns else [None] * len(frame)
            codes, amounts = frame["currency"].to_list(), frame["amount"].to_list()
            return _net(zip(codes, dues, amounts, strict=True))
    book = ledger.read(exposures, layout, "due")
    notices = [*book.notices("Not counted"), *_about_days(exposures, book, layout, home)]
    _refuse_bad_lines(exposures, book)
    say_columns(columns.used(book.sheet))
    for notice in notices:
        say(notice)
    return _net(_lines(book))


def layout_of(options: Mapping[str, object]) -> Layout:
    """From keywords that are named as the options of `fx-assets risk`."""
    return from_options(options, ["amount", "currency", "due", "side", "minus"], "negative")


def _frame(exposures: Any) -> Any:
    import narwhals

    frame = narwhals.from_native(exposures, eager_only=True, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame):
        raise UsageError(
            "The exposures must be a file, a mapping from currency to amount, "
            "or a frame with the columns currency and amount."
        )
    return frame


def _about_days(source: Source, book: Ledger, layout: Layout, home: Path | None) -> Iterator[str]:
    """Without due days, other days are refused if they lie ahead, and otherwise pointed out."""
    sheet = book.sheet
    if "due" in sheet.roles or layout.denies("due") or not columns.of_days(sheet):
        return
    with reading(home or load_settings().home) as con:
        newest = value(con, "SELECT max(as_of) FROM fx_rates")
    if newest:
        with refusals(source):
            questions.about_due(sheet, layout, book.currencies.where(), newest)
    dated = [name for name in sheet.header if name_of(name) in USUAL_NAMES["day"]]
    if dated:
        yield (
            f"The column '{shown(dated[0])}' is not used, as it may be an invoice's date. "
            "If the lines fall due on those days, name it with --due."
        )


def _refuse_bad_lines(source: Source, book: Ledger) -> None:
    """A book without one of its lines would be another book."""
    for row in np.flatnonzero(book.problems.where())[:1]:
        place = source if isinstance(source, Path) else "the frame"
        raise UsageError(f"Line {book.sheet.lines[row]} of {place}: {book.problems[row]}")


def _lines(book: Ledger) -> Iterator[Line]:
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
