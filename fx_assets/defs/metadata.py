"""What the UI shows about a frame or a picture. Tables, not Markdown, so that text stays text."""

import base64
import warnings
from typing import Any, TypedDict

import dagster as dg
import pandas as pd
import pandera.pandas as pa
from dagster_pandera import pandera_schema_to_dagster_type

from fx_assets.defs.rates.partitions import span_of
from fx_assets.rates import calendar

# Without one, Dagster takes every run for new code and marks all that is downstream unsynced.
CODE_VERSION = "1"
PREVIEW_ROWS = 10
# Dagster lists the whole range each time that a day is given its own metadata.
DETAILED_DAYS = 62


class Typed(TypedDict):
    dagster_type: dg.DagsterType
    metadata: dict[str, Any]


def typed(schema: pa.DataFrameSchema) -> Typed:
    """Arguments that give an asset this schema as its Dagster type and its list of columns."""
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        dagster_type = pandera_schema_to_dagster_type(schema)
    columns = dagster_type.metadata["schema"]
    return {"dagster_type": dagster_type, "metadata": {"dagster/column_schema": columns}}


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
    columns = [dg.TableColumn(str(name), str(kind)) for name, kind in rows.dtypes.items()]
    return {
        count: len(rows),
        "dagster/column_schema": dg.TableSchema(columns),
        "preview": table(rows.tail(PREVIEW_ROWS)),
    }


def describe_days(context: dg.AssetExecutionContext, rows: pd.DataFrame) -> pd.DataFrame:
    """Give each day its own row count and preview; in a long backfill, only the last fixing."""
    first, last = span_of(context)
    days = calendar.days(first, last)
    if len(days) > 1:
        context.add_asset_metadata({"rows_in_run": len(rows)})
    if len(days) > DETAILED_DAYS:
        days = calendar.days(calendar.open_days(first, last)[-1], last)
    for day in days:
        of_day = rows[rows["as_of"] == pd.Timestamp(day)]
        shown = contents(of_day, "dagster/partition_row_count")
        context.add_asset_metadata(shown, partition_key=str(day) if first < last else None)
    return rows
