"""What every source offers, and which one a setting names."""

from collections.abc import Iterator
from datetime import date
from functools import cache
from pathlib import Path
from typing import Protocol

import pandas as pd

from fx_assets import providers
from fx_assets.calendar import Span
from fx_assets.rates.sources.ecb import Bundled, EcbFile, EcbSite
from fx_assets.rates.sources.frankfurter import Frankfurter
from fx_assets.rates.sources.http import Client
from fx_assets.settings import Settings


class Reader(Protocol):
    def coverage(self) -> Span | None:
        """The first and last day of a file; None for a source that gains a day every day."""

    def fetch(self, first: date, last: date, tries: int = 0) -> Iterator[pd.DataFrame]:
        """as_of, base, currency, quote and source, oldest chunk first, until a SourceError.

        `tries` says how often these days were asked for before.
        """


def choose(name: str, settings: Settings, *, patient: bool = True) -> Reader:
    """The reader of one source. `auto` is not one, but an order in which to ask them."""
    client = Client(settings.retry_seconds, settings.timeout_seconds, patient)
    named: dict[str, Reader] = {
        "bundled": Bundled(),
        "frankfurter": Frankfurter(settings.frankfurter_url.get_secret_value(), client),
        "ecb": EcbSite(settings.ecb_url.get_secret_value(), client),
    }
    return named.get(name) or EcbFile(Path(name))


def frankfurter(settings: Settings) -> Frankfurter:
    client = Client(settings.retry_seconds, settings.timeout_seconds)
    return Frankfurter(settings.frankfurter_url.get_secret_value(), client)


def coverage(name: str, settings: Settings) -> Span | None:
    return None if name == "auto" else choose(name, settings).coverage()


@cache
def bundled_end() -> date:
    return Bundled().coverage()[1]


def is_live(name: str) -> bool:
    """Whether a source gains a day every day, and so may gain one that was skipped."""
    return name != "auto" and best_source(name, date.max) not in (providers.BUNDLED, providers.FILE)


def best_source(name: str, day: date) -> providers.Source:
    """The source that a setting asks first for this day."""
    if name == "auto":
        return providers.BUNDLED if day <= bundled_end() else providers.ECB_SITE
    named = {source.name: source for each in providers.PROVIDERS for source in each.sources}
    return named.get(name, providers.FILE)
