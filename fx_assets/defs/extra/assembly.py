"""What FX_EXTRA_CURRENCIES adds to the definitions."""

import dagster as dg

from fx_assets.defs.extra import assets, automation, checks, jobs
from fx_assets.defs.sensors import sensor
from fx_assets.home import Home


def definitions(home: Home) -> dg.Definitions:
    """Without the setting there is only the job that releases a rate which was held before."""
    if not home.settings.extra:
        return dg.Definitions(jobs=[jobs.accept_held_rate])
    return dg.Definitions(
        assets=[assets.raw_extra_rates, assets.fx_extra_rates],
        asset_checks=[checks.extra_rules],
        jobs=[jobs.load_extra_rates, jobs.accept_held_rate],
        sensors=[
            sensor(automation.extra_sensor, home, jobs.load_extra_rates, waits_for_runs=False)
        ],
    )
