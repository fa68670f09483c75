"""The rates' asset checks. They report on stored data and change nothing, so they run alone."""

from collections.abc import Iterator, Sequence, Set
from datetime import date

import dagster as dg
import pandas as pd

from fx_assets.books import month_end
from fx_assets.defs.check_results import conformity, result
from fx_assets.defs.rates import partitions
from fx_assets.defs.resources import Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.errors import HeldError
from fx_assets.home import Home
from fx_assets.rates import calendar, findings, rate_tables, schemas
from fx_assets.rates import health_queries as healths
from fx_assets.rates.findings import Finding
from fx_assets.rates.health import Health
from fx_assets.warehouse.sql import Connection

ALL_DAYS = date.min, date.max


def check_spec(
    asset: str, name: str, text: str, *, blocking: bool = False, warns: bool = False
) -> dg.AssetCheckSpec:
    severity = {"severity": "WARN"} if warns else None
    return dg.AssetCheckSpec(
        name, asset=asset, description=text, blocking=blocking, metadata=severity
    )


SCHEMA = check_spec("raw_rates", "schema", "Holds a day that is never acceptable.", blocking=True)
PLAUSIBLE = check_spec(
    "raw_rates", "plausible", "Holds a doubtful day until accepted.", blocking=True
)
UNUSUAL = check_spec(
    "raw_rates", "unusual", "Warns of big moves, revisions, new and gone currencies.", warns=True
)
STORED_SCHEMA = check_spec(
    "fx_rates", "schema", "The stored rows have the declared shape.", blocking=True
)
COMPLETE = check_spec(
    "fx_rates", "complete", "No day in the stored range is held, missing or incomplete."
)
REQUIRED = check_spec(
    "fx_rates", "required_currencies", "The newest fixing has FX_REQUIRED_CURRENCIES."
)
FRESH = check_spec("fx_rates", "fresh", "The last fixing that is due is here.", warns=True)
CLOSED = check_spec(
    "fx_rates", "closed_months", "No closed month's fixings have changed.", warns=True
)
_RAW, _STORED = [SCHEMA, PLAUSIBLE, UNUSUAL], [STORED_SCHEMA, COMPLETE, REQUIRED, FRESH, CLOSED]
KEYS = [spec.key for spec in (*_RAW, *_STORED)]


@dg.multi_asset_check(specs=_RAW, can_subset=True)
def quality_rules(context: dg.AssetCheckExecutionContext, fx: Fx) -> Iterator[dg.AssetCheckResult]:
    """Reports what the gate found in the run's days."""
    span = partitions.window(context.run)
    with explained(), fx.warehouse.reading() as con:
        health = healths.read(con, fx.settings)
        unusual = _unusual(con, health, None if partitions.is_long_load(context.run) else span)
        results = {**_holds(health, span or ALL_DAYS), UNUSUAL.key: unusual}
    selected = context.selected_asset_check_keys
    yield from (found for key, found in results.items() if key in selected)
    # Dagster's own failure would name only the check, and the run's page opens on that.
    names = {key.name for key in selected}
    if held := [hold for hold in health.holds(*span or ALL_DAYS) if hold.check in names]:
        with explained():
            raise HeldError(findings.describe("Held", held))


@dg.multi_asset_check(specs=_STORED, can_subset=True)
def stored_rates(context: dg.AssetCheckExecutionContext, fx: Fx) -> Iterator[dg.AssetCheckResult]:
    """Looks at fx_rates as it is stored."""
    span = partitions.window(context.run) or ALL_DAYS
    # A load covers a few days, but what the UI shows for the asset must hold for all of them.
    asked = span if partitions.CHECKED_TAG in context.run.tags else ALL_DAYS
    with explained(), fx.warehouse.reading() as con:
        results = {STORED_SCHEMA.key: _stored_schema(con, span), CLOSED.key: _closed(con)}
        results |= _state(healths.read(con, fx.settings), asked, fx.warehouse.is_tampered(con))
    yield from (found for key, found in results.items() if key in context.selected_asset_check_keys)


def standing_results(
    home: Home, health: Health, unknown: Set[dg.AssetCheckKey]
) -> dict[dg.AssetCheckKey, dg.AssetCheckResult]:
    """What the checks say of the whole home. Two change only in a run, and are left if known."""
    with home.warehouse.reading() as con:
        results = _holds(health, ALL_DAYS) | _state(
            health, ALL_DAYS, home.warehouse.is_tampered(con)
        )
        results[CLOSED.key] = _closed(con)
        if UNUSUAL.key in unknown:
            results[UNUSUAL.key] = _unusual(con, health, None)
        if STORED_SCHEMA.key in unknown:
            results[STORED_SCHEMA.key] = _stored_schema(con, ALL_DAYS)
    return results


def finding_rows(found: Sequence[Finding]) -> pd.DataFrame:
    return pd.DataFrame(found, columns=Finding._fields).drop(columns="check")


def _holds(health: Health, span: calendar.Span) -> dict[dg.AssetCheckKey, dg.AssetCheckResult]:
    results = {}
    for spec in (SCHEMA, PLAUSIBLE):
        found = [finding for finding in health.holds(*span) if finding.check == spec.name]
        problem = findings.describe("Held", found) if found else None
        results[spec.key] = result(spec, problem, "No rule is broken.", finding_rows(found))
    return results


def _unusual(con: Connection, health: Health, span: calendar.Span | None) -> dg.AssetCheckResult:
    """Without a range, this is about the newest fixing, since old warnings are of no use."""
    found = healths.warnings(con, *(span or (health.newest or date.max, date.max)))
    return result(UNUSUAL, findings.summarize(found), "No rule is broken.", finding_rows(found))


def _stored_schema(con: Connection, span: calendar.Span) -> dg.AssetCheckResult:
    return conformity(STORED_SCHEMA, schemas.FX_RATES, rate_tables.read(con, "fx_rates", *span))


def _closed(con: Connection) -> dg.AssetCheckResult:
    problem, differences = month_end.revised_since(con)
    rows = pd.DataFrame(differences)
    return result(CLOSED, problem, "No fixing has changed under a closed month.", rows)


def _state(
    health: Health, span: calendar.Span, tampered: bool
) -> dict[dg.AssetCheckKey, dg.AssetCheckResult]:
    problems = health.holes(*span)
    if tampered:
        problems.append("fx.duckdb has been written to or damaged: `fx-assets sync` restores it.")
    rows = finding_rows([*health.holds(*span), *health.gaps(*span)])
    return {
        COMPLETE.key: result(
            COMPLETE, "\n".join(problems), "No day is held, missing or incomplete.", rows
        ),
        REQUIRED.key: result(REQUIRED, health.shortfall, "No required currency is absent."),
        FRESH.key: result(
            FRESH,
            health.staleness,
            f"Fresh: the newest fixing is {health.newest}. {health.until_hint or ''}".strip(),
        ),
    }
