"""What a kind of provider decides: its days, its gate, its table and its health.

`status` reads the health and must start fast, so what needs pandas is imported where it is used.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Set
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

from fx_assets import calendar
from fx_assets.providers import Provider
from fx_assets.rates import rate_tables
from fx_assets.rates.announcement import News
from fx_assets.rates.catch_up import Load
from fx_assets.rates.health import Health
from fx_assets.settings import Settings
from fx_assets.warehouse import no_fixings, sql
from fx_assets.warehouse.sql import Connection, column, day_list

if TYPE_CHECKING:
    import pandas as pd
    import pandera.pandas as pa

    from fx_assets.rates.fetching import Question, Replies, Warn
    from fx_assets.rates.sources.frankfurter import Reply


@dataclass(frozen=True)
class Kind(ABC):
    provider: Provider

    # What is loaded as one. A rate that is new within it is a revision.
    unit = "as_of, currency"
    order = "currency"

    @abstractmethod
    def health(self, con: Connection, settings: Settings) -> Health: ...

    @abstractmethod
    def plan(
        self, health: Health, green: Callable[[], Set[date]], span: calendar.Span, ask: Set[date]
    ) -> list[Load]:
        """The runs that fetch the days in `ask`, and finish those that can be finished."""

    @abstractmethod
    def days_to_ask(self, health: Health, span: calendar.Span, refetch: bool) -> set[date]: ...

    @abstractmethod
    def replies(self, settings: Settings, question: "Question") -> Iterator["Reply"]: ...

    @abstractmethod
    def judge(self, con: Connection) -> None:
        """Put the new answers before the gate."""

    def accept(self, con: Connection, day: date, code: str, reason: str) -> bool:
        """Release one held rate. False if there is none that can be released alone."""
        return False

    def require_own_days(self) -> None:  # noqa: B027
        """Raise if it follows another provider's days, and so has none without a fixing."""

    def record_no_fixing(self, con: Connection, day: date, reason: str) -> str | None:
        """Returns a warning if the day seems to have a fixing after all."""
        no_fixings.add(con, self.provider, day, reason)
        return None

    def take_in(self, con: Connection, before: Health, replies: "Replies", warn: "Warn") -> None:
        """Judge what a fetch has brought."""
        self.judge(con)

    def tries(
        self, before: Health, after: Health, replies: "Replies", unsettled: Set[date]
    ) -> tuple[Set[date], Set[date]]:
        """The days for which a fetch counts as a try, and those for which it was in vain."""
        return replies.asked, unsettled

    @abstractmethod
    def stored(self) -> str:
        """A subquery with the provider's rows of its table, each with a `currency`."""

    @abstractmethod
    def chosen(self, days: str) -> str:
        """A subquery with the rates that the answers in force give, for a condition on the day."""

    @abstractmethod
    def write(self, con: Connection, span: calendar.Span, has_new_days: bool) -> None:
        """Put the rows of the table `incoming` in the place of those of `outgoing`."""

    @abstractmethod
    def schema(self) -> "pa.DataFrameSchema":
        """That of the published rows."""

    @abstractmethod
    def news(self, settings: Settings) -> News:
        """Which rates the message about a load shows."""

    def load(self, con: Connection, days: Collection[date]) -> list[date]:
        """Bring these days into line with their answers in force. Returns those with new rates."""
        if not days:
            return []
        within = f"as_of BETWEEN '{min(days)}' AND '{max(days)}' AND as_of IN {day_list(days)}"
        con.execute(
            f"""CREATE OR REPLACE TEMP TABLE incoming AS FROM {self.chosen(within)};
            CREATE OR REPLACE TEMP TABLE outgoing AS FROM {self.stored()} WHERE {within}"""
        )
        query = f"SELECT DISTINCT as_of FROM incoming ANTI JOIN outgoing USING ({self.unit})"
        new_days = column(con, query)
        self.write(con, (min(days), max(days)), bool(new_days))
        con.execute(
            f"""UPDATE answers SET loaded = true
            WHERE provider = ? AND {rate_tables.WAITING} AND {within}""",
            [self.provider.name],
        )
        sql.mark_for_publication(con)
        return new_days

    def read(self, con: Connection, stage: str, span: calendar.Span) -> "pd.DataFrame":
        """The rows of one of the provider's assets: raw, validated or fx."""
        days, rate = f"as_of BETWEEN '{span[0]}' AND '{span[1]}'", self.provider.rate_column
        if stage == "raw":
            quotes = sql.quotes_of(rate_tables.under_review(self.provider, days))
            return sql.frame(
                con, f"SELECT * EXCLUDE answer FROM {quotes} ORDER BY as_of, {self.order}"
            )
        table = self.chosen(days) if stage == "validated" else self.published()
        rows = f"SELECT * REPLACE ({rate}::DOUBLE AS {rate}) FROM {table} WHERE {days}"
        return sql.frame(con, f"{rows} ORDER BY as_of, {self.order}")

    def published(self) -> str:
        """The stored rows as their table has them."""
        return self.stored()

    def _rounded_quote(self) -> str:
        places = self.provider.decimals
        return (
            f"round(quote::DOUBLE, {places})::DECIMAL(18, {places}) AS {self.provider.rate_column}"
        )
