"""Reading a provider's health, from the warehouse or from fx.duckdb alike. It needs no pandas."""

import json
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import replace
from datetime import UTC, date, timedelta

from fx_assets.delivery import delivered
from fx_assets.rates import calendar, check_runs, no_fixings, rate_tables
from fx_assets.rates.findings import CONFIRMABLE, DOUBTFUL, Finding
from fx_assets.rates.health import RECENT_FIXINGS, Health, Retry
from fx_assets.rates.providers import ECB, EVERYTHING, FRANKFURTER, Provider, Selection, per_euro
from fx_assets.settings import Settings
from fx_assets.warehouse.sql import Connection, column, day_list

_FINDINGS = """SELECT as_of, check_name, rule, currency, value, detail, source
    FROM findings JOIN answers ON id = answer
    WHERE provider = ? AND state IN ('held', 'in force') AND """
# A day that lies before a later fixing is given up after this many tries.
TRIES_FOR_A_HOLE = 3
# A national bank's is given up at once if it is older than this.
OLD_HOLE = timedelta(days=30)


def read(con: Connection, settings: Settings, provider: Provider = ECB) -> Health:
    now, skipped = calendar.now(), no_fixings.days(con, provider)
    waiting = """SELECT as_of FROM answers
        WHERE provider = ? AND (state = 'new' OR (state = 'in force' AND NOT loaded))"""
    health = Health(
        provider=provider.without(skipped),
        now=now,
        due=provider.last_due(now, settings.until),
        until=settings.until,
        skipped=skipped,
        stored=set(column(con, "SELECT DISTINCT as_of FROM fx_rates")),
        waiting=set(column(con, waiting, provider.name)),
        findings=findings(con, provider),
        retries=_retries(con, provider),
        absent_currencies=[],
        check_failures=check_runs.failures(con, provider),
    )
    if provider.is_primary:
        return _of_primary(con, settings, health)
    selection = settings.selection(provider)
    if provider.is_national:
        return _of_national(con, health, selection)
    following = _on_the_primarys_days(con, health, selection)
    return _with_single_rates(con, following, settings.required_currencies)


def read_all(con: Connection, settings: Settings) -> list[Health]:
    return [read(con, settings, provider) for provider in settings.providers]


def _of_primary(con: Connection, settings: Settings, health: Health) -> Health:
    quoted, others = _newest_currencies(con), list(map(settings.selection, per_euro()))
    required = [c for c in settings.required_currencies if not any(c in other for other in others)]
    mirrored = "SELECT as_of FROM answers WHERE state = 'in force' AND source = ?"
    drift, is_current = con.execute(
        """SELECT report, drift_report.model_inputs = meta.model_inputs
        FROM meta LEFT JOIN drift_report ON base = ?""",
        [settings.base],
    ).fetchall()[0]
    return replace(
        health,
        absent_currencies=[code for code in required if quoted and code not in quoted],
        unconfirmed=set(column(con, mirrored, FRANKFURTER.name)),
        drift=json.loads(drift) if drift else None,
        drift_is_current=bool(is_current),
        delivery=delivered.last(con) if settings.publish_url else None,
    )


def _on_the_primarys_days(con: Connection, health: Health, selection: Selection) -> Health:
    """A day is open if the primary's is stored or yet to come, and stored if it is answered."""
    provider, primarys = health.provider, health.stored
    askable = min(primarys, default=health.due), max(primarys, default=date.min)
    answered, stored = _answered(con, provider, selection.scope)
    skipped = _not_published(answered, health.retries, date.min)

    def is_open(day: date) -> bool:
        return (day in primarys or day > askable[1]) and provider.is_open(day)

    return replace(
        health,
        provider=replace(provider, is_open=is_open).without(skipped),
        askable=askable,
        selection=selection,
        skipped=skipped,
        stored=stored,
    )


def _of_national(con: Connection, health: Health, selection: Selection) -> Health:
    """Its calendar says when to expect a fixing, and any day that has one is open too."""
    provider = health.provider
    query = "SELECT currency, reason FROM refusals WHERE provider = ? ORDER BY currency"
    rows = con.execute(query, [provider.name]).fetchall()
    refusals = {code: reason for code, reason in rows if code in selection}
    answered, stored = _answered(con, provider, [c for c in selection.scope if c not in refusals])
    expected = {day: retry for day, retry in health.retries.items() if provider.is_open(day)}
    given_up = _not_published(answered, expected, health.due - OLD_HOLE)
    own_days = replace(provider, is_open=lambda day: day in answered or provider.is_open(day))
    health = replace(
        health,
        provider=own_days.without(given_up),
        askable=(provider.first_day, date.max),
        selection=selection,
        skipped=health.skipped | given_up,
        stored=stored,
        refusals=refusals,
        unexplained=given_up,
    )
    return replace(_with_single_rates(con, health, ()), absent_currencies=list(refusals))


def _answered(con: Connection, provider: Provider, scope: list[str]) -> tuple[set[date], set[date]]:
    """The days with any answer, and those with one in force for all these currencies."""
    rows = con.execute(
        """SELECT as_of, state = 'in force'
            AND (list_contains(scope, ?) OR list_has_all(scope, ?::VARCHAR[]))
        FROM answers WHERE provider = ? AND state IN ('new', 'held', 'in force')""",
        [EVERYTHING, scope, provider.name],
    ).fetchall()
    return {day for day, _ in rows}, {day for day, is_whole in rows if is_whole}


