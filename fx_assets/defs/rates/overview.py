"""What the UI shows about the rates as a whole, and about each day."""

from collections.abc import Mapping, Set
from datetime import date, datetime
from typing import Any

import dagster as dg
import pandas as pd

from fx_assets import calendar
from fx_assets.defs import partitions
from fx_assets.defs.metadata import table
from fx_assets.home import Home
from fx_assets.providers import Provider
from fx_assets.rates import catch_up, healths, planning
from fx_assets.rates.health import Health
from fx_assets.settings import Settings

# Dagster lists the whole range each time that a day is given its own metadata.
DETAILED_DAYS = 62


def facts(home: Home, provider: Provider) -> dict[str, str]:
    return facts_of(healths.of(home, provider), home.settings)


def facts_of(health: Health, settings: Settings) -> dict[str, str]:
    """The state of all of a provider's rates, which a single run's metadata cannot show."""
    shown = {
        "newest fixing": health.newest,
        "freshness": f"{health.staleness or 'Fresh.'} {health.until_hint or ''}".strip(),
        "last error": health.last_error,
        "next try": next_try(health, settings),
        "days to look at": days_by_state(health),
    }
    return {name: str(fact or "none") for name, fact in shown.items()}


def days_by_state(health: Health, among: Set[date] | None = None) -> str:
    states = {
        "Missing": health.missing(health.coverage[0], max(health.coverage[1], health.due)),
        "Held": [hold.as_of for hold in health.holds()],
        "Incomplete": [gap.as_of for gap in health.gaps()],
        "Loaded, but unconfirmed": health.unconfirmed,
    }
    if among is not None:
        states = {name: among & set(days) for name, days in states.items()}
    return " ".join(f"{name} {calendar.describe(days)}." for name, days in states.items() if days)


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


def observations(
    instance: dg.DagsterInstance, provider: Provider, present: Mapping[str, str]
) -> list[dg.AssetObservation]:
    """An observation for each asset whose last event does not have the present facts."""
    outdated = []
    for asset in map(dg.AssetKey, [provider.named("fx"), *provider.views]):
        records = [
            *instance.fetch_materializations(asset, 1).records,
            *instance.fetch_observations(asset, 1).records,
        ]
        last = max(records, key=lambda record: record.storage_id, default=None)
        event = last and (last.asset_materialization or last.asset_observation)
        shown = {name: entry.value for name, entry in event.metadata.items()} if event else {}
        if any(shown.get(name) != fact for name, fact in present.items()):
            outdated.append(dg.AssetObservation(asset, metadata=present))
    return outdated


def describe_days(
    context: dg.AssetExecutionContext,
    rows: pd.DataFrame,
    state: Mapping[str, str] | None = None,
    *,
    fetched: bool = True,
) -> None:
    """Record the run's days, each with its count and rows. Of many, only the last fixing gets them.

    The last day also gets `state`, because its metadata is what the asset's first page shows.
    """
    note = "" if fetched else partitions.NOT_FETCHED
    partitions.mark_earlier_days(context)
    first, last = partitions.own_span(context)
    days = calendar.days(first, last)
    if len(days) > DETAILED_DAYS or partitions.is_long_load(context.run):
        context.add_asset_metadata({"rows_in_run": len(rows)})
        days = calendar.days(calendar.open_days(first, last)[-1], last)
    for day in days:
        shown = _day(day, rows[rows["as_of"] == pd.Timestamp(day)], note)
        shown = {**state, **shown} if state and day == last else shown
        context.add_asset_metadata(shown, partition_key=str(day) if first < last else None)


def _day(day: date, rows: pd.DataFrame, note: str) -> dict[str, Any]:
    if rows.empty:
        why = (
            "is closed"
            if not calendar.is_open(day)
            else "counts as closed, as nothing was published"
        )
        text = f"{day:%A %Y-%m-%d} {why}. The fixing before it stays in force."
        return {"this partition": text, "dagster/partition_row_count": 0}
    text = f"The fixing of {day:%A %Y-%m-%d}, from {rows['source'].iloc[0]}. {note}".strip()
    # A wide table would make Dagster cut off the text of every other value on the page.
    short = {
        name: rows[name].map("{:.6g}".format) for name in ("rate", "usd_per_unit") if name in rows
    }
    repeated = [name for name in ("as_of", "source", "fetched_at", "loaded_at") if name in rows]
    return {
        "this partition": text,
        "dagster/partition_row_count": len(rows),
        "preview": table(rows.assign(**short).drop(columns=repeated)),
    }
