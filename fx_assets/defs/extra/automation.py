"""The sensor that keeps the extra currencies loaded. It needs no schedule beside it."""

import dagster as dg

from fx_assets.defs import sensors
from fx_assets.defs.extra import checks, jobs
from fx_assets.defs.instance import queries
from fx_assets.defs.rates import automation, overview, partitions
from fx_assets.defs.runs import ours
from fx_assets.home import Home
from fx_assets.rates import planning
from fx_assets.rates.providers import BDI_MIRROR


def extra_sensor(
    context: dg.SensorEvaluationContext, home: Home
) -> list[dg.RunRequest] | dg.SensorResult | dg.SkipReason:
    """Loads the extra currencies for the ECB's stored days, and keeps their check results true."""
    if ours.are_under_way(home, context.instance, secondary=True):
        return sensors.BUSY
    health = home.extra_health()
    ask = planning.to_retry(health, health.coverage, BDI_MIRROR.name)
    loads = planning.extra_loads(health, ask)
    requests = [
        dg.RunRequest(run_config=jobs.load_config(load), tags=partitions.covered(*load[:2]))
        for load in loads
    ]
    if outcome := sensors.back_off(context, loads) or requests:
        return outcome
    shown = queries.shown_checks(context.instance, checks.KEYS)
    unknown = {key for key, check in shown.items() if not check.evaluation}
    results = checks.standing_results(home, health, unknown)
    if events := automation.corrections(context.instance, shown, results):
        return dg.SensorResult(asset_events=events)
    if moment := overview.next_try(health, BDI_MIRROR.name):
        return dg.SkipReason(f"Nothing to ask for before {moment}. {health.last_error or ''}")
    return dg.SkipReason(f"The next fixing is due at {overview.next_fixing(health)}.")
