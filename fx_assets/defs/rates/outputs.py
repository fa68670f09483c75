"""The output of one of the ECB's assets: its rows, and what the UI shows of each day.

The UI shows a materialization for ever, so it says only what its own run did.
"""

from collections.abc import Iterator
from datetime import date
from typing import Any

import dagster as dg
import pandas as pd

from fx_assets import calendar
from fx_assets.defs import partitions
from fx_assets.defs.metadata import table
from fx_assets.home import Home
from fx_assets.rates import loading

Rows = Iterator[dg.Output[pd.DataFrame]]

# Dagster lists the whole range each time that a day is given its own metadata.
DETAILED_DAYS = 62


def of_days(
    context: dg.AssetExecutionContext, home: Home, stage: str, *, fetched: bool = True
) -> Rows:
    """The rows of the run's days. There is no output if that would turn an early day green.

    An output materializes every day of a run, and the next asset runs only after one. So in a range
    that ends on a day which is not due, the last asset marks the other days itself.
    """
    first, last = partitions.span_of(context)
    rows, early = loading.read_every_day(home, stage, (first, last))
    if early:
        context.log.warning(f"The fixing of {early} is not due yet, so this run leaves it out.")
    if early and (early == first or stage == "fx"):
        partitions.mark_days(context, (first, early - calendar.ONE_DAY), before=early)
        outputs = []
    else:
        _describe(context, rows, early, "" if fetched else partitions.NOT_FETCHED)
        outputs = [dg.Output(rows)]
    return (output for output in outputs)


def _describe(
    context: dg.AssetExecutionContext, rows: pd.DataFrame, early: date | None, note: str
) -> None:
    """Record the run's days, each with its count and rows. Of many, only the last ones get them."""
    first, last = partitions.own_span(context)
    partitions.mark_days(context, partitions.span_of(context), before=first)
    days = calendar.days(first, last)
    if len(days) > DETAILED_DAYS or partitions.is_long_load(context.run):
        context.add_asset_metadata({"rows_in_run": len(rows)})
        days = calendar.days(calendar.open_days(first, last)[-1], last)
    for day in days:
        shown = _day(day, rows[rows["as_of"] == pd.Timestamp(day)], note)
        if early and day >= early:
            shown["this partition"] = f"This run was too early for {day}, and has no rates for it."
        context.add_asset_metadata(shown, partition_key=str(day) if first < last else None)


def _day(day: date, rows: pd.DataFrame, note: str) -> dict[str, Any]:
    if rows.empty:
        why = (
            "is closed"
            if not calendar.is_open(day)
            else "counts as closed, as nothing was published"
        )
        text = f"{day:%A %Y-%m-%d} {why}. The fixing before it stays in force."
        return {"this partition": text, "dagster/partition_row_count": 0}
    text = f"The fixing of {day:%A %Y-%m-%d}, from {rows['source'].iloc[0]}. {note}".strip()
    # A wide table would make Dagster cut off the text of every other value on the page.
    short = {
        name: rows[name].map("{:.6g}".format) for name in ("rate", "usd_per_unit") if name in rows
    }
    repeated = [name for name in ("as_of", "source", "fetched_at", "loaded_at") if name in rows]
    return {
        "this partition": text,
        "dagster/partition_row_count": len(rows),
        "preview": table(rows.assign(**short).drop(columns=repeated)),
    }
