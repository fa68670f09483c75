"""The rates of a provider that someone has named: its days, its fixings, and why one is absent."""

from abc import ABC, abstractmethod
from collections.abc import Sequence, Set
from datetime import date

from fx_assets import calendar, currencies
from fx_assets.books.periods import Fixing
from fx_assets.errors import UsageError
from fx_assets.providers import Provider
from fx_assets.rates.health import Health
from fx_assets.settings import Settings
from fx_assets.warehouse import provider_rates
from fx_assets.warehouse.sql import Connection


def require_key(con: Connection, key: str) -> str | None:
    """Raise if there is no such provider. Returns its home currency, if it has one."""
    homes = provider_rates.homes(con)
    if key not in homes:
        raise UsageError(f"{key} is no provider. There are {', '.join(homes)}.")
    return homes[key]


class NamedRates(ABC):
    """It reads the warehouse and fx.duckdb alike, and each fact once."""

    # It is None for imported rates.
    provider: Provider | None = None
    # Whether its rates are rows of fx_provider_rates.
    is_in_pairs = True

    def __init__(self, con: Connection, settings: Settings, key: str) -> None:
        self._con, self._settings, self.key = con, settings, key
        self.home = require_key(con, key)

    @property
    def health(self) -> Health | None:
        return None

    @property
    @abstractmethod
    def codes(self) -> Set[str]:
        """The currencies that have a rate on some day."""

    @property
    @abstractmethod
    def days(self) -> Set[date]:
        """The days that have some rate."""

    @abstractmethod
    def newest(self) -> date:
        """The day for a conversion that names none."""

    @abstractmethod
    def open_days(self, first: date, last: date) -> list[date]:
        """The days that should have rates."""

    @abstractmethod
    def mean_days(self, code: str, base: str, first: date, last: date) -> list[date]:
        """The days that a pair's mean needs."""

    @abstractmethod
    def mean_days_query(self, base: str, first: date, last: date) -> str:
        """A subquery of `day` and `currency`, with how many days its month's mean has `needed`."""

    @abstractmethod
    def fixings(self, first: date, last: date, base: str) -> list[Fixing]:
        """What a close in the base is computed from."""

    @abstractmethod
    def extents(self, base: str) -> dict[str, calendar.Span]:
        """Each currency's first and last day."""

    @abstractmethod
    def _why_absent(self, codes: Sequence[str], day: date) -> str: ...

    @abstractmethod
    def _how_to_add(self, code: str) -> str: ...

    def require(self, unit: str) -> None:
        if currencies.major(unit) not in self.codes:
            raise UsageError(self._never(currencies.major(unit)))

    def explain(self, origin: str, target: str, day: date) -> str:
        """Why there is no rate."""
        codes = [currencies.major(unit) for unit in (origin, target)]
        for code in codes:
            if code not in self.codes and code != self.home:
                return self._never(code)
        why = self._why_absent(codes, day)
        return f"{self.key} has no rate from {codes[0]} to {codes[1]} for {day}: {why}"

    def _never(self, code: str) -> str:
        lacking = f"No stored rate of {self.key} has {code or 'any currency'}."
        return f"{lacking} {self._how_to_add(code)}".strip()
