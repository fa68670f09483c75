"""Comparing a table of fx.duckdb with rows from Postgres, and handing over what differs."""

from collections.abc import Collection
from pathlib import Path

from fx_assets.delivery.delivered import VIEWS
from fx_assets.delivery.records import Differences, Table
from fx_assets.warehouse.sql import Connection, literal, value


def _rows(table: Table, months: Collection[str] | None) -> str:
    if not months:
        return f"FROM {table.name}"
    listed = ", ".join(f"DATE {literal(month)}" for month in months)
    within = f"{{0}} >= {literal(min(months))} AND date_trunc('month', {{0}}) IN ({listed})".format
    if view := VIEWS.get(table.name):
        # DuckDB would work out the whole view, and only then pick the months.
        days = f"FROM fx.main._fx_days WHERE {within('day')}"
        fixings = "FROM fx.main._fx_fixings SEMI JOIN _fx_days USING (as_of)"
        return f"WITH _fx_days AS ({days}), _fx_fixings AS ({fixings}) FROM ({view})"
    return f"FROM {table.name} WHERE {within(table.key[0])}"


def compare(
    con: Connection, table: Table, months: Collection[str] | None, theirs: Path
) -> Differences:
    """Compare some months, or all, with a CSV file of them. The functions below read the result."""
    day, key = table.key[0], ", ".join(table.key)
    # An edit may have left a value that DuckDB has no place for, so the keys are also kept as text.
    typed = ", ".join(f"try_cast({n} AS {kind}) AS {n}" for n, (kind, _) in table.columns.items())
    differs = " OR ".join(f"ours.{name} IS DISTINCT FROM theirs.{name}" for name in table.columns)
    con.execute(
        f"""CREATE OR REPLACE TEMP TABLE differences AS
        SELECT ours.*, their_key, CASE WHEN their_key IS NULL THEN 'missing'
            WHEN ours.{day} IS NULL THEN 'surplus' ELSE 'different' END AS state
        FROM ({_rows(table, months)}) ours FULL JOIN (
            SELECT {typed}, struct_pack({key}) AS their_key FROM read_csv(
                {literal(theirs)}, columns = {dict.fromkeys(table.columns, "VARCHAR")},
                auto_detect = false, header = false, allow_quoted_nulls = false,
                hive_partitioning = false
            )
        ) theirs USING ({key})
        WHERE {differs} OR ours.{day} IS NULL"""
    )
    counts = con.execute("SELECT state, count(*) FROM differences GROUP BY state").fetchall()
    return Differences(**dict(counts))


def write_missing(con: Connection, table: Table, path: Path) -> None:
    """As CSV, in the order of the key, which makes Postgres's index quick to build."""
    con.execute(
        f"""COPY (
            SELECT {", ".join(table.columns)} FROM differences WHERE state = 'missing'
            ORDER BY {", ".join(table.key)}
        ) TO {literal(path)} (FORMAT csv, HEADER false)"""
    )


def different_rows(con: Connection, table: Table) -> str:
    """As JSON. Each value is text, because a JSON number would lose a decimal's digits."""
    row = ", ".join(f"{name} := {name}::VARCHAR" for name in table.columns)
    return _as_json(con, f"struct_pack({row})", "different")


def surplus_keys(con: Connection) -> str:
    return _as_json(con, "their_key", "surplus")


def _as_json(con: Connection, row: str, state: str) -> str:
    return str(value(con, f"SELECT to_json(list({row})) FROM differences WHERE state = '{state}'"))
