"""Which events carry a picture. Daily pictures would be most of what the model stores."""

from collections.abc import Callable, Mapping
from datetime import date
from typing import Any

import dagster as dg

from fx_assets.defs.metadata import picture

DAY, RUN = "picture_of", "picture_in_run"


def metadata(
    context: dg.AssetExecutionContext,
    asset: dg.AssetKey,
    facts: Mapping[str, Any],
    name: str,
    draw: Callable[[], bytes],
    news: date = date.min,
) -> dict[str, Any]:
    """A new picture under `name`, or else a link to the run that has the last one.

    `facts` is the rest of the event. A picture is drawn in a new week, for a new model, if it
    would lack the `news` of that day, and whenever the asset is materialized again on one fixing.
    """
    event = context.instance.get_latest_materialization_event(asset)
    last = event.asset_materialization if event else None
    shown = {key: entry.value for key, entry in last.metadata.items()} if last else {}
    as_of, drawn = (
        date.fromisoformat(str(day)) for day in (facts["as_of"], shown.get(DAY, date.min))
    )
    if (
        event
        and drawn.isocalendar()[:2] == as_of.isocalendar()[:2]
        and news <= drawn
        and str(shown["as_of"]) < str(as_of)
        and all(shown.get(key) == facts.get(key) for key in ("version", "since", "units_per"))
    ):
        return {
            DAY: str(drawn),
            RUN: dg.MetadataValue.dagster_run(str(shown.get(RUN, event.run_id))),
        }
    return {DAY: str(as_of), name: picture(f"The {name} up to {as_of}", draw())}
