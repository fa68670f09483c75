"""Running queries, and the marks that a write leaves for the publisher and the model."""

from collections.abc import Iterable
from datetime import date
from typing import TYPE_CHECKING, Any

import duckdb

if TYPE_CHECKING:
    import pandas as pd

Connection = duckdb.DuckDBPyConnection


def literal(text: object) -> str:
    """For the few statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def day_list(days: Iterable[date]) -> str:
    """A subquery with these days. DuckDB takes a second to bind ten thousand as parameters."""
    return f"(SELECT unnest(regexp_extract_all('{' '.join(map(str, days))}', '\\S+'))::DATE AS day)"


def quotes_of(condition: str, answers: str = "answers") -> str:
    """A subquery with a row for each quote of the answers that meet the condition."""
    return f"""(
        SELECT id AS answer, as_of, cell[1] AS base, cell[2] AS currency, cell[3] AS quote,
            source, last_seen AS fetched_at
        FROM (SELECT *, unnest(quotes::JSON::VARCHAR[][]) AS cell FROM {answers} WHERE {condition})
    )"""


def digest(columns: str = "*") -> str:
    """An aggregate that changes with any of these values, in whatever order the rows come."""
    return f"sum(hash(*COLUMNS({columns})))"


def column(con: Connection, query: str, *parameters: object) -> list[Any]:
    return [row[0] for row in con.execute(query, parameters).fetchall()]


def value(con: Connection, query: str, *parameters: object) -> Any:
    return next(iter(column(con, query, *parameters)), None)


def frame(con: Connection, query: str, *parameters: object) -> "pd.DataFrame":
    """A result with the column types that the schemas declare, even if it is empty."""
    # Arrow makes one Python string for each code rather than one for each row.
    table = con.sql(query, params=parameters).to_arrow_table()
    rows: pd.DataFrame = table.to_pandas(date_as_object=False, coerce_temporal_nanoseconds=True)
    return rows


def stage(con: Connection, table: str, rows: "pd.DataFrame") -> None:
    """Make the rows available as `incoming`, with the table's columns and types."""
    con.register("staged", rows)
    con.execute(f"CREATE OR REPLACE TEMP TABLE incoming AS FROM {table} LIMIT 0")
    con.execute("INSERT INTO incoming BY NAME FROM staged")


def mark_for_publication(con: Connection) -> None:
    """Readers must see this transaction's changes, so the next `publish` builds a new file."""
    con.execute("UPDATE meta SET edition = edition + 1")


def outdate_drift_report(con: Connection) -> None:
    con.execute("UPDATE meta SET model_inputs = model_inputs + 1")
