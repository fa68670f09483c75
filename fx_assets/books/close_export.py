"""Writing the closes to a file, for another system to take in."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fx_assets import calendar
from fx_assets.books import close_tables, entities
from fx_assets.books.export import Written, write
from fx_assets.errors import FxError, some
from fx_assets.warehouse.sql import Connection, column, literal, value

# Rounding that moves a rate by more than this share is worth a warning.
NOTABLE_ROUNDING = 0.001
NAMED = 6


class Wanted(NamedTuple):
    """Which rows of the closes are wanted. What is not given narrows nothing, but for `entity`."""

    base: str | None = None
    currencies: Sequence[str] = ()
    period: str | None = None
    decimals: int | None = None
    provider: str | None = None
    entity: str | None = None


def export(con: Connection, path: Path, span: calendar.Span, wanted: Wanted) -> Written:
    entity = entities.require(con, wanted.entity)[0].key.entity if wanted.entity else None
    conditions = [f"month BETWEEN '{span[0].replace(day=1)}' AND '{span[1]}'"]
    given = {"entity": entity, "base": wanted.base}
    given |= {"period": wanted.period, "provider": wanted.provider}
    conditions += [f"{name} = {literal(text)}" for name, text in given.items() if text]
    rows = f"FROM {'fx_entity_closes' if entity else 'fx_closes'} WHERE {' AND '.join(conditions)}"
    if not value(con, f"SELECT EXISTS ({rows})"):
        raise FxError(f"No close matches, so nothing was written. {_what_is_closed(con)}")
    if wanted.currencies:
        rows += f" AND currency IN ({', '.join(map(literal, wanted.currencies))})"
    if absent := sorted({*wanted.currencies} - {*column(con, f"SELECT DISTINCT currency {rows}")}):
        raise FxError(f"Those closes have no such rate for {', '.join(absent)}.")
    remarks = []
    if wanted.decimals is not None:
        remarks += _effects_of_rounding(con, rows, wanted.decimals)
        rate, inverse = (_rounded(name, wanted.decimals) for name in ("rate", "base_per_unit"))
        rows = f"FROM (SELECT * REPLACE ({rate} AS rate, {inverse} AS base_per_unit) {rows})"
    if wanted.period in (None, "closing"):
        remarks += _without_closing_rate(con, rows, wanted.currencies)
    order = "ORDER BY month, base, currency, period"
    return Written(write(con, f"{rows} {order}", path, "closes"), remarks)


def _what_is_closed(con: Connection) -> str:
    keys = [close.key for close in reversed(close_tables.standing(con))]
    if not keys:
        return "No month is closed."
    hint = " An entity's closes need --entity." if any(key.entity for key in keys) else ""
    return f"These are closed: {some(keys, NAMED, '; ')}.{hint}"


def _rounded(name: str, decimals: int) -> str:
    """Through text, a DOUBLE counts as the decimal that it prints as."""
    return f"{name}::VARCHAR::DECIMAL(38, {decimals})"


def _effects_of_rounding(con: Connection, rows: str, decimals: int) -> list[str]:
    """The currencies that it moves notably, the worst first, and those that it takes to 0."""
    moved = con.execute(
        f"""SELECT currency, max(abs({_rounded("figure", decimals)}::DOUBLE / figure - 1)) AS share
        FROM (SELECT currency, unnest([rate, base_per_unit]) AS figure {rows})
        GROUP BY currency HAVING share > {NOTABLE_ROUNDING} ORDER BY share DESC, currency"""
    ).fetchall()
    remarks = []
    if moved:
        named = some([f"{code} by {share:.2%}" for code, share in moved], NAMED)
        limit = f"{NOTABLE_ROUNDING:.1%}"
        remarks.append(f"Rounding to {decimals} decimals changes a rate by over {limit}: {named}.")
    if zeros := sorted(code for code, share in moved if share == 1):
        remarks.append(f"With so few decimals, a rate is 0 for {', '.join(zeros)}.")
    return remarks


def _without_closing_rate(con: Connection, rows: str, only: Sequence[str]) -> list[str]:
    """A sentence about the currencies that these closes were made without, for a reason."""
    lacking = con.execute(
        f"""SELECT DISTINCT currency, strftime(month, '%Y-%m') || ' in ' || base
        FROM fx_acceptances JOIN (SELECT month, base, closed_at {rows}) ON accepted_at = closed_at
        WHERE rules = '{close_tables.NO_CLOSING_RATE}' ORDER BY 2, 1"""
    ).fetchall()
    named = [f"{code} for {close}" for code, close in lacking if code in (only or [code])]
    return [f"There is no closing rate of {some(named, NAMED)}."] if named else []
