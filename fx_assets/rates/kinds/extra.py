"""Extra currencies: rates per euro that are added to the ECB's fixings, on the ECB's days."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

from fx_assets import calendar
from fx_assets.errors import UsageError
from fx_assets.providers import ECB_CURRENCIES
from fx_assets.rates import health_queries, rate_tables
from fx_assets.rates.announcement import News, per_base
from fx_assets.rates.health import Health
from fx_assets.rates.kinds.single_rates import SingleRates, SingleRatesHealth, not_published
from fx_assets.settings import Settings
from fx_assets.warehouse import sql
from fx_assets.warehouse.sql import Connection

if TYPE_CHECKING:
    import pandas as pd
    import pandera.pandas as pa

    from fx_assets.rates.fetching import Question
    from fx_assets.rates.gate.single_rates import Found
    from fx_assets.rates.sources.frankfurter import Reply


class Extra(SingleRates):
    def health(self, con: Connection, settings: Settings) -> Health:
        """A day is open if the ECB's is stored or yet to come, and stored if it is answered."""
        health = health_queries.common(con, settings, self.provider, SingleRatesHealth)
        provider, the_ecbs = health.provider, health.stored
        askable = min(the_ecbs, default=health.due), max(the_ecbs, default=date.min)
        answered, stored = self.answered(con, health.selection.scope)
        skipped = not_published(answered, health.retries, date.min)

        def is_open(day: date) -> bool:
            return (day in the_ecbs or day > askable[1]) and provider.is_open(day)

        own_days = replace(provider, is_open=is_open).without(skipped)
        health = replace(health, provider=own_days, askable=askable, skipped=skipped, stored=stored)
        # A currency counts as there whichever provider has given it.
        return self._with_rates(con, health, "fx_extra_rates", settings.required_currencies)

    def replies(self, settings: Settings, question: "Question") -> Iterator["Reply"]:
        from fx_assets.rates.sources import choice

        health, server = question.health, choice.frankfurter(settings)
        return server.fetch_selection(
            health.provider, health.selection, question.days, question.tries
        )

    def findings(self, con: Connection, rates: "pd.DataFrame") -> "Found":
        from fx_assets.rates.gate import single_rates

        return single_rates.judge(self.provider, rates)

    def require_own_days(self) -> None:
        title = self.provider.title
        raise UsageError(f"{title} follows the ECB's days, so it needs no such record.")

    def _is_wanted(self) -> str:
        return f"currency NOT IN {sorted(ECB_CURRENCIES)}"

    def unless_outranked(self) -> str:
        return rate_tables.unless_outranked(self.provider)

    def stored(self) -> str:
        return f"(FROM fx_extra_rates WHERE provider = '{self.provider.name}')"

    def write(self, con: Connection, span: calendar.Span, has_new_days: bool) -> None:
        old_source = sql.literal(self.provider.sources[0].name)
        if rate_tables.record_revisions(con, self.unit, old_source) or has_new_days:
            sql.outdate_drift_report(con)
        rate_tables.write_extra_rates(con, self.provider)
        rate_tables.settle_rates_per_euro(con, self.provider, span)

    def schema(self) -> "pa.DataFrameSchema":
        from fx_assets.rates import schemas

        return schemas.extra_rates(self.provider)

    def news(self, settings: Settings) -> News:
        news, selection = (
            per_base(settings, self.provider.subject),
            settings.selection(self.provider),
        )
        return news._replace(codes=[code for code in news.codes if code in selection])
