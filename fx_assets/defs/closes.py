"""The asset fx_closes with its check, and the job that closes a month."""

from datetime import date
from pathlib import Path
from typing import Any

import dagster as dg
import pandas as pd
from pydantic import Field

from fx_assets.books import close_tables, closes, entities, month_end, periods
from fx_assets.books.closes import Close
from fx_assets.defs import own_runs
from fx_assets.defs.check_results import result
from fx_assets.defs.metadata import column_schema, table
from fx_assets.defs.rates.checks import NOTHING_REVISED, Checks, Report
from fx_assets.defs.resources import IO_MANAGER, MESSAGE, Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.errors import as_usage_error
from fx_assets.home import Home
from fx_assets.providers import ECB, parse_key
from fx_assets.rates import tables
from fx_assets.settings import currency_code
from fx_assets.sheets import target
from fx_assets.upkeep import repairs

# Each is closed again in exact fractions, on every tick of health_sensor.
CLOSES_COMPARED = 12


def definitions(home: Home) -> dg.Definitions:
    """The asset has no step, so that neither a sensor nor Materialize all can close a month."""
    asset = dg.AssetSpec(
        tables.CLOSES.name,
        deps=[*home.settings.assets_per_euro, tables.PROVIDER_RATES.name],
        description=f"{tables.CLOSES.description} An entity's closes show here too, and are stored "
        f"in {tables.ENTITY_CLOSES.name}. To close a month: Jobs > close_month > Launchpad.",
        group_name="books",
        kinds={"duckdb"},
        metadata=column_schema(tables.CLOSES),
    )
    return dg.Definitions([asset.with_io_manager_key(IO_MANAGER)])


def closed_months(report: Report) -> dg.AssetCheckResult:
    """Today's fixings would give each closed month the same rates."""
    changed = close_tables.changes(report.con)
    if not changed:
        return result(report.spec, None, NOTHING_REVISED)
    rows = [
        {
            "close": str(key),
            "currency": each.currency,
            "period": each.period,
            "closed rate": f"{each.closed_rate:.10g}" if each.closed_rate else "none",
            "present rate": f"{each.present_rate:.10g}" if each.present_rate else "none",
            "change": "" if each.percent is None else f"{each.percent:+.4f}%",
        }
        for key in list(changed)[:CLOSES_COMPARED]
        for each in month_end.differences(report.con, report.home.settings, key)
    ]
    problem = closes.describe(changed)
    if len(changed) > CLOSES_COMPARED:
        problem += f" The table has the newest {CLOSES_COMPARED} of these closes."
    shown = {"changed rates": table(pd.DataFrame(rows))} if rows else {}
    return result(report.spec, problem, NOTHING_REVISED).with_metadata(shown)


CHECKS = Checks(ECB, tables.CLOSES.name, warning=[closed_months])
fx_closes_checks = CHECKS.step()


class CloseConfig(dg.Config):
    month: str = Field(description="The month, as YYYY-MM.")
    entity: str | None = Field(
        None, description="The company. It keeps its last base, provider and fiscal year."
    )
    base: str | None = Field(None, description="The currency of the books. Default: FX_BASE.")
    year_starts: int | None = Field(None, description="The fiscal year's first month, 1 to 12.")
    reopen: bool = Field(False, description="Close a closed month again, on today's rates.")
    reason: str | None = Field(
        None, description="Why it is reopened, or closed on new terms or without a closing rate."
    )
    provider: str | None = Field(
        None, description="Such as NBP. A reopening keeps it, until this is `default`."
    )
    out: str | None = Field(
        None, description="An .xlsx workbook to write. A relative path starts at FX_HOME."
    )

    def request(self) -> month_end.Request:
        with as_usage_error():
            return month_end.Request(
                month=periods.parse_month(self.month),
                base=currency_code(self.base) if self.base else None,
                year_starts=self.year_starts,
                reopen=self.reopen,
                reason=self.reason,
                provider=parse_key(self.provider) if self.provider else None,
                entity=None if self.entity is None else entities.parse_name(self.entity),
            )


@dg.op(out=MESSAGE)
@explained()
def close(context: dg.OpExecutionContext, config: CloseConfig, fx: Fx) -> str:
    request = config.request()
    _tag(context, _subject(request.month, request.base, request.entity))
    out = fx.settings.home / Path(config.out).expanduser() if config.out else None
    if out:
        target.check(out, (".xlsx",))
    repairs.restore(fx)
    made, is_new, remarks = month_end.close(fx, request, out)
    _tag(context, _subject(*made.key))
    workbook = {}
    try:
        if out:
            month_end.write_workbook(fx, made.key, out)
            workbook = {"workbook": dg.MetadataValue.path(out)}
            remarks.append(f"Wrote {out}.")
    finally:
        # A month that was closed before is only looked at.
        report = dg.AssetMaterialization if is_new else dg.AssetObservation
        shown = {**_facts(made), **workbook, **_figures(made)}
        context.log_event(report(tables.CLOSES.name, description=remarks[0], metadata=shown))
    context.log.info(text := "\n".join(remarks))
    return text


def _subject(month: date, base: str | None, entity: str | None) -> dict[str, str]:
    subject = {"month": f"{month:%Y-%m}", "entity": entity, "base": base}
    return {name: text for name, text in subject.items() if text}


def _tag(context: dg.OpExecutionContext, subject: dict[str, str]) -> None:
    tags = {f"fx/{name}": text for name, text in subject.items()}
    context.instance.add_run_tags(context.run.run_id, tags)


def _facts(made: Close) -> dict[str, Any]:
    stored_in = tables.ENTITY_CLOSES if made.entity else tables.CLOSES
    return {
        **_subject(*made.key),
        "provider": made.provider or ECB.name,
        "version": made.version,
        "table": stored_in.name,
    }


def _figures(made: Close) -> dict[str, Any]:
    per_base, in_base = (
        table(pd.DataFrame(rows, columns=header)) for header, *rows in closes.summary(made)
    )
    return {"rates": per_base, "rates in the base": in_base}


@dg.job(tags=own_runs.ATTENDED_TAGS)
def close_month() -> None:
    """Freezes a month's closing and mean rates in fx_closes, and can write its workbook."""
    close()
