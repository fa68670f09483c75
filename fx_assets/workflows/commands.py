"""What the commands that write do: the planner's steps, one run after another."""

from collections.abc import Set
from contextlib import suppress
from datetime import date
from typing import Protocol

from fx_assets.errors import FxError, HeldError, SourceError, StorageError
from fx_assets.rates import calendar, findings
from fx_assets.rates.catch_up import Load
from fx_assets.rates.extra_health import ExtraHealth
from fx_assets.rates.providers import BDI_MIRROR
from fx_assets.rates.selection import WITNESS
from fx_assets.registry.attempts import UnusableModelError
from fx_assets.sources import choice
from fx_assets.warehouse import forecasts
from fx_assets.workflows import alerts, forecasting, planning, retraining
from fx_assets.workflows.home import Home


class Runner(Protocol):
    """Carries out each step as a run that the UI shows. A step that fails raises its error."""

    home: Home

    def say(self, message: str) -> None: ...
    def green_days(self) -> Set[date]: ...
    def load(self, load: Load, source: str | None) -> None: ...
    def load_extra(self, load: Load) -> None: ...
    def deliver(self) -> None: ...
    def forecast(self) -> None: ...
    def retrain(self, trigger: str) -> None: ...
    def decide(self, job: str, day: date, reason: str, **more: str) -> None: ...


def sync(
    runner: Runner,
    first: date | None = None,
    last: date | None = None,
    source: str | None = None,
    *,
    model: bool = True,
    extra: bool = True,
) -> list[FxError]:
    """Load, then do what the forecast and drift sensors would. Returns what went wrong."""
    problems = []
    try:
        problems += _load(runner, first, last, source)
        if model and forecast(runner):
            step, reason = planning.model_step(runner.home)
            runner.say(reason)
            if isinstance(step, planning.Retrain):
                runner.say(retrain(runner, step.trigger))
    except StorageError:
        raise
    except FxError as error:
        problems.append(error)
        # A file that cannot be read fails before any run that could tell of it.
        if isinstance(error, SourceError):
            alerts.note_failure(runner.home, error, f"A load could not start. {error}")
    # These come last, so that a fault of their provider delays nothing else.
    if runner.home.settings.extra and extra:
        problems += _load_extra(runner, first, last)
    # Even with nothing new, since only a delivery finds a table that was edited or dropped.
    if runner.home.settings.publish_url and runner.home.health().newest:
        problems += deliver(runner)
    return problems


def deliver(runner: Runner) -> list[FxError]:
    try:
        runner.deliver()
    except StorageError:
        raise
    except FxError as error:
        return [error]
    return []


def _load_extra(runner: Runner, first: date | None, last: date | None) -> list[FxError]:
    """Load the extra currencies for the ECB's stored days, as `_load` does for the ECB's own."""
    before, errors = runner.home.extra_health(), []
    span = first or calendar.FIRST_DAY, min(last or before.due, before.due)
    ask = {day for day in before.ecb_days if span[0] <= day <= span[1]}
    ask = ask if first else planning.unsettled(before, span, BDI_MIRROR.name)
    after = before
    # What came before a fault is loaded by a second run, which asks for nothing.
    for days in (ask, set()):
        for load in planning.extra_loads(after, days):
            try:
                runner.load_extra(load._replace(refetch=bool(first)))
            except FxError as error:
                if isinstance(error, StorageError):
                    raise
                errors.append(error)
            after = runner.home.extra_health()
    for remark in after.remarks:
        runner.say(remark)
    if gaps := after.gaps(*span):
        runner.say(after.labelled(after.describe("Incomplete", gaps)))
    return errors + _extra_problems(before, after, span)


def _extra_problems(before: ExtraHealth, after: ExtraHealth, span: calendar.Span) -> list[FxError]:
    """A held rate that later ones have passed by fails only the command that fetched it."""
    known = {(f.as_of, f.currency, f.value) for f in before.every_hold()}
    fetched = [f for f in after.passed_by if (f.as_of, f.currency, f.value) not in known]
    holds = sorted([*after.holds(*span), *fetched])
    problems: list[FxError] = []
    if refused := [hold for hold in holds if hold.currency == WITNESS]:
        problems.append(SourceError(after.labelled(after.describe("Refused", refused))))
    if held := [hold for hold in holds if hold.currency != WITNESS]:
        problems.append(HeldError(after.labelled(after.describe("Held", held))))
    if after.shortfall and after.newest and span[1] >= after.newest:
        problems.append(FxError(after.labelled(after.shortfall)))
    return problems


