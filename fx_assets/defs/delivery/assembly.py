"""What FX_PUBLISH_URL adds to the definitions."""

import dagster as dg

from fx_assets.defs.sensors import sensor
from fx_assets.home import Home


def definitions(home: Home) -> dg.Definitions:
    if not home.settings.publish_url:
        return dg.Definitions()
    from fx_assets.defs.delivery.assets import equal, postgres_tables
    from fx_assets.defs.delivery.automation import deliver_to_postgres, delivery_sensor

    extra = ["fx_extra_rates"] if home.settings.extra else []
    return dg.Definitions(
        assets=[postgres_tables.map_asset_specs(lambda spec: spec.merge_attributes(deps=extra))],
        asset_checks=[equal],
        jobs=[deliver_to_postgres],
        sensors=[sensor(delivery_sensor, home, deliver_to_postgres, waits_for_runs=False)],
    )
