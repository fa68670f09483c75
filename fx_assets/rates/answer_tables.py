"""Keeping what the sources said, and the gate's ruling on it."""

from collections.abc import Collection, Mapping, Sequence, Set
from datetime import date

import pandas as pd

from fx_assets import calendar
from fx_assets.providers import ECB, Provider, Source
from fx_assets.rates.gate.answers import Answer, State
from fx_assets.rates.gate.whole_days import Ruling
from fx_assets.warehouse import sql
from fx_assets.warehouse.sql import Connection, column, day_list, mark_for_publication, value


def record(
    con: Connection,
    provider: Provider,
    quotes: pd.DataFrame,
    *,
    chosen: bool,
    scope: Sequence[str] | None = None,
    asked: Sequence[str] | None = None,
) -> int:
    """Keep each day's answer, or note that it was seen again. Returns the number of this fetch.

    `chosen` says that someone named the source, which lets it replace another of the same rank.
    `scope` has the currencies that are wanted, and `asked` those of them that the server
    knows. Both are None for the ECB's.
    """
    fetch: int = value(con, "SELECT coalesce(max(seen), 0) + 1 FROM answers")
    con.register("fetched_quotes", quotes)
    con.execute(
        """CREATE OR REPLACE TEMP TABLE fetched AS
        SELECT *, coalesce(?, earlier, 0) AS chosen,
            row_number() OVER (ORDER BY as_of) + (SELECT coalesce(max(id), 0) FROM answers) AS id
        FROM answers_in('fetched_quotes')
        LEFT JOIN (
            SELECT as_of, source, max(chosen) AS earlier,
                arg_max(id, seen) FILTER (state = 'in force') AS standing
            FROM answers GROUP BY as_of, source
        ) USING (as_of, source) ORDER BY as_of""",
        [fetch if chosen else None],
    )
    news = """SELECT count(*) FROM fetched LEFT JOIN answers USING (as_of, source, digest)
        WHERE answers.id IS NULL OR NOT list_has_all(scope, ?::VARCHAR[])"""
    if value(con, news, scope):
        mark_for_publication(con)
    con.execute(
        """MERGE INTO answers USING fetched USING (as_of, source, digest)
        WHEN MATCHED THEN UPDATE SET quotes = fetched.quotes, last_seen = $now, seen = $fetch,
            chosen = fetched.chosen, scope = list_distinct(scope || $scope::VARCHAR[]),
            asked = $asked, state = CASE
                WHEN answers.id = standing AND asked IS NOT DISTINCT FROM $asked THEN state
                -- A held day is judged again in any case, and must not look released meanwhile.
                WHEN state = 'held' AND $asked IS NULL THEN state ELSE 'new' END
        WHEN NOT MATCHED THEN INSERT VALUES (
            id, as_of, source, digest, quotes, $now, $now, chosen, $fetch, 'new', false,
            $provider, $scope, $asked
        )""",
        {
            "now": calendar.utc(),
            "fetch": fetch,
            "provider": provider.name,
            "scope": scope,
            "asked": asked,
        },
    )
    return fetch


def store_refusals(
    con: Connection, provider: Provider, refusals: Mapping[str, str], quoted: Set[str]
) -> None:
    """A currency stays refused until a reply has a rate for it."""
    ended = "DELETE FROM refusals WHERE provider = ? AND currency IN ?"
    con.execute(ended, [provider.name, sorted({*refusals, *quoted})])
    for code, reason in refusals.items():
        con.execute("INSERT INTO refusals VALUES (?, ?, ?)", [provider.name, code, reason])
    mark_for_publication(con)


def withdraw(con: Connection, days: Collection[date], sources: Collection[Source]) -> None:
    """Stop holding these sources' answers for these days. The answers themselves are kept."""
    query = f"""UPDATE answers SET state = 'withdrawn'
        WHERE state = 'held' AND source IN ? AND as_of IN {day_list(days)}"""
    if value(con, query, [source.name for source in sources]):
        mark_for_publication(con)


def days_in(con: Connection, *states: State) -> list[date]:
    """The days on which the ECB's answers are in one of these states."""
    query = "SELECT DISTINCT as_of FROM answers WHERE provider = ? AND state IN ? ORDER BY as_of"
    return column(con, query, ECB.name, [state.value for state in states])


def standing(con: Connection, first: date, last: date) -> tuple[list[Answer], pd.DataFrame]:
    """The ECB's new, held and in-force answers of a range, and their quotes."""
    wanted = f"""provider = '{ECB.name}' AND as_of BETWEEN '{first}' AND '{last}'
        AND state IN ('new', 'held', 'in force')"""
    accepted = "digest IN (SELECT digest FROM fx_acceptances WHERE currency IS NULL)"
    rows = con.execute(
        f"SELECT id, as_of, source, state, {accepted}, chosen, seen FROM answers WHERE {wanted}"
    ).fetchall()
    found = [Answer(n, day, ECB.source(s), State(state), *rest) for n, day, s, state, *rest in rows]
    return found, sql.frame(con, f"FROM {sql.quotes_of(wanted)}")


def store_ruling(con: Connection, ruling: Ruling) -> None:
    before = con.execute("FROM fx_quarantine ORDER BY ALL").fetchall()
    states = [(answer, state.value) for answer, state in ruling.states.items()]
    con.register("ruled", pd.DataFrame(states, columns=["id", "state"]))
    con.execute(
        """UPDATE answers SET state = ruled.state, loaded = false FROM ruled
        WHERE ruled.id = answers.id;
        DELETE FROM findings WHERE answer IN (SELECT id FROM ruled)"""
    )
    add_findings(con, ruling)
    if before != con.execute("FROM fx_quarantine ORDER BY ALL").fetchall():
        mark_for_publication(con)


def add_findings(con: Connection, ruling: Ruling) -> None:
    rows = [
        (answer, found.check, found.rule, found.currency, found.value, found.detail)
        for answer, findings in ruling.findings.items()
        for found in findings
    ]
    if rows:
        con.register("found", pd.DataFrame(rows))
        con.execute("INSERT INTO findings FROM found")


def outranked(con: Connection, source: str, first_fetch: int) -> list[tuple[date, str]]:
    """The days on which a source's new answer differs from a better one's, each with that one."""
    return con.execute(
        """SELECT as_of, winner.source
        FROM answers loser JOIN answers winner USING (as_of, provider)
        WHERE loser.source = ? AND loser.seen >= ?
            AND loser.state = 'outranked' AND winner.state = 'in force'
            AND loser.digest <> winner.digest ORDER BY as_of""",
        [source, first_fetch],
    ).fetchall()


def accept(con: Connection, day: date, reason: str, which: str) -> None:
    """Record that a day's answers are right, in spite of the findings that meet the condition."""
    con.execute(
        f"""INSERT INTO fx_acceptances (as_of, reason, rules, digest, accepted_at)
        SELECT as_of, ?, string_agg(DISTINCT rule, ', '), digest, ?
        FROM findings JOIN answers ON id = answer WHERE as_of = ? AND {which}
        GROUP BY as_of, digest""",
        [reason, calendar.utc(), day],
    )
    mark_for_publication(con)
