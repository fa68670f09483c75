"""What the gate for extra currencies reads and writes, and the rates that follow from it."""

from collections import defaultdict
from datetime import date

import pandas as pd

from fx_assets.rates import answer_tables, calendar, rate_tables
from fx_assets.rates.gate import Ruling
from fx_assets.rates.providers import BDI
from fx_assets.rates.selection import WITNESS
from fx_assets.warehouse import sql
from fx_assets.warehouse.sql import Connection, mark_for_publication, value

_OURS = f"provider = '{BDI.name}'"
_HELD_RATES = f"""(
    SELECT answer, as_of, currency, value::DOUBLE AS rate_per_eur FROM findings
    JOIN answers ON id = answer WHERE {_OURS} AND state = 'in force' AND check_name = 'plausible'
)"""


def new_quotes(con: Connection) -> pd.DataFrame:
    """The quotes of each day's oldest answer that has not been judged."""
    oldest = f"SELECT arg_min(id, seen) FROM answers WHERE {_OURS} AND state = 'new' GROUP BY as_of"
    return sql.frame(con, f"FROM {sql.quotes_of(f'id IN ({oldest})')}")


def dollars(con: Connection, first: date, last: date) -> dict[date, set[float]]:
    """What a reply may say of the witness. A mirror keeps a rate that the ECB has corrected."""
    rows = con.execute(
        """SELECT as_of, rate FROM (
            SELECT as_of, currency, rate_per_eur::DOUBLE AS rate FROM fx_rates
            UNION ALL SELECT as_of, currency, old_rate_per_eur FROM fx_revisions
            UNION ALL SELECT as_of, currency, rate_per_eur FROM fx_acceptances
        ) WHERE currency = ? AND as_of BETWEEN ? AND ? AND rate IS NOT NULL""",
        [WITNESS, first, last],
    )
    found = defaultdict(set)
    for day, rate in rows.fetchall():
        found[day].add(rate)
    return found


def store_screening(con: Connection, ruling: Ruling) -> None:
    """An answer that has been judged ends the holds on what earlier ones said of the same rates."""
    answer_tables.store_ruling(con, ruling)
    con.execute(
        f"""UPDATE answers SET state = 'outranked'
        WHERE {_OURS} AND state = 'held' AND id NOT IN (SELECT id FROM ruled)
            AND as_of IN (SELECT as_of FROM answers SEMI JOIN ruled USING (id));
        CREATE OR REPLACE TEMP TABLE earlier AS
            SELECT DISTINCT answer, as_of, currency FROM findings JOIN answers ON id = answer
            WHERE {_OURS} AND check_name IN ('schema', 'plausible') AND state = 'in force'
                AND id NOT IN (SELECT id FROM ruled)"""
    )
    newer = """id IN (SELECT id FROM ruled WHERE state = 'in force')
        AND as_of IN (SELECT as_of FROM earlier)"""
    con.execute(
        f"""UPDATE findings SET check_name = 'replaced'
        FROM (FROM earlier SEMI JOIN {sql.quotes_of(newer)} USING (as_of, currency)) ended
        WHERE (findings.answer, findings.currency) = (ended.answer, ended.currency)"""
    )


def undecided(con: Connection, new: pd.DataFrame | None, first: date, last: date) -> pd.DataFrame:
    """The rows for `extra_gate.judge`, which come in place of the held ones' findings.

    They are the new rates, and for each currency the loaded and held ones from the last loaded rate
    before the range to the first one after it.
    """
    fresh = ""
    if new is not None:
        con.register("offered_rates", new)
        fresh = "UNION ALL SELECT answer, as_of::DATE, currency, rate_per_eur FROM offered_rates"
    con.execute(
        f"""CREATE OR REPLACE TEMP TABLE bounds AS
        SELECT currency, coalesce(max(as_of) FILTER (as_of < '{first}'), '-infinity') AS since,
            coalesce(min(as_of) FILTER (as_of > '{last}'), 'infinity') AS until
        FROM fx_extra_rates GROUP BY currency;
        CREATE OR REPLACE TEMP TABLE reopened AS
        SELECT held.* FROM {_HELD_RATES} held LEFT JOIN bounds USING (currency)
        WHERE coalesce(as_of BETWEEN since AND until, true);
        DELETE FROM findings USING reopened
        WHERE (findings.answer, findings.currency) = (reopened.answer, reopened.currency)"""
    )
    return sql.frame(
        con,
        f"""WITH loaded AS (
            SELECT as_of, currency, rate_per_eur::DOUBLE AS stored FROM fx_extra_rates
            JOIN bounds USING (currency) WHERE as_of BETWEEN since AND until
        ), offered AS (
            SELECT *, (as_of, currency, rate_per_eur) IN (
                SELECT (as_of, currency, rate_per_eur) FROM fx_acceptances WHERE currency NOTNULL
            ) AS accepted
            FROM (FROM reopened {fresh}) {rate_tables.UNLESS_THE_ECBS}
        )
        SELECT coalesce(answer, 0) AS answer, as_of, currency,
            coalesce(rate_per_eur, stored) AS rate_per_eur,
            coalesce(accepted, false) AS accepted, coalesce(stored, 0) AS stored
        FROM offered FULL JOIN loaded USING (as_of, currency) ORDER BY currency, as_of""",
    )


def store_holds(con: Connection, ruling: Ruling) -> None:
    """Keep the findings for the rows of `undecided`. An answer with a released rate loads again."""
    answer_tables.add_findings(con, ruling)
    con.execute(
        f"""UPDATE answers SET loaded = false WHERE id IN (
            SELECT answer FROM reopened ANTI JOIN {_HELD_RATES} USING (answer, currency)
        )"""
    )
    mark_for_publication(con)


def accept(con: Connection, day: date, code: str, reason: str) -> bool:
    """Record that a held rate is right. False if no plausibility rule holds one."""
    accepted = value(
        con,
        f"""INSERT INTO fx_acceptances
        SELECT as_of, ?, rule, digest, ?, currency, value::DOUBLE FROM fx_quarantine
        WHERE {_OURS} AND as_of = ? AND currency = ? AND check_name = 'plausible'""",
        *(reason, calendar.utc(), day, code),
    )
    if accepted and code == WITNESS:
        query = f"UPDATE answers SET state = 'new' WHERE {_OURS} AND state = 'held' AND as_of = ?"
        con.execute(query, [day])
    return bool(accepted)
