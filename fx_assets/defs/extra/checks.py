"""The extra currencies' asset checks. None blocks, because the gate holds single rates."""

from collections.abc import Iterator, Set

import dagster as dg

from fx_assets.defs.check_results import conformity, result
from fx_assets.defs.extra.assets import span_of
from fx_assets.defs.rates import partitions
from fx_assets.defs.rates.checks import ALL_DAYS, check_spec, finding_rows
from fx_assets.defs.resources import Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.home import Home
from fx_assets.rates import calendar, extra, schemas
from fx_assets.rates.extra_health import ExtraHealth

RAW, STORED = "raw_extra_rates", "fx_extra_rates"
SCHEMA = check_spec(RAW, "schema", "Holds a rate that is never acceptable.")
PLAUSIBLE = check_spec(RAW, "plausible", "Holds a jump, and a reply that contradicts the ECB.")
STORED_SCHEMA = check_spec(STORED, "schema", "The stored rows have the declared shape.")
COMPLETE = check_spec(STORED, "complete", "Each of the ECB's days has its extra rates.")
REQUIRED = check_spec(STORED, "required_currencies", "The newest fixing has the required ones.")
FRESH = check_spec(STORED, "fresh", "The provider's last fixing that is due is here.", warns=True)
_SPECS = [SCHEMA, PLAUSIBLE, STORED_SCHEMA, COMPLETE, REQUIRED, FRESH]
KEYS = [spec.key for spec in _SPECS]

Results = dict[dg.AssetCheckKey, dg.AssetCheckResult]


@dg.multi_asset_check(specs=_SPECS, can_subset=True)
def extra_rules(context: dg.AssetCheckExecutionContext, fx: Fx) -> Iterator[dg.AssetCheckResult]:
    """Reports what the gate holds, and looks at fx_extra_rates as it is stored."""
    span = span_of(context.run)
    # A load covers a few days, but what the UI shows for the asset must hold for all of them.
    asked = span if partitions.CHECKED_TAG in context.run.tags else ALL_DAYS
    with explained():
        results = _state(fx.extra_health(), asked) | _stored_schema(fx, span)
    yield from (found for key, found in results.items() if key in context.selected_asset_check_keys)


def standing_results(home: Home, health: ExtraHealth, unknown: Set[dg.AssetCheckKey]) -> Results:
    """What the checks say of the whole home. The stored schema changes only in a run."""
    slow = _stored_schema(home, ALL_DAYS) if STORED_SCHEMA.key in unknown else {}
    return _state(health, ALL_DAYS) | slow


def _stored_schema(home: Home, span: calendar.Span) -> Results:
    rows = extra.read(home, STORED, span)
    return {STORED_SCHEMA.key: conformity(STORED_SCHEMA, schemas.FX_EXTRA_RATES, rows)}


def _state(health: ExtraHealth, span: calendar.Span) -> Results:
    results = []
    for spec in (SCHEMA, PLAUSIBLE):
        held = [finding for finding in health.holds(*span) if finding.check == spec.name]
        old = sum(finding.check == spec.name for finding in health.passed_by)
        fine = "No rate needs attention." + f" {old:,} older ones stay held." * bool(old)
        problem = health.describe("Held", held) if held else None
        results.append(result(spec, problem, fine, finding_rows(held)))
    complete = " ".join(["No day is missing or incomplete.", *health.remarks])
    results += [
        result(COMPLETE, "\n".join(health.holes(*span)), complete),
        result(REQUIRED, health.shortfall, "No required currency is absent."),
        result(FRESH, health.staleness, f"Fresh: the newest fixing is {health.newest}."),
    ]
    return dict(zip([k for k in KEYS if k != STORED_SCHEMA.key], results, strict=True))
