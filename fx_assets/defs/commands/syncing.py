"""`sync`: the planner's steps, one run after another."""

from datetime import date

from fx_assets.defs.commands.model import forecast, retrain_if_due, try_forecast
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
            retrain_if_due(runner)
    except StorageError:
        raise
    except FxError as error:
        problems.append(error)
        # A file that cannot be read fails before any run that could tell of it.
        if isinstance(error, SourceError):
            incidents.note_failure(runner.home, error, f"A load could not start. {error}")
    # These come last, so that a fault of their provider delays nothing else.
    others = runner.home.settings.other_providers if extra else []
    for provider in others:
        problems += load_other_rates(runner, provider, first, last)
    if has_forecast and set(others) & set(runner.home.settings.providers_per_euro):
        problems += try_forecast(runner)
    # Even with nothing new, since only a delivery finds a table that was edited or dropped.
    if runner.home.settings.publish_url and healths.of(runner.home).newest:
        problems += runner.deliver(overwrite=overwrite)
    return problems
