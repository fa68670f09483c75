"""Reading a home's health, from the warehouse or from fx.duckdb alike. It needs no pandas."""

import json
from collections.abc import Collection
from datetime import UTC, date

from fx_assets.rates import calendar
from fx_assets.rates.findings import Finding
from fx_assets.rates.health import Health, Retry
from fx_assets.rates.providers import ECB, FRANKFURTER
from fx_assets.settings import Settings
from fx_assets.warehouse import no_fixings
from fx_assets.warehouse.rates import WAITING
from fx_assets.warehouse.sql import Connection, column, day_list

_IN_FORCE_FROM = "SELECT as_of FROM answers WHERE state = 'in force' AND source = ?"
_FINDINGS = """SELECT as_of, check_name, rule, currency, value, detail, source
    FROM findings JOIN answers ON id = answer WHERE state IN ('held', 'in force') AND """


def read(con: Connection, settings: Settings) -> Health:
    now, skipped = calendar.now(), no_fixings.days(con)
    quoted = column(
        con, "SELECT currency FROM fx_rates WHERE as_of = (SELECT max(as_of) FROM fx_rates)"
    )
    found = con.execute(f"{_FINDINGS} check_name <> 'unusual' ORDER BY 1, 2 DESC, 3, 4").fetchall()
    # A try that lies in the future was made under a wrong clock, and must not delay the next.
    retries = con.execute("FROM retries WHERE asked_at <= ?", [calendar.utc()]).fetchall()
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
        waiting=set(column(con, f"SELECT as_of FROM answers WHERE state = 'new' OR {WAITING}")),
        findings=[Finding(*row) for row in found],
        retries={day: Retry(n, at.replace(tzinfo=UTC), error) for day, n, at, error in retries},
        absent_currencies=[c for c in settings.required_currencies if quoted and c not in quoted],
        drift=json.loads(drift) if drift else None,
        drift_is_current=bool(is_current),
    )


def warnings(con: Connection, first: date, last: date) -> list[Finding]:
    """What is unusual about the answers in force, newest first."""
    query = f"{_FINDINGS} check_name = 'unusual' AND as_of BETWEEN ? AND ? ORDER BY 1 DESC, 3, 4"
    return [Finding(*row) for row in con.execute(query, [first, last]).fetchall()]


def count_try(
    con: Connection, asked: calendar.Span, unsettled: Collection[date], error: str | None
) -> None:
    """Count a try for each day that is still not settled, and forget the rest of the range."""
    con.execute(
        f"""CREATE OR REPLACE TEMP TABLE tried AS
        SELECT day, coalesce(tries, 0) + 1, $1::TIMESTAMP, $2::VARCHAR
        FROM {day_list(unsettled)} LEFT JOIN retries ON as_of = day AND asked_at <= $1""",
        [calendar.utc(), error],
    )
    con.execute("DELETE FROM retries WHERE as_of BETWEEN ? AND ?", asked)
    con.execute("INSERT INTO retries FROM tried")
