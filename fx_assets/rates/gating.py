"""Putting stored answers before the gate, and the two decisions that only people can make."""

from datetime import date

import pandas as pd

from fx_assets.errors import FxError, UsageError, plain
from fx_assets.home import Home
from fx_assets.rates import answer_tables, calendar, findings, gate, health_queries, no_fixings
from fx_assets.rates.answers import Answer, State
from fx_assets.rates.providers import BUNDLED, ECB
from fx_assets.rates.sources import choice
from fx_assets.rates.sources.ecb import Bundled
from fx_assets.warehouse.sql import Connection, column

# This is six half-lives of the usual move. Older fixings weigh under 2% together.
REFERENCE_FIXINGS = 126


def judge(con: Connection, changed: date | None = None) -> None:
    """Judge the new answers. Held ones from the first change on are judged again with them."""
    if not (starts := [*answer_tables.days_in(con, State.NEW)[:1], *filter(None, [changed])]):
        return
    if undecided := answer_tables.days_in(con, *gate.UNDECIDED):
        ruling = gate.decide(ECB, *_with_reference(con, min(starts), max(undecided)))
        answer_tables.store_ruling(con, ruling)


def _with_reference(con: Connection, first: date, last: date) -> tuple[list[Answer], pd.DataFrame]:
    """The answers of a range, with the trusted fixings before it and the first one after it."""
    in_force, bundled_end = answer_tables.days_in(con, State.IN_FORCE), choice.bundled_end()
    trusted = {day for day in in_force if day < first}
    # Holds that reach up to the range belong to it, while earlier ones have no reference here.
    unbroken_since = max(trusted, default=date.min)
    first = min(
        [first, *(day for day in answer_tables.days_in(con, State.HELD) if day > unbroken_since)]
    )
    trusted.update(
        calendar.open_days_before(min(first, bundled_end + calendar.ONE_DAY), REFERENCE_FIXINGS)
    )
    start = min([first, *sorted(trusted)[-REFERENCE_FIXINGS:]])
    end = next((day for day in in_force if day > last), last)
    found, quotes = answer_tables.standing(con, start, end)
    found = [answer for answer in found if answer.day >= first or answer.state == State.IN_FORCE]
    frames = [quotes[quotes["answer"].isin([answer.id for answer in found])]]
    own = {answer.day for answer in found if answer.source == BUNDLED}
    if wanted := [
        day for day in calendar.open_days(start, min(end, bundled_end)) if day not in own
    ]:
        history = next(Bundled().fetch(wanted[0], wanted[-1]))
        # Negative ids keep these days apart from the stored answers.
        ids = {pd.Timestamp(day): -day.toordinal() for day in wanted}
        found += [Answer(n, day.date(), BUNDLED, State.REFERENCE) for day, n in ids.items()]
        history = history[history["as_of"].isin(ids)]
        frames.append(history.assign(answer=history["as_of"].map(ids), fetched_at=history["as_of"]))
    return found, pd.concat(frames, ignore_index=True)


def accept(home: Home, day: date, reason: str) -> str | None:
    """Release a day's held values. Returns a warning if the stored day after it disagrees."""
    if not reason.strip():
        raise UsageError("Accepting a day needs a reason.")
    with home.warehouse.writing() as con:
        held = [
            answer
            for answer in answer_tables.standing(con, day, day)[0]
            if answer.state == State.HELD
        ]
        if not held:
            query = "SELECT DISTINCT currency FROM fx_quarantine WHERE as_of = ? ORDER BY 1"
            codes = " or ".join(map(plain, column(con, query, day)))
            hint = f" For an extra currency's rate, add --currency {codes}." if codes else ""
            raise FxError(f"{day} is not held, so there is nothing to accept.{hint}")
        answer = max(held, key=lambda answer: answer.precedence)
        holds = health_queries.read(con, home.settings).holds(day, day)
        if never := [f for f in holds if f.check == "schema" and f.source == answer.source.name]:
            raise FxError(f"{day} cannot be accepted.\n{findings.summarize(never)}")
        answer_tables.accept(con, answer, reason)
        judge(con, changed=day)
        conflict = _conflict(con, day)
    home.warehouse.publish()
    return conflict


def _conflict(con: Connection, accepted: date) -> str | None:
    following = next(
        (day for day in answer_tables.days_in(con, State.IN_FORCE) if day > accepted), None
    )
    if not following or not (
        found := gate.doubts(ECB, *_with_reference(con, following, following), following)
    ):
        return None
    return (
        f"{accepted} conflicts with the stored rates of {following}, which stay as they are:\n"
        + "\n".join(map(str, found[: findings.FINDINGS_NAMED]))
        + "\nOne of the two days is probably wrong. To check both against the ECB's own file: "
        f"fx-assets sync --from {accepted} --to {following} --source ecb"
    )


def record_no_fixing(home: Home, day: date, reason: str) -> str | None:
    """Count an open day as closed. Returns a warning if the bundled history has a fixing for it."""
    if not reason.strip():
        raise UsageError("A day without a fixing needs a reason.")
    with home.warehouse.writing() as con:
        state = health_queries.read(con, home.settings)
        if day in state.stored or day in state.waiting:
            raise FxError(f"{day} has a fixing, so it cannot be recorded as a day without one.")
        if not state.provider.is_open(day):
            raise FxError(f"{day} counts as closed already.")
        if day > ECB.last_due(state.now):
            raise FxError(f"The fixing of {day} is not due yet.")
        no_fixings.add(con, day, reason)
        answer_tables.withdraw(con, [day], ECB.sources.values())
    home.warehouse.publish()
    if next(Bundled().fetch(day, day), None) is None:
        return None
    return (
        f"The bundled history has a fixing for {day}. To load it: "
        f"fx-assets sync --offline --from {day} --to {day}"
    )
