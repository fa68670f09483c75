"""The queries behind every provider's health, and the count of tries for a day."""

from collections.abc import Collection
from datetime import UTC, date
from typing import TypeVar

from fx_assets import calendar
from fx_assets.providers import Provider
from fx_assets.rates import check_runs
from fx_assets.rates.findings import Finding
from fx_assets.rates.health import Delivery, Health, Retry
from fx_assets.settings import Settings
from fx_assets.warehouse import no_fixings
from fx_assets.warehouse.sql import Connection, column, day_list

_FINDINGS = """SELECT as_of, check_name, rule, currency, value, detail, source
    FROM findings JOIN answers ON id = answer
    WHERE provider = ? AND state IN ('held', 'in force') AND """
H = TypeVar("H", bound=Health)


def common(con: Connection, settings: Settings, provider: Provider, kind: type[H]) -> H:
    """What is read in the same way for every provider. The stored days are still the ECB's."""
    now, skipped = calendar.now(), no_fixings.days(con, provider)
    waiting = """SELECT as_of FROM answers
        WHERE provider = ? AND (state = 'new' OR (state = 'in force' AND NOT loaded))"""
    return kind(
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
        selection=settings.selection(provider),
    )


def newest_currencies(con: Connection) -> list[str]:
    query = "SELECT currency FROM fx_rates WHERE as_of = (SELECT max(as_of) FROM fx_rates)"
    return column(con, query)


def last_delivery(con: Connection) -> Delivery:
    rows = con.execute("FROM delivery").fetchall()
    return Delivery(*rows[0]) if rows else Delivery()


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
