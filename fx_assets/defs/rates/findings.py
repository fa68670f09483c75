"""What each asset check finds in the warehouse, for the runs, `sync` and the health sensor."""

from datetime import date
from typing import Any

import dagster as dg
import pandas as pd
import pandera.pandas as pa

from fx_assets.defs.metadata import FAILING_ROWS, table
from fx_assets.defs.resources import Home
from fx_assets.rates import calendar, quality, schemas
from fx_assets.warehouse import loads, notices, publisher, quarantine
from fx_assets.warehouse.published import Connection, column, value

_WARNINGS = ("unusual", "fresh")


def _result(
    asset: str, name: str, problem: str | None, fine: str, rows: pd.DataFrame | None = None
) -> dg.AssetCheckResult:
    shown: dict[str, Any] = {}
    if rows is not None and len(rows):
        shown = {"failing_rows": table(rows, FAILING_ROWS), "count": len(rows)}
    return dg.AssetCheckResult(
        passed=not problem,
        asset_key=asset,
        check_name=name,
        description=problem or fine,
        metadata=shown,
        severity=dg.AssetCheckSeverity.WARN if name in _WARNINGS else dg.AssetCheckSeverity.ERROR,
    )


def key(result: dg.AssetCheckResult) -> dg.AssetCheckKey:
    assert result.asset_key and result.check_name
    return dg.AssetCheckKey(result.asset_key, result.check_name)


def quality_check(name: str, findings: pd.DataFrame) -> dg.AssetCheckResult:
    found = findings[findings["check"] == name]
    explain = quality.summarize if name in _WARNINGS else quality.describe_holds
    problem = explain(found) if len(found) else None
    return _result("raw_rates", name, problem, "No rule is broken.", found.drop(columns="check"))


def conforms(asset: str, schema: pa.DataFrameSchema, rows: pd.DataFrame) -> dg.AssetCheckResult:
    broken = schemas.violations(schema, rows)
    problem = None
    if len(broken):
        days, rules = calendar.describe(broken["as_of"].dt.date), "; ".join(set(broken["detail"]))
        problem = f"{len(broken):,} stored rows of {days} break the schema: {rules}."
    return _result(asset, "schema", problem, f"{len(rows):,} rows conform.", broken)


def stored_schema(con: Connection, first: date, last: date) -> dg.AssetCheckResult:
    return conforms("fx_rates", schemas.FX_RATES, loads.read(con, "fx_rates", first, last))


def complete(
    con: Connection, fx: Home, first: date = calendar.FIRST_DAY, last: date = date.max
) -> dg.AssetCheckResult:
    stored = loads.days_in(con, "fx_rates", date.min, date.max)
    known = stored | loads.days_in(con, "fx_quarantine", date.min, date.max)
    start, end = max(first, min(known, default=last)), min(last, max(known, default=first))
    problems = []
    if not stored or (start > end and calendar.next_open(first - calendar.ONE_DAY) <= last):
        problems.append("No fixing is stored for these days: run `fx-assets sync`.")
    elif missing := set(calendar.open_days(start, end)) - known:
        problems.append(f"Missing {calendar.describe(missing)}: run `fx-assets sync`.")
    if len(held := quarantine.holds(con, first, last)):
        problems.append(quality.describe_holds(held))
    if publisher.is_tampered(con, fx.settings.home):
        problems.append("fx.duckdb has been written to: `fx-assets sync` restores it.")
    return _result("fx_rates", "complete", "\n".join(problems), "No day is held or missing.", held)


def required_currencies(con: Connection, fx: Home) -> dg.AssetCheckResult:
    newest = loads.newest_fixing(con)
    quoted = column(con, "SELECT currency FROM fx_rates WHERE as_of = ?", newest)
    absent = ", ".join(code for code in fx.settings.required_currencies if code not in quoted)
    problem = None
    if newest and absent:
        problem = (
            f"The newest fixing, {newest}, lacks {absent}, which FX_REQUIRED_CURRENCIES names."
        )
        last_seen = value(
            con, "SELECT max(as_of) FROM fx_rates WHERE contains(?, currency)", absent
        )
        notices.add(con, notices.Kind.REQUIRED, f"{absent} {last_seen}", problem)
    return _result("fx_rates", "required_currencies", problem, "No required currency is absent.")


def fresh(con: Connection, fx: Home) -> dg.AssetCheckResult:
    newest = loads.newest_fixing(con)
    problem = (
        calendar.staleness(newest, fx.settings.due()) if newest else "No fixing is stored yet."
    )
    return _result("fx_rates", "fresh", problem, f"Fresh: the newest fixing is {newest}.")
