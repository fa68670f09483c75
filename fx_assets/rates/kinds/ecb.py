"""The ECB: whole days, each a partition, from several sources of different rank."""

import json
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING

from fx_assets import calendar, remedies
from fx_assets.providers import BUNDLED, ECB_CURRENCIES, FRANKFURTER, per_euro
from fx_assets.rates import catch_up, findings, health_queries, rate_tables
from fx_assets.rates.announcement import News, per_base
from fx_assets.rates.findings import Finding
from fx_assets.rates.health import Health
from fx_assets.rates.kinds.base import Kind
from fx_assets.settings import Settings
from fx_assets.warehouse import sql
from fx_assets.warehouse.sql import Connection, column

if TYPE_CHECKING:
    import pandera.pandas as pa

    from fx_assets.rates.fetching import Question, Replies, Warn
    from fx_assets.rates.sources.frankfurter import Reply


@dataclass(frozen=True)
class EcbHealth(Health):
    @cached_property
    def coverage(self) -> calendar.Span:
        known = [*self.stored, *self.held] or [self.due]
        return min(known), max(known)

    def within(self, span: calendar.Span) -> calendar.Span:
        return span

    def holds_its_day(self, hold: Finding) -> bool:
        return True

    def stops_a_run(self, hold: Finding) -> bool:
        return True

    def hold_incidents(self) -> list[tuple[str, Finding]]:
        return [(f"held {hold.as_of}", hold) for hold in self.holds()]

    @property
    def shortfall(self) -> str | None:
        if set(self.absent_currencies) <= ECB_CURRENCIES:
            return super().shortfall
        return f"{super().shortfall} FX_EXTRA_CURRENCIES adds currencies that the ECB lacks."

    def advice(self, finding: Finding) -> str | None:
        return findings.advice_for_a_day(finding)

    def _why_absent(self, days: Sequence[date]) -> str:
        late = ": it is late" if calendar.next_open(days[-1]) >= self.now.date() else ""
        return (
            f"The source has no fixing for {calendar.describe(days)}{late}. If the ECB has "
            f"published nothing, record that: {remedies.no_fixing(days[0])}."
        )


class Ecb(Kind):
    unit = "as_of"

    def health(self, con: Connection, settings: Settings) -> Health:
        quoted = health_queries.newest_currencies(con)
        extra = [settings.selection(provider) for provider in per_euro()]
        required = [c for c in settings.required_currencies if not any(c in each for each in extra)]
        mirrored = "SELECT as_of FROM answers WHERE state = 'in force' AND source = ?"
        drift, is_current = con.execute(
            """SELECT report, drift_report.model_inputs = meta.model_inputs
            FROM meta LEFT JOIN drift_report ON base = ?""",
            [settings.base],
        ).fetchall()[0]
        return replace(
            health_queries.common(con, settings, self.provider, EcbHealth),
            absent_currencies=[code for code in required if quoted and code not in quoted],
            unconfirmed=set(column(con, mirrored, FRANKFURTER.name)),
            drift=json.loads(drift) if drift else None,
            drift_is_current=bool(is_current),
            delivery=health_queries.last_delivery(con) if settings.publish_url else None,
        )

    def plan(
        self, health: Health, green: Callable[[], Set[date]], span: calendar.Span, ask: Set[date]
    ) -> list[catch_up.Load]:
        return catch_up.plan(health, green(), span, ask)

    def days_to_ask(self, health: Health, span: calendar.Span, refetch: bool) -> set[date]:
        return set(calendar.days(*span))

    def replies(self, settings: Settings, question: "Question") -> Iterator["Reply"]:
        from fx_assets.rates.sources import choice, frankfurter

        reader = choice.choose(question.source, settings, patient=question.patient)
        days = question.days
        yield from map(frankfurter.Reply, reader.fetch(min(days), max(days), question.tries))

    def judge(self, con: Connection) -> None:
        from fx_assets.rates import held_days

        held_days.judge(con)

    def take_in(self, con: Connection, before: Health, replies: "Replies", warn: "Warn") -> None:
        from fx_assets.rates import held_days

        held_days.take_in(con, before, replies, warn)

    def record_no_fixing(self, con: Connection, day: date, reason: str) -> str | None:
        from fx_assets.rates.sources.ecb import Bundled

        super().record_no_fixing(con, day, reason)
        # The open forecast may be for this day.
        sql.outdate_drift_report(con)
        if next(Bundled().fetch(day, day), None) is None:
            return None
        load = remedies.load_from(BUNDLED.name, day, day)
        return f"The bundled history has a fixing for {day}. To load it: {load}."

    def stored(self) -> str:
        return "fx_rates"

    def chosen(self, days: str) -> str:
        """A day has one answer in force."""
        quotes = sql.quotes_of(
            f"provider = '{self.provider.name}' AND state = 'in force' AND {days}"
        )
        return f"""(
            SELECT DISTINCT as_of, base, currency, {self._rounded_quote()}, source, fetched_at
            FROM {quotes} WHERE currency <> 'EUR'
        )"""

    def write(self, con: Connection, span: calendar.Span, has_new_days: bool) -> None:
        if rate_tables.record_revisions(con, self.unit, "source") or has_new_days:
            sql.outdate_drift_report(con)
        rate_tables.write_fixings(con)
        rate_tables.settle_rates_per_euro(con, self.provider, span)

    def schema(self) -> "pa.DataFrameSchema":
        from fx_assets.rates import schemas

        return schemas.FX_RATES

    def news(self, settings: Settings) -> News:
        return per_base(settings, "")
