"""The `status` command."""

from datetime import date
from typing import Annotated

import typer

from fx_assets import calendar
from fx_assets.cli.arguments import Json
from fx_assets.cli.output import end_with, print_json
from fx_assets.errors import FxError
from fx_assets.model.registry import attempts
from fx_assets.model.status import Report, last_report
from fx_assets.rates import healths
from fx_assets.rates.health import Health
from fx_assets.settings import Settings, load_settings
from fx_assets.warehouse import provider_rates
from fx_assets.warehouse.published import reading

CODES_NAMED = 12
MODEL_IS_OFF = "switched off by FX_MODEL=none"

Check = Annotated[bool, typer.Option("--check", help="Exit 1 unless all is well, for monitors.")]


def status(as_json: Json = False, check: Check = False) -> None:
    """Show the newest fixing, the days that need attention, the production model and drift."""
    settings = load_settings()
    with reading(settings.home) as con:
        health, *others = healths.read_all(con, settings)
        imported = provider_rates.last_imported_days(con)
    _show(health, others, imported, settings, as_json)
    if check:
        end_with([FxError(text) for state in (health, *others) for text in state.problems()])


def _extra_facts(extra: Health) -> dict[str, object]:
    return {
        "provider": extra.provider.name,
        "currencies": list(extra.newest_rates),
        "newest_fixing": extra.newest,
        "freshness": extra.freshness,
        "missing_days": extra.missing(*extra.coverage),
        "unpublished_days": sorted(extra.skipped),
        "held_rates": [{"as_of": f.as_of, "currency": f.currency} for f in extra.every_hold()],
        "waiting_rates": [{"as_of": f.as_of, "currency": f.currency} for f in extra.open_jumps],
        "ended_currencies": extra.ended,
        "remarks": extra.remarks,
        "refused_currencies": dict(extra.refusals),
        "last_error": extra.last_error,
    }


def _extra_lines(extra: Health) -> dict[str, object]:
    codes = list(extra.newest_rates)
    named = f"{len(codes)} currencies" if len(codes) > CODES_NAMED else ", ".join(codes) or "none"
    held = "; ".join(
        f"{code} {calendar.describe(f.as_of for f in extra.holds() if f.currency == code)}"
        for code in sorted({hold.currency for hold in extra.holds()})
    )
    first = min(extra.stored, default=date.min)
    without = f", without {', '.join(extra.ended)}" if extra.ended else ""
    rare = {
        "  Waiting rates": "; ".join(f"{jump.currency} {jump.as_of}" for jump in extra.open_jumps),
        "  Older holds": f"{len(extra.old_holds):,} in fx_quarantine" if extra.old_holds else "",
        "  Incomplete days": calendar.describe(gap.as_of for gap in extra.gaps()),
        "  Nothing before": first if any(day < first for day in extra.skipped) else "",
        "  Not published": calendar.describe(day for day in extra.skipped if day > first),
        "  Last error": extra.last_error,
        "  Note": " ".join(
            filter(None, [extra.shortfall if extra.refusals else "", *extra.remarks])
        ),
    }
    return {
        extra.provider.label: f"{named}, from {extra.provider.title} ({extra.provider.name})",
        "  Newest fixing": f"{extra.newest or 'none'} ({extra.freshness}{without})",
        "  Missing days": calendar.describe(extra.missing(*extra.coverage)),
        "  Held rates": held,
        **{name: text for name, text in rare.items() if text},
    }


def _model_lines(report: Report | None) -> dict[str, object]:
    if not report:
        return {"Production model": None, "Drift": "not checked"}
    lines: dict[str, object] = {"Production model": None}
    model = report.production_model
    if model:
        origin = f", {attempts.origin(report.trainer)}" if report.trainer else ""
        lines["Production model"] = (
            f"{model.name} version {model.version}, since {model.since}{origin}"
        )
    if report.fault:
        lines["Model fault"] = report.fault
    return lines | {"Drift": f"{report.summary} (as of {report.situation.as_of})"}


def _imported_lines(imported: dict[str, date]) -> dict[str, object]:
    covered = "; ".join(f"{name} to {day}" for name, day in imported.items())
    return {"Imported rates": covered} if imported else {}


def _show(
    health: Health,
    others: list[Health],
    imported: dict[str, date],
    settings: Settings,
    as_json: bool,
) -> None:
    first, last = health.coverage
    days = {
        "missing_days": health.missing(first, max(last, health.due)),
        "held_days": sorted(health.held),
        "incomplete_days": sorted({gap.as_of for gap in health.gaps()}),
        "unconfirmed_days": sorted(health.unconfirmed),
    }
    report = last_report(health) if settings.has_model else None
    if as_json:
        drift = report.model_dump(mode="json") if report else None
        model = drift.pop("production_model") if drift else None
        state = {
            "newest_fixing": health.newest,
            "freshness": health.freshness,
            "until": health.until,
        }
        more = {other.provider.word: _extra_facts(other) for other in others}
        if imported:
            more["imported"] = {name: {"last_day": day} for name, day in imported.items()}
        if health.delivery:
            more["delivery"] = {"error": health.delivery_error}
        print_json(state | days | {"production_model": model, "drift": drift} | more)
        return
    lines: dict[str, object] = {
        "Newest fixing": f"{health.newest or 'none'} ({health.freshness})",
        **({"Note": health.until_hint} if health.until_hint else {}),
        **{name.replace("_", " ").capitalize(): calendar.describe(days[name]) for name in days},
        **({"Last error": health.last_error} if health.last_error else {}),
    }
    last_lines: dict[str, object] = {
        **({"Delivery fault": health.delivery_error} if health.delivery else {}),
        **(_model_lines(report) if settings.has_model else {"Production model": MODEL_IS_OFF}),
    }
    for section in (lines, *map(_extra_lines, others), _imported_lines(imported), last_lines):
        for name, text in section.items():
            print(f"{name + ':':18} {text or 'none'}")
