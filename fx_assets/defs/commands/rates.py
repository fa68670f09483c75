"""Loading a provider's days, and finishing those that someone has decided about."""

from collections.abc import Mapping, Set
from datetime import date
from functools import cache

from fx_assets import calendar, providers
from fx_assets.defs.commands.model import forecast
from fx_assets.defs.commands.runner import Runner
from fx_assets.errors import FxError, HeldError, SourceError, StorageError
from fx_assets.home import Home
from fx_assets.providers import Provider
from fx_assets.rates import healths, loading, planning
from fx_assets.rates.catch_up import Load
from fx_assets.rates.findings import Finding
from fx_assets.rates.health import Health
from fx_assets.rates.sources import choice


def load_rates(
    runner: Runner, first: date | None, last: date | None, source: str | None
) -> list[FxError]:
    """Load each due day of the ECB's that is not settled or, from `first` on, every day again."""
    before = healths.of(runner.home)
    span = _span(runner.home, before, first, last, source)
    idle = f"Nothing to load: every day to {span[1]} is stored. --from fetches days again."
    return _load(runner, before, span, source, refetch=bool(first), idle=idle)


def load_other_rates(
    runner: Runner, provider: Provider, first: date | None, last: date | None
) -> list[FxError]:
    before = healths.of(runner.home, provider)
    span = before.within((first or date.min, last or date.max))
    return _load(runner, before, span, None, refetch=bool(first))


def _load(
    runner: Runner,
    before: Health,
    span: calendar.Span,
    source: str | None,
    *,
    refetch: bool,
    idle: str = "",
) -> list[FxError]:
    home, (start, end) = runner.home, span
    provider = providers.parse(before.provider.name)
    name = provider.source_for(source or home.settings.source)
    if start > end:
        runner.say(before.labelled(f"Nothing is due from {start} on."))
        return []
    ask = set(calendar.days(*span)) if refetch else planning.to_ask_now(before, span, name)
    tried, problems = _run_loads(runner, provider, span, source, ask, refetch=refetch)
    if idle and not tried:
        runner.say(idle)
    after = healths.of(home, provider) if tried else before
    for remark in filter(None, [*after.remarks, loading.review(home, provider)]):
        runner.say(remark)
    for state, found in (("Incomplete", after.gaps(*span)), ("Waiting", after.open_jumps)):
        if found:
            runner.say(after.labelled(after.describe(state, found)))
    return problems + _problems(before, after, span)


def _span(
    home: Home, health: Health, first: date | None, last: date | None, source: str | None
) -> calendar.Span:
    name, due = source or home.settings.source, health.due
    covered = choice.coverage(name, home.settings)
    start, end = planning.expected_days(home.settings, name, due)
    # A file that is named for one command stands for the days that it has.
    if source and covered and not last:
        end = min(covered[1], due)
    start = max(first or start, calendar.FIRST_DAY)
    if first and end < first <= due:
        raise SourceError(f"The source ends on {end}, before {first}.")
    return start, min(last or end, end)


def _problems(before: Health, after: Health, span: calendar.Span) -> list[FxError]:
    """A hold outside the span, or on a rate that later ones follow, counts only when it is new."""
    known = {(hold.as_of, hold.currency, hold.value) for hold in before.every_hold()}
    new = [f for f in after.every_hold() if (f.as_of, f.currency, f.value) not in known]
    holds = sorted({*after.holds(*span), *new})
    refused = [hold for hold in holds if hold.currency and hold.currency == after.provider.witness]
    problems: list[FxError] = []
    if refused:
        problems.append(SourceError(after.labelled(after.describe("Refused", refused))))
    if held := [hold for hold in holds if hold not in refused]:
        problems.append(HeldError(after.labelled(after.describe("Held", held))))
    if after.shortfall and after.newest and span[1] >= after.newest:
        problems.append(FxError(after.labelled(after.shortfall)))
    return problems


def _run_loads(
    runner: Runner,
    provider: Provider,
    span: calendar.Span,
    source: str | None = None,
    ask: Set[date] = frozenset(),
    *,
    refetch: bool = False,
) -> tuple[set[Load], list[FxError]]:
    """A bad day fails its whole run, so the plan is made again until nothing new is in it."""
    tried: set[Load] = set()
    errors: list[FxError] = []
    holds: dict[Load, HeldError] = {}
    name = provider.source_for(source or runner.home.settings.source)
    # Asking Dagster again would take most of a second after a long load, so runs are noted here.
    marked = cache(runner.green_days)
    ended: dict[date, bool] = {}

    def green() -> set[date]:
        return marked() - ended.keys() | {day for day, is_green in ended.items() if is_green}

    while True:
        planned = planning.loads(healths.of(runner.home, provider), green, span, name, ask)
        loads, ask = [load for load in planned if load not in tried], set()
        if not loads:
            # Other holds show in the health. One that leaves its run to be planned again does not.
            return tried, [*errors, *(holds[load] for load in planned if load in holds)]
        for load in loads:
            tried.add(load)
            days = calendar.days(load.first, load.last)
            ended |= dict.fromkeys(days, False)
            try:
                runner.load(provider, load._replace(refetch=refetch), source)
                ended |= dict.fromkeys(days, True)
            except HeldError as error:
                holds[load] = error
            except SourceError as error:
                errors.append(error)
            except StorageError:
                raise
            except FxError as error:
                return tried, [*errors, error]


def decide(runner: Runner, job: str, day: date, reason: str, **more: str | None) -> list[FxError]:
    """Run a job that records a decision about a day, and load what that has freed."""
    runner.decide(job, day, reason, **more)
    problems = []
    for provider in runner.home.settings.providers:
        state = healths.of(runner.home, provider)
        end = calendar.next_open(max([day, *state.waiting])) - calendar.ONE_DAY
        problems += _run_loads(runner, provider, (day, min(end, max(day, state.due))))[1]
        after = healths.of(runner.home, provider)
        if own := [hold for hold in after.holds(day, day) if _was_accepted(hold, after, job, more)]:
            problems.append(HeldError(after.labelled(after.describe("Still held:", own))))
        elif holds := after.holds():
            days = calendar.describe(hold.as_of for hold in holds)
            runner.say(after.labelled(f"Still held: {days}."))
    forecast(runner)
    return problems


def _was_accepted(hold: Finding, health: Health, job: str, named: Mapping[str, str | None]) -> bool:
    """Whether a hold of the day stands in the way of what was to be released."""
    if job == "accept_held_day":
        return health.stops_a_run(hold)
    if job != "accept_held_rate":
        return False
    meant = [named["provider"]] if named["provider"] else [each.name for each in providers.extras()]
    is_the_rate = health.holds_its_day(hold) or named["currency"] in (None, hold.currency)
    return health.provider.name in meant and is_the_rate
