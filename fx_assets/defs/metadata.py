"""What the UI shows about a frame or a picture. Tables, not Markdown, so that text stays text."""

import base64
import warnings
from typing import Any, TypedDict

import dagster as dg
import pandas as pd
import pandera.pandas as pa
from dagster_pandera import pandera_schema_to_dagster_type

from fx_assets.rates.tables import Table

# Without one, Dagster takes every run for new code and marks all that is downstream unsynced.
CODE_VERSION = "1"


class Typed(TypedDict):
    dagster_type: dg.DagsterType
    metadata: dict[str, Any]


def typed(schema: pa.DataFrameSchema) -> Typed:
    """Arguments that give an asset this schema as its Dagster type and its list of columns."""
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        dagster_type = pandera_schema_to_dagster_type(schema)
    columns = [
        dg.TableColumn(name, (column.metadata or {})["type"], column.description)
        for name, column in schema.columns.items()
    ]
    return {
        "dagster_type": dagster_type,
        "metadata": {"dagster/column_schema": dg.TableSchema(columns)},
    }


def column_schema(declared: Table) -> dict[str, Any]:
    columns = [dg.TableColumn(name, *column) for name, column in declared.columns.items()]
    return {"dagster/column_schema": dg.TableSchema(columns)}


def table(rows: pd.DataFrame) -> dg.MetadataValue[Any]:
    cells = pd.DataFrame({name: rows[name].astype(str) for name in rows}).to_dict("records")
    return dg.MetadataValue.table(
        [dg.TableRecord({str(name): cell[:200] for name, cell in row.items()}) for row in cells],
        dg.TableSchema([dg.TableColumn(name) for name in rows.columns]),
    )


def picture(title: str, png: bytes) -> dg.MetadataValue[str]:
    return dg.MetadataValue.md(
        f"![{title}](data:image/png;base64,{base64.b64encode(png).decode()})"
    )


def contents(rows: pd.DataFrame, count: str = "dagster/row_count") -> dict[str, Any]:
    """The number of rows, and those of the newest day."""
    newest = rows[rows["as_of"] == rows["as_of"].max()]
    return {count: len(rows), "preview": table(newest)}
