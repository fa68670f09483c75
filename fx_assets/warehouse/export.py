"""Writing tables to CSV or Parquet files."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from fx_assets.errors import FxError, UsageError
from fx_assets.warehouse import migrations, views
from fx_assets.warehouse.sql import Connection, literal, value

if TYPE_CHECKING:
    import pandas as pd


def check_target(path: Path, endings: tuple[str, ...] = (".csv", ".parquet")) -> None:
    if path.suffix.lower() not in endings:
        raise UsageError(f"{path} must end in {' or '.join(endings)}.")
    if path.is_dir() or not path.parent.is_dir():
        raise UsageError(f"{path} must be a file in a folder that exists.")


def write(con: Connection, query: str, path: Path) -> int:
    """How many rows were written. An existing file is replaced only by a whole new one."""
    options = f"FORMAT {path.suffix.lower()[1:]}, USE_TMP_FILE"
    try:
        return int(value(con, f"COPY ({query}) TO {literal(path.absolute())} ({options})"))
    except duckdb.IOException as error:
        raise FxError(f"Cannot write {path}: {error}") from None


def write_forecasts(forecasts: "pd.DataFrame", path: Path) -> int:
    """Forecasts that were never stored, with the columns of fx_forecasts."""
    with duckdb.connect() as con:
        con.register("made", forecasts)
        migrations.create(con)
        con.execute("INSERT INTO fx_forecasts BY NAME FROM made")
        return write(con, "FROM fx_forecasts", path)


def export(con: Connection, table: str, path: Path, base: str, first: date, last: date) -> int:
    """Months are whole: those that the range touches, with all their fixings."""
    if not value(con, "SELECT count(*) FROM fx_rates WHERE currency = ?", base):
        raise FxError(f"{base} is an unknown code: no stored fixing has a rate for it.")
    rates = views.rebased(base)
    query, day = {
        "rates": (f"FROM {rates}", "as_of"),
        "daily": (views.daily(rates, base), "day"),
        "monthly": (views.monthly(rates, base), "month"),
        "forecasts": (f"FROM fx_forecasts WHERE base = {literal(base)}", "as_of"),
    }[table]
    start = first.replace(day=1) if day == "month" else first
    rows = f"FROM ({query}) WHERE {day} BETWEEN '{start}' AND '{last}'"
    if not value(con, f"SELECT EXISTS ({rows})"):
        hint = " Forecasts are made in FX_BASE only." if table == "forecasts" else ""
        raise FxError(f"There is nothing to export in {base} for those days.{hint}")
    return write(con, f"{rows} ORDER BY {day}, currency", path)
