"""What extra currencies and banks share: no partitions, and a gate that holds single rates."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, TypeVar

from fx_assets import calendar, remedies
from fx_assets.providers import EVERYTHING
from fx_assets.rates import catch_up, health_queries
from fx_assets.rates.findings import BLOCKING, CONFIRMABLE, DOUBTFUL, FAR, FOLLOWS, FROZEN, Finding
from fx_assets.rates.health import RECENT_FIXINGS, Health, Retry
from fx_assets.rates.kinds.base import Kind
from fx_assets.warehouse import sql
from fx_assets.warehouse.sql import Connection

if TYPE_CHECKING:
    import pandas as pd

    from fx_assets.rates.fetching import Replies
    from fx_assets.rates.gate.single_rates import Found

# A day that lies before a later fixing is given up after this many tries.
TRIES_FOR_A_HOLE = 3


@dataclass(frozen=True)
class SingleRatesHealth(Health):
    @cached_property
    def coverage(self) -> calendar.Span:
        return self.askable[0], min(self.askable[1], self.due)

    def within(self, span: calendar.Span) -> calendar.Span:
        return max(span[0], self.coverage[0]), min(span[1], self.coverage[1])

    def holds_its_day(self, hold: Finding) -> bool:
        return hold.currency in ("", self.provider.witness)

    def stops_a_run(self, hold: Finding) -> bool:
        return hold.check == BLOCKING

    def hold_incidents(self) -> list[tuple[str, Finding]]:
        """A rate that only continues a run is no news, though there is one more each day."""
        holds = self.every_hold()
        in_runs = {(hold.as_of, hold.currency) for hold in holds if hold.rule in (FAR, FROZEN)}
        before = {day: earlier for earlier, day in pairwise(sorted(self.stored))} if in_runs else {}
        return [
            (f"held {hold.as_of} {hold.currency}", hold)
            for hold in holds
            if hold.rule != FOLLOWS and (before.get(hold.as_of), hold.currency) not in in_runs
        ]

    def advice(self, finding: Finding) -> str | None:
        remedy = remedies.accept(
            finding.as_of, finding.currency, self.provider.key_in_records or ""
        )
        return (
            f"If such a rate is right, release it: {remedy}."
            if finding.check == "plausible"
            else None
        )

    def _why_absent(self, days: Sequence[date]) -> str:
        late = ": it is late" if not self.newest or days[-1] > self.newest else ""
        which = f"{calendar.describe(days)} from {self.provider.title}"
        return f"Frankfurter has no fixing for {which}{late}."


H = TypeVar("H", bound=Health)


class SingleRates(Kind):
    def plan(
        self, health: Health, green: Callable[[], Set[date]], span: calendar.Span, ask: Set[date]
    ) -> list[catch_up.Load]:
        return catch_up.plan_without_partitions(health, ask)

    def days_to_ask(self, health: Health, span: calendar.Span, refetch: bool) -> set[date]:
        if refetch:
            unpublished = {day for day in health.skipped if span[0] <= day <= span[1]}
            return set(health.provider.open_days(*span)) | unpublished
        days = catch_up.unsettled(health, span, lambda _: self.provider.sources[0])
        if days and health.newest and max(days) > health.newest:
            # The same request brings what the provider has added to its last few fixings.
            days |= health.recent
        return days or set(health.awaited)

    def judge(self, con: Connection) -> None:
        from fx_assets.rates import held_rates

        held_rates.judge(con, self)

    def accept(self, con: Connection, day: date, code: str, reason: str) -> bool:
        from fx_assets.rates import held_rates

        return held_rates.accept(con, self, day, code, reason)

    @abstractmethod
    def findings(self, con: Connection, rates: "pd.DataFrame") -> "Found":
        """The rules that these rates break."""

    def tries(
        self, before: Health, after: Health, replies: "Replies", unsettled: Set[date]
    ) -> tuple[Set[date], Set[date]]:
        """The tries are what marks a day as not published, and an error says nothing about that."""
        asked = replies.asked - before.skipped if replies.error else replies.asked
        return asked, (unsettled | after.skipped | after.holidays) & asked

    @abstractmethod
    def _is_wanted(self) -> str:
        """The condition for a quote that is to be loaded."""

    def unless_outranked(self) -> str:
        """This follows a table of rates, and drops those that a better provider has."""
        return ""

    def quotes(self, condition: str) -> str:
        """A subquery with the quotes of the answers that meet the condition.

        Whichever way the provider quotes, `base` should be its home, and `currency` is the other.
        """
        turned = "currency AS base, base AS currency"
        sides = turned if self.provider.prices_in_home else "base, currency"
        return f"""(
            SELECT * EXCLUDE scope, {self._is_wanted()} AS is_wanted FROM (
                SELECT answer, as_of, {sides}, quote, source, fetched_at
                FROM {sql.quotes_of(f"provider = '{self.provider.name}' AND {condition}")}
            ) JOIN (SELECT id AS answer, seen, scope FROM answers) USING (answer)
        )"""

    def chosen(self, days: str) -> str:
        """Each rate is from the last answer in which it passed."""
        return f"""(SELECT as_of, base, currency, {self._rounded_quote()}, source, fetched_at FROM (
            SELECT as_of, '{self.provider.home}' AS base, currency, arg_max(quote, seen) AS quote,
                source, max(fetched_at) AS fetched_at
            FROM {self.quotes(f"state = 'in force' AND {days}")}
            ANTI JOIN (FROM findings WHERE check_name <> 'unusual') USING (answer, currency)
            {self.unless_outranked()}
            WHERE is_wanted GROUP BY ALL
        ))"""

    def answered(self, con: Connection, scope: list[str]) -> tuple[set[date], set[date]]:
        """The days with any answer, and those with one in force for all these currencies."""
        rows = con.execute(
            """SELECT as_of, state = 'in force'
                AND (list_contains(scope, ?) OR list_has_all(scope, ?::VARCHAR[]))
            FROM answers WHERE provider = ? AND state IN ('new', 'held', 'in force')""",
            [EVERYTHING, scope, self.provider.name],
        ).fetchall()
        return {day for day, _ in rows}, {day for day, is_whole in rows if is_whole}

    def _with_rates(self, con: Connection, health: H, table: str, required: Sequence[str]) -> H:
        """Sort the holds by whether they need attention, and find what recent days lack."""
        selection, recent = health.selection, sorted(health.stored)[-RECENT_FIXINGS:]
        query = f"SELECT currency, max(as_of) FROM {table} GROUP BY ALL ORDER BY ALL"
        newest_rates = {c: day for c, day in con.execute(query).fetchall() if c in selection}
        holds = [f for f in health.findings if f.currency in selection or health.holds_its_day(f)]
        current, old, jumps = [], [], []
        for hold in holds:
            is_recent = not recent or hold.as_of >= recent[0]
            # A doubtful rate waits for the ECB's next fixing, which may come after the bank's.
            is_followed = hold.as_of < newest_rates.get(hold.currency, date.min)
            waits = is_recent and hold.rule in CONFIRMABLE
            # Nobody can accept a malformed rate, so an old one is left alone even if it is last.
            is_malformed = hold.check == "schema" and hold.currency != self.provider.witness
            if waits and (hold.rule == DOUBTFUL or not is_followed):
                jumps.append(hold)
            elif is_followed or (is_malformed and not is_recent):
                old.append(hold)
            else:
                current.append(hold)
        required = [code for code in required if code in selection]
        present = {jump.currency for jump in jumps}
        present.update(health_queries.newest_currencies(con) if required else ())
        # The rates of a day that is waiting for its run are not lacking.
        loaded = [day for day in recent if day not in health.waiting]
        gaps = self._gaps(con, table, {*selection.named, *required}, loaded, holds)
        return replace(
            health,
            newest_rates=newest_rates,
            findings=current + gaps,
            old_holds=old,
            open_jumps=jumps,
            absent_currencies=[
                code
                for code in required
                if loaded and newest_rates.get(code, date.min) < loaded[-1] and code not in present
            ],
        )

    def _gaps(
        self, con: Connection, table: str, codes: Set[str], recent: list[date], holds: list[Finding]
    ) -> list[Finding]:
        """The recent days that lack a named currency which was quoted just before."""
        if not codes or not recent:
            return []
        query = f"SELECT as_of, currency FROM {table} WHERE as_of >= ? AND currency IN ?"
        quoted = set(con.execute(query, [recent[0], sorted(codes)]).fetchall())
        quoted |= {(hold.as_of, hold.currency) for hold in holds}
        detail, source = f"is missing from {self.provider.title}'s fixing", self.provider.sources[0]
        return [
            Finding(day, "complete", "currency_missing", code, "", detail, source.name)
            for position, day in enumerate(recent)
            for code in sorted(codes)
            if (day, code) not in quoted and any((d, code) in quoted for d in recent[:position])
        ]


def not_published(answered: Set[date], retries: Mapping[date, Retry], old: date) -> set[date]:
    """The days before the provider's history begins, and the holes that it has not filled."""
    first, last = min(answered, default=date.min), max(answered, default=date.min)
    return {
        day
        for day, retry in retries.items()
        if day not in answered and not retry.error
        if day < first or (day < last and (day < old or retry.tries >= TRIES_FOR_A_HOLE))
    }
