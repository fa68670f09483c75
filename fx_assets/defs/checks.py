"""The asset checks. Each reads stored data, so they also run alone, as in CI."""

from collections.abc import Callable, Iterator
from datetime import date

import dagster as dg
import pandas as pd
import pandera.pandas as pa

from fx_assets.defs.failures import explained
from fx_assets.defs.metadata import FAILING_ROWS, table
from fx_assets.defs.partitions import window
from fx_assets.defs.resources import Fx, Home
from fx_assets.rates import calendar, quality, schemas
from fx_assets.warehouse import forecasts, ledger, loads, notices, publisher, quarantine
from fx_assets.warehouse.published import Connection, column, value

WARN, ERROR = dg.AssetCheckSeverity.WARN, dg.AssetCheckSeverity.ERROR
FRESH = dg.AssetCheckKey(dg.AssetKey("fx_rates"), "fresh")
COMPLETE = dg.AssetCheckKey(dg.AssetKey("fx_rates"), "complete")


def _spec(asset: str, name: str, description: str, blocking: bool = False) -> dg.AssetCheckSpec:
    return dg.AssetCheckSpec(name, asset=asset, description=description, blocking=blocking)


def _result(
    key: dg.AssetCheckKey,
    problem: str | None,
    fine: str,
    rows: pd.DataFrame | None = None,
    severity: dg.AssetCheckSeverity = ERROR,
) -> dg.AssetCheckResult:
    shown = {}
    if rows is not None and len(rows):
        shown = {
            "failing_rows": table(rows, FAILING_ROWS),
            "count": dg.MetadataValue.int(len(rows)),
        }
    return dg.AssetCheckResult(
        passed=not problem,
        asset_key=key.asset_key,
        check_name=key.name,
        description=problem or fine,
        metadata=shown,
        severity=severity,
    )


@dg.multi_asset_check(
    specs=[
        _spec("raw_rates", "schema", "Holds a day that is never acceptable.", blocking=True),
        _spec("raw_rates", "plausible", "Holds a doubtful day until accepted.", blocking=True),
        _spec("raw_rates", "unusual", "Warns of big moves, revisions, new and gone currencies."),
    ],
    can_subset=True,
)
def quality_rules(context: dg.AssetCheckExecutionContext, fx: Fx) -> Iterator[dg.AssetCheckResult]:
    first, last = window(context.run)
    with explained(), fx.warehouse.transaction() as con:
        findings = quarantine.screen(con, first, last).findings
    for key in sorted(context.selected_asset_check_keys, key=lambda key: key.name != "schema"):
        found = findings[findings["check"] == key.name].drop(columns="check")
        explain = quality.summarize if key.name == "unusual" else quality.describe_holds
        problem = explain(found.assign(check=key.name)) if len(found) else None
        severity = WARN if key.name == "unusual" else ERROR
        yield _result(key, problem, f"Nothing found from {first} to {last}.", found, severity)


@dg.multi_asset_check(
    specs=[
        _spec("fx_rates", "schema", "The stored rows have the declared shape.", blocking=True),
        _spec("fx_rates", "complete", "No day inside the stored range is held or missing."),
        _spec("fx_rates", "required_currencies", "The newest fixing has FX_REQUIRED_CURRENCIES."),
        _spec("fx_rates", "fresh", "The last fixing that is due by the TARGET calendar is here."),
    ],
    can_subset=True,
)
def stored_rates(context: dg.AssetCheckExecutionContext, fx: Fx) -> Iterator[dg.AssetCheckResult]:
    first, last = window(context.run)
    # A load covers a few days, but what the UI shows for the asset must hold for all of them.
    loading = context.run.job_name != "check_rates"
    with explained(), fx.warehouse.transaction() as con:
        checks: dict[str, Callable[[dg.AssetCheckKey], dg.AssetCheckResult]] = {
            "schema": lambda key: _conforms(
                key, schemas.FX_RATES, loads.read(con, "fx_rates", first, last)
            ),
            "complete": lambda _: complete(con, fx, *(() if loading else (first, last))),
            "required_currencies": lambda _: required_currencies(con, fx),
            "fresh": lambda _: fresh(con, fx),
        }
        results = [checks[key.name](key) for key in sorted(context.selected_asset_check_keys)]
    yield from results


@dg.multi_asset_check(
    specs=[_spec("training_set", "schema", "No model trains on a bad row.", blocking=True)]
)
def training_rows(context: dg.AssetCheckExecutionContext, fx: Fx) -> Iterator[dg.AssetCheckResult]:
    with explained(), fx.warehouse.transaction() as con:
        rows = forecasts.training_set(con, fx.settings.base)
    yield _conforms(next(iter(context.selected_asset_check_keys)), schemas.TRAINING_SET, rows)


def _conforms(
    key: dg.AssetCheckKey, schema: pa.DataFrameSchema, rows: pd.DataFrame
) -> dg.AssetCheckResult:
    broken = schemas.violations(schema, rows)
    problem = None
    if len(broken):
        days, rules = calendar.describe(broken["as_of"].dt.date), "; ".join(set(broken["detail"]))
        problem = f"{len(broken):,} stored rows of {days} break the schema: {rules}."
    return _result(key, problem, f"{len(rows):,} rows conform.", broken)


def complete(
    con: Connection, fx: Home, first: date = calendar.FIRST_DAY, last: date = date.max
) -> dg.AssetCheckResult:
    days = ledger.read(con)
    known = days.stored | days.held
    start, end = max(first, min(known, default=last)), min(last, max(known, default=first))
    problems = []
    has_open_day = calendar.next_open(first - calendar.ONE_DAY) <= last
    if not days.stored or (has_open_day and not any(first <= day <= last for day in known)):
        problems.append("No fixing is stored for these days: run `fx-assets sync`.")
    elif missing := days.missing(start, end):
        problems.append(f"Missing {calendar.describe(missing)}: run `fx-assets sync`.")
    held = quarantine.holds(con, first, last)
    if len(held):
        problems.append(quality.describe_holds(held))
    if publisher.is_tampered(con, fx.settings.home):
        problems.append("fx.duckdb has been written to: `fx-assets sync` restores it.")
    return _result(COMPLETE, "\n".join(problems), f"Every fixing from {start} to {end}.", held)


def required_currencies(con: Connection, fx: Home) -> dg.AssetCheckResult:
    newest = loads.newest_fixing(con)
    quoted = column(con, "SELECT currency FROM fx_rates WHERE as_of = ?", newest)
    absent = ", ".join(code for code in fx.settings.required_currencies if code not in quoted)
    problem = None
    if newest and absent:
        problem = (
            f"The newest fixing, {newest}, lacks {absent}, which FX_REQUIRED_CURRENCIES names."
        )
        query = "SELECT max(as_of) FROM fx_rates WHERE contains(?, currency)"
        notices.add(con, notices.Kind.REQUIRED, f"{absent} {value(con, query, absent)}", problem)
    key = dg.AssetCheckKey(FRESH.asset_key, "required_currencies")
    return _result(key, problem, "No required currency is absent.")


def fresh(con: Connection, fx: Home) -> dg.AssetCheckResult:
    newest = loads.newest_fixing(con)
    problem = calendar.staleness(newest, fx.due()) if newest else "No fixing is stored yet."
    return _result(FRESH, problem, f"Fresh: the newest fixing is {newest}.", severity=WARN)
