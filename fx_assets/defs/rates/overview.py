"""What a check or a sensor says of a provider's days, and of when it is next asked."""

from collections.abc import Set
from datetime import date, datetime

from fx_assets import calendar
from fx_assets.rates import catch_up, planning
from fx_assets.rates.health import Health
from fx_assets.settings import Settings


def days_by_state(health: Health, among: Set[date]) -> str:
    states = {
        "Missing": health.missing(health.coverage[0], max(health.coverage[1], health.due)),
        "Held": [hold.as_of for hold in health.holds()],
        "Incomplete": [gap.as_of for gap in health.gaps()],
        "Loaded, but unconfirmed": health.unconfirmed,
    }
    found = {name: among & set(days) for name, days in states.items()}
    return " ".join(f"{name} {calendar.describe(days)}." for name, days in found.items() if days)


def days_to_retry(health: Health, settings: Settings) -> set[date]:
    span = min(health.retries, default=health.due), health.due
    return (
        planning.unsettled(health, span, health.provider.source_for(settings.source))
        & health.retries.keys()
    )


def next_try(health: Health, settings: Settings) -> str | None:
    """When the source is next asked for a day that it has failed to settle."""
    moments = [catch_up.next_try(health, day) for day in days_to_retry(health, settings)]
    return clock_time(min(moments)) if moments else None


def next_fixing(health: Health) -> str:
    day = health.due + calendar.ONE_DAY
    while not health.provider.is_open(day):
        day += calendar.ONE_DAY
    return clock_time(datetime.combine(day, health.provider.due_at, health.provider.zone))


def outlook(health: Health, settings: Settings) -> str:
    """When the provider is next asked, and what went wrong the last time."""
    if moment := next_try(health, settings):
        return f"The next try is at {moment}. {health.last_error or ''}".strip()
    return health.until_hint or f"The next fixing is due at {next_fixing(health)}."


def clock_time(moment: datetime) -> str:
    return f"{moment.astimezone(calendar.FRANKFURT):%Y-%m-%d %H:%M} Frankfurt time"
