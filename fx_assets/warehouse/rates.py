"""The three rate tables. The first two are read from the answers, and fx_rates is kept in step."""

from datetime import date
from typing import TYPE_CHECKING

from fx_assets.rates import calendar
from fx_assets.warehouse import closes, notices, sql
from fx_assets.warehouse.sql import Connection, column

if TYPE_CHECKING:
    import pandas as pd

WAITING = "state = 'in force' AND NOT loaded"
REVISIONS_NAMED = 5


def _validated(condition: str) -> str:
    return f"""(
        SELECT DISTINCT as_of, base, currency,
            round(quote::DOUBLE, 6)::DECIMAL(18, 6) AS rate_per_eur, source, fetched_at
        FROM {sql.quotes_of(condition)} WHERE currency <> 'EUR')"""


def read(con: Connection, table: str, first: date, last: date) -> "pd.DataFrame":
    """The rows of raw_rates, validated_rates or fx_rates for a range of days."""
    days = f"as_of BETWEEN '{first}' AND '{last}'"
    last_seen = f"id IN (SELECT arg_max(id, seen) FROM answers WHERE {days} GROUP BY as_of)"
    as_float = "SELECT * REPLACE (rate_per_eur::DOUBLE AS rate_per_eur) FROM"
    query = {
        "raw_rates": "SELECT * EXCLUDE answer FROM "
        + sql.quotes_of(f"{days} AND {last_seen} AND state <> 'withdrawn'"),
        "validated_rates": f"{as_float} " + _validated(f"{days} AND state = 'in force'"),
        "fx_rates": f"{as_float} fx_rates WHERE {days}",
    }[table]
    return sql.frame(con, f"{query} ORDER BY as_of, currency")


def load_waiting(con: Connection) -> None:
    """Put each answer that has come into force into fx_rates, and record what that changes."""
    if not sql.value(con, f"SELECT count(*) FROM answers WHERE {WAITING}"):
        return
    con.execute(
        f"""CREATE OR REPLACE TEMP TABLE incoming AS
        WITH quoted AS {_validated(WAITING)}, dollar AS (FROM quoted WHERE currency = 'USD')
        SELECT as_of, own.currency, own.rate_per_eur::DOUBLE / dollar.rate_per_eur::DOUBLE,
            dollar.rate_per_eur::DOUBLE / own.rate_per_eur::DOUBLE, own.rate_per_eur, own.source
        FROM (
            FROM quoted UNION ALL
            SELECT * REPLACE ('EUR' AS currency, 1::DECIMAL(18, 6) AS rate_per_eur) FROM dollar
        ) own JOIN dollar USING (as_of)"""
    )
    new_days = column(con, "SELECT DISTINCT as_of FROM incoming ANTI JOIN fx_rates USING (as_of)")
    if _record_revisions(con) or new_days:
        sql.outdate_drift_report(con)
    con.execute(
        f"""DELETE FROM fx_rates WHERE as_of IN (SELECT as_of FROM incoming);
        INSERT INTO fx_rates FROM incoming ORDER BY as_of, currency;
        UPDATE answers SET loaded = true WHERE {WAITING}"""
    )
    sql.mark_for_publication(con)
    closes.note_changes(con)
    if new_days:
        fixings = "1 fixing" if len(new_days) == 1 else f"{len(new_days):,} fixings"
        text = f"Loaded {fixings}: {calendar.describe(new_days)}."
        notices.add(con, notices.Kind.LOADED, text)


def _record_revisions(con: Connection) -> bool:
    revised = con.execute(
        """INSERT INTO fx_revisions
        SELECT as_of, currency, old.rate_per_eur, new.rate_per_eur, old.source, new.source, ?
        FROM (FROM incoming SEMI JOIN fx_rates USING (as_of)) new
        FULL JOIN (FROM fx_rates SEMI JOIN incoming USING (as_of)) old USING (as_of, currency)
        WHERE old.rate_per_eur IS DISTINCT FROM new.rate_per_eur ORDER BY as_of, currency
        RETURNING as_of, currency, old_rate_per_eur::DOUBLE, new_rate_per_eur::DOUBLE""",
        [calendar.utc()],
    ).fetchall()
    if revised:
        named = [
            f"{day} {code} from {old or 'no rate'} to {new or 'no rate'}"
            for day, code, old, new in revised[:REVISIONS_NAMED]
        ]
        more = f"; and {len(revised) - len(named):,} more" if len(revised) > len(named) else ""
        text = f"Revised, per EUR: {'; '.join(named)}{more}. Each revision is in fx_revisions."
        notices.add(con, notices.Kind.REVISED, text)
    return bool(revised)
