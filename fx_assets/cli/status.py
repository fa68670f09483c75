"""The `status` command."""

from typing import Annotated

import typer

from fx_assets.cli.arguments import Json
from fx_assets.cli.output import end_with, print_json
from fx_assets.errors import FxError
from fx_assets.rates import calendar
from fx_assets.rates.health import Health
from fx_assets.settings import load_settings
from fx_assets.warehouse import health as healths
from fx_assets.warehouse.published import reading

Check = Annotated[bool, typer.Option("--check", help="Exit 1 unless all is well, for monitors.")]


def status(as_json: Json = False, check: Check = False) -> None:
    """Show the newest fixing, the days that need attention, the production model and drift."""
    settings = load_settings()
    with reading(settings.home) as con:
        health = healths.read(con, settings)
    _show(health, as_json)
    if check:
        end_with([FxError(problem) for problem in health.problems()])


def _show(health: Health, as_json: bool) -> None:
    first, last = health.coverage
    days = {
        "missing_days": health.missing(first, max(last, health.due)),
        "held_days": sorted(health.held),
        "incomplete_days": sorted({gap.as_of for gap in health.gaps()}),
        "unconfirmed_days": sorted(health.unconfirmed),
    }
    drift = dict(health.drift) if health.drift else None
    model = drift.pop("production_model") if drift else None
    if as_json:
        state = {
            "newest_fixing": health.newest,
            "freshness": health.freshness,
            "until": health.until,
        }
        print_json(state | days | {"production_model": model, "drift": drift})
        return
    summary = drift and f"{drift['summary']} (as of {drift['situation']['as_of']})"
    lines = {
        "Newest fixing": f"{health.newest or 'none'} ({health.freshness})",
        **({"Note": health.until_hint} if health.until_hint else {}),
        **{name.replace("_", " ").capitalize(): calendar.describe(days[name]) for name in days},
        **({"Last error": health.last_error} if health.last_error else {}),
        "Production model": model and "{name} version {version}, since {since}".format(**model),
        "Drift": summary or "not checked",
    }
    for name, text in lines.items():
        print(f"{name + ':':19}{text or 'none'}")
