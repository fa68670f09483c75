"""fx_rates + production_model -> fx_forecasts -> drift_report."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import dagster as dg
import pandas as pd

from fx_assets.defs.metadata import CODE_VERSION, table
from fx_assets.defs.model import production, weekly_pictures
from fx_assets.defs.model.training import production_model
from fx_assets.defs.resources import IO_MANAGER, Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.model import calibration, champion
from fx_assets.model.drift import Drift
from fx_assets.model.scores import QUANTILES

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
FORECASTS, REPORT = dg.AssetKey("fx_forecasts"), dg.AssetKey("drift_report")


@dg.multi_asset(
    specs=[
        dg.AssetSpec(
            FORECASTS,
            description="How far each currency may move at the next fixing. "
            "A forecast never changes once a later fixing is stored.",
            group_name="model",
            code_version=CODE_VERSION,
            deps=["fx_rates", production_model],
            metadata={"dagster/column_schema": _SCHEMA},
            kinds={"scikitlearn", "duckdb"},
            skippable=True,
        ).with_io_manager_key(IO_MANAGER),
        dg.AssetSpec(
            REPORT,
            description="Whether the champion's bands still fit the market. "
            "drift_sensor acts on this.",
            group_name="model",
            code_version=CODE_VERSION,
            deps=[FORECASTS],
            kinds={"python", "duckdb"},
            skippable=True,
        ),
    ],
    can_subset=True,
)
def forecasts_and_drift(
    context: dg.AssetExecutionContext, fx: Fx
) -> Iterator[dg.MaterializeResult[None]]:
    """One step makes both, so that the rates are read once and fx.duckdb is published once."""
    selected, described = context.selected_asset_keys, {}
    with explained():
        production.show(context, champion.follow_alias(fx))
        with champion.working(fx) as basis:
            if FORECASTS in selected:
                described[FORECASTS] = _describe_bands(context, champion.forecast(fx, basis))
            if REPORT in selected:
                described[REPORT] = _describe_inspection(context, champion.inspect(fx, basis))
    for key, metadata in described.items():
        # Metadata on the result itself would be stored once more, in the step's output event.
        context.add_asset_metadata(metadata, key)
        yield dg.MaterializeResult(asset_key=key)


def _describe_bands(
    context: dg.AssetExecutionContext, bands: champion.Bands | None
) -> dict[str, Any]:
    if bands is None:
        return {"note": "There is no production model yet."}
    if (rows := bands.newest).empty:
        return {"note": "No currency has enough consecutive fixings for a forecast."}
    # Dagster cuts off a table that is wider than four short columns, and a range can wrap.
    ends = {name: rows[f"rate_{name}"].map("{:.6g}".format) for name in QUANTILES}
    shown = {
        "sigma %": rows["sigma"].map("{:.2f}".format),
        "5-95%": ends["q05"] + " to " + ends["q95"],
        "1-99%": ends["q01"] + " to " + ends["q99"],
    }
    first = rows.iloc[0]
    facts = {
        "target_day": str(first["target_day"].date()),
        "as_of": str(first["as_of"].date()),
        "version": int(first["model_version"]),
        "units_per": first["base"],
    }
    if bands.remark:
        context.log.warning(bands.remark)
        facts["note"] = bands.remark

    def draw() -> bytes:
        from fx_assets.model import pictures

        return pictures.bands(bands.rates, bands.recent, first["base"])

    return {
        **facts,
        **weekly_pictures.metadata(context, FORECASTS, facts, "bands", draw),
        "rates": table(rows[["currency"]].assign(**shown)),
    }


def _describe_inspection(
    context: dg.AssetExecutionContext, inspection: champion.Inspection
) -> dict[str, Any]:
    report, records = inspection.report, inspection.band_records
    facts: dict[str, Any] = {"summary": report.summary, "as_of": str(report.situation.as_of)}
    model = report.production_model
    if model:
        facts |= {"version": model.version, "trainer": report.trainer, "since": str(model.since)}
    shocks = "; ".join(map(str, reversed(inspection.shocks[-SHOCKS_LISTED:])))
    facts["recent_shocks"] = shocks or f"None in the last {calibration.RECENT_FIXINGS} fixings."
    if inspection.watched:
        facts |= _describe_drift(context, inspection.watched, facts)
    if model:
        facts["bands_lately"] = calibration.summarize(records, model.version)
    if faulted := [record for record in records if record.is_faulted]:
        # Dagster cuts off every value on the page if one table is wide, so these are narrow.
        rows = [
            (r.currency, f"{r.failed_band[0]} {r.verdict}", f"{r.failed_band[1]} of {r.forecasts}")
            for r in faulted
        ]
        columns = ["currency", "band", "moves outside"]
        facts["bands_that_failed"] = table(pd.DataFrame(rows, columns=columns))
    # As plain numbers, the levels also get Dagster's plots over time.
    return facts | {signal: round(level, 3) for signal, level in report.levels.items()}


def _describe_drift(
    context: dg.AssetExecutionContext, watched: Drift, facts: dict[str, Any]
) -> dict[str, Any]:
    def draw() -> bytes:
        from fx_assets.model import pictures

        return pictures.signals(watched)

    alarmed = max((alarm.day for alarm in watched.alarms), default=date.min)
    levels = [
        {
            "signal": signal,
            "level": f"{level:.2f}",
            "alarm above": round(watched.thresholds[signal], 6),
            "drift": "lasts" if signal in watched.lasting else "no",
        }
        for signal, level in watched.levels.items()
    ]
    return {
        "levels": table(pd.DataFrame(levels)),
        **weekly_pictures.metadata(context, REPORT, facts, "signals", draw, alarmed),
    }
