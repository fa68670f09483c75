"""Reading a provider's health, from the warehouse or from fx.duckdb alike. It needs no pandas."""

from fx_assets.home import Home
from fx_assets.providers import ECB, Provider
from fx_assets.rates import kinds
from fx_assets.rates.health import Health
from fx_assets.settings import Settings
from fx_assets.warehouse.sql import Connection


def read(con: Connection, settings: Settings, provider: Provider = ECB) -> Health:
    return kinds.of(provider).health(con, settings)


def read_all(con: Connection, settings: Settings) -> list[Health]:
    return [read(con, settings, provider) for provider in settings.providers]


def of(home: Home, provider: Provider = ECB) -> Health:
    with home.warehouse.reading() as con:
        return read(con, home.settings, provider)
