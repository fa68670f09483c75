"""raw_rates -> validated_rates -> fx_rates: the ECB's reference rates, a partition a day.

The gate judges each answer when `raw_rates` stores it, so no selection gets around the gate.
The two blocking checks report its ruling, and stop the run.
"""

import dagster as dg
import pandas as pd

from fx_assets.defs import partitions
from fx_assets.defs.metadata import typed
from fx_assets.defs.rates import checks, overview, steps, user_checks
from fx_assets.defs.rates.checks import Checks, Report
from fx_assets.defs.rates.steps import DAILY_ASSET, FetchConfig
from fx_assets.defs.resources import Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.providers import ECB
from fx_assets.rates import loading, schemas


@dg.asset(**DAILY_ASSET, **typed(schemas.raw(ECB)), kinds={"python", "duckdb"})
@explained()
def raw_rates(context: dg.AssetExecutionContext, config: FetchConfig, fx: Fx) -> pd.DataFrame:
    """What was said of the ECB's rates, bad values too. Every answer is kept.

    Each day has the answer that is about to be published, or else the last.
    """
    days = partitions.span_of(context)
    steps.fetch_and_judge(context, config, fx, ECB, refetch=config.refetch is not False)
    rows = loading.read_every_day(fx, "raw", days)
    overview.describe_days(context, rows, fetched=config.fetch)
    return rows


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
def validated_rates(context: dg.AssetExecutionContext, fx: Fx) -> pd.DataFrame:
    """Each day's answer in force: the best source's that has passed the rules."""
    days = partitions.span_of(context)
    steps.refuse_held(context, fx, ECB, "validated")
    user_checks.begin(context, fx, ECB, "validated")
    rows = loading.read_every_day(fx, "validated", days)
    overview.describe_days(context, rows)
    return rows


@dg.asset(**DAILY_ASSET, **typed(schemas.FX_RATES), deps=[validated_rates], kinds={"duckdb"})
@explained()
def fx_rates(context: dg.AssetExecutionContext, fx: Fx) -> pd.DataFrame:
    """The ECB's rates that have passed every blocking check, published in FX_HOME/fx.duckdb.

    The tab Events opens on their present freshness, the last error and the next try.
    """
    days = partitions.span_of(context)
    steps.publish(context, fx, ECB)
    rows = loading.read_every_day(fx, "fx", days)
    state = overview.facts(fx, ECB)
    fetched = partitions.NOT_FETCHED_TAG not in context.run.tags
    overview.describe_days(context, rows, state, fetched=fetched)
    # The views change with their table, which takes two events a run however long it is.
    for view in ECB.views:
        context.log_event(dg.AssetMaterialization(view, metadata=state))
    return rows


PUBLISHED = Checks(
    ECB,
    "fx_rates",
    failing=[checks.schema, checks.complete, checks.required_currencies],
    warning=[checks.fresh, checks.closed_months],
)
fx_rates_checks = PUBLISHED.step()
