"""Reading a home's health, from the warehouse or from fx.duckdb alike. It needs no pandas."""

import json
from collections.abc import Collection, Mapping, Set
from dataclasses import replace
from datetime import UTC, date

from fx_assets.delivery import delivered
from fx_assets.rates import calendar, no_fixings
from fx_assets.rates.extra_health import RECENT_FIXINGS, ExtraHealth
from fx_assets.rates.findings import Finding
from fx_assets.rates.health import Health, Retry
from fx_assets.rates.providers import BDI, BDI_MIRROR, ECB, FRANKFURTER, Provider
from fx_assets.rates.rate_tables import WAITING
from fx_assets.rates.selection import EVERYTHING, WITNESS
from fx_assets.settings import Settings
from fx_assets.warehouse.sql import Connection, column, day_list

_IN_FORCE_FROM = "SELECT as_of FROM answers WHERE state = 'in force' AND source = ?"
_FINDINGS = """SELECT as_of, check_name, rule, currency, value, detail, source
    FROM findings JOIN answers ON id = answer
    WHERE provider = ? AND state IN ('held', 'in force') AND """
# A day that lies before a later fixing is given up after this many tries.
TRIES_FOR_A_HOLE = 3


def read(con: Connection, settings: Settings) -> Health:
    now, skipped = calendar.now(), no_fixings.days(con)
    quoted = _newest_currencies(con)
    required = [code for code in settings.required_currencies if code not in settings.extra]
    drift, is_current = con.execute(
        """SELECT report, drift_report.model_inputs = meta.model_inputs
        FROM meta LEFT JOIN drift_report ON base = ?""",
        [settings.base],
    ).fetchall()[0]
    return Health(
        provider=ECB.without(skipped),
        now=now,
        due=ECB.last_due(now, settings.until),
        until=settings.until,
        skipped=skipped,
        stored=set(column(con, "SELECT DISTINCT as_of FROM fx_rates")),
        unconfirmed=set(column(con, _IN_FORCE_FROM, FRANKFURTER.name)),
        waiting=_waiting(con, ECB),
        findings=_findings(con, ECB),
        retries=_retries(con, ECB),
        absent_currencies=[code for code in required if quoted and code not in quoted],
        drift=json.loads(drift) if drift else None,
        drift_is_current=bool(is_current),
        delivery=delivered.last(con) if settings.publish_url else None,
    )


def read_all(con: Connection, settings: Settings) -> list[Health]:
    """The ECB's, and that of the extra currencies if the settings ask for any."""
    return [read(con, settings), *([read_extra(con, settings)] if settings.extra else [])]


def read_extra(con: Connection, settings: Settings) -> ExtraHealth:
    now, selection, retries = calendar.now(), settings.extra, _retries(con, BDI)
    ecb_days = set(column(con, "SELECT DISTINCT as_of FROM fx_rates"))
    answered = con.execute(
        """SELECT as_of, state, list_contains(scope, ?) OR list_has_all(scope, ?::VARCHAR[])
        FROM answers WHERE provider = ? AND state IN ('new', 'held', 'in force')""",
        [EVERYTHING, selection.scope, BDI.name],
    ).fetchall()
    stored = {day for day, state, covers in answered if covers and state == "in force"}
    skipped = _not_published({row[0] for row in answered}, retries)
    newest_rates = {
        code: day
        for code, day in con.execute(
            "SELECT currency, max(as_of) FROM fx_extra_rates GROUP BY ALL ORDER BY ALL"
        ).fetchall()
        if code in selection
    }
    recent = sorted(stored)[-RECENT_FIXINGS:]
    holds = [f for f in _findings(con, BDI) if f.currency in selection or f.currency == WITNESS]
    passed_by = {f for f in holds if _is_passed_by(f, newest_rates, recent)}
    required = [code for code in settings.required_currencies if code in selection]
    ecb_quotes = _newest_currencies(con) if required else []
    # The provider is open when the ECB's day is stored, or has yet to come.
    ahead, ecb_newest = ECB.without(no_fixings.days(con)), max(ecb_days, default=date.min)
    provider = replace(
        BDI, is_open=lambda day: ahead.is_open(day) if day > ecb_newest else day in ecb_days
    )
    return ExtraHealth(
        provider=provider.without(skipped),
        now=now,
        due=BDI.last_due(now, settings.until),
        until=settings.until,
        skipped=skipped,
        stored=stored,
        unconfirmed=set(),
        waiting=_waiting(con, BDI),
        findings=[f for f in holds if f not in passed_by]
        + _extra_gaps(con, {*selection.named, *required}, recent, holds),
        retries=retries,
        absent_currencies=[
            code
            for code in required
            if recent and newest_rates.get(code, date.min) < recent[-1] and code not in ecb_quotes
        ],
        drift=None,
        drift_is_current=False,
        selection=selection,
        ecb_days=ecb_days,
        passed_by=sorted(passed_by),
        newest_rates=newest_rates,
    )


