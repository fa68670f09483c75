"""The jobs that record what people decide about a day, a rate or a check."""

from collections.abc import Set
from datetime import date

import dagster as dg
import pandas as pd
from pydantic import Field

from fx_assets import calendar, providers
from fx_assets.defs import own_runs
from fx_assets.defs.check_results import FAILING_ROWS
from fx_assets.defs.metadata import table
from fx_assets.defs.resources import MESSAGE, Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.errors import as_usage_error, some
from fx_assets.providers import ECB, Provider
from fx_assets.rates import decisions, findings, healths, loading, team_checks
from fx_assets.rates.findings import Finding
from fx_assets.settings import currency_code
from fx_assets.upkeep import repairs


class DayAndReason(dg.Config):
    day: str = Field(description="The day, as YYYY-MM-DD.")
    reason: str = Field(description="Why. This is kept with the record.")

    def parsed_day(self) -> date:
        with as_usage_error("day"):
            return calendar.parse_day(self.day)


def _report(context: dg.OpExecutionContext, text: str, reason: str, rates: pd.DataFrame) -> str:
    """The run's log says what was recorded, and its output shows the rates."""
    shown = {"rates": table(rates.head(FAILING_ROWS))} if len(rates) else {}
    context.add_output_metadata({"reason": reason, **shown})
    context.log.info(text)
    return text


def _report_release(
    context: dg.OpExecutionContext, what: str, reason: str, released: Set[Finding]
) -> str:
    holds = sorted(released)
    text = f"Accepted {what}. The next load publishes it."
    if holds:
        text += f" That overrules: {some(holds, findings.FINDINGS_NAMED, ' ')}"
    rates = pd.DataFrame(holds, columns=Finding._fields)
    return _report(context, text, reason, rates[["as_of", "currency", "value", "rule"]])


@dg.op(out=MESSAGE)
@explained()
def accept(context: dg.OpExecutionContext, config: DayAndReason, fx: Fx) -> str:
    day = config.parsed_day()
    repairs.restore(fx)
    before = decisions.every_hold(fx)
    conflict = decisions.accept(fx, day, config.reason)
    if conflict:
        context.log.warning(conflict)
    return _report_release(context, str(day), config.reason, before - decisions.every_hold(fx))


@dg.job(tags=own_runs.ATTENDED_TAGS)
def accept_held_day() -> None:
    """Releases a day that a plausibility rule holds. catch_up_sensor then loads it."""
    accept()


class DayOfProvider(DayAndReason):
    provider: str | None = Field(None, description="A national bank, such as NBP.")

    def parsed_provider(self) -> Provider | None:
        with as_usage_error("provider"):
            return providers.parse(self.provider) if self.provider else None


@dg.op(out=MESSAGE)
@explained()
def no_fixing(context: dg.OpExecutionContext, config: DayOfProvider, fx: Fx) -> str:
    day, provider = config.parsed_day(), config.parsed_provider() or ECB
    repairs.restore(fx)
    warning = decisions.record_no_fixing(fx, day, config.reason, provider)
    if warning:
        context.log.warning(warning)
    text = f"Recorded that {provider.title} published nothing on {day}, which counts as closed."
    earlier = max(
        (each for each in healths.of(fx, provider).stored if each < day), default=date.min
    )
    rates = loading.read(fx, provider, "fx", (earlier, earlier)).drop(columns="loaded_at")
    if len(rates):
        text += f" The last stored fixing before it is that of {earlier}."
    return _report(context, text, config.reason, rates)


@dg.job(tags=own_runs.ATTENDED_TAGS)
def record_no_fixing() -> None:
    """Records that the ECB or a bank published nothing on an open day, which counts as closed."""
    no_fixing()


class HeldRate(DayOfProvider):
    currency: str | None = Field(
        None, description="USD stands for a refused reply. Default: all that the provider has held."
    )


@dg.op(out=MESSAGE)
@explained()
def accept_rate(context: dg.OpExecutionContext, config: HeldRate, fx: Fx) -> str:
    day, provider = config.parsed_day(), config.parsed_provider()
    with as_usage_error("currency"):
        code = currency_code(config.currency) if config.currency else None
    repairs.restore(fx)
    before = decisions.every_hold(fx)
    decisions.accept_rate(fx, day, code, config.reason, provider)
    what = " ".join(filter(None, [provider.name if provider else None, code, f"on {day}"]))
    return _report_release(context, what, config.reason, before - decisions.every_hold(fx))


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
