"""fx_rates -> training_set -> challenger_model -> production_model."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import dagster as dg
import pandas as pd

from fx_assets.defs.check_results import conformity
from fx_assets.defs.metadata import CODE_VERSION, contents, picture, typed
from fx_assets.defs.rates.assets import fx_rates
from fx_assets.defs.resources import IO_MANAGER, Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.rates import cross, schemas
from fx_assets.warehouse import forecasts, notices
from fx_assets.workflows import forecasting, training

if TYPE_CHECKING:
    from fx_assets.registry import Attempt

TRIGGER_TAG = "fx/trigger"


@dg.asset(
    group_name="model",
    code_version=CODE_VERSION,
    **typed(schemas.TRAINING_SET),
    deps=[fx_rates],
    io_manager_key=IO_MANAGER,
    kinds={"pandera", "duckdb"},
)
@explained()
def training_set(context: dg.AssetExecutionContext, fx: Fx) -> pd.DataFrame:
    """All stored rates in units per FX_BASE, frozen for one attempt."""
    with fx.warehouse.writing() as con:
        rates = forecasts.rates_per(con, fx.settings.base)
        forecasts.store_training_set(con, rates, fx.settings.base)
    context.add_asset_metadata(contents(rates))
    return rates


_SCHEMA_CHECK = dg.AssetCheckSpec(
    "schema", asset=training_set, description="No model trains on a bad row.", blocking=True
)


@dg.multi_asset_check(specs=[_SCHEMA_CHECK])
def training_rows(fx: Fx) -> Iterator[dg.AssetCheckResult]:
    """Looks at the training set as it is stored."""
    with explained(), fx.warehouse.reading() as con:
        rows = forecasts.training_set(con, fx.settings.base)
    yield conformity(_SCHEMA_CHECK, schemas.TRAINING_SET, rows)


@dg.asset(group_name="model", code_version=CODE_VERSION, kinds={"scikitlearn", "mlflow"})
@explained()
def challenger_model(context: dg.AssetExecutionContext, fx: Fx, training_set: pd.DataFrame) -> None:
    """A new risk model, trained without the newest fixings and registered as `challenger`."""
    trigger = context.run.tags.get(TRIGGER_TAG, "manual")
    attempt = training.submit(fx.registry(), cross.wide(training_set), trigger)
    context.add_asset_metadata(_about(attempt) | {"version": attempt.challenger_version})


@dg.asset(group_name="model", code_version=CODE_VERSION, deps=[challenger_model], kinds={"mlflow"})
@explained()
def production_model(context: dg.AssetExecutionContext, fx: Fx, training_set: pd.DataFrame) -> None:
    """The champion. The alias `production` moves only if the challenger wins on unseen days."""
    registry = fx.registry()
    with forecasting.changing_champion(fx):
        attempt = training.settle(registry, cross.wide(training_set))
    kind = notices.Kind.PROMOTED if attempt.promoted else notices.Kind.KEPT
    with fx.warehouse.writing() as con:
        notices.add(con, kind, forecasting.describe(attempt, registry.name), once=attempt.run_id)
    context.add_asset_metadata(
        {"decision": attempt.decision, "reason": attempt.reason}
        | {"version": attempt.production_version, **_about(attempt), **attempt.scores}
        | {"holdout": picture("Champion against challenger", attempt.holdout_png or b"")}
    )


def _about(attempt: "Attempt") -> dict[str, Any]:
    return {"trigger": attempt.trigger, "as_of": str(attempt.as_of), "mlflow_run": attempt.run_id}
