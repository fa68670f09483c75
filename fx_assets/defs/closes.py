"""The job that closes a month."""

from pathlib import Path

import dagster as dg
from pydantic import Field

from fx_assets.books import month_end, periods
from fx_assets.defs.resources import IO_MANAGER, Fx
from fx_assets.defs.runs import own
from fx_assets.defs.runs.failures import explained
from fx_assets.errors import UsageError
from fx_assets.settings import currency_code
from fx_assets.sheets import target


class CloseConfig(dg.Config):
    month: str = Field(description="The month, as YYYY-MM.")
    base: str | None = Field(None, description="The currency of the books. Default: FX_BASE.")
    year_starts: int | None = Field(None, description="The fiscal year's first month, 1 to 12.")
    reopen: bool = Field(False, description="Close a closed month again, on today's rates.")
    reason: str | None = Field(None, description="Why it is reopened. This is kept.")
    out: str | None = Field(None, description="The full path of an .xlsx workbook to write.")

    def request(self, default_base: str) -> month_end.Request:
        try:
            month, base = periods.parse_month(self.month), currency_code(self.base or default_base)
        except ValueError as error:
            raise UsageError(f"{error}.") from None
        return month_end.Request(month, base, self.year_starts, self.reopen, self.reason)


# The result is only a message, which our IO manager, unlike the default one, does not store.
@dg.op(out=dg.Out(str, io_manager_key=IO_MANAGER))
@explained()
def close(context: dg.OpExecutionContext, config: CloseConfig, fx: Fx) -> str:
    request, out = config.request(fx.settings.base), config.out and Path(config.out).expanduser()
    if out:
        target.check(out, (".xlsx",))
    remarks = month_end.close(fx, request)
    if out:
        month_end.write_workbook(fx, request, out)
        remarks.append(f"Wrote {out.absolute()}.")
    context.log.info(text := "\n".join(remarks))
    return text


@dg.job(tags=own.ATTENDED_TAGS)
def close_month() -> None:
    """Freezes a month's closing and mean rates in fx_closes, and can write its workbook."""
    close()
