"""The one resource, `fx`, which builds the adapters, and the IO manager on its warehouse."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

import dagster as dg
import pandas as pd

from fx_assets.defs.rates.partitions import window
from fx_assets.defs.runs import liveness
from fx_assets.defs.runs.failures import explained
from fx_assets.settings import Settings
from fx_assets.sources import choice
from fx_assets.warehouse import forecasts, loads
from fx_assets.warehouse.store import Warehouse

if TYPE_CHECKING:
    from fx_assets.registry import Registry

IO_MANAGER = "fx_warehouse"


@dataclass(frozen=True)
class Home:
    settings: Settings

    @property
    def warehouse(self) -> Warehouse:
        return Warehouse(self.settings.home)

    def source(self, name: str | None = None) -> choice.Source:
        return choice.choose(name or self.settings.source, self.settings)

    def registry(self) -> "Registry":
        # Imported late: MLflow takes longer to import than a day takes to load.
        from fx_assets.registry import Registry

        return Registry(self.settings.home / "mlflow", self.settings.base, self.settings.mlflow_uri)

    def newest_fixing(self) -> date | None:
        with self.warehouse.transaction() as con:
            return loads.newest_fixing(con)


Fx = dg.ResourceParam[Home]


class WarehouseIOManager(dg.IOManager):
    """Each output is one transaction that replaces only the days that its frame holds."""

    def __init__(self, fx: Home) -> None:
        self._fx = fx

    @explained()
    def handle_output(self, context: dg.OutputContext, obj: pd.DataFrame) -> None:
        # raw_rates stores each reply as it arrives, so that a later failure loses none.
        if context.asset_key.path[-1] == "raw_rates":
            return
        with self._fx.warehouse.transaction() as con:
            match context.asset_key.path[-1]:
                case "validated_rates":
                    loads.store_validated(con, obj)
                case "fx_rates":
                    loads.store_fx_rates(con, obj)
                    # The views change with their table: two events a run, however long it is.
                    for view in ("fx_rates_daily", "fx_rates_monthly"):
                        context.log_event(dg.AssetMaterialization(view))
                case "training_set":
                    forecasts.store_training_set(con, obj, self._fx.settings.base)

    @explained()
    def load_input(self, context: dg.InputContext) -> pd.DataFrame:
        table = context.asset_key.path[-1]
        with self._fx.warehouse.transaction() as con:
            if table == "training_set":
                return forecasts.training_set(con, self._fx.settings.base)
            return loads.read(con, table, *window(context.step_context.dagster_run))


def resources(home: Home) -> dict[str, Any]:
    """Settings are not Dagster config, which would show the secrets in URLs in the UI."""

    @dg.resource(description="The warehouse, the sources and the model registry of FX_HOME.")
    def fx(context: dg.InitResourceContext) -> Iterator[Home]:
        run = context.run
        with liveness.working_on(home.settings.home, run.run_id) if run else nullcontext():
            yield home

    return {"fx": fx, IO_MANAGER: WarehouseIOManager(home)}
