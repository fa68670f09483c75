"""The result of an asset check, as the UI shows it."""

from typing import Any

import dagster as dg
import pandas as pd
import pandera.pandas as pa

from fx_assets import calendar
from fx_assets.defs.metadata import table
from fx_assets.rates import schemas

FAILING_ROWS = 200


def result(
    spec: dg.AssetCheckSpec,
    problem: str | None,
    fine: str,
    rows: pd.DataFrame | None = None,
    *,
    warns: bool = False,
) -> dg.AssetCheckResult:
    shown: dict[str, Any] = {}
    if rows is not None and len(rows):
        name = "failing_rows" if problem else "rows"
        shown = {name: table(rows.head(FAILING_ROWS)), "count": len(rows)}
    severity = "WARN" if problem and warns else (spec.metadata or {}).get("severity", "ERROR")
    return dg.AssetCheckResult(
        passed=not problem,
        asset_key=spec.asset_key,
        check_name=spec.name,
        description=problem or fine,
        metadata=shown,
        severity=dg.AssetCheckSeverity(severity),
    )


def conformity(
    spec: dg.AssetCheckSpec, schema: pa.DataFrameSchema, rows: pd.DataFrame
) -> dg.AssetCheckResult:
    broken, problem = schemas.violations(schema, rows), None
    if len(broken):
        days, rules = calendar.describe(broken["as_of"].dt.date), "; ".join(set(broken["detail"]))
        problem = f"{len(broken):,} stored rows of {days} break the schema: {rules}."
    return result(spec, problem, f"{len(rows):,} rows conform.", broken)
