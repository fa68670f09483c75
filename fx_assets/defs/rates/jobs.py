"""The jobs that load and check days, and that record what people decide about them."""

from datetime import date
from typing import Any

import dagster as dg
from pydantic import Field

from fx_assets import calendar, providers
from fx_assets.defs import own_runs, partitions
from fx_assets.defs.resources import MESSAGE, Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.errors import as_usage_error
from fx_assets.home import Home
from fx_assets.providers import ECB, Provider
from fx_assets.rates import decisions, team_checks
from fx_assets.rates.catch_up import Load
from fx_assets.settings import currency_code
from fx_assets.upkeep import repairs


def load_job(provider: Provider) -> Any:
    return dg.define_asset_job(
        provider.named("load"),
        dg.AssetSelection.assets(*map(provider.named, provider.stages)),
        description=f"Fetches, judges and loads the rates of {provider.title}.",
        tags=own_runs.TAGS | {own_runs.LANE_TAG: provider.word} if provider.word else own_runs.TAGS,
    )


def load_request(
    instance: dg.DagsterInstance, provider: Provider, load: Load, source: str | None = None
) -> dg.RunRequest:
    config = {"fetch": load.fetch, "refetch": load.refetch, "source": source}
    tags = partitions.covered(load.first, load.last)
    if provider.name == ECB.name:
        tags = partitions.tags_of_load(instance, load)
    if not load.fetch:
        tags[partitions.NOT_FETCHED_TAG] = "nothing, earlier rates kept"
    return dg.RunRequest(
        run_config={"ops": {provider.named("raw"): {"config": config}}},
        tags=tags,
        partition_key=tags.get(partitions.DAY_TAG),
    )


def definitions(home: Home) -> dg.Definitions:
    in_use = home.settings.providers
    assets = [provider.named(stage) for provider in in_use for stage in provider.stages]
    assets.append("fx_closes")
    if home.settings.has_model:
        assets.append("training_set")
    fresh = [dg.AssetCheckKey(dg.AssetKey(provider.named("fx")), "fresh") for provider in in_use]
    check_rates = dg.define_asset_job(
        "check_rates",
        dg.AssetSelection.checks_for_assets(*assets) - dg.AssetSelection.checks(*fresh),
        description="Runs the asset checks alone, on stored data. It changes nothing.",
        tags=own_runs.ATTENDED_TAGS,
    )
    return dg.Definitions(jobs=[check_rates])


class DayAndReason(dg.Config):
    day: str = Field(description="The day, as YYYY-MM-DD.")
    reason: str = Field(description="Why. This is kept with the record.")

    def parsed_day(self) -> date:
        with as_usage_error("day"):
            return calendar.parse_day(self.day)


@dg.op
@explained()
def accept(context: dg.OpExecutionContext, config: DayAndReason, fx: Fx) -> None:
    repairs.restore(fx)
    conflict = decisions.accept(fx, config.parsed_day(), config.reason)
    if conflict:
        context.log.warning(conflict)


@dg.job(tags=own_runs.ATTENDED_TAGS)
def accept_held_day() -> None:
    """Releases a day that a plausibility rule holds. catch_up_sensor then loads it."""
    accept()


class DayOfProvider(DayAndReason):
    provider: str | None = Field(None, description="A national bank, such as NBP.")

    def parsed_provider(self) -> Provider | None:
        with as_usage_error("provider"):
            return providers.parse(self.provider) if self.provider else None


@dg.op
@explained()
def no_fixing(context: dg.OpExecutionContext, config: DayOfProvider, fx: Fx) -> None:
    day, provider = config.parsed_day(), config.parsed_provider() or ECB
    repairs.restore(fx)
    warning = decisions.record_no_fixing(fx, day, config.reason, provider)
    if warning:
        context.log.warning(warning)


@dg.job(tags=own_runs.ATTENDED_TAGS)
def record_no_fixing() -> None:
    """Records that the ECB or a bank published nothing on an open day, which counts as closed."""
    no_fixing()


class HeldRate(DayOfProvider):
    currency: str | None = Field(
        None, description="USD stands for a refused reply. Default: all that the provider has held."
    )


@dg.op
@explained()
def accept_rate(config: HeldRate, fx: Fx) -> None:
    with as_usage_error("currency"):
        code = currency_code(config.currency) if config.currency else None
    repairs.restore(fx)
    decisions.accept_rate(fx, config.parsed_day(), code, config.reason, config.parsed_provider())


@dg.job(tags=own_runs.ATTENDED_TAGS)
def accept_held_rate() -> None:
    """Releases a held rate of an extra currency or a bank. Its provider's sensor then loads it."""
    accept_rate()


class CheckAndReason(dg.Config):
    name: str = Field(description="The check, as in my_check or raw_rates:my_check.")
    reason: str = Field(description="Why. This is kept with the record.")


@dg.op(out=MESSAGE)
@explained()
def retire(context: dg.OpExecutionContext, config: CheckAndReason, fx: Fx) -> str:
    repairs.restore(fx)
    check = team_checks.retire(fx, config.name, config.reason)
    said = f"The home no longer waits for {check}. The next load publishes what waited for it."
    context.log.info(said)
    return said


@dg.job(tags=own_runs.ATTENDED_TAGS)
def retire_check() -> None:
    """Stops waiting for a team's blocking check that is gone. Days that failed it stay held."""
    retire()
