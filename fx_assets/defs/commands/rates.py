"""Loading the ECB's days, and finishing one that someone has decided about."""

from collections.abc import Set
from datetime import date

from fx_assets.defs.commands.model import forecast
from fx_assets.defs.commands.runner import Runner
from fx_assets.errors import FxError, HeldError, SourceError
from fx_assets.home import Home
from fx_assets.rates import calendar, findings, planning
from fx_assets.rates.catch_up import Load
from fx_assets.rates.sources import choice


def load_rates(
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
