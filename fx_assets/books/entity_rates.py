"""The rates of an entity's file, in which each closed month has the provider of its close."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

from fx_assets.books import as_closed, entities, naming, quotes
from fx_assets.books.close_tables import Standing
from fx_assets.books.entities import Terms
from fx_assets.books.line_rates import Finder, Rates
from fx_assets.books.quotes import Key, Quote
from fx_assets.books.rules import Rule
from fx_assets.errors import some
from fx_assets.settings import Settings
from fx_assets.warehouse.sql import Connection

CLOSES_NAMED = 3


def finder(
    con: Connection, settings: Settings, name: str, target: str | None, provider: str | None
) -> Finder:
    """What is not given is taken from the entity's terms."""
    own = entities.require(con, name)
    terms, entity = Terms.of(own[-1]), own[-1].key.entity
    named = naming.named(con, settings, provider or terms.provider)
    return _EntityFinder(con, settings, target or terms.base, named, entity, own, bool(provider))


@dataclass(frozen=True)
class _EntityFinder(Finder):
    closes: Sequence[Standing] = ()
    # Whether the user has named a provider, which then counts for every month.
    has_one_provider: bool = False
    _finders: dict[str | None, Finder] = field(default_factory=dict)

    def rate_day(self, rule: Rule, day: date) -> date:
        return self._finder(self._provider_on(day)).rate_day(rule, day)

    def by_rule(self, keys: Sequence[Key], rule: Rule) -> Rates:
        by_provider: dict[str | None, list[Key]] = {}
        for key in keys:
            by_provider.setdefault(self._provider_on(key[1]), []).append(key)
        parts = [
            (own, self._finder(provider).by_rule(own, rule))
            for provider, own in by_provider.items()
        ]
        rates = parts[0][1] if len(parts) == 1 else _merged(parts, keys, rule)
        return self._with_unheeded(rates, {day for _, day in keys})

    def for_revaluation(self, codes: Sequence[str], day: date) -> Rates:
        rates = self._finder(self._provider_on(day)).for_revaluation(codes, day)
        return self._with_unheeded(rates, {day})

    @cached_property
    def _by_month(self) -> dict[tuple[int, int], Standing]:
        return {(close.key.month.year, close.key.month.month): close for close in self.closes}

    def _provider_on(self, day: date) -> str | None:
        close = self._by_month.get((day.year, day.month))
        if close and not self.has_one_provider:
            return close.provider
        return self.named.key if self.named else None

    def _finder(self, provider: str | None) -> Finder:
        if provider not in self._finders:
            named = naming.named(self.con, self.settings, provider)
            self._finders[provider] = Finder(
                self.con, self.settings, self.target, named, self.entity
            )
        return self._finders[provider]

    def _with_unheeded(self, rates: Rates, days: set[date]) -> Rates:
        """Say so where a month is closed in another base, or on another provider."""
        months = {day.replace(day=1) for day in days}
        unheeded = [
            f"{close.key.month:%Y-%m} {Terms.of(close)}"
            for close in self.closes
            if close.key.month in months
            and not as_closed.heeds(close, self.target, self._provider_on(close.key.month))
        ]
        if not unheeded:
            return rates
        remark = (
            f"{self.entity} has closed {some(unheeded, CLOSES_NAMED, '; ')}. That is not what is "
            "asked for here, so those lines have today's rates."
        )
        return replace(rates, remarks=[*rates.remarks, remark])


def _merged(parts: Sequence[tuple[list[Key], Rates]], keys: Sequence[Key], rule: Rule) -> Rates:
    found: dict[Key, Quote | None] = {}
    reasons: dict[Key, str] = {}
    for own, rates in parts:
        found |= zip(own, quotes.from_table(rates.quotes), strict=True)
        reasons |= zip(own, rates.reasons, strict=True)
    return Rates(
        quotes.to_table([found[key] for key in keys], rule.is_mean),
        [reasons[key] for key in keys],
        {month for _, rates in parts for month in rates.closed_months},
        [remark for _, rates in parts for remark in rates.remarks],
    )
