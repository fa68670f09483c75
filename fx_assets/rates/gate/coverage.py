"""The rules about which currencies a fixing has."""

from collections.abc import Iterator, Set

from fx_assets.providers import FILE, FRANKFURTER, Limits, Source
from fx_assets.rates.findings import Breach


class Coverage:
    """Which currencies the fixings so far lead us to expect of the next."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        # The currencies of the newest official fixing, whether or not this home has loaded it.
        self._official: Set[str] | None = None
        self._previous: Set[str] = frozenset()
        self._loaded: Set[str] = frozenset()

    def learn_official(self, currencies: Set[str]) -> None:
        self._official = currencies

    def learn(self, currencies: Set[str], source: Source) -> None:
        """Take in the currencies of an answer that is in force."""
        self._previous, self._loaded = currencies, self._loaded | currencies
        if source.official:
            self._official = currencies

    def judge(self, currencies: Set[str], source: Source) -> Iterator[Breach]:
        previous = self._real(self._previous)
        if len(gone := sorted(previous - currencies)) > self._limits.gone_share * len(previous):
            detail = f"{len(gone)} of {len(previous)} currencies are gone: {', '.join(gone)}"
            yield Breach("plausible", "currencies_gone", "", detail)
        missing = self._expected(source) - currencies
        for code in sorted(missing):
            yield Breach("complete", "currency_missing", code, f"is missing from {source.name}")
        for code in sorted(self._previous - currencies - missing):
            yield Breach("unusual", "currency_left", code, "is no longer quoted")
        for code in sorted(currencies - self._previous if self._previous else ()):
            yield Breach("unusual", "currency_new", code, "is newly quoted")

    def judge_loss(self, lost: Set[str], source: Source, stored: Source) -> Iterator[Breach]:
        """An answer may drop a stored currency only if that is probably not the provider's."""
        if stored != FILE:
            lost = set() if source.official and not stored.official else self._real(lost)
        for code in sorted(lost):
            yield Breach(
                "plausible", "currency_lost", code, "is stored for this day, but now missing"
            )

    def _expected(self, source: Source) -> Set[str]:
        """A mirror should have every currency. A user's file need only have those of the home."""
        if source.official:
            return frozenset()
        return (
            self._official if source == FRANKFURTER and self._official else self._real(self._loaded)
        )

    def _real(self, currencies: Set[str]) -> Set[str]:
        return currencies & self._official if self._official else currencies