def _not_published(answered: Set[date], retries: Mapping[date, Retry], old: date) -> set[date]:
    """The days before the provider's history begins, and the holes that it has not filled."""
    first, last = min(answered, default=date.min), max(answered, default=date.min)
    return {
        day
        for day, retry in retries.items()
        if day not in answered and not retry.error
        if day < first or (day < last and (day < old or retry.tries >= TRIES_FOR_A_HOLE))
    }


def _with_single_rates(con: Connection, health: Health, required: Sequence[str]) -> Health:
    """Sort the holds by whether they need attention, and find the rates that recent days lack."""
    selection, recent = health.selection, sorted(health.stored)[-RECENT_FIXINGS:]
    query = f"SELECT currency, max(as_of) FROM {_rates(health.provider)} GROUP BY ALL ORDER BY ALL"
    newest_rates = {c: day for c, day in con.execute(query).fetchall() if c in selection}
    holds = [f for f in health.findings if f.currency in selection or health.holds_its_day(f)]
    current, old, jumps = [], [], []
    for hold in holds:
        is_recent = not recent or hold.as_of >= recent[0]
        is_followed = hold.as_of < newest_rates.get(hold.currency, date.min)
        # Nobody can accept a malformed rate, so an old one is left alone even if it is the last.
        is_malformed = hold.check == "schema" and hold.currency != health.provider.witness
        if hold.rule == DOUBTFUL and is_recent:
            # It waits for the ECB's next fixing, which may come after the bank's.
            jumps.append(hold)
        elif is_followed or (is_malformed and not is_recent):
            old.append(hold)
        elif hold.rule in CONFIRMABLE and is_recent:
            jumps.append(hold)
        else:
            current.append(hold)
    required = [code for code in required if code in selection]
    present = {*(_newest_currencies(con) if required else ()), *(jump.currency for jump in jumps)}
    # The rates of a day that is waiting for its run are not lacking.
    loaded = [day for day in recent if day not in health.waiting]
    return replace(
        health,
        newest_rates=newest_rates,
        findings=current
        + _gaps(con, health.provider, {*selection.named, *required}, loaded, holds),
        old_holds=old,
        open_jumps=jumps,
        absent_currencies=[
            code
            for code in required
            if loaded and newest_rates.get(code, date.min) < loaded[-1] and code not in present
        ],
    )


def _gaps(
    con: Connection, provider: Provider, codes: Set[str], recent: list[date], holds: list[Finding]
) -> list[Finding]:
    """The recent days that lack a named currency which was quoted just before."""
    if not codes or not recent:
        return []
    query = f"SELECT as_of, currency FROM {_rates(provider)} WHERE as_of >= ? AND currency IN ?"
    quoted = set(con.execute(query, [recent[0], sorted(codes)]).fetchall())
    quoted |= {(hold.as_of, hold.currency) for hold in holds}
    detail = f"is missing from {provider.title}'s fixing"
    return [
        Finding(day, "complete", "currency_missing", code, "", detail, provider.sources[0].name)
        for position, day in enumerate(recent)
        for code in sorted(codes)
        if (day, code) not in quoted and any((d, code) in quoted for d in recent[:position])
    ]


def _rates(provider: Provider) -> str:
    """An extra currency counts as there whichever provider has given it."""
    return rate_tables.stored(provider) if provider.is_national else "fx_extra_rates"


def _newest_currencies(con: Connection) -> list[str]:
    query = "SELECT currency FROM fx_rates WHERE as_of = (SELECT max(as_of) FROM fx_rates)"
    return column(con, query)


def findings(con: Connection, provider: Provider) -> list[Finding]:
    """Why days or rates are held or incomplete, whether or not the settings still ask for them."""
    query = f"{_FINDINGS} check_name NOT IN ('unusual', 'replaced') ORDER BY 1, 2 DESC, 3, 4"
    return [Finding(*row) for row in con.execute(query, [provider.name]).fetchall()]


def warnings(con: Connection, provider: Provider, first: date, last: date) -> list[Finding]:
    """What is unusual about the answers in force, newest first."""
    query = f"{_FINDINGS} check_name = 'unusual' AND as_of BETWEEN ? AND ? ORDER BY 1 DESC, 3, 4"
    return [Finding(*row) for row in con.execute(query, [provider.name, first, last]).fetchall()]


def _retries(con: Connection, provider: Provider) -> dict[date, Retry]:
    # A try that lies in the future was made under a wrong clock, and must not delay the next.
    query = "SELECT * EXCLUDE provider FROM retries WHERE provider = ? AND asked_at <= ?"
    rows = con.execute(query, [provider.name, calendar.utc()]).fetchall()
    return {day: Retry(n, at.replace(tzinfo=UTC), error) for day, n, at, error in rows}


def count_try(
    con: Connection,
    provider: Provider,
    asked: Collection[date],
    unsettled: Collection[date],
    error: str | None,
) -> None:
    """Count a try for each day that is still not settled, and forget the other asked days."""
    con.execute(
        f"""CREATE OR REPLACE TEMP TABLE tried AS
        SELECT day, coalesce(tries, 0) + 1, $1::TIMESTAMP, $2::VARCHAR, $3::VARCHAR
        FROM {day_list(unsettled)}
        LEFT JOIN retries ON as_of = day AND provider = $3 AND asked_at <= $1""",
        [calendar.utc(), error, provider.name],
    )
    forget = f"DELETE FROM retries WHERE provider = ? AND as_of IN {day_list(asked)}"
    con.execute(forget, [provider.name])
    con.execute("INSERT INTO retries FROM tried")
