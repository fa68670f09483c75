"""Each provider's assets. The ECB's are raw_rates -> validated_rates -> fx_rates -> two views."""

import warnings
from collections.abc import Mapping
from datetime import date
from typing import Any

import dagster as dg
import pandas as pd
from pydantic import Field

from fx_assets.defs.metadata import CODE_VERSION, column_schema, contents, table, typed
from fx_assets.defs.rates import overview, partitions, user_checks
from fx_assets.defs.resources import IO_MANAGER, Fx
from fx_assets.defs.runs import own
from fx_assets.defs.runs.failures import explained
from fx_assets.errors import UsageError, as_usage_error
from fx_assets.home import Home
from fx_assets.rates import loading, planning, schemas, tables
from fx_assets.rates.providers import ECB, Provider
from fx_assets.settings import source_name

warnings.filterwarnings("ignore", ".*`backfill_policy`", dg.BetaWarning)
warnings.filterwarnings("ignore", ".*[Vv]irtual", dg.PreviewWarning)

NOT_FETCHED = "This run fetched nothing: it kept the rates that an earlier run had fetched."


class FetchConfig(dg.Config):
    source: str | None = Field(None, description="For the ECB, overrides FX_SOURCE for this run.")
    fetch: bool = Field(True, description="False reuses what an earlier run fetched.")
    refetch: bool | None = Field(
        None, description="Whether a stored day needs a new answer. By default only the ECB's do."
    )


def definitions(home: Home) -> dg.Definitions:
    providers = home.settings.providers
    tables_read = home.settings.assets_per_euro
    made_of = {"day": "as_of", "avg_rate": "rate", "closing_rate": "rate"}
    made_of |= dict.fromkeys(["month", "closing_as_of", "fixings", "complete"], "as_of")
    made_of |= {"avg_usd_per_unit": "usd_per_unit", "provider": "source"}
    return dg.Definitions(
        [
            *map(_raw, providers),
            _validated(ECB),
            *map(_published, providers),
            *(_view(view, tables_read, made_of) for view in (tables.DAILY, tables.MONTHLY)),
        ]
    )


def _options(provider: Provider, stage: str) -> dict[str, Any]:
    """What all of a provider's assets have in common."""
    options = {
        "name": provider.named(stage),
        "io_manager_key": IO_MANAGER,
        "code_version": CODE_VERSION,
    }
    if not provider.is_primary:
        group = "official_rates" if provider.is_national else f"{provider.word}_currencies"
        return options | {"group_name": group, "tags": {own.LANE_TAG: provider.word}}
    return options | {
        "group_name": "rates",
        "partitions_def": partitions.DAILY,
        "backfill_policy": dg.BackfillPolicy.single_run(),
    }


def _raw(provider: Provider) -> dg.AssetsDefinition:
    @explained()
    def raw(context: dg.AssetExecutionContext, config: FetchConfig, fx: Fx) -> pd.DataFrame:
        span = partitions.span_of(context)
        if config.fetch:
            refetch = provider.is_primary if config.refetch is None else config.refetch
            source = _source(config, provider, fx)
            loading.fetch(fx, provider, span, source, context.log.warning, refetch=refetch)
        else:
            context.log.info(NOT_FETCHED)
            loading.judge(fx, provider)
        user_checks.begin(context, fx, provider, "raw")
        rows = loading.read(fx, provider, "raw", span)
        return _described(context, rows, "" if config.fetch else NOT_FETCHED)

    definition: dg.AssetsDefinition = dg.asset(
        **_options(provider, "raw"),
        **typed(schemas.raw(provider)),
        deps=[] if provider.is_primary or provider.is_national else [ECB.named("fx")],
        kinds={"python", "duckdb"},
        description=f"What was said of the rates of {provider.title}, bad values too: for each "
        "day the answer that is about to be published, or else the last. Every answer is kept.",
    )(raw)
    return definition


