"""Which extra currencies a home asks for."""

from dataclasses import dataclass

EVERYTHING = "all"
# These never come from another provider, not even on a day when the ECB's rate is held or late.
ECB_CURRENCIES = frozenset(
    """AUD BRL CAD CHF CNY CZK DKK EUR GBP HKD HUF IDR ILS INR ISK JPY KRW MXN MYR NOK NZD PHP PLN
    RON SEK SGD THB TRY USD ZAR""".split()  # noqa: SIM905
)
# Each reply must also quote this currency, and at the ECB's own rate.
WITNESS = "USD"


@dataclass(frozen=True)
class Selection:
    """The words of FX_EXTRA_CURRENCIES. It is false if they ask for nothing that the ECB lacks."""

    words: tuple[str, ...]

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
