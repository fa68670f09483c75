"""`sync`: the planner's steps, one run after another."""

from datetime import date

from fx_assets.defs.commands.model import forecast, retrain_if_due, tried
from fx_assets.defs.commands.rates import load_other_rates, load_rates
from fx_assets.defs.commands.runner import Runner
from fx_assets.errors import FxError, SourceError, StorageError
from fx_assets.rates import healths
from fx_assets.upkeep import incidents


def sync(
    runner: Runner,
    first: date | None = None,
    last: date | None = None,
    source: str | None = None,
    *,
    model: bool = True,
    extra: bool = True,
    overwrite: bool = False,
) -> list[FxError]:
    """Load, then do what the forecast and drift sensors would. Returns what went wrong."""
    problems, has_forecast = [], False
    try:
        problems += load_rates(runner, first, last, source)
        if model and runner.home.settings.has_model:
            forecast(runner)
            has_forecast = True
    except StorageError:
        raise
    except FxError as error:
        problems.append(error)
        # A file that cannot be read fails before any run that could tell of it.
        if isinstance(error, SourceError):
            incidents.note_failure(runner.home, error, f"A load could not start. {error}")
    # These come later, so that a fault of their provider delays neither those rates nor bands.
    others = runner.home.settings.other_providers if extra else []
    for provider in others:
        problems += load_other_rates(runner, provider, first, last)
    if has_forecast:
        if set(others) & set(runner.home.settings.providers_per_euro):
            problems += tried(forecast, runner)
        # Only now, so that a new champion forecasts all the currencies in its first run.
        problems += tried(retrain_if_due, runner)
    # Even with nothing new, since only a delivery finds a table that was edited or dropped.
    if runner.home.settings.publish_url and healths.of(runner.home).newest:
        problems += runner.deliver(overwrite=overwrite)
    return problems
