"""The rate tables. Those named fx_ are kept in step with the answers, and the rest read them."""

from datetime import date
from typing import TYPE_CHECKING

from fx_assets.alerts import notices
from fx_assets.books import close_tables
from fx_assets.rates import calendar, jumps
from fx_assets.rates.providers import BDI, BDI_MIRROR, ECB, Provider
from fx_assets.rates.selection import ECB_CURRENCIES
from fx_assets.warehouse import sql
from fx_assets.warehouse.sql import Connection, column

if TYPE_CHECKING:
    import pandas as pd

WAITING = "state = 'in force' AND NOT loaded"
REVISIONS_NAMED = 5
# This follows a table of extra rates, and drops those from the years when the ECB has the currency.
UNLESS_THE_ECBS = """ANTI JOIN (
    SELECT currency AS code, min(as_of) AS since, max(as_of) AS until FROM (
        SELECT as_of, currency FROM fx_rates UNION ALL
        SELECT as_of, currency FROM findings JOIN answers ON id = answer
        WHERE check_name = 'complete'
    ) GROUP BY currency
) ON currency = code AND as_of BETWEEN since AND until"""


def _validated(condition: str) -> str:
    return f"""(
        SELECT DISTINCT as_of, base, currency,
            round(quote::DOUBLE, 6)::DECIMAL(18, 6) AS rate_per_eur, source, fetched_at
        FROM {sql.quotes_of(condition)} WHERE currency <> 'EUR')"""


def read(con: Connection, table: str, first: date, last: date) -> "pd.DataFrame":
    """The rows of one of the rates' assets for a range of days."""
    days = f"as_of BETWEEN '{first}' AND '{last}'"
    own = f"{days} AND provider = '{(BDI if 'extra' in table else ECB).name}'"
    last_seen = f"id IN (SELECT arg_max(id, seen) FROM answers WHERE {own} GROUP BY as_of)"
    raw = sql.quotes_of(f"{days} AND {last_seen} AND state <> 'withdrawn'")
    as_float = "SELECT * REPLACE (rate_per_eur::DOUBLE AS rate_per_eur) FROM"
    query = {
        "raw_rates": f"SELECT * EXCLUDE answer FROM {raw}",
        "raw_extra_rates": f"SELECT * EXCLUDE answer FROM {raw}",
        "validated_rates": f"{as_float} " + _validated(f"{own} AND state = 'in force'"),
        "fx_rates": f"{as_float} fx_rates WHERE {days}",
        "fx_extra_rates": f"{as_float} fx_extra_rates WHERE {days}",
    }[table]
    return sql.frame(con, f"{query} ORDER BY as_of, currency")


def load_waiting(con: Connection, provider: Provider = ECB) -> None:
    """Put each answer that has come into force into its table, and record what that changes."""
    waiting = f"{WAITING} AND provider = '{provider.name}'"
    if not sql.value(con, f"SELECT count(*) FROM answers WHERE {waiting}"):
        return
    new_days = (_load_fixings if provider is ECB else _load_extra_rates)(con, waiting)
    con.execute(f"UPDATE answers SET loaded = true WHERE {waiting}")
    sql.mark_for_publication(con)
    close_tables.note_changes(con)
    if new_days:
        fixings = "1 fixing" if len(new_days) == 1 else f"{len(new_days):,} fixings"
        what = fixings if provider is ECB else f"extra currencies for {fixings}"
        notices.add(con, notices.Kind.LOADED, f"Loaded {what}: {calendar.describe(new_days)}.")


def _load_fixings(con: Connection, waiting: str) -> list[date]:
    """Returns the days that are new."""
    con.execute(
        f"""CREATE OR REPLACE TEMP TABLE incoming AS
        WITH quoted AS {_validated(waiting)}, dollar AS (FROM quoted WHERE currency = 'USD')
        SELECT as_of, own.currency, own.rate_per_eur::DOUBLE / dollar.rate_per_eur::DOUBLE AS rate,
            dollar.rate_per_eur::DOUBLE / own.rate_per_eur::DOUBLE, own.rate_per_eur, own.source
        FROM (
            FROM quoted UNION ALL
            SELECT * REPLACE ('EUR' AS currency, 1::DECIMAL(18, 6) AS rate_per_eur) FROM dollar
        ) own JOIN dollar USING (as_of)"""
    )
    new_days = column(con, "SELECT DISTINCT as_of FROM incoming ANTI JOIN fx_rates USING (as_of)")
    if _record_revisions(con, "fx_rates", "as_of") or new_days:
        sql.outdate_drift_report(con)
    # A row keeps its time while its figures stay. A revised dollar changes the whole day's `rate`.
    con.execute(
        f"""CREATE OR REPLACE TEMP TABLE stamped AS
        SELECT incoming.*, coalesce(loaded_at, TIMESTAMP '{calendar.utc()}')
        FROM incoming LEFT JOIN fx_rates USING (as_of, currency, rate, rate_per_eur);
        DELETE FROM fx_rates WHERE as_of IN (SELECT as_of FROM incoming);
        INSERT INTO fx_rates FROM stamped ORDER BY as_of, currency"""
    )
    _drop_outranked_extra_rates(con)
    return new_days


