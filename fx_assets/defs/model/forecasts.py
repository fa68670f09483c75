"""fx_rates + production_model -> fx_forecasts -> drift_report."""

from typing import Any

import dagster as dg
import pandas as pd

from fx_assets.defs.metadata import CODE_VERSION, picture, table
from fx_assets.defs.model import production
from fx_assets.defs.model.training import production_model
from fx_assets.defs.rates.assets import fx_rates
from fx_assets.defs.resources import Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.model import calibration
from fx_assets.model.drift import THRESHOLDS, Drift
from fx_assets.model.scores import QUANTILES
from fx_assets.workflows import monitoring

SHOCKS_LISTED = 10
_PERCENTS = (1, 5, 95, 99)
_COLUMNS = [
    ("as_of", "DATE", "The newest fixing that the forecast knew"),
    ("target_day", "DATE", "The next open day"),
    ("base", "VARCHAR", "FX_BASE at the time"),
    ("currency", "VARCHAR", "ISO 4217 code"),
    ("sigma", "DOUBLE", "Volatility of the log return, in percent"),
    *((f"q{n:02}", "DOUBLE", f"The log return's {n}% quantile, in percent") for n in _PERCENTS),
    ("model_version", "INTEGER", "The version that was in production"),
    *((f"rate_q{n:02}", "DOUBLE", f"The {n}% quantile, in units per base") for n in _PERCENTS),
]
_SCHEMA = dg.TableSchema([dg.TableColumn(*column) for column in _COLUMNS])


@dg.asset(
    group_name="model",
    code_version=CODE_VERSION,
    deps=[fx_rates, production_model],
    metadata={"dagster/column_schema": _SCHEMA},
    kinds={"scikitlearn", "duckdb"},
)
@explained()
def fx_forecasts(context: dg.AssetExecutionContext, fx: Fx) -> None:
    """How far each currency may move at the next fixing. Once that is in, a forecast stays."""
    production.show(context, monitoring.follow_alias(fx))
    context.add_asset_metadata(_describe_bands(monitoring.forecast(fx)))


@dg.asset(
    group_name="model", code_version=CODE_VERSION, deps=[fx_forecasts], kinds={"python", "duckdb"}
)
@explained()
def drift_report(context: dg.AssetExecutionContext, fx: Fx) -> None:
    """Whether the champion's bands still fit the market. drift_sensor acts on this."""
    context.add_asset_metadata(_describe_inspection(monitoring.inspect(fx)))


def _describe_bands(bands: monitoring.Bands | None) -> dict[str, Any]:
    if bands is None:
        return {"note": "There is no production model yet."}
    if (rows := bands.newest).empty:
        return {"note": "No currency has enough consecutive fixings for a forecast."}
    as_rates = {"last rate": "rate"} | {f"{q:.0%}": f"rate_{n}" for n, q in QUANTILES.items()}
    shown = {title: rows[name].map("{:.6g}".format) for title, name in as_rates.items()}
    first = rows.iloc[0]
    return {
        "target_day": str(first["target_day"].date()),
        "as_of": str(first["as_of"].date()),
        "version": int(first["model_version"]),
        "units_per": first["base"],
        "bands": picture("Recent rates inside their bands", bands.png),
        "rates": table(rows[["currency"]].assign(**shown, **{"sigma %": rows["sigma"].round(2)})),
    }


def _describe_inspection(inspection: monitoring.Inspection) -> dict[str, Any]:
    report, records = inspection.report, inspection.band_records
    facts: dict[str, Any] = {"summary": report.summary, "as_of": str(report.situation.as_of)}
    if model := report.production_model:
        facts |= {"version": model.version, "since": str(model.since)}
    shocks = "; ".join(map(str, reversed(inspection.shocks[-SHOCKS_LISTED:])))
    facts["recent_shocks"] = shocks or f"None in the last {calibration.RECENT_FIXINGS} fixings."
    if inspection.watched:
        facts |= _describe_drift(inspection.watched)
    facts["bands_lately"] = calibration.summarize(records)
    if records:
        # Dagster cuts off every value on the page if one table is wide, so these are narrow.
        rows = [(r.currency, r.verdict, f"{r.outside_5_95} of {r.forecasts}") for r in records]
        columns = ["currency", "bands", "outside 5-95%"]
        facts["bands_by_currency"] = table(pd.DataFrame(rows, columns=columns))
    # As plain numbers, the levels also get Dagster's plots over time.
    return facts | report.levels


def _describe_drift(watched: Drift) -> dict[str, Any]:
    from fx_assets.model import pictures

    levels = [
        {
            "signal": signal,
            "level": f"{level:.2f}",
            "alarm above": THRESHOLDS[signal],
            "drift": "lasts" if signal in watched.lasting else "no",
        }
        for signal, level in watched.levels.items()
    ]
    return {
        "levels": table(pd.DataFrame(levels)),
        "signals": picture("Drift signals", pictures.signals(watched)),
    }
