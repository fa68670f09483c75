"""Forecasting, retraining and rolling back."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import date

from fx_assets.defs.commands.runner import Runner
from fx_assets.errors import FxError, StorageError
from fx_assets.model import challenger, champion, status, uris
from fx_assets.model.forecaster import UnusableModelError
from fx_assets.model.registry import registry_of
from fx_assets.rates import healths

URL_VARIABLE = "FX_CHALLENGER_URL"


def forecast(runner: Runner) -> None:
    """Bring the forecasts and the drift report up to date, if there is a model to do so."""
    if not runner.home.settings.has_model:
        return
    step, _ = status.model_step(runner.home)
    if isinstance(step, status.Forecast):
        runner.say("Forecasting and checking for drift")
        runner.forecast()


def tried(step: Callable[[Runner], None], runner: Runner) -> list[FxError]:
    """Take a step of a command that goes on after a fault. That is returned."""
    try:
        step(runner)
    except StorageError:
        raise
    except FxError as error:
        return [error]
    return []


def retrain_if_due(runner: Runner) -> None:
    """Do what the drift sensor would."""
    step, reason = status.model_step(runner.home)
    if isinstance(step, status.Retrain):
        runner.say(reason)
        runner.say(retrain(runner, step.trigger))
    elif status.current_report(healths.of(runner.home)):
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
    _finish_reign(runner)
    outcome = champion.roll_back(runner.home)
    forecast(runner)
    return outcome


def _finish_reign(runner: Runner) -> None:
    """A champion that may be replaced first forecasts the days of its own time, if it can."""
    with suppress(UnusableModelError):
        registry_of(runner.home.settings).champion()
        for problem in tried(forecast, runner):
            runner.say(str(problem))
