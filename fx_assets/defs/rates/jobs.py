"""The jobs that load and check days, and that record what people decide about them."""

from datetime import date
from typing import Any

import dagster as dg
from pydantic import Field

from fx_assets.defs.rates import partitions
from fx_assets.defs.resources import Fx
from fx_assets.defs.runs import ours
from fx_assets.defs.runs.failures import explained
from fx_assets.errors import UsageError
from fx_assets.rates import calendar, gating
from fx_assets.rates.catch_up import Load

load_rates = dg.define_asset_job(
    "load_rates",
    dg.AssetSelection.assets("raw_rates", "validated_rates", "fx_rates"),
    description="Fetches days, puts them through the gates and loads them.",
    tags=ours.TAGS,
)
check_rates = dg.define_asset_job(
    "check_rates",
    dg.AssetSelection.checks_for_assets("raw_rates", "fx_rates", "training_set")
    - dg.AssetSelection.checks(dg.AssetCheckKey(dg.AssetKey("fx_rates"), "fresh")),
    description="Runs the asset checks alone, on stored data. It changes nothing.",
    tags=ours.ATTENDED_TAGS,
)


def load_config(load: Load, source: str | None = None) -> dict[str, Any]:
    config = {"fetch": load.fetch, "refetch": load.refetch, "source": source}
    return {"ops": {"raw_rates": {"config": config}}}


def load_tags(load: Load) -> dict[str, str]:
    kept = {} if load.fetch else {partitions.NOT_FETCHED_TAG: "nothing, earlier rates kept"}
    return partitions.tags_of_load(load) | kept


class DayAndReason(dg.Config):
    day: str = Field(description="The day, as YYYY-MM-DD.")
    reason: str = Field(description="Why. This is kept with the record.")

    def parsed_day(self) -> date:
        try:
            return calendar.parse_day(self.day)
        except ValueError as error:
            raise UsageError(f"day: {error}.") from None


@dg.op
@explained()
def accept(context: dg.OpExecutionContext, config: DayAndReason, fx: Fx) -> None:
    if conflict := gating.accept(fx, config.parsed_day(), config.reason):
        context.log.warning(conflict)


@dg.job(tags=ours.ATTENDED_TAGS)
def accept_held_day() -> None:
    """Releases a day that a plausibility rule holds. catch_up_sensor then loads it."""
    accept()


@dg.op
@explained()
def no_fixing(context: dg.OpExecutionContext, config: DayAndReason, fx: Fx) -> None:
    if warning := gating.record_no_fixing(fx, config.parsed_day(), config.reason):
        context.log.warning(warning)


@dg.job(tags=ours.ATTENDED_TAGS)
def record_no_fixing() -> None:
    """Records that the ECB published nothing on an open day, which then counts as closed."""
    no_fixing()
