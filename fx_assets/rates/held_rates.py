"""Putting stored answers before the gate for single rates, and keeping what it finds."""

from collections import defaultdict
from datetime import date, timedelta
from typing import TYPE_CHECKING

import pandas as pd

from fx_assets import calendar
from fx_assets.providers import EVERYTHING, WITNESS
from fx_assets.rates import answer_tables, rate_tables
from fx_assets.rates.findings import DOUBTFUL, FAR, FROZEN
from fx_assets.rates.gate import single_rates
from fx_assets.rates.gate.whole_days import Ruling
from fx_assets.warehouse import sql
from fx_assets.warehouse.sql import Connection, column, mark_for_publication, value

if TYPE_CHECKING:
    from fx_assets.rates.kinds.single_rates import SingleRates

# This is six half-lives of the usual move, as for whole days.
USUAL_MOVE_FROM = timedelta(days=182)


def judge(con: Connection, kind: "SingleRates") -> None:
    """Judge the new answers, and with them the held rates that they may settle."""
    oldest = f"""id IN (SELECT arg_min(id, seen) FROM answers
        WHERE provider = '{kind.provider.name}' AND state = 'new' GROUP BY as_of)"""
    while True:
        quotes = sql.frame(con, f"FROM {kind.quotes(oldest)}")
        if quotes.empty:
            return
        span = quotes["as_of"].min().date(), quotes["as_of"].max().date()
        _collect_passed_rates(con, kind)
        ruling, offered = single_rates.screen(kind.provider, quotes, _dollars(con, span))
        answer_tables.store_ruling(con, ruling)
        _replace_earlier_answers(con, kind)
        _judge_rates(con, kind, offered, _with_holds(con, kind, span, [DOUBTFUL]))


def accept(con: Connection, kind: "SingleRates", day: date, code: str, reason: str) -> bool:
    """Release a held rate, and those that only waited for it. False if no such rule holds it."""
    accepted = value(
        con,
        f"""INSERT INTO fx_acceptances BY NAME
        SELECT as_of, ? AS reason, rule AS rules, digest, ? AS accepted_at, ? AS provider, currency,
            value::DOUBLE AS {kind.provider.rate_column}
        FROM fx_quarantine
        WHERE provider = ? AND as_of = ? AND currency = ? AND check_name = 'plausible'""",
        *(reason, calendar.utc(), kind.provider.key_in_records, kind.provider.name, day, code),
    )
    if not accepted:
        return False
    if code == kind.provider.witness:
        query = (
            "UPDATE answers SET state = 'new' WHERE state = 'held' AND provider = ? AND as_of = ?"
        )
        con.execute(query, [kind.provider.name, day])
    _collect_passed_rates(con, kind)
    _judge_rates(
        con,
        kind,
        pd.DataFrame(),
        _with_holds(con, kind, (day, day), [FAR, FROZEN, DOUBTFUL]),
    )
    judge(con, kind)
    return True


def _with_holds(
    con: Connection, kind: "SingleRates", span: calendar.Span, rules: list[str]
) -> calendar.Span:
    """The span, widened to the holds under these rules, which are then judged again."""
    query = "SELECT as_of FROM fx_quarantine WHERE provider = ? AND rule IN ?"
    days = [*span, *column(con, query, kind.provider.name, rules)]
    return min(days), max(days)


def _collect_passed_rates(con: Connection, kind: "SingleRates") -> None:
    """Make `passed`: the loaded rates, with those that are waiting for their run in their place."""
    waiting = f"""as_of IN (
        SELECT as_of FROM answers WHERE provider = '{kind.provider.name}' AND {rate_tables.WAITING}
    )"""
    columns = f"as_of, currency, {kind.provider.rate_column}::DOUBLE AS stored"
    con.execute(
        f"""CREATE OR REPLACE TEMP TABLE passed AS
        SELECT {columns} FROM {kind.stored()} WHERE NOT {waiting}
        UNION ALL SELECT {columns} FROM {kind.chosen(waiting)}"""
    )


def _dollars(con: Connection, span: calendar.Span) -> dict[date, set[float]]:
    """What a reply may say of the witness. A mirror keeps a rate that the ECB has corrected."""
    rows = con.execute(
        """SELECT as_of, rate FROM (
            SELECT as_of, currency, rate_per_eur::DOUBLE AS rate FROM fx_rates
            UNION ALL SELECT as_of, currency, old_rate_per_eur FROM fx_revisions
            UNION ALL SELECT as_of, currency, rate_per_eur FROM fx_acceptances
        ) WHERE currency = ? AND as_of BETWEEN ? AND ? AND rate IS NOT NULL""",
        [WITNESS, *span],
    )
    found = defaultdict(set)
    for day, rate in rows.fetchall():
        found[day].add(rate)
    return found


