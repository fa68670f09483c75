"""The three kinds of provider. Callers ask `of(provider)`, and never which kind it is."""

from collections.abc import Callable
from typing import Any

from fx_assets import providers
from fx_assets.rates.kinds.bank import Bank
from fx_assets.rates.kinds.base import Kind
from fx_assets.rates.kinds.ecb import Ecb
from fx_assets.rates.kinds.extra import Extra
from fx_assets.warehouse.sql import Connection, column

_KINDS: dict[type, Callable[[Any], Kind]] = {
    providers.EcbProvider: Ecb,
    providers.ExtraProvider: Extra,
    providers.BankProvider: Bank,
}


def of(provider: providers.Provider) -> Kind:
    return _KINDS[type(provider)](provider)


def derive_again(con: Connection) -> None:
    """Undo any edit of the tables. An answer that was not loaded before stays out of them."""
    query = """SELECT as_of FROM answers WHERE provider = ? AND state = 'in force'
        GROUP BY as_of HAVING bool_and(loaded)"""
    for provider in providers.PROVIDERS:
        of(provider).load(con, column(con, query, provider.name))
