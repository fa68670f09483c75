"""fx_rates and its views -> postgres_tables, with its check, job and sensor."""

import dagster as dg
from pydantic import Field

from fx_assets.defs import own_runs, sensors
from fx_assets.defs.metadata import CODE_VERSION
from fx_assets.defs.resources import Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.delivery import transfer
from fx_assets.home import Home
from fx_assets.rates import healths
from fx_assets.upkeep import repairs

LANE = "delivery"
CHECK = dg.AssetCheckKey(dg.AssetKey("postgres_tables"), "equal")


class DeliveryConfig(dg.Config):
    overwrite: bool = Field(
        False, description="Deliver even if that removes closes, days or decisions."
    )


def definitions(home: Home) -> dg.Definitions:
    if not home.settings.publish_url:
        return dg.Definitions()
    tables = home.settings.assets_per_euro
    asset = dg.asset(
        deps=[*tables, "fx_rates_daily", "fx_rates_monthly", "fx_provider_rates", "fx_closes"],
        kinds={"postgres"},
        group_name="delivery",
        code_version=CODE_VERSION,
        tags={own_runs.LANE_TAG: LANE},
    )(postgres_tables)
    job = dg.define_asset_job(
        "deliver_to_postgres",
        dg.AssetSelection.assets(asset),
        description="Sends Postgres what has changed, and then compares the two sides.",
        tags=own_runs.TAGS | {own_runs.LANE_TAG: LANE},
    )
    check = dg.asset_check(asset=asset, description=equal.__doc__)(equal)
    sensor = sensors.sensor(delivery_sensor, home, job, waits_for_runs=False)
    return dg.Definitions([asset], asset_checks=[check], jobs=[job], sensors=[sensor])


@explained()
def postgres_tables(
    context: dg.AssetExecutionContext, config: DeliveryConfig, fx: Fx
) -> dg.MaterializeResult[None]:
    """The rates with their views, the closes, the decisions and fx_money, in Postgres."""
    # A run that is repeated copies its config, and must not overwrite again.
    overwrite = config.overwrite and not context.run.parent_run_id
    repairs.restore(fx)
    sent = transfer.deliver(fx, context.log.warning, overwrite=overwrite)
    changes = {
        table: f"{found.missing:,} added, {found.different:,} changed, {found.surplus:,} removed"
        for table, found in sent.items()
    }
    rows = sum(map(sum, sent.values()))
    return dg.MaterializeResult(
        metadata={"destination": fx.settings.publish_place, "rows_sent": rows, **changes}
    )


@explained()
def equal(fx: Fx) -> dg.AssetCheckResult:
    """Postgres has every row and value of fx.duckdb."""
    found = transfer.verify(fx)
    if not found.problems:
        return dg.AssetCheckResult(passed=True, description="Both sides are equal.")
    why = "A delivery is due." if found.is_behind else "Postgres differs from fx.duckdb."
    severity = dg.AssetCheckSeverity.WARN if found.is_behind else dg.AssetCheckSeverity.ERROR
    return dg.AssetCheckResult(passed=False, description=f"{why} {found}", severity=severity)


def delivery_sensor(
    context: dg.SensorEvaluationContext, home: Home
) -> dg.RunRequest | dg.SkipReason:
    """Follows any change of the rates or the closes with a delivery, until one works."""
    if own_runs.are_under_way(home, context.instance, LANE):
        return sensors.BUSY
    due = transfer.due(home)
    idle = dg.SkipReason("There is nothing to deliver. A delivery follows each change.")
    cause = healths.of(home).delivery_error if due else None
    return sensors.back_off(context, due, cause) or (dg.RunRequest() if due else idle)