def _drop_outranked_extra_rates(con: Connection) -> None:
    """The ECB comes first, also where it quotes a currency only after another provider has."""
    if set(column(con, "SELECT DISTINCT currency FROM incoming")) - ECB_CURRENCIES:
        con.execute(
            f"""DELETE FROM fx_extra_rates WHERE currency IN (SELECT currency FROM incoming)
            AND rowid NOT IN (SELECT fx_extra_rates.rowid FROM fx_extra_rates {UNLESS_THE_ECBS})"""
        )


def _load_extra_rates(con: Connection, waiting: str) -> list[date]:
    """Each rate is that of the last answer in which it passed. Returns the days that gain one."""
    days = f"as_of IN (SELECT as_of FROM answers WHERE {waiting})"
    quotes = sql.quotes_of(f"provider = '{BDI.name}' AND state = 'in force' AND {days}")
    con.execute(
        f"""CREATE OR REPLACE TEMP TABLE incoming AS
        SELECT as_of, currency, '{BDI_MIRROR.name}' AS source,
            round(arg_max(quote, seen)::DOUBLE, 6)::DECIMAL(18, 6) AS rate_per_eur
        FROM {quotes} JOIN (SELECT id AS answer, seen FROM answers) USING (answer)
        ANTI JOIN (FROM findings WHERE check_name <> 'unusual') USING (answer, currency)
        {UNLESS_THE_ECBS}
        WHERE currency NOT IN {tuple(sorted(ECB_CURRENCIES))} GROUP BY as_of, currency;
        CREATE OR REPLACE TEMP TABLE outgoing AS
        SELECT *, '{BDI_MIRROR.name}' AS source FROM fx_extra_rates WHERE {days}"""
    )
    gained = "SELECT DISTINCT as_of FROM incoming ANTI JOIN outgoing USING (as_of, currency)"
    new_days = column(con, gained)
    _record_revisions(con, "outgoing", "as_of, currency")
    same = "USING (as_of, currency, rate_per_eur)"
    con.execute(
        f"""DELETE FROM fx_extra_rates USING (FROM outgoing ANTI JOIN incoming {same}) old
        WHERE fx_extra_rates.as_of = old.as_of AND fx_extra_rates.currency = old.currency;
        INSERT INTO fx_extra_rates SELECT as_of, currency, rate_per_eur, '{BDI.name}', ?
        FROM incoming ANTI JOIN outgoing {same} ORDER BY as_of, currency""",
        [calendar.utc()],
    )
    _note_unit_changes(con)
    # The champion forecasts these too.
    sql.outdate_drift_report(con)
    return new_days


def _note_unit_changes(con: Connection) -> None:
    """Find them again wherever the rates in `incoming` can have made or undone one."""
    first, last = con.execute("SELECT min(as_of), max(as_of) FROM incoming").fetchall()[0]
    if not first:
        return
    since, until = first - jumps.MEMORY, last + jumps.MEMORY
    con.execute(
        f"""DELETE FROM fx_unit_changes WHERE as_of BETWEEN '{first}' AND '{until}';
        INSERT INTO fx_unit_changes SELECT as_of, currency FROM (
            SELECT as_of, currency, as_of - lag(as_of) OVER days AS distance,
                rate_per_eur::DOUBLE / lag(rate_per_eur::DOUBLE) OVER days AS step
            FROM fx_extra_rates WHERE as_of BETWEEN '{since}' AND '{until}'
            WINDOW days AS (PARTITION BY currency ORDER BY as_of)
        ) WHERE as_of >= '{first}' AND distance <= {jumps.MEMORY.days}
            AND greatest(step, 1 / step) >= {jumps.UNIT_CHANGE}"""
    )


def _record_revisions(con: Connection, stored: str, unit: str) -> bool:
    """`unit` has the key of what is loaded as one. What was not stored before is no revision."""
    revised = con.execute(
        f"""INSERT INTO fx_revisions
        SELECT as_of, currency, old.rate_per_eur, new.rate_per_eur, old.source, new.source, ?
        FROM (FROM incoming SEMI JOIN {stored} USING ({unit})) new
        FULL JOIN (FROM {stored} SEMI JOIN incoming USING (as_of)) old USING (as_of, currency)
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
