"""From the key that someone gives to that provider's rates."""

from fx_assets import providers
from fx_assets.books.fetched_rates import BankRates, EcbRates, ExtraRates, FetchedRates
from fx_assets.books.imported_rates import ImportedRates
from fx_assets.books.named_rates import NamedRates
from fx_assets.providers import BankProvider, EcbProvider, ExtraProvider
from fx_assets.settings import Settings
from fx_assets.warehouse.sql import Connection

_RATES: dict[type, type[FetchedRates]] = {
    EcbProvider: EcbRates,
    ExtraProvider: ExtraRates,
    BankProvider: BankRates,
}


def of(con: Connection, settings: Settings, key: str) -> NamedRates:
    provider = providers.find(key)
    if not provider:
        return ImportedRates(con, settings, key)
    return _RATES[type(provider)](con, settings, provider)


def named(con: Connection, settings: Settings, key: str | None) -> NamedRates | None:
    return of(con, settings, key) if key else None
