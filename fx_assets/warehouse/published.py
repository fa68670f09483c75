"""Opening fx.duckdb for reading. It takes no lock of ours, needs no pandas and creates nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from fx_assets.errors import FxError

Connection = duckdb.DuckDBPyConnection

FILE_NAME = "fx.duckdb"
FORMAT_VERSION = 1


def literal(text: object) -> str:
    """For the few statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def column(con: Connection, query: str, *parameters: object) -> list[Any]:
    return [row[0] for row in con.execute(query, parameters).fetchall()]


def value(con: Connection, query: str, *parameters: object) -> Any:
    return next(iter(column(con, query, *parameters)), None)


def refuse_newer(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise FxError(
            f"{path} has format {version}, and this fx-assets knows only {FORMAT_VERSION}: "
            "upgrade fx-assets."
        )


@contextmanager
def reading(home: Path) -> Iterator[Connection]:
    path = home / FILE_NAME
    if not path.exists():
        raise FxError(f"There are no rates in {home}: run `fx-assets sync`, or set FX_HOME.")
    # Attached, because DuckDB would hand a direct connection any older copy this process has open.
    with duckdb.connect() as con:
        try:
            con.execute(f"ATTACH {literal(path)} AS fx (READ_ONLY); USE fx")
            refuse_newer(value(con, "SELECT format_version FROM fx_meta"), path)
        except duckdb.Error as error:
            raise FxError(f"Cannot read {path}; `fx-assets sync` restores it. {error}") from None
        con.execute("SET enable_progress_bar = false")
        yield con
