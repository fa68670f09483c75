"""Finding the table in a file of rates, whether it has one rate a row or several across."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from fx_assets import currencies
from fx_assets.sheets import Unreadable, columns, fields, questions, reading, table, wide_rates
from fx_assets.sheets.header import NoHeader, Search
from fx_assets.sheets.layout import NONE, Layout
from fx_assets.sheets.reading import Source
from fx_assets.sheets.table import Sheet
from fx_assets.sheets.wide_rates import NotWide, WideSearch

MOST_RATES = 100_000
_FOR_EVERY_ROW = {"base": "--base CODE", "quote": "--quote CODE", "month": "--month YYYY-MM"}


@dataclass(frozen=True)
class RateTable:
    # With one rate a row.
    sheet: Sheet
    # The roles that the user has given one value for every row.
    fixed: dict[str, str]
    # The sentence on which columns were used, and the lines that are already known to be notes.
    used: str
    notes: list[int]


def holds_until_next(layout: Layout) -> bool:
    return (layout.columns.get("until") or "").casefold() == "next"


def read(source: Source, layout: Layout) -> RateTable:
    """A code that is not in ISO 4217, such as CNH, is first taken for a column's name."""
    fixed = _fixed(layout)
    try:
        return _read(source, layout, fixed)
    except NoHeader as refusal:
        said = {role: layout.columns.get(role) or "" for role in {"base", "quote"} - fixed.keys()}
        for role in sorted(said):
            if re.fullmatch("[A-Z]{3}", said[role]):
                with suppress(NoHeader):
                    return _read(source, layout, fixed | {role: said[role]})
        raise refusal from None


def _read(source: Source, layout: Layout, fixed: dict[str, str]) -> RateTable:
    layout = _for_searching(layout, fixed)
    pair = [role for role in ("base", "quote") if role not in fixed]
    optional = ["base", "quote", "month", "day", "until", *filter(layout.names, ["units"])]
    search = Search(layout, [*pair, "rate"], [role for role in optional if role not in pair])
    across: dict[int, wide_rates.Heading] = {}
    try:
        sheet = reading.read(source, search, layout)
    except NoHeader as refusal:
        search = WideSearch(layout, [], optional)
        try:
            sheet, across = _read_wide(source, search, layout, fixed)
        except NotWide:
            raise refusal from None
    given = {*sheet.roles, *fixed, *(role for heading in across.values() for role in heading)}
    if not given & {"month", "day"}:
        raise Unreadable(search.lacking(["month", "day"], sheet.header))
    if not given >= {"base", "quote"}:
        raise Unreadable(search.lacking(sorted({"base", "quote"} - given), sheet.header))
    _refuse_other_codes(sheet, fixed)
    rates = [sheet.columns[n] for n in across or [sheet.roles["rate"]]]
    filled = [~table.are_empty(cells) for cells in rates]
    if max(len(sheet.lines), int(np.count_nonzero(filled))) > MOST_RATES:
        raise Unreadable(f"has more than the limit of {MOST_RATES:,} rates")
    others = [n for n in columns.unused(sheet) if n not in across]
    questions.about_units(sheet, layout, others, np.flatnonzero(np.any(filled, axis=0)))
    long, notes = wide_rates.unfolded(sheet, across) if across else (sheet, [])
    return RateTable(long, fixed, columns.used(sheet, list(across)), notes)


def _fixed(layout: Layout) -> dict[str, str]:
    said = {role: (text or "").strip() for role, text in layout.columns.items()}
    codes = {role: currencies.spelling(said.get(role, "")) for role in ("base", "quote")}
    fixed = {role: code for role, code in codes.items() if _is_a_code(code)}
    if re.fullmatch(r"\d{4}-\d\d", said.get("month", "")):
        fixed["month"] = said["month"]
    return fixed


def _is_a_code(text: str) -> bool:
    return currencies.is_known(currencies.major(text))


def _for_searching(layout: Layout, fixed: dict[str, str]) -> Layout:
    """Without what is no column's name. A month and a day each stand in for the other."""
    if layout.names("month") and layout.names("day"):
        raise Unreadable("is read with either --month or --day, and not with both")
    names = {role: None if role in fixed else name for role, name in layout.columns.items()}
    if "month" in fixed or layout.names("day"):
        names["month"] = NONE
    if layout.names("month"):
        names["day"] = NONE
    if holds_until_next(layout) or (layout.names("month") and not layout.names("until")):
        names["until"] = NONE
    return replace(layout, columns=names, for_every_line=_FOR_EVERY_ROW)


def _read_wide(
    source: Source, search: Search, layout: Layout, fixed: dict[str, str]
) -> tuple[Sheet, dict[int, wide_rates.Heading]]:
    if layout.names("rate"):
        raise NotWide
    sheet = reading.read(source, search, layout)
    taken = sheet.roles.values()
    across = wide_rates.headings(["" if n in taken else t for n, t in enumerate(sheet.header)])
    if not across:
        raise NotWide
    return sheet, wide_rates.with_roles(across, {*sheet.roles, *fixed})


def _refuse_other_codes(sheet: Sheet, fixed: dict[str, str]) -> None:
    """One code for every row does not overrule a column that says otherwise."""
    for role in sorted(fixed.keys() & sheet.roles.keys()):
        codes = map(currencies.spelling, fields.codes(sheet.columns[sheet.roles[role]]).values)
        for code in filter(_is_a_code, codes):
            if code != fixed[role]:
                raise Unreadable(f"has the {role} {code}, and not {fixed[role]} as --{role} says")
