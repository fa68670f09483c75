"""The `status` command."""

from fx_assets.cli.arguments import Json
from fx_assets.cli.output import print_json
from fx_assets.rates import calendar
from fx_assets.settings import load_settings
from fx_assets.warehouse import health as healths
from fx_assets.warehouse.published import reading


def status(as_json: Json = False) -> None:
    """Show the newest fixing, missing, held and incomplete days, the production model and drift."""
    settings = load_settings()
    with reading(settings.home) as con:
        health = healths.read(con, settings)
    first, last = health.coverage
    days = {
        "missing_days": health.missing(first, max(last, health.due)),
        "held_days": sorted(health.held),
        "incomplete_days": sorted({gap.as_of for gap in health.gaps()}),
    }
    drift = dict(health.drift) if health.drift else None
    model = drift.pop("production_model") if drift else None
    if as_json:
        state = {"newest_fixing": health.newest, "freshness": health.freshness, **days}
        return print_json(state | {"production_model": model, "drift": drift})
    lines = {
        "Newest fixing": f"{health.newest or 'none'} ({health.freshness})",
        **{name.replace("_", " ").capitalize(): calendar.describe(days[name]) for name in days},
        "Production model": model and "{name} version {version}, since {since}".format(**model),
        "Drift": f"{drift['summary']} (as of {drift['situation']['as_of']})"
        if drift
        else "not checked",
    }
    for name, text in lines.items():
        print(f"{name + ':':19}{text or 'none'}")
    return None
