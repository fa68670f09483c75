"""A provider is a record of facts, of one of three kinds. rates/kinds/ has what each kind does."""

import re
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from typing import ClassVar, NamedTuple, Self
from zoneinfo import ZoneInfo

from fx_assets import calendar
from fx_assets.errors import plain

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
    # Those that it is never asked for, because they come from the ECB.
    reserved: frozenset[str] = ECB_CURRENCIES

    @property
    def is_everything(self) -> bool:
        return EVERYTHING in self.words

    @property
    def scope(self) -> list[str]:
        """The codes to ask for, or the one word for all of them."""
        return sorted(set(self.words) - self.reserved)

    @property
    def named(self) -> list[str]:
        return [] if self.is_everything else self.scope

    def __bool__(self) -> bool:
        return bool(self.scope)

    def __contains__(self, code: str) -> bool:
        return code not in self.reserved and (self.is_everything or code in self.words)


@dataclass(frozen=True)
class Provider:
    """A publisher of rates against one currency, its home."""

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
    # What it is asked for. None stands for FX_EXTRA_CURRENCIES or FX_OFFICIAL_RATES.
    currencies: tuple[str, ...] | None = None
    home: str = "EUR"
    # Whether a rate is the price of a foreign unit in the home currency, and not the reverse.
    prices_in_home: bool = False
    # Whether it calls its own rates indicative, which is then said wherever one is shown.
    is_indicative: bool = False
    # Whether Frankfurter takes so long over its rates that a request covers five years at most.
    is_slow: bool = False
    first_day: date = calendar.FIRST_DAY
    is_open: Callable[[date], bool] = calendar.is_open
    decimals: int = 6
    limits: Limits = Limits()  # noqa: RUF009

    # The assets that it has, as in raw_rates.
    stages: ClassVar[tuple[str, ...]] = ("raw", "fx")
    # The assets that its own wait for, and the views and tables that change with them.
    upstream: ClassVar[tuple[str, ...]] = ()
    feeds: ClassVar[tuple[str, ...]] = ()
    # The currency whose rate must be the ECB's for a reply to count, if there is one.
    witness: ClassVar[str] = ""
    rate_column: ClassVar[str] = "rate_per_eur"
    # The setting that names its currencies.
    setting: ClassVar[str] = "FX_EXTRA_CURRENCIES"

    @property
    def key_in_records(self) -> str | None:
        """In fx_revisions and fx_acceptances, the rates per euro have no provider."""
        return None

    @property
    def subject(self) -> str:
        """Its rates, within a sentence."""
        return f"{self.word} currencies"

    @property
    def group(self) -> str:
        return f"{self.word}_currencies"

    @property
    def prefix(self) -> str:
        """What its stored incidents start with."""
        return f"{self.name} "

    def of_days(self, days: str) -> str:
        """Its rates of some days, within a sentence."""
        return f"{self.subject} for {days}"

    def labelled(self, text: str) -> str:
        """A sentence about its rates, for a place that also has others'."""
        return f"{self.label}: {text}"

    def source_for(self, setting: str) -> str:
        """The source to ask, given the one that is chosen for the ECB."""
        return self.sources[0].name

    def selection(
        self, extra: tuple[str, ...], official: Mapping[str, tuple[str, ...]]
    ) -> Selection:
        return Selection(extra if self.currencies is None else self.currencies)

    def source(self, name: str) -> Source:
        return next(source for source in self.sources if source.name == name)

    def named(self, stage: str) -> str:
        """The name of an asset or job, such as raw_rates for the stage `raw`."""
        return "_".join(filter(None, [stage, self.word, "rates"]))

    @property
    def capital_title(self) -> str:
        return self.title[0].upper() + self.title[1:]

    @property
    def label(self) -> str:
        return self.subject[0].upper() + self.subject[1:]

    def open_days(self, first: date, last: date) -> list[date]:
        return [day for day in calendar.days(first, last) if self.is_open(day)]

    def without(self, skipped: Set[date]) -> Self:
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


class EcbProvider(Provider):
    """It has daily partitions and several sources, and a breach holds its whole day."""

    stages = ("raw", "validated", "fx")
    feeds = ("fx_rates_daily", "fx_rates_monthly")

    @property
    def prefix(self) -> str:
        return ""

    def of_days(self, days: str) -> str:
        return days

    def labelled(self, text: str) -> str:
        return text

    def source_for(self, setting: str) -> str:
        return setting


class ExtraProvider(Provider):
    """It adds currencies to the ECB's fixings. A breach holds one rate."""

    upstream = ("fx_rates",)
    witness = WITNESS


class BankProvider(Provider):
    """Its rates stand apart, on its own days, and are used only where it is named."""

    feeds = ("fx_provider_rates",)
    rate_column = "rate"
    setting = "FX_OFFICIAL_RATES"

    @property
    def key_in_records(self) -> str:
        return self.name

    @property
    def subject(self) -> str:
        return f"{self.name} rates"

    @property
    def group(self) -> str:
        return "official_rates"

    def selection(
        self, extra: tuple[str, ...], official: Mapping[str, tuple[str, ...]]
    ) -> Selection:
        named = official.get(self.name, ())
        return Selection(named if self.currencies is None else self.currencies, frozenset())