def _replace_earlier_answers(con: Connection, kind: "SingleRates") -> None:
    """A judged answer ends earlier holds on the rates that it has, and withdraws those it lacks.

    A rate is withdrawn only if it was asked for, and the reply is good in every other way.
    """
    own, limits = f"provider = '{kind.provider.name}'", kind.provider.limits
    earlier = f"""{own} AND id NOT IN (SELECT id FROM ruled)
        AND as_of IN (SELECT as_of FROM answers SEMI JOIN ruled USING (id))"""
    con.execute(f"UPDATE answers SET state = 'outranked' WHERE state = 'held' AND {earlier}")
    newer = "id IN (SELECT id FROM ruled WHERE state = 'in force')"
    repeated = f"{newer} AND as_of IN (SELECT as_of FROM said_before)"
    con.execute(
        f"""CREATE OR REPLACE TEMP TABLE said_before AS
        SELECT DISTINCT answer, as_of, currency
        FROM {kind.quotes(f"state = 'in force' AND {earlier}")}
        ANTI JOIN (FROM findings WHERE check_name = 'replaced') USING (answer, currency)
        WHERE is_wanted;

        CREATE OR REPLACE TEMP TABLE ended AS WITH said_now AS (
            FROM {kind.quotes(repeated)}
        ), good_replies AS (
            SELECT as_of, asked, json_array_length(quotes) AS size FROM answers
            WHERE {newer} AND id NOT IN (SELECT answer FROM findings WHERE check_name = 'schema')
        )
        SELECT answer, currency FROM said_before SEMI JOIN said_now USING (as_of, currency)
        SEMI JOIN (FROM findings WHERE check_name <> 'unusual') USING (answer, currency)
        UNION ALL
        SELECT answer, currency FROM said_before ANTI JOIN said_now USING (as_of, currency)
        JOIN good_replies USING (as_of) WHERE list_has_any(asked, [currency, '{EVERYTHING}'])
        QUALIFY count(DISTINCT currency) OVER (PARTITION BY as_of)
            <= greatest({limits.gone_count}, {limits.gone_share} * size);

        DELETE FROM findings WHERE (answer, currency) IN (SELECT (answer, currency) FROM ended);
        INSERT INTO findings SELECT answer, 'replaced', '', currency, '', '' FROM ended"""
    )


def _judge_rates(
    con: Connection, kind: "SingleRates", offered: pd.DataFrame, span: calendar.Span
) -> None:
    """An answer with a rate that is released is loaded again."""
    held = f"""(
        SELECT answer, as_of, currency, value::DOUBLE AS rate
        FROM findings JOIN answers ON id = answer
        WHERE provider = '{kind.provider.name}' AND state = 'in force' AND check_name = 'plausible'
    )"""
    con.execute(
        f"""CREATE OR REPLACE TEMP TABLE bounds AS
        SELECT currency, coalesce(max(as_of) FILTER (as_of < '{span[0]}'), '-infinity') AS since,
            coalesce(min(as_of) FILTER (as_of > '{span[1]}'), 'infinity') AS until
        FROM passed GROUP BY currency;
        CREATE OR REPLACE TEMP TABLE reopened AS
        SELECT held.* FROM {held} held LEFT JOIN bounds USING (currency)
        WHERE coalesce(as_of BETWEEN since AND until, true);
        DELETE FROM findings USING reopened
        WHERE (findings.answer, findings.currency) = (reopened.answer, reopened.currency)"""
    )
    ruling = Ruling(findings=defaultdict(list))
    for answer, finding in kind.findings(con, _undecided(con, kind, offered)):
        ruling.findings[answer].append(finding)
    answer_tables.add_findings(con, ruling)
    con.execute(
        f"""UPDATE answers SET loaded = false
        WHERE id IN (SELECT answer FROM reopened ANTI JOIN {held} USING (answer, currency))"""
    )
    mark_for_publication(con)


def _undecided(con: Connection, kind: "SingleRates", offered: pd.DataFrame) -> pd.DataFrame:
    """The new and the reopened rates, among the passed ones that they are compared with."""
    fresh, accepted = "", kind.provider.rate_column
    if len(offered):
        con.register("offered_rates", offered)
        fresh = "UNION ALL SELECT answer, as_of::DATE, currency, rate FROM offered_rates"
    return sql.frame(
        con,
        f"""WITH near AS (
            SELECT passed.* FROM passed JOIN bounds USING (currency)
            WHERE as_of BETWEEN since - {USUAL_MOVE_FROM.days} AND until
        ), offered AS (
            FROM (FROM reopened {fresh}) {kind.unless_outranked()}
        ), compared AS (
            SELECT coalesce(answer, 0) AS answer, as_of, currency, coalesce(rate, stored) AS rate,
                coalesce(stored, 0) AS stored
            FROM offered FULL JOIN near USING (as_of, currency)
        )
        SELECT *, (as_of, currency, rate) IN (
            SELECT (as_of, currency, {accepted}) FROM fx_acceptances
            WHERE {accepted} IS NOT NULL AND provider IS NOT DISTINCT FROM ?
        ) AS accepted
        FROM compared ORDER BY currency, as_of""",
        kind.provider.key_in_records,
    )
