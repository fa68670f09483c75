"""fx_rates -> training_set -> challenger_model -> production_model."""

from collections.abc import Iterator

import dagster as dg
import pandas as pd

from fx_assets.defs.check_results import conformity
from fx_assets.defs.metadata import CODE_VERSION, contents, typed
from fx_assets.defs.model import production
from fx_assets.defs.resources import IO_MANAGER, Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.model import challenger, forecast_tables
from fx_assets.rates import schemas

TRIGGER_TAG, CAUSE_TAG = "fx/trigger", "fx/cause"


@dg.asset(
    group_name="model",
    code_version=CODE_VERSION,
    **typed(schemas.TRAINING_SET),
    deps=["fx_rates"],
    io_manager_key=IO_MANAGER,
    kinds={"pandera", "duckdb"},
)
@explained()
def training_set(context: dg.AssetExecutionContext, fx: Fx) -> pd.DataFrame:
    """All stored rates in units per FX_BASE, frozen for one attempt."""
    rates = challenger.freeze_training_set(fx)
    context.add_asset_metadata(contents(rates))
    return rates


_SCHEMA_CHECK = dg.AssetCheckSpec(
    "schema", asset=training_set, description="No model trains on a bad row.", blocking=True
)


@dg.multi_asset_check(specs=[_SCHEMA_CHECK])
def training_rows(fx: Fx) -> Iterator[dg.AssetCheckResult]:
    """Looks at the training set as it is stored."""
    with explained(), fx.warehouse.reading() as con:
        rows = forecast_tables.training_set(con, fx.settings.base)
    yield conformity(_SCHEMA_CHECK, schemas.TRAINING_SET, rows)


@dg.asset(group_name="model", code_version=CODE_VERSION, kinds={"scikitlearn", "mlflow"})
@explained()
def challenger_model(context: dg.AssetExecutionContext, fx: Fx, training_set: pd.DataFrame) -> None:
    """A new model by the trainer in FX_MODEL, which does not see the newest fixings."""
    frozen = context.instance.get_latest_materialization_event(dg.AssetKey("training_set"))
    if not frozen or frozen.run_id != context.run.run_id:
        challenger.require_current(fx, training_set)
    attempt = challenger.train_challenger(fx, training_set, context.run.tags.get(TRIGGER_TAG))
    why = {TRIGGER_TAG: attempt.trigger, CAUSE_TAG: attempt.cause}
    context.instance.add_run_tags(context.run.run_id, why)
    made = {"version": attempt.challenger_version, "trainer": attempt.trainer}
    context.add_asset_metadata(made | production.about(attempt))


@dg.asset(
    group_name="model",
    code_version=CODE_VERSION,
    deps=[challenger_model, training_set],
    kinds={"mlflow"},
)
@explained()
def production_model(context: dg.AssetExecutionContext, fx: Fx) -> None:
    """The champion. The alias `production` moves only if the challenger wins on unseen days."""
    context.add_asset_metadata(production.metadata(challenger.promote_if_better(fx)))
