"""The decisions that only people can make: accepting what is held, and a day without a fixing."""

from dataclasses import replace
from datetime import date

from fx_assets import remedies
from fx_assets.errors import FxError, UsageError, plain
from fx_assets.home import Home
from fx_assets.providers import (
    ECB,
    ECB_SITE,
    PROVIDERS,
    Provider,
    extras,
)
from fx_assets.rates import (
    answer_tables,
    check_runs,
    findings,
    health_queries,
    healths,
    held_days,
    kinds,
)
from fx_assets.rates.findings import Finding
from fx_assets.rates.gate.answers import State
from fx_assets.warehouse import provider_rates
from fx_assets.warehouse.sql import Connection


def accept(home: Home, day: date, reason: str) -> str | None:
    """Release a day's held values. Returns a warning if the stored day after it disagrees."""
    if not reason.strip():
        raise UsageError("Accepting a day needs a reason.")
    conflict = None
    with home.warehouse.writing() as con:
        standing, _ = answer_tables.standing(con, day, day)
        if held := [answer for answer in standing if answer.state == State.HELD]:
            answer = max(held, key=lambda answer: answer.precedence)
            holds = healths.read(con, home.settings).holds(day, day)
            never = [f for f in holds if f.check == "schema" and f.source == answer.source.name]
            if never:
                raise FxError(f"{day} cannot be accepted.\n{findings.summarize(never)}")
            answer_tables.accept(con, day, reason, f"id = {answer.id}")
            held_days.judge(con, changed=day)
            conflict = _conflict(con, day)
        elif not _waive_checks(con, day, reason):
            ways = [
                remedies.accept(day, plain(hold.currency), provider.key_in_records or "")
                for provider in PROVIDERS[1:]
                for hold in health_queries.findings(con, provider)
                if hold.as_of == day
            ][:1]
            hint = "".join(f" For a single rate: {way}." for way in ways)
            raise FxError(f"{day} is not held, so there is nothing to accept.{hint}")
    home.warehouse.publish()
    return conflict


def _waive_checks(con: Connection, day: date, reason: str) -> bool:
    """This is the way out for a day that a check holds which has since been removed."""
    held = [(provider, check_runs.failures(con, provider).held.get(day)) for provider in PROVIDERS]
    answer_tables.accept(con, day, reason, f"check_name = '{findings.BLOCKING}'")
    for provider, runs in held:
        if runs:
            check_runs.waive(con, provider, day, [run.check for run in runs])
    return any(runs for _, runs in held)


def accept_rate(
    home: Home, day: date, code: str | None, reason: str, named: Provider | None = None
) -> None:
    """Release one held rate of a day or, without a code, all that the named provider has."""
    if not reason.strip():
        raise UsageError("Accepting a rate needs a reason.")
    if not code and not named:
        raise UsageError(f"Name the rate with {remedies.option('currency')}.")
    if named is ECB:
        raise UsageError(f"The ECB's days are held whole. To release one: {remedies.accept(day)}.")
    if named:
        _require_in_use(home, named)
    with home.warehouse.writing() as con:
        holds = [
            (provider, hold)
            for provider in PROVIDERS[1:]
            for hold in health_queries.findings(con, provider)
            if hold.as_of == day and hold.currency == (code or hold.currency)
        ]
        own = [(each, hold) for each, hold in holds if each in ([named] if named else extras())]
        for each, _ in own:
            _require_in_use(home, each)
        accepted = [kinds.of(each).accept(con, day, hold.currency, reason) for each, hold in own]
        if not any(accepted):
            if own:
                raise FxError(f"A malformed rate cannot be accepted.\n{own[0][1]}")
            ways = [remedies.accept(day, code or "", other.name) for other, _ in holds[:1]]
            hint = "".join(f" For another provider's: {way}." for way in ways)
            what = f"{named.name if named else 'extra'} rate" + (f" for {code}" if code else "")
            raise FxError(f"No {what} is held on {day}, so there is none to accept.{hint}")
    home.warehouse.publish()


def _require_in_use(home: Home, provider: Provider) -> None:
    """No load would follow the decision, and the name may be a slip for another bank's."""
    if provider not in home.settings.providers:
        raise UsageError(
            f"No rates of {provider.title} are loaded here, so nothing was recorded. "
            f"Check the name, or add it to {provider.setting}."
        )


def every_hold(home: Home) -> set[Finding]:
    """Of all providers. Taken before and after a decision, it shows what that has released."""
    with home.warehouse.reading() as con:
        states = healths.read_all(con, home.settings)
    return {hold for state in states for holds in state.holds_by_day.values() for hold in holds}


def _conflict(con: Connection, accepted: date) -> str | None:
    following = next(
        (day for day in answer_tables.days_in(con, State.IN_FORCE) if day > accepted), None
    )
    found = held_days.objections(con, following) if following else []
    if not following or not found:
        return None
    return (
        f"{accepted} conflicts with the stored rates of {following}, which stay as they are:\n"
        + "\n".join(map(str, found[: findings.FINDINGS_NAMED]))
        + "\nOne of the two days is probably wrong. To check both against the ECB's own file: "
        f"{remedies.load_from(ECB_SITE.name, accepted, following)}."
    )


def record_no_fixing(home: Home, day: date, reason: str, provider: Provider = ECB) -> str | None:
    """Count an open day as closed. Returns a warning if the bundled history has a fixing for it."""
    if not reason.strip():
        raise UsageError("A day without a fixing needs a reason.")
    kind = kinds.of(provider)
    kind.require_own_days()
    _require_in_use(home, provider)
    with home.warehouse.writing() as con:
        state = healths.read(con, home.settings, replace(provider, currencies=()))
        if day in state.stored or day in state.waiting:
            raise FxError(f"{day} has a fixing, so it cannot be recorded as a day without one.")
        if not provider_rates.open_days(con, provider, day, day):
            raise FxError(f"{day} counts as closed already.")
        if day in state.held:
            raise FxError(
                f"{day} is held, so a source has given rates for it, which this would discard. "
                f"If they are right: {remedies.accept(day)}.\nIf the ECB published nothing, let "
                f"its own file show that first: {remedies.load_from(ECB_SITE.name, day, day)}."
            )
        if day > provider.last_due(state.now):
            raise FxError(f"The fixing of {day} is not due yet.")
        if day > state.due:
            raise FxError(f"{day} is after FX_UNTIL, {state.until}, so nothing is due on it.")
        warning = kind.record_no_fixing(con, day, reason)
    home.warehouse.publish()
    return warning
