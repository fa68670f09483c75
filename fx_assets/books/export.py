"""Writing tables to CSV, Parquet or XLSX files."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import duckdb

from fx_assets import calendar
from fx_assets.books import gaps
from fx_assets.books.named_rates import NamedRates
from fx_assets.errors import FxError
from fx_assets.sheets import target
from fx_assets.warehouse import migrations, views
from fx_assets.warehouse.sql import Connection, column, literal, value

if TYPE_CHECKING:
    import pandas as pd


_WHY_EMPTY = {
    "rates": " This table is the ECB's alone; daily, monthly and extra have the other currencies.",
    "extra": " This table has the currencies of FX_EXTRA_CURRENCIES.",
    "forecasts": " Forecasts are made in FX_BASE only.",
}


class Written(NamedTuple):
    rows: int
    remarks: Sequence[str] = ()


def write(con: Connection, query: str, path: Path, name: str = "rows") -> int:
    """How many rows were written. An existing file is replaced only by a whole new one."""
    try:
        with target.replacing(path) as draft:
            if draft.suffix == ".xlsx":
                return _write_workbook(con, query, draft, name)
            return int(value(con, f"COPY ({query}) TO {literal(draft)}"))
    except duckdb.IOException as error:
        raise FxError(f"Cannot write {path}: {error}") from None


def _write_workbook(con: Connection, query: str, draft: Path, name: str) -> int:
    from fx_assets.sheets import workbook

    # One row more than fits is enough for the workbook to refuse the table.
    table = con.sql(query).limit(workbook.ROWS).to_arrow_table()
    with workbook.writing(draft) as book:
        book.page(name).table(table.column_names, [cells.to_pylist() for cells in table.columns])
    return len(table)


def write_forecasts(forecasts: "pd.DataFrame", path: Path) -> int:
    """Forecasts that were never stored, with the columns of fx_forecasts."""
    with duckdb.connect() as con:
        con.register("made", forecasts)
        migrations.create(con)
        con.execute("INSERT INTO fx_forecasts BY NAME FROM made")
        return write(con, "FROM fx_forecasts", path)


def write_book_record(figures: "pd.DataFrame", path: Path) -> int:
    with duckdb.connect() as con:
        con.register("figures", figures.reset_index())
        return write(con, "SELECT * REPLACE (as_of::DATE AS as_of) FROM figures", path)


def export(con: Connection, table: str, path: Path, base: str, first: date, last: date) -> int:
    """Months are whole: those that the range touches, with all their fixings."""
    if not value(con, "SELECT count(*) FROM _fx_fixings WHERE currency = ?", base):
        raise FxError(gaps.unknown(con, base))
    query, day = {
        "rates": (f"FROM {views.rebased(base)}", "as_of"),
        "extra": (
            f"FROM {views.rebased(base, '_fx_fixings')} "
            "SEMI JOIN fx_extra_rates USING (as_of, currency)",
            "as_of",
        ),
        "daily": (views.daily(base), "day"),
        "monthly": (views.monthly(base), "month"),
        "forecasts": (f"FROM fx_forecasts WHERE base = {literal(base)}", "as_of"),
    }[table]
    start = first.replace(day=1) if day == "month" else first
    rows = f"FROM ({query}) WHERE {day} BETWEEN '{start}' AND '{last}'"
    if not value(con, f"SELECT EXISTS ({rows})"):
        hint = _WHY_EMPTY.get(table, "")
        raise FxError(f"There is nothing to export in {base} for those days.{hint}")
    return write(con, f"{rows} ORDER BY {day}, currency", path, table)


def export_revisions(
    con: Connection, path: Path, span: calendar.Span, named: NamedRates | None
) -> Written:
    """That there are none is an answer too, so the file is always written."""
    rows = f"FROM fx_revisions WHERE as_of BETWEEN '{span[0]}' AND '{span[1]}'"
    if named and named.provider:
        sources = [source.name for source in named.provider.sources]
        rows += f" AND old_source IN {sources}"
    elif named:
        rows += f" AND provider = {literal(named.key)}"
    return Written(write(con, f"{rows} ORDER BY revised_at, as_of, currency", path, "revisions"))


def shortfalls(
    con: Connection, table: str, base: str, first: date | None, last: date | None
) -> list[str]:
    """A sentence for each part of the range that an export could not cover."""
    source = "fx_forecasts WHERE base" if table == "forecasts" else "_fx_fixings WHERE currency"
    stored = column(con, f"SELECT DISTINCT as_of FROM {source} = ? ORDER BY 1", base)
    what = f"{'forecasts' if table == 'forecasts' else 'rates'} in {base}"
    notes = []
    if first and any(calendar.open_days(max(first, calendar.FIRST_DAY), stored[0])[:-1]):
        notes.append(f"The file starts after --from {first}: the {what} begin on {stored[0]}.")
    within = max(first or date.min, stored[0]), min(last or date.max, stored[-1])
    opened = "SELECT day FROM fx_calendar WHERE day = as_of AND day BETWEEN ? AND ?"
    lacking = set(column(con, opened, *within)) - set(stored)
    if lacking:
        notes.append(f"The file has a gap: there are no {what} for {calendar.describe(lacking)}.")
    if last and calendar.next_open(stored[-1]) <= last:
        notes.append(f"The file stops short of --to {last}: the {what} end on {stored[-1]}.")
    return notes
