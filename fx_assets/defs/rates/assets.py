"""raw_rates -> validated_rates -> fx_rates: the ECB's reference rates, a partition a day.

The gate judges each answer when `raw_rates` stores it, so no selection gets around the gate.
The two blocking checks report its ruling, and stop the run.
"""

import dagster as dg

from fx_assets.defs import partitions
from fx_assets.defs.metadata import typed
from fx_assets.defs.rates import checks, outputs, steps, user_checks
from fx_assets.defs.rates.checks import Checks, Report
from fx_assets.defs.rates.outputs import Rows
from fx_assets.defs.rates.steps import DAILY_ASSET, FetchConfig
from fx_assets.defs.resources import Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.providers import ECB
from fx_assets.rates import schemas


@dg.asset(**DAILY_ASSET, **typed(schemas.raw(ECB)), kinds={"python", "duckdb"})
@explained()
def raw_rates(context: dg.AssetExecutionContext, config: FetchConfig, fx: Fx) -> Rows:
    """What was said of the ECB's rates, bad values too. Every answer is kept.

    Each day has the answer that is about to be published, or else the last.
    """
    steps.fetch_and_judge(context, config, fx, ECB, refetch=config.refetch is not False)
    return outputs.of_days(context, fx, "raw", fetched=config.fetch)


def schema(report: Report) -> dg.AssetCheckResult:
    """Holds what is never acceptable."""
    return report.holds("schema")


def plausible(report: Report) -> dg.AssetCheckResult:
    """Holds what is doubtful, until it is accepted."""
    return report.holds("plausible")


GATE = Checks(ECB, "raw_rates", blocking=[schema, plausible], warning=[checks.unusual])
raw_rates_checks = GATE.step()


@dg.asset(
    **DAILY_ASSET, **typed(schemas.VALIDATED_RATES), deps=[raw_rates], kinds={"pandera", "duckdb"}
)
@explained()
def validated_rates(context: dg.AssetExecutionContext, fx: Fx) -> Rows:
    """Each day's answer in force: the best source's that has passed the rules."""
    steps.refuse_held(context, fx, ECB, "validated")
    user_checks.begin(context, fx, ECB, "validated")
    return outputs.of_days(context, fx, "validated")


@dg.asset(**DAILY_ASSET, **typed(schemas.FX_RATES), deps=[validated_rates], kinds={"duckdb"})
@explained()
def fx_rates(context: dg.AssetExecutionContext, fx: Fx) -> Rows:
    """The ECB's rates that have passed every blocking check, published in FX_HOME/fx.duckdb.

    The checks say whether they are fresh and complete now.
    """
    steps.publish(context, fx, ECB)
    fetched = partitions.NOT_FETCHED_TAG not in context.run.tags
    return outputs.of_days(context, fx, "fx", fetched=fetched)


PUBLISHED = Checks(
    ECB,
    "fx_rates",
    failing=[checks.schema, checks.complete, checks.required_currencies],
    warning=[checks.fresh, checks.closed_months],
)
fx_rates_checks = PUBLISHED.step()
