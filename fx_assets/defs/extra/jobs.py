"""The jobs that load the extra currencies, and that release one of their rates."""

from typing import Any

import dagster as dg
from pydantic import Field

from fx_assets.defs.extra import checks
from fx_assets.defs.rates import jobs
from fx_assets.defs.resources import Fx
from fx_assets.defs.runs import ours
from fx_assets.defs.runs.failures import explained
from fx_assets.errors import UsageError
from fx_assets.rates import extra
from fx_assets.rates.catch_up import Load
from fx_assets.settings import currency_code

load_extra_rates = dg.define_asset_job(
    "load_extra_rates",
    dg.AssetSelection.assets(checks.RAW, checks.STORED),
    description="Fetches the extra currencies that the ECB's days lack, judges and loads them.",
    tags=ours.TAGS,
)
# This takes the place of the ECB's job of the same name.
check_rates = dg.define_asset_job(
    jobs.check_rates.name,
    jobs.check_rates.selection
    | dg.AssetSelection.checks(*(key for key in checks.KEYS if key != checks.FRESH.key)),
    description=jobs.check_rates.description,
    tags=ours.ATTENDED_TAGS,
)


def load_config(load: Load) -> dict[str, Any]:
    return {"ops": {checks.RAW: {"config": {"fetch": load.fetch, "refetch": load.refetch}}}}


class HeldRate(jobs.DayAndReason):
    currency: str = Field(description="The extra currency, or USD for a reply that was refused.")


@dg.op
@explained()
def accept_rate(config: HeldRate, fx: Fx) -> None:
    try:
        code = currency_code(config.currency)
    except ValueError as error:
        raise UsageError(f"currency: {error}.") from None
    extra.accept(fx, config.parsed_day(), code, config.reason)


@dg.job(tags=ours.ATTENDED_TAGS)
def accept_held_rate() -> None:
    """Releases one held rate of an extra currency, and loads it."""
    accept_rate()
