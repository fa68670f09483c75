"""Loading the extra currencies, and releasing one of their rates."""

from datetime import date

from fx_assets.defs.commands.runner import Runner
from fx_assets.errors import FxError, HeldError, SourceError, StorageError
from fx_assets.rates import calendar, planning
from fx_assets.rates.extra_health import ExtraHealth
from fx_assets.rates.providers import BDI_MIRROR
from fx_assets.rates.selection import WITNESS


def load_extra(runner: Runner, first: date | None, last: date | None) -> list[FxError]:
    """Load the extra currencies for the ECB's stored days, and say what is not in order."""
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


def accept_rate(runner: Runner, day: date, code: str, reason: str) -> None:
    runner.decide("accept_held_rate", day, reason, currency=code)
    if runner.home.settings.extra and (holds := (state := runner.home.extra_health()).holds()):
        runner.say(state.describe("Still held:", holds))