ECB = EcbProvider(
    name="ECB",
    title="the ECB",
    sources=(FRANKFURTER, BUNDLED, ECB_SITE, FILE),
    zone=calendar.FRANKFURT,
    # The ECB publishes around 16:00, and the quarter of an hour lets mirrors pick the fixing up.
    due_at=time(16, 15),
    late_at=time(17, 0),
    currencies=(),
)
BDI = ExtraProvider(
    name="BDI",
    title="Banca d'Italia",
    sources=(Source("frankfurter-bdi"),),
    zone=ZoneInfo("UTC"),
    # Frankfurter polls the bank from 16:00 to 19:00 UTC.
    due_at=time(19, 15),
    late_at=time(21, 0),
    word="extra",
    is_indicative=True,
    is_slow=True,
)


def _bank(
    name: str,
    title: str,
    home: str,
    zone: str,
    due_hour: int,
    first_day: date,
    is_open: Callable[[date], bool],
    *,
    prices_in_home: bool = True,
) -> Provider:
    """`due_hour` is local, and is when Frankfurter's last poll of the day is in summer."""
    return BankProvider(
        name,
        title,
        sources=(Source(f"frankfurter-{name.lower()}"),),
        zone=ZoneInfo(zone),
        due_at=time(due_hour, 15),
        late_at=time(due_hour + 2),
        word=name.lower(),
        home=home,
        prices_in_home=prices_in_home,
        first_day=first_day,
        is_open=lambda day: day >= first_day and is_open(day),
        decimals=10,
    )


_CANADA = calendar.working_days("CA", "ON", ("public", "government", "optional"))
BANKS = (
    _bank(
        "NBP",
        "the National Bank of Poland",
        "PLN",
        "Europe/Warsaw",
        16,
        date(2002, 1, 2),
        calendar.working_days("PL"),
    ),
    _bank(
        "CNB",
        "the Czech National Bank",
        "CZK",
        "Europe/Prague",
        18,
        date(1991, 1, 1),
        calendar.working_days("CZ"),
    ),
    _bank(
        "MNB",
        "Magyar Nemzeti Bank",
        "HUF",
        "Europe/Budapest",
        15,
        date(1999, 1, 4),
        calendar.working_days("HU"),
    ),
    _bank(
        "BNR",
        "the National Bank of Romania",
        "RON",
        "Europe/Bucharest",
        17,
        date(2005, 1, 3),
        calendar.working_days("RO"),
    ),
    _bank(
        "BOC",
        "the Bank of Canada",
        "CAD",
        "America/Toronto",
        19,
        date(2017, 1, 3),
        # It has a rate on Easter Monday, the only holiday on a Monday of these months.
        lambda day: _CANADA(day) or (day.weekday() == 0 and day.month in (3, 4)),
    ),
    _bank(
        "RBA",
        "the Reserve Bank of Australia",
        "AUD",
        "Australia/Sydney",
        19,
        date(2023, 1, 3),
        calendar.working_days("AU", "NSW", ("public", "bank")),
        prices_in_home=False,
    ),
)
# Where two have a currency per euro, the earlier one's rates are used.
PROVIDERS: list[Provider] = [ECB, BDI, *BANKS]

# In a close, this key stands for the rates that are used where no provider is named.
DEFAULT = "DEFAULT"
# A legal rate is set by a regulation of the European Union, and is no fixing of the ECB's.
LEGAL = "EU"
# A rate that is made of several is named after the one of the highest rank here, which is the least
# official. A rate from a file counts as the ECB's only if another source has given it too.
RANKS, OTHERS_RANK = {LEGAL: 1, ECB.name: 2, FILE.name: 4}, 3


def per_euro() -> list[Provider]:
    """Those whose rates a conversion uses if it names no provider. The ECB is first."""
    return [ECB, *extras()]


def extras() -> list[Provider]:
    """Those that add currencies to the ECB's."""
    return [provider for provider in PROVIDERS if isinstance(provider, ExtraProvider)]


def parse_key(text: str) -> str:
    """A provider's name, or one for imported rates, as tables have it."""
    key = text.strip().upper()
    if not re.fullmatch("[A-Z][A-Z0-9_-]{0,39}", key):
        raise ValueError(
            f"'{plain(text)}' is not a provider's key, which has up to 40 letters, digits, "
            "underscores and hyphens, and starts with a letter"
        )
    return key


def parse(text: str) -> Provider:
    """One of those whose rates are fetched."""
    if not (provider := find(parse_key(text))):
        names = ", ".join(each.name for each in PROVIDERS)
        raise ValueError(f"'{plain(text)}' is not one of the providers {names}")
    return provider


def find(name: str | None) -> Provider | None:
    return next((provider for provider in PROVIDERS if provider.name == name), None)
