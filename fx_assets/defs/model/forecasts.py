"""fx_rates + production_model -> fx_forecasts -> drift_report."""

from datetime import date, timedelta

import dagster as dg

from fx_assets.defs.metadata import CODE_VERSION, contents, picture
from fx_assets.defs.model.training import production_model
from fx_assets.defs.rates.assets import fx_rates
from fx_assets.defs.resources import Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.model import drift
from fx_assets.model.policy import retraining_due
from fx_assets.warehouse import forecasts, notices
from fx_assets.warehouse.sql import Connection
from fx_assets.workflows.forecasting import ProductionModel, Report

PICTURED = timedelta(days=366)
SHOCKS_NAMED = 5
_COLUMNS = {
    "as_of": "The newest fixing that the forecast knew",
    "target_day": "The next open day",
    "base": "FX_BASE at the time",
    "currency": "ISO 4217 code",
    "sigma": "Volatility of the log return, in percent",
    **{f"q{n:02}": f"The log return's {n}% quantile, in percent" for n in (1, 5, 95, 99)},
    "model_version": "The version that was in production",
    **{f"rate_q{n:02}": f"The {n}% quantile, in units per base" for n in (1, 5, 95, 99)},
}
_SCHEMA = dg.TableSchema([dg.TableColumn(name, "", text) for name, text in _COLUMNS.items()])


@dg.asset(
    group_name="model",
    code_version=CODE_VERSION,
    deps=[fx_rates, production_model],
    metadata={"dagster/column_schema": _SCHEMA},
    kinds={"scikitlearn", "duckdb"},
)
@explained()
def fx_forecasts(context: dg.AssetExecutionContext, fx: Fx) -> None:
    """How far each currency may move at the next fixing. A stored forecast is never rewritten."""
    from fx_assets.model import pictures

    base, champion = fx.settings.base, fx.registry().champion()
    if champion is None:
        context.add_asset_metadata({"note": "There is no production model yet."})
        return
    with fx.warehouse.reading() as con:
        rates = forecasts.model_rates(con, fx.settings.base)
        since = forecasts.first_without_forecast(con, base, champion.since)
    new = champion.model.forecast(rates, since) if since else None
    with fx.warehouse.writing() as con:
        if new is not None:
            forecasts.add(con, new.assign(base=base, model_version=champion.version))
        recent = forecasts.made(con, base, rates.index[-1].date() - PICTURED)
    fx.warehouse.publish()
    newest = recent[recent["as_of"] == recent["as_of"].max()]
    bands = picture("Recent rates inside their bands", pictures.bands(rates, recent, base))
    context.add_asset_metadata(contents(newest.round(4), "newest_rows") | {"bands": bands})


@dg.asset(
    group_name="model", code_version=CODE_VERSION, deps=[fx_forecasts], kinds={"python", "duckdb"}
)
@explained()
def drift_report(context: dg.AssetExecutionContext, fx: Fx) -> None:
    """Whether the champion's bands still fit the market. drift_sensor acts on this."""
    from fx_assets.model import pictures

    with fx.warehouse.reading() as con:
        inputs, rates = forecasts.model_inputs(con), forecasts.model_rates(con, fx.settings.base)
    registry = fx.registry()
    champion, watched, production = registry.champion(), None, None
    if champion:
        with fx.warehouse.reading() as con:
            made = forecasts.made(con, fx.settings.base, champion.since)
        watched = drift.watch(rates, made, champion.since)
        production = ProductionModel(
            name=registry.name, version=champion.version, since=champion.since
        )
        context.add_asset_metadata({"signals": picture("Drift signals", pictures.signals(watched))})
    situation = drift.situation(rates, watched, registry.last_attempt())
    levels, summary = watched.levels if watched else {}, retraining_due(situation).reason
    report = Report(
        production_model=production, situation=situation, levels=levels, summary=summary
    )
    with fx.warehouse.writing() as con:
        forecasts.store_report(con, fx.settings.base, inputs, report.model_dump_json())
        if watched:
            _tell(con, fx.settings.base, watched, situation.last_attempt)
    fx.warehouse.publish()
    context.add_asset_metadata({"summary": summary, "as_of": str(situation.as_of), **levels})


def _tell(con: Connection, base: str, watched: drift.Drift, last_attempt: date | None) -> None:
    """Alarms are one incident until an attempt answers them; shocks are told once each."""
    if alarms := [a for a in watched.alarms if not last_attempt or a.day > last_attempt]:
        text = f"Drift in {base}: {alarms[-1].signal}, on {alarms[-1].day}."
        notices.add(con, notices.Kind.DRIFT, text, once=f"{base} {alarms[0].day}")
    told = notices.last_key(con, notices.Kind.SHOCK, base)
    if shocks := [shock for shock in watched.shocks if f"{base} {shock.day}" > told]:
        named = "; ".join(
            f"{s.currency} {s.move_pct:+.1f}% on {s.day} ({abs(s.move_pct) / s.sigma:.0f} sigma)"
            for s in shocks[-SHOCKS_NAMED:]
        )
        earlier = len(shocks) - SHOCKS_NAMED
        text = f"Shock against {base}: {named}" + (
            f"; and {earlier} earlier." if earlier > 0 else "."
        )
        notices.add(con, notices.Kind.SHOCK, text, once=f"{base} {shocks[-1].day}")
