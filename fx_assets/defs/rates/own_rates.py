"""The asset fx_provider_rates, and the job that imports a file into it."""

from pathlib import Path
from typing import Any

import dagster as dg
import pandas as pd
from pydantic import Field

from fx_assets import remedies
from fx_assets.defs import own_runs
from fx_assets.defs.metadata import column_schema, table
from fx_assets.defs.resources import IO_MANAGER, MESSAGE, Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.errors import UsageError, as_usage_error
from fx_assets.home import Home
from fx_assets.providers import parse_key
from fx_assets.rates import tables
from fx_assets.warehouse.provider_rates import OPEN_ROW_DAYS

ROWS_SHOWN = 200


def definitions(home: Home) -> dg.Definitions:
    """The asset has no step. Each bank's load reports it, and so does each import."""
    rates = tables.PROVIDER_RATES
    asset = dg.AssetSpec(
        rates.name,
        deps=[each.named("fx") for each in home.settings.providers if rates.name in each.feeds],
        description=f"{rates.description} To import a file: Jobs > import_rates > Launchpad.",
        group_name="official_rates",
        kinds={"duckdb"},
        metadata=column_schema(rates),
    )
    return dg.Definitions([asset.with_io_manager_key(IO_MANAGER)])


class ImportConfig(dg.Config):
    file: str = Field(description="A CSV, XLSX or Parquet file. A relative path starts at FX_HOME.")
    name: str = Field(description="The provider's key that its rates get, such as BUDGET.")
    reason: str | None = Field(None, description="Why doubtful rates or codes are right.")
    replace: bool = Field(False, description="Remove the provider's rows that the file lacks.")
    base: str | None = Field(None, description="A column of codes, or one code for all.")
    quote: str | None = Field(None, description="A column of codes, or one code for all.")
    rate: str | None = Field(None, description="The column's name, or its number in quotes.")
    units: str | None = Field(None, description="The column with the base's count, or none.")
    day: str | None = Field(None, description="The column with a row's first day.")
    until: str | None = Field(None, description="The column with a row's last day, or next.")
    month: str | None = Field(None, description="A column of months, or YYYY-MM for all.")
    decimal: str | None = Field(None, description="point or comma. It settles a rate like 1,234.")
    dates: str | None = Field(None, description="dmy, mdy or ymd. It settles 01/02/2024.")
    sheet: str | None = Field(None, description="The sheet of a workbook.")
    encoding: str | None = Field(None, description="Of a CSV file. Default: UTF-8.")


@dg.op(out=MESSAGE)
@explained()
def import_file(context: dg.OpExecutionContext, config: ImportConfig, fx: Fx) -> str:
    # These imports wait until now, so that no other run pays for the readers of spreadsheets.
    from fx_assets.sheets import rate_rows
    from fx_assets.upkeep import importing

    with as_usage_error("name"):
        key = parse_key(config.name)
    layout = rate_rows.layout_of(config.model_dump(exclude={"file", "name", "reason", "replace"}))
    path = fx.settings.home / Path(config.file).expanduser()
    try:
        rows, notices = rate_rows.read(path, layout, OPEN_ROW_DAYS)
    except UsageError as error:
        raise UsageError(remedies.with_fields(str(error))) from None
    remarks = importing.store(fx, key, rows, config.reason, replace=config.replace)
    remarks += map(remedies.with_fields, notices)
    first_rows = pd.DataFrame(rows[:ROWS_SHOWN]).fillna("")
    first_rows["rate"] = [f"{rate.normalize():f}" for rate in first_rows["rate"]]
    shown: dict[str, Any] = {"provider": key, "file": str(path), "rows_in_file": str(len(rows))}
    shown["rates" if len(rows) <= ROWS_SHOWN else "first rates"] = table(first_rows)
    context.log_event(dg.AssetMaterialization(tables.PROVIDER_RATES.name, remarks[0], shown))
    context.log.info(text := "\n".join(remarks))
    return text


@dg.job(tags=own_runs.ATTENDED_TAGS)
def import_rates() -> None:
    """Stores your own rates, such as a budget's, as a provider in fx_provider_rates."""
    import_file()
