"""The asset checks. Each reads stored data, so they also run alone, as in CI."""

from collections.abc import Iterator

import dagster as dg

from fx_assets.defs.rates import findings
from fx_assets.defs.rates.partitions import window
from fx_assets.defs.resources import Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.rates import schemas
from fx_assets.warehouse import forecasts, quarantine

_Results = Iterator[dg.AssetCheckResult]


def _spec(asset: str, name: str, description: str, blocking: bool = False) -> dg.AssetCheckSpec:
    return dg.AssetCheckSpec(name, asset=asset, description=description, blocking=blocking)


@dg.multi_asset_check(
    specs=[
        _spec("raw_rates", "schema", "Holds a day that is never acceptable.", blocking=True),
        _spec("raw_rates", "plausible", "Holds a doubtful day until accepted.", blocking=True),
        _spec("raw_rates", "unusual", "Warns of big moves, revisions, new and gone currencies."),
    ],
    can_subset=True,
)
def quality_rules(context: dg.AssetCheckExecutionContext, fx: Fx) -> _Results:
    """Judges the run's raw days, and records those that are held in fx_quarantine."""
    with explained(), fx.warehouse.transaction() as con:
        found = quarantine.screen(con, *window(context.run)).findings
    for key in sorted(context.selected_asset_check_keys, key=lambda key: key.name != "schema"):
        result = findings.quality_check(key.name, found)
        # Dagster's own failure names only the check, which is little help in a terminal.
        if not result.passed and result.severity == dg.AssetCheckSeverity.ERROR:
            context.log.error(result.description)
        yield result


@dg.multi_asset_check(
    specs=[
        _spec("fx_rates", "schema", "The stored rows have the declared shape.", blocking=True),
        _spec("fx_rates", "complete", "No day inside the stored range is held or missing."),
        _spec("fx_rates", "required_currencies", "The newest fixing has FX_REQUIRED_CURRENCIES."),
        _spec("fx_rates", "fresh", "The last fixing that is due by the TARGET calendar is here."),
    ],
    can_subset=True,
)
def stored_rates(context: dg.AssetCheckExecutionContext, fx: Fx) -> _Results:
    """Looks at fx_rates as it is stored."""
    span = window(context.run)
    # A load covers a few days, but what the UI shows for the asset must hold for all of them.
    asked = span if context.run.job_name == "check_rates" else ()
    with explained(), fx.warehouse.transaction() as con:
        results = [
            findings.stored_schema(con, *span),
            findings.complete(con, fx, *asked),
            findings.required_currencies(con, fx),
            findings.fresh(con, fx),
        ]
    yield from (r for r in results if findings.key(r) in context.selected_asset_check_keys)


@dg.multi_asset_check(
    specs=[_spec("training_set", "schema", "No model trains on a bad row.", blocking=True)]
)
def training_rows(fx: Fx) -> _Results:
    """Looks at the training set as it is stored."""
    with explained(), fx.warehouse.transaction() as con:
        rows = forecasts.training_set(con, fx.settings.base)
    yield findings.conforms("training_set", schemas.TRAINING_SET, rows)
