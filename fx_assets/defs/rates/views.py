"""fx_rates_daily and fx_rates_monthly, which are views and so have no step."""

import dagster as dg

from fx_assets.defs.metadata import column_schema
from fx_assets.defs.resources import IO_MANAGER
from fx_assets.home import Home
from fx_assets.rates import tables

# The column of fx_rates behind each of theirs that has another name.
_MADE_OF = {
    **dict.fromkeys(["day", "month", "closing_as_of", "fixings", "complete"], "as_of"),
    **dict.fromkeys(["avg_rate", "closing_rate"], "rate"),
    "avg_usd_per_unit": "usd_per_unit",
    "provider": "source",
}


def definitions(home: Home) -> dg.Definitions:
    deps = home.settings.assets_per_euro
    return dg.Definitions([_view(view, deps) for view in (tables.DAILY, tables.MONTHLY)])


def _view(view: tables.Table, deps: list[str]) -> dg.AssetSpec:
    rates = dg.AssetKey(tables.RATES.name)
    lineage = {name: [dg.TableColumnDep(rates, _MADE_OF.get(name, name))] for name in view.columns}
    return dg.AssetSpec(
        view.name,
        deps=deps,
        description=f"{view.description} A view of fx_rates, so it changes with every load.",
        group_name="books",
        kinds={"duckdb", "view"},
        is_virtual=True,
        metadata=column_schema(view) | {"dagster/column_lineage": dg.TableColumnLineage(lineage)},
    ).with_io_manager_key(IO_MANAGER)
