"""The resource `fx`, which is the home, and the IO manager that hands its tables to assets."""

from collections.abc import Iterator
from contextlib import nullcontext
from datetime import date
from typing import Any

import dagster as dg
import pandas as pd

from fx_assets.defs.instance.home import compress_old_logs
from fx_assets.defs.runs import liveness
from fx_assets.defs.runs.failures import explained
from fx_assets.home import Home
from fx_assets.model import forecast_tables
from fx_assets.rates import rate_tables

IO_MANAGER = "fx_warehouse"

Fx = dg.ResourceParam[Home]


class WarehouseReader(dg.IOManager):
    def __init__(self, home: Home) -> None:
        self._home = home

    def handle_output(self, context: dg.OutputContext, obj: pd.DataFrame) -> None:
        """Each asset has made its own writes. It returns the rows for Dagster to check."""

    @explained()
    def load_input(self, context: dg.InputContext) -> pd.DataFrame:
        table = context.asset_key.path[-1]
        with self._home.warehouse.reading() as con:
            if table == "training_set":
                return forecast_tables.training_set(con, self._home.settings.base)
            if not context.has_asset_partitions:
                return rate_tables.read(con, table, date.min, date.max)
            # Under a partition mapping, such as months over days, these are not the run's own keys.
            days = pd.to_datetime(list(context.asset_partition_keys))
            first, last = (days.min().date(), days.max().date()) if len(days) else (date.max,) * 2
            rows = rate_tables.read(con, table, first, last)
        return rows[rows["as_of"].isin(days)].reset_index(drop=True)


def resources(home: Home) -> dict[str, Any]:
    """Settings are not Dagster config, which would show the secrets in URLs in the UI."""

    @dg.resource(description="The warehouse, the sources and the model registry of FX_HOME.")
    def fx(context: dg.InitResourceContext) -> Iterator[Home]:
        run = context.run
        with liveness.working_on(home.settings.home, run.run_id) if run else nullcontext():
            if run and context.instance:
                compress_old_logs(home.settings.home, context.instance)
            yield home

    return {"fx": fx, IO_MANAGER: WarehouseReader(home)}