def _load(
    runner: Runner, first: date | None, last: date | None, source: str | None
) -> list[FxError]:
    """Load each due day that is not settled or, from `first` on, fetch every day again."""
    home, name, before = runner.home, source or runner.home.settings.source, runner.home.health()
    span = start, end = _span(home, before.due, first, last, source)
    if start > end:
        runner.say(f"Nothing is due from {start} on.")
        return []
    ask = set(calendar.days(*span)) if first else planning.to_ask_now(before, span, name)
    tried, problems = _run_loads(runner, span, source, ask, refetch=bool(first))
    if not tried:
        runner.say(f"Nothing to load: every day to {end} is stored. --from fetches days again.")
    after = home.health() if tried else before
    if holds := after.holds(*span):
        problems.append(HeldError(findings.describe("Held", holds)))
    if gaps := after.gaps(*span):
        runner.say(findings.describe("Incomplete", gaps))
    if after.shortfall and after.newest and end >= after.newest:
        problems.append(FxError(after.shortfall))
    return problems


def _span(
    home: Home, due: date, first: date | None, last: date | None, source: str | None
) -> calendar.Span:
    name = source or home.settings.source
    covered = choice.coverage(name, home.settings)
    start, end = planning.expected_days(home.settings, name, due)
    # A file that is named for one command stands for the days that it has.
    if source and covered and not last:
        end = min(covered[1], due)
    start = max(first or start, calendar.FIRST_DAY)
    if first and end < first <= due:
        raise SourceError(f"The source ends on {end}, before {first}.")
    return start, min(last or end, end)


def _run_loads(
    runner: Runner,
    span: calendar.Span,
    source: str | None,
    ask: Set[date],
    *,
    refetch: bool = False,
) -> tuple[set[Load], list[FxError]]:
    """A bad day fails its whole run, so the plan is made again until nothing new is in it."""
    tried: set[Load] = set()
    errors: list[FxError] = []
    name = source or runner.home.settings.source
    green = set(runner.green_days())
    while loads := [
        load
        for load in planning.loads(runner.home.health(), green, span, name, ask)
        if load not in tried
    ]:
        ask = set()
        for load in loads:
            tried.add(load)
            # Asking Dagster again would take most of a second after a long load.
            green -= (days := set(calendar.days(load.first, load.last)))
            try:
                runner.load(load._replace(refetch=refetch), source)
                green |= days
            except HeldError:
                pass  # The days that are still held at the end are reported together.
            except SourceError as error:
                errors.append(error)
            except FxError as error:
                return tried, [*errors, error]
    return tried, errors


def forecast(runner: Runner) -> forecasting.Report | None:
    """Bring the forecasts and the drift report up to date. None if no rates are stored."""
    if isinstance(planning.model_step(runner.home)[0], planning.Forecast):
        runner.say("Forecasting and checking for drift")
        runner.forecast()
    return forecasting.current_report(runner.home.health())


def retrain(runner: Runner, trigger: str) -> str:
    runner.say("Training a challenger")
    runner.retrain(trigger)
    return retraining.describe(runner.home, runner.home.registry().history()[-1])


def train(runner: Runner) -> str:
    _finish_reign(runner)
    return retrain(runner, retraining.MANUAL)


def rollback(runner: Runner) -> str:
    home = runner.home
    _finish_reign(runner)
    with home.warehouse.reading() as con:
        as_of = forecasts.newest_fixing(con, home.settings.base)
    if not as_of:
        raise FxError("There is no production model to roll back.")
    attempt = home.registry().rollback(as_of)
    forecasting.outdate_report(home)
    forecast(runner)
    return attempt.reason


def _finish_reign(runner: Runner) -> None:
    """A champion that may be replaced first forecasts the days of its own time, if it can."""
    with suppress(UnusableModelError):
        runner.home.registry().champion()
        forecast(runner)


def decide(runner: Runner, job: str, day: date, reason: str) -> list[FxError]:
    """Run the job that accepts a day or records that it has no fixing, and finish the day."""
    runner.decide(job, day, reason)
    state = runner.home.health()
    end = calendar.next_open(max([day, *state.waiting])) - calendar.ONE_DAY
    _, problems = _run_loads(runner, (day, min(end, max(day, state.due))), None, set())
    if state.held:
        runner.say(f"Still held: {calendar.describe(state.held)}.")
    forecast(runner)
    return problems


def accept_rate(runner: Runner, day: date, code: str, reason: str) -> None:
    runner.decide("accept_held_rate", day, reason, currency=code)
    if runner.home.settings.extra and (holds := (state := runner.home.extra_health()).holds()):
        runner.say(state.describe("Still held:", holds))