def _not_published(answered: Set[date], retries: Mapping[date, Retry]) -> set[date]:
    """The days before the provider's history begins, and the holes that it has not filled."""
    first, last = min(answered, default=date.min), max(answered, default=date.min)
    return {
        day
        for day, retry in retries.items()
        if day not in answered and not retry.error
        if day < first or (day < last and retry.tries >= TRIES_FOR_A_HOLE)
    }


def _is_passed_by(hold: Finding, newest_rates: Mapping[str, date], recent: list[date]) -> bool:
    """Nobody can accept a malformed rate, so an old one is left alone even if it is the last."""
    if hold.currency == WITNESS:
        return False
    is_old = bool(recent) and hold.as_of < recent[0]
    return hold.as_of < newest_rates.get(hold.currency, date.min) or (
        hold.check == "schema" and is_old
    )


def _extra_gaps(
    con: Connection, codes: Set[str], recent: list[date], holds: list[Finding]
) -> list[Finding]:
    """The recent days that lack a named currency which was quoted just before."""
    if not codes or not recent:
        return []
    query = "SELECT as_of, currency FROM fx_extra_rates WHERE as_of >= ? AND currency IN ?"
    quoted = set(con.execute(query, [recent[0], sorted(codes)]).fetchall())
    quoted |= {(hold.as_of, hold.currency) for hold in holds}
    detail = f"is missing from {BDI.title}'s fixing"
    return [
        Finding(day, "complete", "currency_missing", code, "", detail, BDI_MIRROR.name)
        for position, day in enumerate(recent)
        for code in sorted(codes)
        if (day, code) not in quoted and any((d, code) in quoted for d in recent[:position])
    ]


def extra_holds(con: Connection) -> dict[tuple[date, str], Finding]:
    """Why extra currencies' rates are held, whether or not the settings still ask for them."""
    return {(finding.as_of, finding.currency): finding for finding in _findings(con, BDI)}


def _newest_currencies(con: Connection) -> list[str]:
    query = "SELECT currency FROM fx_rates WHERE as_of = (SELECT max(as_of) FROM fx_rates)"
    return column(con, query)


def _waiting(con: Connection, provider: Provider) -> set[date]:
    query = f"SELECT as_of FROM answers WHERE provider = ? AND (state = 'new' OR {WAITING})"
    return set(column(con, query, provider.name))


def _findings(con: Connection, provider: Provider) -> list[Finding]:
    query = f"{_FINDINGS} check_name NOT IN ('unusual', 'replaced') ORDER BY 1, 2 DESC, 3, 4"
    return [Finding(*row) for row in con.execute(query, [provider.name]).fetchall()]


def _retries(con: Connection, provider: Provider) -> dict[date, Retry]:
    # A try that lies in the future was made under a wrong clock, and must not delay the next.
    query = "SELECT * EXCLUDE provider FROM retries WHERE provider = ? AND asked_at <= ?"
    rows = con.execute(query, [provider.name, calendar.utc()]).fetchall()
    return {day: Retry(n, at.replace(tzinfo=UTC), error) for day, n, at, error in rows}


def warnings(con: Connection, first: date, last: date, provider: Provider = ECB) -> list[Finding]:
    """What is unusual about the answers in force, newest first."""
    query = f"{_FINDINGS} check_name = 'unusual' AND as_of BETWEEN ? AND ? ORDER BY 1 DESC, 3, 4"
    return [Finding(*row) for row in con.execute(query, [provider.name, first, last]).fetchall()]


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
