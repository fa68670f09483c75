"""The two assets of each provider besides the ECB, such as raw_nbp_rates -> fx_nbp_rates."""

import dagster as dg
import pandas as pd

from fx_assets.defs import own_runs, partitions
from fx_assets.defs.metadata import CODE_VERSION, contents, typed
from fx_assets.defs.rates import assets, checks, steps
from fx_assets.defs.rates.checks import Checks
from fx_assets.defs.rates.steps import FetchConfig
from fx_assets.defs.resources import IO_MANAGER, Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.errors import UsageError
from fx_assets.home import Home
from fx_assets.providers import Provider
from fx_assets.rates import kinds, loading, schemas


def definitions(home: Home) -> dg.Definitions:
    others = home.settings.other_providers
    return dg.Definitions(
        [asset for provider in others for asset in _assets(provider)],
        asset_checks=[each.step() for provider in others for each in checks_of(provider)],
    )


def checks_of(provider: Provider) -> list[Checks]:
    """None of them blocks, because the gate holds these rates one by one."""
    stored = [checks.schema, checks.complete, checks.required_currencies]
    return [
        Checks(provider, provider.named("raw"), failing=[assets.schema, assets.plausible]),
        Checks(provider, provider.named("fx"), failing=stored, warning=[checks.fresh]),
    ]


def _assets(provider: Provider) -> list[dg.AssetsDefinition]:
    @dg.asset(
        name=provider.named("raw"),
        description=f"What was said of the rates of {provider.title}, bad values too: for each "
        "day the answer that is about to be published, or else the last. Every answer is kept.",
        deps=provider.upstream,
        kinds={"python", "duckdb"},
        group_name=provider.group,
        tags={own_runs.LANE_TAG: provider.word},
        io_manager_key=IO_MANAGER,
        code_version=CODE_VERSION,
        **typed(schemas.raw(provider)),
    )
    @explained()
    def raw(context: dg.AssetExecutionContext, config: FetchConfig, fx: Fx) -> pd.DataFrame:
        if config.fetch and config.source:
            raise UsageError(f"source: {provider.title} has only one.")
        steps.fetch_and_judge(context, config, fx, provider, refetch=bool(config.refetch))
        rows = loading.read(fx, provider, "raw", partitions.span_of(context))
        context.add_asset_metadata(contents(rows, "rows_in_run"))
        return rows

    @dg.asset(
        name=provider.named("fx"),
        description=f"The rates of {provider.title} that have passed every blocking check, "
        "published in FX_HOME/fx.duckdb. The checks say whether they are fresh and complete now.",
        deps=[raw],
        kinds={"duckdb"},
        group_name=provider.group,
        tags={own_runs.LANE_TAG: provider.word},
        io_manager_key=IO_MANAGER,
        code_version=CODE_VERSION,
        **typed(kinds.of(provider).schema()),
    )
    @explained()
    def published(context: dg.AssetExecutionContext, fx: Fx) -> pd.DataFrame:
        steps.publish(context, fx, provider)
        rows = loading.read(fx, provider, "fx", partitions.span_of(context))
        context.add_asset_metadata(contents(rows, "rows_in_run"))
        return rows

    return [raw, published]
