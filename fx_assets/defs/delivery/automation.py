"""The job that delivers to Postgres, and the sensor that starts it."""

import dagster as dg

from fx_assets.defs import sensors
from fx_assets.defs.delivery.assets import postgres_tables
from fx_assets.defs.runs import ours
from fx_assets.delivery import transfer
from fx_assets.home import Home

deliver_to_postgres = dg.define_asset_job(
    "deliver_to_postgres",
    dg.AssetSelection.assets(postgres_tables.key),
    description="Sends Postgres what has changed, and then compares the two sides.",
    tags=ours.TAGS,
)


def delivery_sensor(
    context: dg.SensorEvaluationContext, home: Home
) -> dg.RunRequest | dg.SkipReason:
    """Follows any change of the rates or the closes with a delivery, until one works."""
    if ours.are_under_way(home, context.instance, secondary=True):
        return sensors.BUSY
    due = transfer.due(home)
    idle = dg.SkipReason("There is nothing to deliver. A delivery follows each change.")
    return sensors.back_off(context, due) or (dg.RunRequest() if due else idle)
