"""Comparing a table of fx.duckdb with rows from Postgres, and handing over what differs."""

from pathlib import Path
from typing import NamedTuple

from fx_assets.delivery import delivered
from fx_assets.rates.tables import MONTHLY, Table
from fx_assets.warehouse.sql import Connection, literal, value


class Differences(NamedTuple):
    """How many rows of a table in Postgres are not as in fx.duckdb."""

    missing: int = 0
    different: int = 0
    surplus: int = 0

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {kind}" for kind, count in self._asdict().items() if count)


def differences(table: str) -> str:
    """The temporary table that has the rows which differ, with Postgres's in `their_row`."""
    return f"{table}_differences"


def compare(con: Connection, table: Table, theirs: Path) -> Differences:
    """Compare the table with a CSV file of Postgres's rows. The functions below read the result."""
    first, key = table.key[0], ", ".join(table.key)
    # An edit may have left a value that DuckDB has no place for, so the keys are also kept as text.
    typed = ", ".join(f"try_cast({n} AS {kind}) AS {n}" for n, (kind, _) in table.columns.items())
    differs = " OR ".join(f"ours.{name} IS DISTINCT FROM theirs.{name}" for name in table.columns)
    # Several threads may add up a month in another order each time, and so change a mean.
    con.execute("SET threads = 1" if table is MONTHLY else "RESET threads")
    con.execute(
        f"""CREATE OR REPLACE TEMP TABLE {differences(table.name)} AS
        SELECT ours.*, their_key, theirs AS their_row, CASE WHEN their_key IS NULL THEN 'missing'
            WHEN ours.{first} IS NULL THEN 'surplus' ELSE 'different' END AS state
        FROM {delivered.rows(table)} ours FULL JOIN (
            SELECT {typed}, struct_pack({key}) AS their_key FROM read_csv(
                {literal(theirs)}, columns = {dict.fromkeys(table.columns, "VARCHAR")},
                auto_detect = false, header = false, allow_quoted_nulls = false,
                hive_partitioning = false, new_line = '\\n'
            )
        ) theirs USING ({key})
        WHERE {differs} OR ours.{first} IS NULL"""
    )
    counts = con.execute(f"SELECT state, count(*) FROM {differences(table.name)} GROUP BY state")
    return Differences(**dict(counts.fetchall()))


def write_missing(con: Connection, table: Table, path: Path) -> None:
    """As CSV, in the order of the key, which makes Postgres's index quick to build."""
    con.execute(
        f"""COPY (
            SELECT {", ".join(table.columns)} FROM {differences(table.name)} WHERE state = 'missing'
            ORDER BY {", ".join(table.key)}
        ) TO {literal(path)} (FORMAT csv, HEADER false)"""
    )


def different_rows(con: Connection, table: Table) -> str:
    """As JSON. Each value is text, because a JSON number would lose a decimal's digits."""
    row = ", ".join(f"{name} := {name}::VARCHAR" for name in table.columns)
    return _as_json(con, table, f"struct_pack({row})", "different")


def surplus_keys(con: Connection, table: Table) -> str:
    return _as_json(con, table, "their_key", "surplus")


def _as_json(con: Connection, table: Table, row: str, state: str) -> str:
    query = f"SELECT to_json(list({row})) FROM {differences(table.name)} WHERE state = ?"
    return str(value(con, query, state))
