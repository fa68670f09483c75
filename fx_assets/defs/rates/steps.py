"""What the assets of every provider share."""

from typing import TypedDict

import dagster as dg
from pydantic import Field

from fx_assets.defs import partitions
from fx_assets.defs.metadata import CODE_VERSION
from fx_assets.defs.rates import user_checks
from fx_assets.defs.resources import IO_MANAGER
from fx_assets.errors import as_usage_error
from fx_assets.home import Home
from fx_assets.providers import Provider
from fx_assets.rates import loading
from fx_assets.settings import source_name


class _DailyAsset(TypedDict):
    partitions_def: dg.DailyPartitionsDefinition
    backfill_policy: dg.BackfillPolicy
    group_name: str
    io_manager_key: str
    code_version: str
    output_required: bool


DAILY_ASSET = _DailyAsset(
    partitions_def=partitions.DAILY,
    backfill_policy=dg.BackfillPolicy.single_run(),
    group_name="rates",
    io_manager_key=IO_MANAGER,
    code_version=CODE_VERSION,
    # A run that comes before the day's fixing has none.
    output_required=False,
)


class FetchConfig(dg.Config):
    source: str | None = Field(None, description="For the ECB, overrides FX_SOURCE for this run.")
    fetch: bool = Field(True, description="False reuses what an earlier run fetched.")
    refetch: bool | None = Field(
        None, description="Whether a stored day needs a new answer. By default only the ECB's do."
    )


def fetch_and_judge(
    context: dg.AssetExecutionContext,
    config: FetchConfig,
    home: Home,
    provider: Provider,
    *,
    refetch: bool,
) -> None:
    if config.fetch:
        with as_usage_error("source"):
            chosen = source_name(config.source) if config.source else home.settings.source
        span, source = partitions.span_of(context), provider.source_for(chosen)
        loading.fetch(home, provider, span, source, context.log.warning, refetch=refetch)
    else:
        context.log.info(partitions.NOT_FETCHED)
        loading.judge(home, provider)
    user_checks.begin(context, home, provider, "raw")


def refuse_held(
    context: dg.AssetExecutionContext, home: Home, provider: Provider, stage: str
) -> None:
    """Fail if a rule of ours or a user's check holds one of the run's days."""
    user_checks.collect(home, context.instance, context.run)
    loading.refuse_held(home, provider, stage, partitions.span_of(context))


def publish(context: dg.AssetExecutionContext, home: Home, provider: Provider) -> None:
    refuse_held(context, home, provider, "fx")
    checks = user_checks.of_run(context, home, provider)
    loading.publish(home, provider, partitions.span_of(context), checks)
    # These change with the provider's table, which takes an event each however long the run is.
    for name in provider.feeds:
        shown = {
            "this run": f"It has published rates of {provider.title}.",
            "provider": provider.name,
        }
        context.log_event(dg.AssetMaterialization(name, metadata=shown))
