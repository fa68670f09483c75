"""Forecasting, retraining and rolling back."""

from contextlib import suppress

from fx_assets.defs.commands.runner import Runner
from fx_assets.errors import FxError
from fx_assets.model import challenger, drift_report, forecast_tables
from fx_assets.model.next_step import Forecast, model_step
from fx_assets.model.registry.attempts import UnusableModelError


def forecast(runner: Runner) -> drift_report.Report | None:
    """Bring the forecasts and the drift report up to date. None if no rates are stored."""
    if isinstance(model_step(runner.home)[0], Forecast):
        runner.say("Forecasting and checking for drift")
        runner.forecast()
    return drift_report.current_report(runner.home.health())


def retrain(runner: Runner, trigger: str) -> str:
    runner.say("Training a challenger")
    runner.retrain(trigger)
    return challenger.describe(runner.home, runner.home.registry().history()[-1])


def train(runner: Runner) -> str:
    _finish_reign(runner)
    return retrain(runner, challenger.MANUAL)


def rollback(runner: Runner) -> str:
    home = runner.home
    _finish_reign(runner)
    with home.warehouse.reading() as con:
        as_of = forecast_tables.newest_fixing(con, home.settings.base)
    if not as_of:
        raise FxError("There is no production model to roll back.")
    attempt = home.registry().rollback(as_of)
    drift_report.outdate_report(home)
    forecast(runner)
    return attempt.reason


def _finish_reign(runner: Runner) -> None:
    """A champion that may be replaced first forecasts the days of its own time, if it can."""
    with suppress(UnusableModelError):
        runner.home.registry().champion()
        forecast(runner)
