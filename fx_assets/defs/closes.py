"""The asset fx_closes, and the job that closes a month."""

from pathlib import Path
from typing import Any

import dagster as dg
import pandas as pd
from pydantic import Field

from fx_assets.books import closes, month_end, periods
from fx_assets.defs import own_runs
from fx_assets.defs.metadata import column_schema, table
from fx_assets.defs.resources import IO_MANAGER, MESSAGE, Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.errors import as_usage_error
from fx_assets.home import Home
from fx_assets.providers import ECB, parse_key
from fx_assets.rates import tables
from fx_assets.settings import currency_code
from fx_assets.sheets import target
from fx_assets.upkeep import repairs


def definitions(home: Home) -> dg.Definitions:
    """The asset has no step, so that neither a sensor nor Materialize all can close a month."""
    asset = dg.AssetSpec(
        tables.CLOSES.name,
        deps=[*home.settings.assets_per_euro, tables.PROVIDER_RATES.name],
        description=f"{tables.CLOSES.description} To close one: Jobs > close_month > Launchpad.",
        group_name="books",
        kinds={"duckdb"},
        metadata=column_schema(tables.CLOSES),
    )
    return dg.Definitions([asset.with_io_manager_key(IO_MANAGER)])


class CloseConfig(dg.Config):
    month: str = Field(description="The month, as YYYY-MM.")
    base: str | None = Field(None, description="The currency of the books. Default: FX_BASE.")
    year_starts: int | None = Field(None, description="The fiscal year's first month, 1 to 12.")
    reopen: bool = Field(False, description="Close a closed month again, on today's rates.")
    reason: str | None = Field(
        None, description="Why it is reopened, or closed without a currency's closing rate."
    )
    provider: str | None = Field(
        None, description="Such as NBP. A reopening keeps it, until this is `default`."
    )
    out: str | None = Field(
        None, description="An .xlsx workbook to write. A relative path starts at FX_HOME."
    )

    def request(self, default_base: str) -> month_end.Request:
        with as_usage_error():
            month, base = periods.parse_month(self.month), currency_code(self.base or default_base)
            key = parse_key(self.provider) if self.provider else None
        return month_end.Request(month, base, self.year_starts, self.reopen, self.reason, key)


@dg.op(out=MESSAGE)
@explained()
def close(context: dg.OpExecutionContext, config: CloseConfig, fx: Fx) -> str:
    request = config.request(fx.settings.base)
    subject = {"month": f"{request.month:%Y-%m}", "base": request.base}
    tags = {f"fx/{name}": text for name, text in subject.items()}
    context.instance.add_run_tags(context.run.run_id, tags)
    out = fx.settings.home / Path(config.out).expanduser() if config.out else None
    if out:
        target.check(out, (".xlsx",))
    repairs.restore(fx)
    made, is_new, remarks = month_end.close(fx, request)
    header, *rows = closes.summary(made)
    rates = table(pd.DataFrame(rows, columns=header))
    shown: dict[str, Any] = {**subject, "provider": made.provider or ECB.name}
    shown |= {"version": made.version, "rates": rates}
    # A month that was closed before is only looked at.
    report = dg.AssetMaterialization if is_new else dg.AssetObservation
    context.log_event(report(tables.CLOSES.name, description=remarks[0], metadata=shown))
    if out:
        month_end.write_workbook(fx, request, out)
        remarks.append(f"Wrote {out}.")
    context.log.info(text := "\n".join(remarks))
    return text


@dg.job(tags=own_runs.ATTENDED_TAGS)
def close_month() -> None:
    """Freezes a month's closing and mean rates in fx_closes, and can write its workbook."""
    close()
