"""Converting each line of a user's file, and saying which rate it got or why it has none."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fx_assets import currencies
from fx_assets.books import lookups, quotes
from fx_assets.books.line_rates import Finder, Rates
from fx_assets.books.rules import Rule
from fx_assets.sheets import arrays
from fx_assets.sheets.amounts import Amounts
from fx_assets.sheets.arrays import Coded, Mask
from fx_assets.sheets.fields import Problem
from fx_assets.sheets.ledger import Ledger
from fx_assets.sheets.other_rows import Kind

K = TypeVar("K")
# With 18 digits before the point and a million lines, so many fit a sum of amounts.
_SUMMED_DECIMALS = 12


@dataclass(frozen=True)
class Outcome:
    # The columns to add, under their usual names.
    columns: dict[str, pa.Array]
    # How many lines have all their results, and by row why each of the others has not.
    converted: int
    problems: Coded[str]
    sums: dict[str, Decimal]
    closed_months: list[date]
    # A sentence for each of them whose rates differ from today's.
    remarks: list[str]
    # After a revaluation: a header, and a row of sums for each currency.
    by_currency: list[list[str]]


@dataclass(frozen=True)
class _Valuation:
    """The lines at one set of rates."""

    money: pa.Array
    rates: Rates
    # For each line, its row among the rates.
    rows: pa.Array
    reasons: Coded[str]

    def field(self, name: str) -> pa.Array:
        return pa.DictionaryArray.from_arrays(self.rows, arrays.whole(self.rates.quotes[name]))


def convert(
    finder: Finder, ledger: Ledger, rule: Rule, on: date | None, revalue_on: date | None
) -> Outcome:
    """`on` is the day of every line, if they were read without days."""
    lookups.require_target(finder.con, finder.named, finder.target)
    is_line = ledger.currencies.where()
    days = Coded.repeat(on, len(is_line)) if on else ledger.days
    codes = _of_lines(ledger.currencies, is_line)
    keys = codes.paired(_of_lines(days, is_line).map(partial(finder.rate_day, rule)).compacted())
    first = _value(finder, ledger, keys, lambda asked: finder.by_rule(asked, rule))
    columns = {"converted": first.money}
    columns |= {name: first.field(name) for name in ("rate", "fixing", "provider")}
    problems, months = _first_of(ledger.problems, first.reasons), first.rates.closed_months
    remarks, revaluation, by_currency = first.rates.remarks, {}, []
    if revalue_on:
        now = _value(finder, ledger, codes, lambda asked: finder.for_revaluation(asked, revalue_on))
        reasons = now.reasons.map(lambda reason: reason and f"It cannot be revalued. {reason}")
        problems, months = _first_of(problems, reasons), months | now.rates.closed_months
        remarks = list(dict.fromkeys([*remarks, *now.rates.remarks]))
        origin, before = "converted", first.money
        if ledger.booked:
            origin = "booked"
            before, reasons = _booked(finder, ledger.booked, is_line)
            problems = _first_of(problems, reasons)
        # Arrow wants room for one more digit in a difference.
        narrower = pa.decimal128(37, first.money.type.scale)
        revaluation = {
            "revalued": now.money,
            "revaluation_rate": now.field("rate"),
            "difference": pc.subtract(now.money.cast(narrower), before.cast(narrower)),
        }
        money = {origin: before, "revalued": now.money, "difference": revaluation["difference"]}
        by_currency = _by_currency(ledger, money)
    notes = _first_of(problems, ledger.kinds.map(lambda k: k.value if isinstance(k, Kind) else ""))
    columns["problem"] = pa.DictionaryArray.from_arrays(
        arrays.only(arrays.from_numpy(notes.codes), notes.where()),
        arrays.from_texts(notes.values),
    )
    columns |= revaluation
    summed: list[str] = [name for name in ("converted", "difference") if name in columns]
    sums = {name: pc.sum(columns[name], min_count=0).as_py() for name in summed}
    converted = int((is_line & ~problems.where()).sum())
    return Outcome(columns, converted, problems, sums, sorted(months), remarks, by_currency)


def _booked(finder: Finder, booked: Amounts, is_line: Mask) -> tuple[pa.Array, Coded[str]]:
    """The user's own values as money of the target, and why a line has none."""

    def reason(unit: str | Problem) -> str:
        if isinstance(unit, Problem):
            return f"Its booked value cannot be read. {unit.text}"
        if unit and finder.target not in currencies.meanings(unit):
            return f"Its booked value has another currency beside it than {finder.target}."
        return ""

    reasons = booked.units.map(reason).put(~is_line, "")
    ones = arrays.from_numpy(np.ones(len(is_line), np.int64))
    at_par = pa.table({"numerator": ones, "denominator": ones})
    values = arrays.only(booked.values, is_line & ~reasons.where())
    return quotes.money(finder.con, values, at_par, finder.target), reasons


def _by_currency(ledger: Ledger, money: Mapping[str, pa.Array]) -> list[list[str]]:
    """The sums of the lines that have a difference."""
    counts = arrays.to_numpy(money["difference"].is_valid())
    amounts = ledger.amounts.cast(pa.decimal128(38, _SUMMED_DECIMALS), safe=False)
    rows = [["currency", "amount", *money]]
    for code in sorted(filter(None, ledger.currencies.among(counts))):
        own = arrays.from_numpy(counts & ledger.currencies.equals(code))
        amount, *sums = (pc.sum(each.filter(own)).as_py() for each in (amounts, *money.values()))
        rounded = currencies.shown(amount, code)
        exact = rounded if rounded == amount else amount.normalize()
        rows.append([code, *(f"{figure:f}" for figure in (exact, *sums))])
    return rows


def free_names(header: Sequence[str], wanted: Iterable[str]) -> dict[str, str]:
    """The name for each added column. One that the file already has gets a number."""
    taken = {name.strip().lower() for name in header}
    suffixes = ["", *(f"_{n}" for n in range(2, len(header) + 3))]
    return {name: next(name + s for s in suffixes if name + s not in taken) for name in wanted}


def _of_lines(column: Coded[K | None], is_line: Mask) -> Coded[K]:
    """Without the other rows, which alone have None."""
    lines = Coded(column.values, column.codes[is_line]).compacted()
    return Coded([value for value in lines.values if value], lines.codes)


def _value(
    finder: Finder, ledger: Ledger, keys: Coded[K], find: Callable[[Sequence[K]], Rates]
) -> _Valuation:
    rates, is_line = find(keys.values), ledger.currencies.where()
    positions = np.full(len(is_line), len(keys.values), np.int32)
    positions[is_line] = keys.codes
    rows = arrays.only(arrays.from_numpy(positions), is_line)
    terms = rates.quotes.select(["numerator", "denominator"]).take(rows)
    money = quotes.money(finder.con, ledger.amounts, terms, finder.target)
    reasons = Coded([*rates.reasons, ""], positions)
    if not any(rates.reasons):
        reasons = Coded.repeat("", len(is_line))
    return _Valuation(money, rates, rows, reasons.compacted())


def _first_of(texts: Coded[str], others: Coded[str]) -> Coded[str]:
    return texts.merged(~texts.where(), others) if any(others.values) else texts
