"""The record of users' blocking checks: which answers each run showed them, and the result.

A row is written before its check runs, so that neither a crash nor a selection gets round it.
"""

from collections.abc import Collection, Mapping, Set
from datetime import date
from typing import NamedTuple

from fx_assets import calendar
from fx_assets.alerts import notices
from fx_assets.providers import PROVIDERS, Provider
from fx_assets.rates.findings import BLOCKING
from fx_assets.rates.gate import user_checks
from fx_assets.rates.gate.user_checks import CheckRun, Failures, Outcome
from fx_assets.warehouse.sql import Connection, mark_for_publication, value

_NEXT_ID = "(SELECT coalesce(max(id), 0) + 1 FROM check_runs)"


class Begun(NamedTuple):
    id: int
    run_id: str
    check: str
    step: str


def begin(
    con: Connection, provider: Provider, span: calendar.Span, run_id: str, steps: Mapping[str, str]
) -> None:
    """`steps` has the name of the step that runs each check."""
    for check, step in steps.items():
        con.execute(
            f"""INSERT INTO check_runs
            SELECT {_NEXT_ID}, $1, $2, $3, $4, $5, $6, coalesce(list(id), []), NULL FROM answers
            WHERE provider = $1 AND state = 'in force' AND as_of BETWEEN $5 AND $6""",
            [provider.name, check, step, run_id, *span],
        )


def repeat(con: Connection, earlier_run: str, run_id: str) -> None:
    """A run that is repeated from its failed check on shows that check the same answers."""
    con.execute(
        f"""INSERT INTO check_runs SELECT * REPLACE (
            {_NEXT_ID} + row_number() OVER () AS id, $2 AS run_id, NULL AS outcome
        ) FROM check_runs WHERE run_id = $1 AND outcome = 'failed'
            AND check_name NOT IN (SELECT check_name FROM check_runs WHERE run_id = $2)""",
        [earlier_run, run_id],
    )


def begun(con: Connection) -> list[Begun]:
    query = "SELECT id, run_id, check_name, step FROM check_runs WHERE outcome IS NULL"
    return [Begun(*row) for row in con.execute(query).fetchall()]


def finish(con: Connection, outcomes: Mapping[int, Outcome | None]) -> None:
    """None is for a run that ended without getting to the check."""
    for number, outcome in outcomes.items():
        if outcome:
            con.execute("UPDATE check_runs SET outcome = ? WHERE id = ?", [outcome.value, number])
        else:
            con.execute("DELETE FROM check_runs WHERE id = ?", [number])
    _store_holds(con)


def waive(con: Connection, provider: Provider, day: date, checks: Collection[str]) -> None:
    begin(con, provider, (day, day), "", dict.fromkeys(checks, ""))
    finish(con, {row.id: Outcome.WAIVED for row in begun(con) if not row.run_id})


def failures(con: Connection, provider: Provider) -> Failures:
    runs = _runs(con, provider)
    if not any(run.outcome == Outcome.FAILED for run in runs):
        return Failures()
    return user_checks.failures(runs, _answers(con, provider))


def unpassed(
    con: Connection, provider: Provider, days: Collection[date], defined: Set[str]
) -> dict[str, list[date]]:
    runs = _runs(con, provider)
    if not runs and not defined:
        return {}
    return user_checks.unpassed(runs, _answers(con, provider), days, defined)


def forget(con: Connection, provider: Provider) -> None:
    """Once every answer in force is loaded and none has failed, the results have no more use."""
    found = failures(con, provider)
    waiting = "FROM answers WHERE provider = $1 AND state = 'in force' AND NOT loaded"
    if not found.suspect and not found.held:
        con.execute(
            f"""DELETE FROM check_runs
            WHERE provider = $1 AND outcome IS NOT NULL AND NOT EXISTS ({waiting})""",
            [provider.name],
        )


def _runs(con: Connection, provider: Provider) -> list[CheckRun]:
    rows = con.execute(
        """SELECT id, check_name, run_id, first_day, last_day, answers, outcome
        FROM check_runs WHERE provider = ?""",
        [provider.name],
    )
    return [
        CheckRun(number, check, run_id, first, last, frozenset(ids), outcome and Outcome(outcome))
        for number, check, run_id, first, last, ids, outcome in rows.fetchall()
    ]


def _answers(con: Connection, provider: Provider) -> dict[date, set[int]]:
    query = """SELECT as_of, list(id) FROM answers WHERE provider = ? AND state = 'in force'
        GROUP BY as_of"""
    return {day: set(ids) for day, ids in con.execute(query, [provider.name]).fetchall()}


def _store_holds(con: Connection) -> None:
    """As findings, so that they show wherever the gate's own holds do."""
    rows = []
    for provider in PROVIDERS:
        held = failures(con, provider).held
        answers = _answers(con, provider) if held else {}
        for day, runs in held.items():
            for run in runs:
                if day in answers:
                    rows.append((max(answers[day]), run.check, _detail(run)))
                elif run.first == run.last:
                    text = f"The check {run.check} fails on days without a fixing, such as {day}."
                    notices.add(con, notices.Kind.FAILED, text, once=run.check)
    removed = value(con, "DELETE FROM findings WHERE check_name = ?", BLOCKING)
    if rows:
        con.execute(
            "INSERT INTO findings SELECT unnest(?), ?, unnest(?), '', '', unnest(?)",
            [[row[0] for row in rows], BLOCKING, [r[1] for r in rows], [r[2] for r in rows]],
        )
    if rows or removed:
        mark_for_publication(con)


def _detail(run: CheckRun) -> str:
    if run.first == run.last:
        return f"failed a blocking check in run {run.run_id[:8]}"
    return (
        f"failed a blocking check in run {run.run_id[:8]}, with its neighbours; the search for the "
        f"bad days has stopped after {user_checks.MOST_FAILED_RUNS} failed runs"
    )