def _source(config: FetchConfig, provider: Provider, home: Home) -> str:
    if not config.source:
        return planning.source_of(provider, home.settings)
    if not provider.is_primary:
        raise UsageError(f"source: {provider.title} has only one.")
    with as_usage_error("source"):
        return source_name(config.source)


def _validated(provider: Provider) -> dg.AssetsDefinition:
    @explained()
    def validated(context: dg.AssetExecutionContext, fx: Fx) -> pd.DataFrame:
        span = partitions.span_of(context)
        user_checks.collect(fx, context.instance, context.run)
        loading.refuse_held(fx, provider, "validated", span)
        user_checks.begin(context, fx, provider, "validated")
        return _described(context, loading.read(fx, provider, "validated", span))

    definition: dg.AssetsDefinition = dg.asset(
        **_options(provider, "validated"),
        **typed(schemas.VALIDATED_RATES),
        deps=[provider.named("raw")],
        kinds={"pandera", "duckdb"},
        description="Each day's answer in force: the best source's that has passed the rules.",
    )(validated)
    return definition


def _published(provider: Provider) -> dg.AssetsDefinition:
    @explained()
    def published(context: dg.AssetExecutionContext, fx: Fx) -> pd.DataFrame:
        span = partitions.span_of(context)
        user_checks.collect(fx, context.instance, context.run)
        loading.refuse_held(fx, provider, "fx", span)
        loading.publish(fx, provider, span, user_checks.defined(context, provider).keys())
        rows = loading.read(fx, provider, "fx", span)
        health = fx.health(provider)
        state = overview.facts(health, planning.source_of(provider, fx.settings))
        if not provider.is_primary:
            # The run may have been for an older day, such as one that was accepted.
            newest = max(health.newest_rates.values(), default=date.min)
            preview = table(loading.read(fx, provider, "fx", (newest, newest)))
            context.add_asset_metadata({**state, "rows_in_run": len(rows), "preview": preview})
            if provider.is_national:
                shown = {"provider": provider.name, "newest fixing": str(health.newest)}
                context.log_event(dg.AssetMaterialization(tables.PROVIDER_RATES.name, None, shown))
            return rows
        # The views change with their table, which takes two events a run however long it is.
        for view in (tables.DAILY, tables.MONTHLY):
            context.log_event(dg.AssetMaterialization(view.name, metadata=state))
        note = NOT_FETCHED if partitions.NOT_FETCHED_TAG in context.run.tags else ""
        return _described(context, rows, note, state)

    definition: dg.AssetsDefinition = dg.asset(
        **_options(provider, "fx"),
        **typed(schemas.published(provider)),
        deps=[provider.named("validated" if provider.is_primary else "raw")],
        kinds={"duckdb"},
        description=f"The rates of {provider.title} that have passed every blocking check, "
        "published in FX_HOME/fx.duckdb. The tab Events opens on their present freshness, the "
        "last error and the next try.",
    )(published)
    return definition


def _described(
    context: dg.AssetExecutionContext,
    rows: pd.DataFrame,
    note: str = "",
    state: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    if context.assets_def.partitions_def:
        overview.describe_days(context, rows, note, state)
    else:
        context.add_asset_metadata(contents(rows, "rows_in_run"))
    return rows


def _view(view: tables.Table, deps: list[str], made_of: Mapping[str, str]) -> dg.AssetSpec:
    rates = dg.AssetKey(tables.RATES.name)
    lineage = {name: [dg.TableColumnDep(rates, made_of.get(name, name))] for name in view.columns}
    return dg.AssetSpec(
        view.name,
        deps=deps,
        description=f"{view.description} A view of fx_rates, so it changes with every load.",
        group_name="books",
        kinds={"duckdb", "view"},
        is_virtual=True,
        metadata=column_schema(view) | {"dagster/column_lineage": dg.TableColumnLineage(lineage)},
    ).with_io_manager_key(IO_MANAGER)
