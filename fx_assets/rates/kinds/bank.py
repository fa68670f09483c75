"""A national bank: rates against its own currency, on its own days, used only where it is named."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING

from fx_assets import calendar, remedies
from fx_assets.rates import health_queries, revisions
from fx_assets.rates.announcement import News
from fx_assets.rates.health import Health
from fx_assets.rates.kinds.single_rates import SingleRates, SingleRatesHealth, not_published
from fx_assets.settings import Settings
from fx_assets.warehouse.sql import Connection

if TYPE_CHECKING:
    import pandas as pd
    import pandera.pandas as pa

    from fx_assets.rates.fetching import Question
    from fx_assets.rates.gate.single_rates import Found
    from fx_assets.rates.sources.frankfurter import Reply

# A day without an answer is given up at once if it is older than this.
OLD_HOLE = timedelta(days=30)


@dataclass(frozen=True)
class BankHealth(SingleRatesHealth):
    @cached_property
    def holidays(self) -> Set[date]:
        zone, due_at = self.provider.zone, self.provider.due_at
        return {
            day
            for day in calendar.days(self.newest or date.max, self.due)
            if day.weekday() < 5 and not self.provider.is_open(day) and day not in self.skipped
            if self.now >= datetime.combine(day, due_at, zone)
        }

    @property
    def shortfall(self) -> str | None:
        sentences = [
            f"{code} is not loaded, because {reason}. Take it out of FX_OFFICIAL_RATES."
            for code, reason in self.refusals.items()
        ]
        return " ".join(sentences) or None

    def _why_absent(self, days: Sequence[date]) -> str:
        return (
            f"{super()._why_absent(days)} Its copy can fall behind, so look at the bank's own "
            "site. If the bank has published nothing, record that: "
            f"{remedies.no_fixing(days[0], self.provider.name)}."
        )


class Bank(SingleRates):
    order = "base, quote"

    def health(self, con: Connection, settings: Settings) -> Health:
        """Its calendar says when to expect a fixing, and any day that has one is open too."""
        health = health_queries.common(con, settings, self.provider, BankHealth)
        provider, selection = health.provider, health.selection
        query = "SELECT currency, reason FROM refusals WHERE provider = ? ORDER BY currency"
        rows = con.execute(query, [provider.name]).fetchall()
        refusals = {code: reason for code, reason in rows if code in selection}
        answered, stored = self.answered(con, [c for c in selection.scope if c not in refusals])
        expected = {day: retry for day, retry in health.retries.items() if provider.is_open(day)}
        given_up = not_published(answered, expected, health.due - OLD_HOLE)
        own_days = replace(provider, is_open=lambda day: day in answered or provider.is_open(day))
        health = replace(
            health,
            provider=own_days.without(given_up),
            askable=(provider.first_day, date.max),
            skipped=health.skipped | given_up,
            stored=stored,
            refusals=refusals,
            unexplained=given_up,
        )
        health = self._with_rates(con, health, self.stored(), ())
        return replace(health, absent_currencies=list(refusals))

    def days_to_ask(self, health: Health, span: calendar.Span, refetch: bool) -> set[date]:
        """A rate that the bank has published on a day which its calendar calls closed loads too."""
        days = super().days_to_ask(health, span, refetch)
        if not refetch:
            if not days:
                return days
            span = max(span[0], min(days) - calendar.LONGEST_BREAK), max(days)
        closed = {day for day in calendar.days(*span) if not health.provider.is_open(day)}
        return days | closed - health.skipped

    def replies(self, settings: Settings, question: "Question") -> Iterator["Reply"]:
        from fx_assets.rates.sources import choice, national

        return national.fetch(
            choice.frankfurter(settings), question.health, question.days, question.tries
        )

    def findings(self, con: Connection, rates: "pd.DataFrame") -> "Found":
        from fx_assets.rates import bank_references

        return bank_references.findings(con, self, rates)

    def review(self, con: Connection) -> str | None:
        from fx_assets.rates import bank_references

        return bank_references.review(con, self)

    def _is_wanted(self) -> str:
        return "list_contains(scope, currency)"

    def published(self) -> str:
        return f"(FROM fx_provider_rates WHERE provider = '{self.provider.name}')"

    def stored(self) -> str:
        foreign = "base" if self.provider.prices_in_home else "quote"
        return f"(SELECT *, {foreign} AS currency FROM {self.published()})"

    def write(self, con: Connection, span: calendar.Span, has_new_days: bool) -> None:
        base, quote = ("currency", "base") if self.provider.prices_in_home else ("base", "currency")
        con.execute(
            f"""CREATE OR REPLACE TEMP TABLE incoming AS
            SELECT '{self.provider.name}' AS provider, as_of, incoming.{base} AS base,
                incoming.{quote} AS quote, rate, NULL::DATE AS until, currency
            FROM incoming"""
        )
        revisions.revise_pairs(con, self.provider.sources[0].name)

    def schema(self) -> "pa.DataFrameSchema":
        from fx_assets.rates import schemas

        return schemas.bank_rates(self.provider)

    def news(self, settings: Settings) -> News:
        codes = settings.selection(self.provider).named
        return News(self.provider.subject, "On", self.stored(), "base || '/' || quote", 12, codes)
