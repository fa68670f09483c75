"""The schedule and the sensors that keep the rates loaded."""

from datetime import timedelta
from typing import Any

import dagster as dg

from fx_assets.defs import own_runs, partitions, sensors
from fx_assets.defs.rates import jobs, overview, user_checks
from fx_assets.home import Home
from fx_assets.providers import ECB, Provider
from fx_assets.rates import catch_up, healths, planning
from fx_assets.rates.health import Health

# The schedule makes the day's first try, so the sensor leaves it this much time.
HEAD_START = timedelta(minutes=3)
MOST_RUNS_PER_TICK = 4

Requests = list[dg.RunRequest] | dg.SkipReason


def definitions(home: Home) -> dg.Definitions:
    load_rates = jobs.load_job(ECB)
    others = {provider: jobs.load_job(provider) for provider in home.settings.other_providers}
    return dg.Definitions(
        jobs=[load_rates, *others.values()],
        schedules=[_schedule(home, load_rates)],
        sensors=[
            sensors.sensor(catch_up_sensor, home, load_rates, waits_for_runs=False),
            *(_sensor_of(provider, home, job) for provider, job in others.items()),
        ],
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
    """The runs of the ECB's days that automation should start now."""
    source = home.settings.source
    due = min(health.due, ECB.last_due(health.now - HEAD_START))
    expected = planning.expected_days(home.settings, source, due)
    ask = planning.to_retry(health, expected, source)
    # Days that were fetched by hand beyond the source's own are finished too.
    green, red = partitions.marks(instance)
    failed = {day for day in red if day <= ECB.last_due(health.now)}
    known = [*expected, *health.stored, *health.waiting, *failed]
    return planning.loads(health, lambda: green, (min(known), max(known)), source, ask)


def catch_up_sensor(context: dg.SensorEvaluationContext, home: Home) -> Requests:
    """Loads missing days, asks again for late and held ones, and finishes failed runs."""
    if own_runs.are_under_way(home, context.instance):
        return sensors.BUSY
    if not home.warehouse.is_sound():
        sensors.repair(context, home)
    user_checks.collect(home, context.instance)
    health = healths.of(home)
    return _request(context, home, health, loads_due(home, health, context.instance))


def _sensor_of(provider: Provider, home: Home, job: Any) -> dg.SensorDefinition:
    def tick(context: dg.SensorEvaluationContext, _: Home) -> Requests:
        """Loads missing days, asks again for late and held ones, and finishes failed runs."""
        if own_runs.are_under_way(home, context.instance, provider.word):
            return sensors.BUSY
        user_checks.collect(home, context.instance)
        health, source = healths.of(home, provider), provider.sources[0].name
        ask = planning.to_retry(health, health.coverage, source)
        loads = planning.loads(health, set, health.coverage, source, ask)
        return _request(context, home, health, loads)

    return sensors.sensor(tick, home, job, name=f"{provider.word}_sensor", waits_for_runs=False)


def _request(
    context: dg.SensorEvaluationContext, home: Home, health: Health, due: list[catch_up.Load]
) -> Requests:
    loads = due[-MOST_RUNS_PER_TICK:]
    # This also notes the try in the sensor's cursor.
    wait = sensors.back_off(context, loads)
    if wait:
        return wait
    if loads:
        return [jobs.load_request(context.instance, health.provider, load) for load in loads]
    days = overview.days_by_state(health, overview.days_to_retry(health, home.settings))
    outlook = overview.outlook(health, home.settings)
    return dg.SkipReason(f"{days or 'There is nothing to load.'} {outlook}")
