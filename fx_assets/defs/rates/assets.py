"""raw_rates -> validated_rates -> fx_rates, and the two views on top."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from datetime import date

import dagster as dg
import pandas as pd
import pandera.pandas as pa
from pydantic import Field

from fx_assets.defs import fetching
from fx_assets.defs.metadata import CODE_VERSION, describe_days, typed
from fx_assets.defs.rates.partitions import DAILY, window
from fx_assets.defs.resources import IO_MANAGER, Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.errors import FxError, HeldError, UsageError
from fx_assets.rates import calendar, cross, quality, schemas
from fx_assets.settings import source_name
from fx_assets.warehouse import loads, quarantine, views

warnings.filterwarnings("ignore", ".*`backfill_policy`", dg.BetaWarning)
warnings.filterwarnings("ignore", ".*[Vv]irtual", dg.PreviewWarning)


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


@_daily_asset(schemas.RAW_RATES, kinds={"python", "duckdb"})
@explained()
def raw_rates(context: dg.AssetExecutionContext, config: FetchConfig, fx: Fx) -> pd.DataFrame:
    """What the source said about each day, bad values too. A closed day is empty."""
    first, last = window(context.run)
    if config.fetch:
        try:
            source = fx.source(config.source and source_name(config.source))
        except ValueError as error:
            raise UsageError(f"source: {error}.") from None
        fetching.fetch(fx, source, first, last)
    with fx.warehouse.transaction() as con:
        said = loads.read(con, "raw_rates", first, last)
    _require_open_days(said, first, last, "raw_rates")
    describe_days(context, said)
    return said


@_daily_asset(schemas.VALIDATED_RATES, deps=[raw_rates], kinds={"pandera", "duckdb"})
@explained()
def validated_rates(context: dg.AssetExecutionContext, fx: Fx) -> pd.DataFrame:
    """The days that pass the quality rules. It applies them itself, whatever is selected."""
    first, last = window(context.run)
    with fx.warehouse.transaction() as con:
        verdict = quarantine.screen(con, first, last)
    if len(verdict.holds):
        raise HeldError(quality.describe_holds(verdict.holds))
    _require_open_days(verdict.passed, first, last, "raw_rates")
    describe_days(context, verdict.passed)
    return verdict.passed


@_daily_asset(schemas.FX_RATES, kinds={"duckdb"})
@explained()
def fx_rates(context: dg.AssetExecutionContext, validated_rates: pd.DataFrame) -> pd.DataFrame:
    """The ECB's fixings against the dollar and the euro, published in FX_HOME/fx.duckdb."""
    _require_open_days(validated_rates, *window(context.run), "validated_rates")
    rates = cross.against_usd(validated_rates)
    describe_days(context, rates)
    return rates


def _require_open_days(rows: pd.DataFrame, first: date, last: date, table: str) -> None:
    """An open day without rates must fail, or it would look like a closed one."""
    present = set(rows["as_of"].drop_duplicates().dt.date)
    if absent := [day for day in calendar.open_days(first, last) if day not in present]:
        raise FxError(
            f"{table} has no rates for {calendar.describe(absent)}: those days are held or have "
            "not been fetched. Materialize them from raw_rates on."
        )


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
