"""raw_extra_rates -> fx_extra_rates."""

from datetime import date

import dagster as dg
import pandas as pd
from pydantic import Field

from fx_assets.defs.metadata import CODE_VERSION, contents, typed
from fx_assets.defs.rates import partitions
from fx_assets.defs.resources import IO_MANAGER, Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.rates import calendar, extra, loading, schemas
from fx_assets.rates.providers import BDI

GROUP = "extra_currencies"


class ExtraConfig(dg.Config):
    fetch: bool = Field(True, description="False reuses what an earlier run fetched.")
    refetch: bool = Field(False, description="True asks for the stored days again too.")


def span_of(run: dg.DagsterRun) -> calendar.Span:
    """A run that is launched by hand is about all days."""
    return partitions.window(run) or (calendar.FIRST_DAY, date.max)


@dg.asset(
    **typed(schemas.RAW_EXTRA_RATES),
    deps=["fx_rates"],
    kinds={"python", "duckdb"},
    io_manager_key=IO_MANAGER,
    group_name=GROUP,
    code_version=CODE_VERSION,
)
@explained()
def raw_extra_rates(context: dg.AssetExecutionContext, config: ExtraConfig, fx: Fx) -> pd.DataFrame:
    """What Banca d'Italia last said about each of the ECB's stored days, bad values too."""
    if config.fetch:
        extra.fetch(fx, span_of(context.run), context.log.warning, refetch=config.refetch)
    rows = extra.read(fx, "raw_extra_rates", span_of(context.run))
    context.add_asset_metadata(contents(rows, "rows_in_run"))
    return rows


@dg.asset(
    **typed(schemas.FX_EXTRA_RATES),
    deps=[raw_extra_rates],
    kinds={"pandera", "duckdb"},
    io_manager_key=IO_MANAGER,
    group_name=GROUP,
    code_version=CODE_VERSION,
)
@explained()
def fx_extra_rates(context: dg.AssetExecutionContext, fx: Fx) -> pd.DataFrame:
    """Indicative rates per euro for currencies that the ECB lacks. A held rate is left out."""
    loading.load(fx, BDI)
    rows = extra.read(fx, "fx_extra_rates", span_of(context.run))
    context.add_asset_metadata(contents(rows, "rows_in_run"))
    return rows
