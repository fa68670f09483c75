"""What `sync`, `check`, `accept` and the model commands do, as runs of real jobs."""

from collections.abc import Sequence
from datetime import date, timedelta

import dagster as dg

from fx_assets.defs import alerts, planning
from fx_assets.defs.model import report
from fx_assets.defs.model.training import TRIGGER_TAG, describe
from fx_assets.defs.rates import findings, partitions
from fx_assets.defs.runs.runner import Runner
from fx_assets.errors import FxError, HeldError, SourceError, StorageError
from fx_assets.rates import calendar, catch_up, quality
from fx_assets.warehouse import quarantine

# A run that takes long enough to be worth naming its steps.
SLOW_RUN = timedelta(days=1000)


def sync(
    runner: Runner,
    first: date | None = None,
    last: date | None = None,
    source: str | None = None,
    *,
    model: bool = True,
    only_first_model: bool = False,
) -> list[FxError]:
    """Load, then do what the forecast and drift sensors would. Returns what went wrong."""
    runner.fx.warehouse.repair()
    problems = []
    try:
        problems += _load(runner, first, last, source)
        if model and (latest := watch(runner)):
            trigger = latest.decision.trigger
            runner.say(latest.decision.reason)
            if trigger and (trigger == "first" or not only_first_model):
                runner.say(retrain(runner, trigger))
    except StorageError:
        raise
    except FxError as error:
        problems.append(error)
        # A file that cannot be read fails before any run that could tell of it.
        if isinstance(error, SourceError):
            alerts.note_failure(runner.fx, error, f"A load could not start. {error}")
    return problems


def _load(
    runner: Runner, first: date | None, last: date | None, source: str | None
) -> list[FxError]:
    """Load each due day that is missing or, from `first` on, fetch every day again."""
    fx, name = runner.fx, source or runner.fx.settings.source
    span = start, end = _span(runner, first, last, source)
    if start > end:
        runner.say(f"Nothing is due from {start} on.")
        return []
    days = planning.read_ledger(fx)
    if first:
        loads = planning.apart_from_network(catch_up.Load(start, end, fetch=True), name)
    else:
        ask = catch_up.worth_asking(days, start, end)
        loads = planning.loads(runner.instance, days, span, name, ask)
    if not loads:
        runner.say(f"Nothing to load: every day to {end} is stored. --from fetches days again.")
    problems = _run_loads(runner, loads, span, source)
    with fx.warehouse.transaction() as con:
        if len(held := quarantine.holds(con, start, end)):
            problems.append(HeldError(quality.describe_holds(held)))
        required = findings.required_currencies(con, fx)
        if not required.passed and end >= max(days.stored, default=end):
            problems.append(FxError(required.description))
    return problems


def _span(
    runner: Runner, first: date | None, last: date | None, source: str | None
) -> calendar.Span:
    fx, due = runner.fx, runner.fx.settings.due()
    name = source or fx.settings.source
    start, end = planning.reach(fx, name, due)
    # A file that is named for one command stands for the days that it has.
    if source and not last and (covered := fx.source(source).coverage()):
        end = min(covered[1], due)
    start = max(first or start, calendar.FIRST_DAY)
    if first and end < first <= due:
        raise SourceError(f"The source ends on {end}, before {first}.")
    return start, min(last or end, end)


def _run_loads(
    runner: Runner, loads: Sequence[catch_up.Load], span: calendar.Span, source: str | None
) -> list[FxError]:
    """A bad day fails its whole run, so the days around it follow in runs of their own."""
    errors: list[FxError] = []
    tried: set[catch_up.Load] = set()
    while loads:
        failed = [error for load in loads if (error := _run_load(runner, load, source))]
        errors += failed
        tried.update(loads)
        if not failed or not all(isinstance(error, HeldError | SourceError) for error in failed):
            break
        rest = planning.loads(runner.instance, planning.read_ledger(runner.fx), span, "")
        loads = [load for load in rest if load not in tried]
    # What is still held at the end is reported from fx_quarantine.
    return [error for error in errors if not isinstance(error, HeldError)]


def _run_load(runner: Runner, load: catch_up.Load, source: str | None) -> FxError | None:
    days = calendar.describe(calendar.days(load.first, load.last))
    runner.say(f"Loading {days}" + ("" if load.fetch else ", already fetched"))
    length = load.last - load.first
    slow = length > SLOW_RUN
    tags, config = partitions.tags(load.first, load.last), planning.run_config(load, source)
    outcome = runner.run("load_rates", tags, config, days=length.days, show_steps=slow)
    if slow:
        # Fills Dagster's status cache now, or tomorrow's load would pay for it.
        partitions.green_days(runner.instance)
    for check in outcome.checks:
        if check.check_name == "unusual" and not check.passed and not (slow or outcome.error):
            runner.say(f"Warning: {check.description}")
    return outcome.error


def watch(runner: Runner) -> report.Report | None:
    """Bring the forecasts and the drift report up to date. None if no rates are stored."""
    if not (latest := report.current(runner.fx)) and runner.fx.newest_fixing():
        runner.say("Forecasting and checking for drift")
        runner.must_run("forecast_and_watch")
        return report.current(runner.fx)
    return latest


def retrain(runner: Runner, trigger: str) -> str:
    runner.say("Training a challenger")
    runner.must_run("retrain", tags={TRIGGER_TAG: trigger}, show_steps=True)
    registry = runner.fx.registry()
    return describe(registry.history()[-1], registry.name)


def rollback(runner: Runner) -> str:
    # The outgoing champion first forecasts the days of its own time.
    latest = watch(runner)
    if not latest or not latest.situation.as_of:
        raise FxError("There is no production model to roll back.")
    with report.changing_champion(runner.fx):
        attempt = runner.fx.registry().rollback(latest.situation.as_of)
    watch(runner)
    return attempt.reason


def accept(runner: Runner, day: date, reason: str) -> list[FxError]:
    config = {"ops": {"accept": {"config": {"day": str(day), "reason": reason}}}}
    runner.must_run("accept_held_day", config=config)
    days = planning.read_ledger(runner.fx)
    end = calendar.next_open(max([day, *days.waiting])) - calendar.ONE_DAY
    span = day, min(end, max([day, runner.fx.settings.due()]))
    problems = _run_loads(runner, planning.loads(runner.instance, days, span, ""), span, None)
    if held := planning.read_ledger(runner.fx).held:
        runner.say(f"Still held: {calendar.describe(held)}.")
    watch(runner)
    return problems


def check(runner: Runner, first: date | None, last: date | None) -> list[dg.AssetCheckEvaluation]:
    span = first or calendar.FIRST_DAY, last or calendar.now().date()
    outcome = runner.run("check_rates", partitions.checked(*span))
    if outcome.error and all(result.passed or not result.blocking for result in outcome.checks):
        raise outcome.error
    return outcome.checks
