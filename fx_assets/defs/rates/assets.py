"""raw_rates -> validated_rates -> fx_rates, and the two views on top."""

import warnings
from collections.abc import Callable, Mapping, Sequence

import dagster as dg
import pandas as pd
import pandera.pandas as pa
from pydantic import Field

from fx_assets.defs.metadata import CODE_VERSION, typed
from fx_assets.defs.rates.overview import describe_days, facts
from fx_assets.defs.rates.partitions import DAILY, NOT_FETCHED_TAG, is_long_load, span_of
from fx_assets.defs.resources import IO_MANAGER, Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.errors import UsageError
from fx_assets.rates import loading, schemas
from fx_assets.settings import source_name
from fx_assets.warehouse import views

warnings.filterwarnings("ignore", ".*`backfill_policy`", dg.BetaWarning)
warnings.filterwarnings("ignore", ".*[Vv]irtual", dg.PreviewWarning)

NOT_FETCHED = "This run fetched nothing: it kept the rates that an earlier run had fetched."


def _daily_asset(
    schema: pa.DataFrameSchema, kinds: set[str], deps: Sequence[dg.AssetsDefinition] = ()
) -> Callable[[Callable[..., pd.DataFrame]], dg.AssetsDefinition]:
    return dg.asset(
        **typed(schema),
        deps=deps,
        kinds=kinds,
        partitions_def=DAILY,
        backfill_policy=dg.BackfillPolicy.single_run(),
        io_manager_key=IO_MANAGER,
        group_name="rates",
        code_version=CODE_VERSION,
    )


class FetchConfig(dg.Config):
    source: str | None = Field(None, description="Overrides FX_SOURCE for this run.")
    fetch: bool = Field(True, description="False reuses what an earlier run fetched.")
    refetch: bool = Field(True, description="False lets a stored day go without a new answer.")

    def source_or(self, default: str) -> str:
        try:
            return source_name(self.source) if self.source else default
        except ValueError as error:
            raise UsageError(f"source: {error}.") from None


@_daily_asset(schemas.RAW_RATES, kinds={"python", "duckdb"})
@explained()
def raw_rates(context: dg.AssetExecutionContext, config: FetchConfig, fx: Fx) -> pd.DataFrame:
    """What a source last said about each day, bad values too. Every answer is kept and judged."""
    if config.fetch:
        source = config.source_or(fx.settings.source)
        loading.fetch(fx, span_of(context), source, context.log.warning, refetch=config.refetch)
    else:
        context.log.info(NOT_FETCHED)
    if is_long_load(context.run):
        # The days that have passed the gate are published now, because marking their partitions
        # takes minutes on some of Dagster's storages.
        loading.load(fx)
    rows = loading.read(fx, "raw_rates", span_of(context))
    return describe_days(context, rows, "" if config.fetch else NOT_FETCHED)


@_daily_asset(schemas.VALIDATED_RATES, deps=[raw_rates], kinds={"pandera", "duckdb"})
@explained()
def validated_rates(context: dg.AssetExecutionContext, fx: Fx) -> pd.DataFrame:
    """Each day's answer in force: the one from the best source that has passed the rules."""
    return describe_days(context, loading.read(fx, "validated_rates", span_of(context)))


@_daily_asset(schemas.FX_RATES, deps=[validated_rates], kinds={"duckdb"})
@explained()
def fx_rates(context: dg.AssetExecutionContext, fx: Fx) -> pd.DataFrame:
    """The ECB's fixings against the dollar and the euro, published in FX_HOME/fx.duckdb."""
    loading.load(fx)
    rows, state = (
        loading.read(fx, "fx_rates", span_of(context)),
        facts(fx.health(), fx.settings.source),
    )
    describe_days(context, rows, NOT_FETCHED if NOT_FETCHED_TAG in context.run.tags else "", state)
    # The views change with their table, which takes two events a run however long it is.
    for view in (fx_rates_daily, fx_rates_monthly):
        context.log_event(dg.AssetMaterialization(view.key, metadata=state))
    return rows


def _view(
    name: str, description: str, columns: Mapping[str, tuple[str, str]], made_of: Mapping[str, str]
) -> dg.AssetSpec:
    lineage = {
        column: [dg.TableColumnDep(fx_rates.key, made_of.get(column, column))] for column in columns
    }
    schema = [dg.TableColumn(column, kind, text) for column, (kind, text) in columns.items()]
    return dg.AssetSpec(
        name,
        deps=[fx_rates],
        description=f"{description} A view of fx_rates, so it changes with every load.",
        group_name="rates",
        kinds={"duckdb", "view"},
        is_virtual=True,
        metadata={
            "dagster/column_schema": dg.TableSchema(schema),
            "dagster/column_lineage": dg.TableColumnLineage(lineage),
        },
    )


fx_rates_daily = _view(
    "fx_rates_daily",
    "A rate for every calendar day: a fixing carries over the closed days that follow it.",
    views.DAILY_COLUMNS,
    {"day": "as_of"},
)
fx_rates_monthly = _view(
    "fx_rates_monthly",
    "Each month's mean and closing rates, for the books.",
    views.MONTHLY_COLUMNS,
    dict.fromkeys(["month", "closing_as_of", "fixings", "complete"], "as_of")
    | {"avg_rate": "rate", "closing_rate": "rate", "avg_usd_per_unit": "usd_per_unit"},
)
