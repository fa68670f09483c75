"""The schedule and the sensors that keep the rates loaded."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import dagster as dg

from fx_assets.defs import delivery, sensors
from fx_assets.defs.instance import queries
from fx_assets.defs.rates import checks, jobs, overview, partitions, user_checks
from fx_assets.defs.runs import own
from fx_assets.home import Home
from fx_assets.rates import catch_up, planning
from fx_assets.rates.health import Health
from fx_assets.rates.providers import ECB, Provider

# The schedule makes the day's first try, so the sensor leaves it this much time.
HEAD_START = timedelta(minutes=3)
MOST_RUNS_PER_TICK = 4


def definitions(home: Home) -> dg.Definitions:
    loaders = {provider.name: jobs.load_job(provider) for provider in home.settings.providers}
    catching_up = [_catch_up(home, each, loaders[each.name]) for each in home.settings.providers]
    return dg.Definitions(
        jobs=list(loaders.values()),
        schedules=[_schedule(home, loaders[ECB.name])],
        sensors=[*catching_up, sensors.sensor(health_sensor, home)],
    )


def _schedule(home: Home, job: Any) -> dg.ScheduleDefinition:
    @dg.schedule(
        job=job,
        cron_schedule=f"{ECB.due_at.minute} {ECB.due_at.hour} * * *",
        execution_timezone=ECB.zone.key,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Loads each day soon after the ECB has published it.",
    )
    def daily_fixing(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        day, settings = context.scheduled_execution_time.astimezone(ECB.zone).date(), home.settings
        if settings.until and day > settings.until:
            return dg.SkipReason(f"Nothing is due after FX_UNTIL, {settings.until}.")
        if day > planning.expected_days(settings, settings.source, day)[1]:
            return dg.SkipReason("The bundled history has ended.")
        if not ECB.is_open(day):
            return dg.SkipReason(f"{day} is closed; catch_up_sensor records its empty partition.")
        return dg.RunRequest(partition_key=str(day))

    return daily_fixing


def loads_due(home: Home, health: Health, instance: dg.DagsterInstance) -> list[catch_up.Load]:
    source = planning.source_of(health.provider, home.settings)
    if not health.provider.is_primary:
        ask = planning.to_retry(health, health.coverage, source)
        return planning.loads(health, set(), health.coverage, source, ask)
    due = min(health.due, health.provider.last_due(health.now - HEAD_START))
    expected = planning.expected_days(home.settings, source, due)
    ask = planning.to_retry(health, expected, source)
    # Days that were fetched by hand beyond the source's own are finished too.
    green, red = partitions.marks(instance)
    failed = {day for day in red if day <= health.provider.last_due(health.now)}
    known = [*expected, *health.stored, *health.waiting, *failed]
    return planning.loads(health, green, (min(known), max(known)), source, ask)


def _catch_up(home: Home, provider: Provider, job: Any) -> dg.SensorDefinition:
    def tick(context: dg.SensorEvaluationContext, _: Home) -> list[dg.RunRequest] | dg.SkipReason:
        """Loads missing days, asks again for late and held ones, and finishes failed runs."""
        if own.are_under_way(home, context.instance, provider.word or None):
            return sensors.BUSY
        if provider.is_primary and not home.warehouse.is_sound():
            sensors.repair(context, home)
        user_checks.collect(home, context.instance)
        health = home.health(provider)
        loads = loads_due(home, health, context.instance)[-MOST_RUNS_PER_TICK:]
        requests = [jobs.load_request(context.instance, provider, load) for load in loads]
        idle = dg.SkipReason(_why_idle(health, planning.source_of(provider, home.settings)))
        return sensors.back_off(context, loads) or requests or idle

    name = "catch_up_sensor" if provider.is_primary else f"{provider.word}_sensor"
    return sensors.sensor(tick, home, job, name=name, waits_for_runs=False)


def _why_idle(health: Health, source: str) -> str:
    days = overview.days_by_state(health, overview.days_to_retry(health, source))
    return f"{days or 'There is nothing to load.'} {overview.outlook(health, source)}"


def health_sensor(
    context: dg.SensorEvaluationContext, home: Home
) -> dg.SensorResult | dg.SkipReason:
    """Keeps the rates' pages and check results in the UI true between runs.

    The UI shows what the last run said. But time alone makes rates late, a run that fails to fetch
    leaves its checks unevaluated, and a run over good days hides a day that is still held.
    """
    events: list[dg.AssetObservation | dg.AssetCheckEvaluation] = []
    for provider in home.settings.providers:
        keys = [spec.key for spec in checks.specs(provider)]
        shown = queries.shown_checks(context.instance, keys)
        if any(check.is_running for check in shown.values()):
            continue
        health = home.health(provider)
        facts = overview.facts(health, planning.source_of(provider, home.settings))
        events += overview.observations(context.instance, provider, facts)
        if health.delivery_error:
            events += _delivery_fault(context.instance, health.delivery_error)
        unknown = {key for key, check in shown.items() if not check.evaluation}
        events += _corrections(
            context.instance, shown, checks.standing_results(home, health, unknown)
        )
    if not events:
        return dg.SkipReason("The pages and check results are true. This acts when that changes.")
    return dg.SensorResult(asset_events=events)


def _delivery_fault(instance: dg.DagsterInstance, error: str) -> list[dg.AssetCheckEvaluation]:
    """A delivery that fails never gets to its check, whose page would then have no reason."""
    shown = queries.shown_checks(instance, [delivery.CHECK])
    if shown[delivery.CHECK].is_running:
        return []
    failed = dg.AssetCheckResult(passed=False, description=error)
    return _corrections(instance, shown, {delivery.CHECK: failed})


def _corrections(
    instance: dg.DagsterInstance,
    shown: Mapping[dg.AssetCheckKey, queries.Shown],
    results: Mapping[dg.AssetCheckKey, dg.AssetCheckResult],
) -> list[dg.AssetCheckEvaluation]:
    """An event for each check whose result in the UI is no longer true, or looks outdated."""
    events = []
    for key, (last, is_current, _) in shown.items():
        latest = results.get(key) or last
        assert latest, "A check without a result has been worked out above."
        if not (last and is_current and last.description == latest.description):
            events.append(queries.for_latest_materialization(instance, key, latest))
    return events
