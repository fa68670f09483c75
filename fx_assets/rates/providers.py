"""A provider is a record of facts. One pipeline loads them all, in the order of PROVIDERS."""

from collections.abc import Callable, Set
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from typing import NamedTuple
from zoneinfo import ZoneInfo

from fx_assets.rates import calendar

# These never come from another provider, not even on a day when the ECB's rate is held or late.
ECB_CURRENCIES = frozenset(
    """AUD BRL CAD CHF CNY CZK DKK EUR GBP HKD HUF IDR ILS INR ISK JPY KRW MXN MYR NOK NZD PHP PLN
    RON SEK SGD THB TRY USD ZAR""".split()  # noqa: SIM905
)
# Each reply of another provider must also quote this currency, and at the ECB's own rate.
WITNESS = "USD"
EVERYTHING = "all"


class Source(NamedTuple):
    """One way of getting a provider's rates. Where two differ, the higher rank wins."""

    name: str
    rank: int = 1
    # An official source is the provider's own publication, which nobody else has touched.
    official: bool = False


FRANKFURTER = Source("frankfurter")
BUNDLED = Source("bundled", 2, official=True)
ECB_SITE = Source("ecb", 3, official=True)
FILE = Source("file", 3)


class Limits(NamedTuple):
    """What a provider's real fixings stay within. Moves are absolute log changes, in percent."""

    # No real ECB rate has doubled or halved in a day. TRL came closest, +68% on 2001-02-22.
    doubling: float = 69.314718
    # No real day's median move reaches this, while a wrong base moves every rate at once.
    median_move: float = 6.0
    # A move is large above this and above a multiple of the currency's usual move.
    large_move: float = 2.0
    suspect_multiple: float = 6.0
    unusual_multiple: float = 8.0
    # Seven real rates of the ECB have moved by more than both of these, the second in usual moves.
    extreme_move: float = 5.0
    extreme_multiple: float = 14.0
    # Pegs repeat their rate every day, but nine currencies in ten never do.
    copied_share: float = 0.9
    # At most two currencies have ever left on one day.
    gone_count: int = 2
    gone_share: float = 0.2


@dataclass(frozen=True)
class Selection:
    """The currencies that a provider is asked for. It is false if the ECB has them all."""

    words: tuple[str, ...] = ()

    @property
    def is_everything(self) -> bool:
        return EVERYTHING in self.words

    @property
    def scope(self) -> list[str]:
        """The codes to ask for, or the one word for all of them."""
        return sorted(set(self.words) - ECB_CURRENCIES)

    @property
    def named(self) -> list[str]:
        return [] if self.is_everything else self.scope

    def __bool__(self) -> bool:
        return bool(self.scope)

    def __contains__(self, code: str) -> bool:
        return code not in ECB_CURRENCIES and (self.is_everything or code in self.words)


@dataclass(frozen=True)
class Provider:
    """A publisher of rates per euro."""

    # The name is what tables show and what Frankfurter calls it. The title is for sentences.
    name: str
    title: str
    sources: tuple[Source, ...]
    zone: ZoneInfo
    due_at: time
    # Until this time a missing fixing is only asked for again. After it, someone is told.
    late_at: time
    # The word in the names of its assets, job and sensor, as in raw_extra_rates.
    word: str = ""
    # What it is asked for. None stands for FX_EXTRA_CURRENCIES.
    currencies: tuple[str, ...] | None = None
    # The primary provider has daily partitions, and a breach holds its whole day. Any other is
    # asked only for the primary's stored days, and a breach holds one rate.
    is_primary: bool = False
    # Whether it calls its own rates indicative, which is then said wherever one is shown.
    is_indicative: bool = False
    first_day: date = calendar.FIRST_DAY
    is_open: Callable[[date], bool] = calendar.is_open
    decimals: int = 6
    limits: Limits = Limits()  # noqa: RUF009

    def source(self, name: str) -> Source:
        return next(source for source in self.sources if source.name == name)

    def named(self, stage: str) -> str:
        """The name of an asset or job, such as raw_rates for the stage `raw`."""
        return "_".join(filter(None, [stage, self.word, "rates"]))

    @property
    def label(self) -> str:
        return f"{self.word.capitalize()} currencies"

    def open_days(self, first: date, last: date) -> list[date]:
        return [day for day in calendar.days(first, last) if self.is_open(day)]

    def without(self, skipped: Set[date]) -> "Provider":
        """The same provider, with these days closed."""
        return replace(self, is_open=lambda day: self.is_open(day) and day not in skipped)

    def last_due(self, moment: datetime, until: date | None = None) -> date:
        """The last calendar day that should be loaded by now. A closed day is due at once."""
        local = moment.astimezone(self.zone)
        day = local.date()
        if local.time() < self.due_at and self.is_open(day):
            day -= calendar.ONE_DAY
        return min(day, until) if until else day

    def is_late(self, day: date, moment: datetime) -> bool:
        return moment >= datetime.combine(day, self.late_at, self.zone)


ECB = Provider(
    name="ECB",
    title="the ECB",
    sources=(FRANKFURTER, BUNDLED, ECB_SITE, FILE),
    zone=calendar.FRANKFURT,
    # The ECB publishes around 16:00, and the quarter of an hour lets mirrors pick the fixing up.
    due_at=time(16, 15),
    late_at=time(17, 0),
    currencies=(),
    is_primary=True,
)
BDI = Provider(
    name="BDI",
    title="Banca d'Italia",
    sources=(Source("frankfurter-bdi"),),
    zone=ZoneInfo("UTC"),
    # Frankfurter polls the bank from 16:00 to 19:00 UTC.
    due_at=time(19, 15),
    late_at=time(21, 0),
    word="extra",
    is_indicative=True,
)
# Where two have a currency, the earlier one's rates are used.
PROVIDERS = [ECB, BDI]

# A legal rate is set by a regulation of the European Union, and is no fixing of the ECB's.
LEGAL = "EU"
# A rate that is made of several is named after the one of the highest rank here, which is the least
# official. A rate from a file counts as the ECB's only if another source has given it too.
RANKS, OTHERS_RANK = {LEGAL: 1, ECB.name: 2, FILE.name: 4}, 3


def find(name: str | None) -> Provider | None:
    return next((provider for provider in PROVIDERS if provider.name == name), None)
