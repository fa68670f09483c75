"""The resource `fx`, which is the home, and the IO manager that hands its tables to assets."""

from collections.abc import Iterator
from contextlib import nullcontext
from datetime import date
from itertools import product
from typing import Any

import dagster as dg
import pandas as pd

from fx_assets import calendar
from fx_assets.defs import partitions
from fx_assets.defs.instance import queries
from fx_assets.defs.runs import liveness
from fx_assets.defs.runs.failures import explained
from fx_assets.home import Home
from fx_assets.model import forecast_tables
from fx_assets.rates import kinds
from fx_assets.warehouse import published
from fx_assets.warehouse.sql import frame

IO_MANAGER = "fx_warehouse"
# An op's result that is only a message. Our IO manager, unlike the default one, does not store it.
MESSAGE = dg.Out(str, io_manager_key=IO_MANAGER)

Fx = dg.ResourceParam[Home]


class WarehouseReader(dg.IOManager):
    def __init__(self, home: Home, run: dg.DagsterRun | None) -> None:
        self._home, self._run = home, run

    def handle_output(self, context: dg.OutputContext, obj: pd.DataFrame) -> None:
        """Each asset has made its own writes. It returns the rows for Dagster to check."""

    @explained()
    def load_input(self, context: dg.InputContext) -> pd.DataFrame:
        name = context.asset_key.path[-1]
        # Dagster would give a check every partition, and knows nothing of a long load's days.
        if self._run and (queries.is_check(context) or partitions.is_long_load(self._run)):
            return self._rows(name, partitions.window(self._run) or partitions.ALL_DAYS)
        if not context.has_asset_partitions:
            return self._rows(name, partitions.ALL_DAYS)
        # Under a partition mapping, such as months over days, these are not the run's own keys.
        days = pd.to_datetime(list(context.asset_partition_keys))
        first, last = (days.min().date(), days.max().date()) if len(days) else (date.max,) * 2
        rows = self._rows(name, (first, last))
        return rows[rows["as_of"].isin(days)].reset_index(drop=True)

    def _rows(self, name: str, span: calendar.Span) -> pd.DataFrame:
        """Only the providers' assets have days. Any other table is read whole."""
        settings = self._home.settings
        with self._home.warehouse.reading() as con:
            for provider, stage in product(settings.providers, ("raw", "validated", "fx")):
                if name == provider.named(stage):
                    return kinds.of(provider).read(con, stage, span)
            if name == "training_set":
                return forecast_tables.training_set(con, settings.base)
        with published.reading(settings.home) as con:
            # As in the other frames, a decimal becomes a float.
            table = con.sql(f"FROM {name}")
            columns = [
                f"{column}::DOUBLE AS {column}" if kind.id == "decimal" else column
                for column, kind in zip(table.columns, table.types, strict=True)
            ]
            return frame(con, f"SELECT {', '.join(columns)} FROM {name} ORDER BY ALL")


def resources(home: Home) -> dict[str, Any]:
    """Settings are not Dagster config, which would show the secrets in URLs in the UI."""

    @dg.resource(description="The warehouse, the sources and the model registry of FX_HOME.")
    def fx(context: dg.InitResourceContext) -> Iterator[Home]:
        run = context.run
        with liveness.working_on(home.settings.home, run.run_id) if run else nullcontext():
            yield home

    @dg.io_manager(description="Reads a table of the home for an asset that takes it as an input.")
    def reader(context: dg.InitResourceContext) -> WarehouseReader:
        return WarehouseReader(home, context.run)

    return {"fx": fx, IO_MANAGER: reader}
