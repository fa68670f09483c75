"""What every source offers, and which one a setting names."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Protocol

import pandas as pd

from fx_assets.rates import providers
from fx_assets.rates.calendar import ONE_DAY, Span
from fx_assets.settings import Settings
from fx_assets.sources.ecb import Bundled, EcbFile, EcbSite
from fx_assets.sources.frankfurter import Frankfurter
from fx_assets.sources.http import Client


class Reader(Protocol):
    def coverage(self) -> Span | None:
        """The first and last day of a file; None for a source that gains a day every day."""

    def fetch(self, first: date, last: date, tries: int = 0) -> Iterator[pd.DataFrame]:
        """as_of, base, currency, quote and source, oldest chunk first, until a SourceError.

        `tries` says how often these days were asked for before.
        """


@dataclass(frozen=True)
class BundledThenLive:
    live: Reader

    def coverage(self) -> None:
        return None

    def fetch(self, first: date, last: date, tries: int = 0) -> Iterator[pd.DataFrame]:
        _, end = Bundled().coverage()
        if first <= end:
            yield from Bundled().fetch(first, last)
        yield from self.live.fetch(max(first, end + ONE_DAY), last, tries)


def choose(name: str, settings: Settings) -> Reader:
    client = Client(settings.retry_seconds, settings.timeout_seconds)
    frankfurter = Frankfurter(settings.frankfurter_url.get_secret_value(), client)
    named: dict[str, Reader] = {
        "auto": BundledThenLive(frankfurter),
        "bundled": Bundled(),
        "frankfurter": frankfurter,
        "ecb": EcbSite(settings.ecb_url.get_secret_value(), client),
    }
    return named.get(name) or EcbFile(Path(name))


def best_source(name: str, day: date) -> providers.Source:
    """The source that a setting asks first for this day."""
    if name == "auto":
        return providers.BUNDLED if day <= Bundled().coverage()[1] else providers.FRANKFURTER
    return providers.ECB.sources.get(name, providers.FILE)
