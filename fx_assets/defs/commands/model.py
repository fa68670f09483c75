"""Forecasting, retraining and rolling back."""

import os
from contextlib import suppress
from datetime import date

from fx_assets.defs.commands.runner import Runner
from fx_assets.errors import FxError, StorageError
from fx_assets.model import challenger, forecast_tables, status, uris
from fx_assets.model.forecaster import UnusableModelError
from fx_assets.model.registry import registry_of

URL_VARIABLE = "FX_CHALLENGER_URL"


def forecast(runner: Runner) -> status.Report | None:
    """Bring the forecasts and the drift report up to date. None if no rates are stored."""
    if isinstance(status.model_step(runner.home)[0], status.Forecast):
        runner.say("Forecasting and checking for drift")
        runner.forecast()
    return status.current_report(runner.home.health())


def try_forecast(runner: Runner) -> list[FxError]:
    """As `forecast`, for a command that goes on after a fault. That is returned."""
    try:
        forecast(runner)
    except StorageError:
        raise
    except FxError as error:
        return [error]
    return []


def tend_model(runner: Runner) -> None:
    """Do what the forecast and drift sensors would."""
    report = forecast(runner)
    step, reason = status.model_step(runner.home)
    if isinstance(step, status.Retrain):
        runner.say(reason)
        runner.say(retrain(runner, step.trigger))
    elif report:
        runner.say(reason)


def retrain(runner: Runner, trigger: str) -> str:
    runner.say("Training a challenger")
    runner.retrain(trigger)
    return challenger.describe(runner.home, registry_of(runner.home.settings).history()[-1])


def train(runner: Runner) -> str:
    _finish_reign(runner)
    return retrain(runner, challenger.MANUAL)


def challenge(runner: Runner, uri: str, trained_until: date) -> str:
    _finish_reign(runner)
    runner.say("Judging the challenger, a day at a time")
    given: object = uri
    if uris.may_hold_a_secret(uri):
        # Dagster stores a run's config, and of a variable only the name.
        os.environ[URL_VARIABLE] = uri
        given = {"env": URL_VARIABLE}
    outcome = runner.report("challenge_model", uri=given, trained_until=str(trained_until))
    forecast(runner)
    return outcome


def rollback(runner: Runner) -> str:
    home = runner.home
    _finish_reign(runner)
    with home.warehouse.reading() as con:
        as_of = forecast_tables.newest_fixing(con, home.settings.base)
    if not as_of:
        raise FxError("There is no production model to roll back.")
    attempt = registry_of(home.settings).rollback(as_of)
    status.outdate_report(home)
    forecast(runner)
    return attempt.reason


def _finish_reign(runner: Runner) -> None:
    """A champion that may be replaced first forecasts the days of its own time, if it can."""
    with suppress(UnusableModelError):
        registry_of(runner.home.settings).champion()
        for problem in try_forecast(runner):
            runner.say(str(problem))
