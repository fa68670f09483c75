"""fx_rates and its views -> postgres_tables, and the check that compares the two sides."""

import dagster as dg

from fx_assets.defs.metadata import CODE_VERSION
from fx_assets.defs.resources import Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.delivery import transfer

# Its value is the id of the one run that may remove closes or days from Postgres.
OVERWRITE_TAG = "fx/overwrite"


@dg.asset(
    deps=["fx_rates", "fx_rates_daily", "fx_rates_monthly"],
    kinds={"postgres"},
    group_name="delivery",
    code_version=CODE_VERSION,
)
@explained()
def postgres_tables(context: dg.AssetExecutionContext, fx: Fx) -> dg.MaterializeResult[None]:
    """The rates, their daily and monthly tables, the extra rates and the closes, in Postgres."""
    # A run that is repeated copies its tags, and must not overwrite again.
    overwrite = context.run.tags.get(OVERWRITE_TAG) == context.run.run_id
    sent = transfer.deliver(fx, context.log.warning, overwrite=overwrite)
    changes = {
        table: f"{found.missing:,} added, {found.different:,} changed, {found.surplus:,} removed"
        for table, found in sent.items()
    }
    rows = sum(map(sum, sent.values()))
    return dg.MaterializeResult(
        metadata={"destination": fx.settings.publish_place, "rows_sent": rows, **changes}
    )


@dg.asset_check(asset=postgres_tables, description="Postgres has every row and value of fx.duckdb.")
@explained()
def equal(fx: Fx) -> dg.AssetCheckResult:
    found = transfer.verify(fx)
    if not found.problems:
        return dg.AssetCheckResult(passed=True, description="Both sides are equal.")
    why = "A delivery is due." if found.is_behind else "Postgres differs from fx.duckdb."
    severity = dg.AssetCheckSeverity.WARN if found.is_behind else dg.AssetCheckSeverity.ERROR
    return dg.AssetCheckResult(passed=False, description=f"{why} {found}", severity=severity)
