"""Frankfurter's v2 API, which mirrors the quotes of the ECB and of other central banks."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Set
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import NamedTuple
from urllib.parse import urlsplit

import pandas as pd

from fx_assets import calendar
from fx_assets.errors import SourceError, plain
from fx_assets.providers import ECB, WITNESS, Provider, Selection
from fx_assets.rates.sources.http import Client, Fault

# About 8,000 of the ECB's rates, which is little to lose to a timeout.
CHUNK = timedelta(days=366)
# Older servers refuse more. This fits even when a later try starts the range a month earlier.
FIVE_YEARS = timedelta(days=5 * 365 - 30)
# With all 150 currencies a request covers two and a half years, and its reply takes 6 MB.
CURRENCY_DAYS, ALL_CURRENCIES = 137_000, 150


class Reply(NamedTuple):
    quotes: pd.DataFrame
    # The currencies for which these days count as answered, and those that were asked for.
    scope: list[str] | None = None
    asked: list[str] | None = None
    # Why each of the other wanted currencies cannot be had.
    refusals: Mapping[str, str] = {}


@dataclass(frozen=True)
class Frankfurter:
    root: str = field(repr=False)
    client: Client

    def coverage(self) -> None:
        return None

    def fetch(self, first: date, last: date, tries: int = 0) -> Iterator[pd.DataFrame]:
        while first <= last:
            end = min(first + CHUNK - calendar.ONE_DAY, last)
            if calendar.open_days(first, end):
                yield self.request(ECB, (first, end), tries)
            first = end + calendar.ONE_DAY

    def request(
        self,
        provider: Provider,
        span: calendar.Span,
        tries: int,
        codes: Collection[str] = (),
        base: str | None = None,
    ) -> pd.DataFrame:
        root = urlsplit(self.root)
        url = root._replace(path=root.path.rstrip("/") + "/v2/rates").geturl()
        # Its CDN may keep "not yet published" for a day, so each try asks a wider question.
        start = max(span[0] - timedelta(days=tries % 30), provider.first_day)
        # Without the provider the rate is a blend, and in another direction it is rounded.
        query = {"providers": provider.name, "base": base or provider.home}
        query |= {"from": str(start), "to": str(span[1])}
        narrowed = {"quotes": ",".join(sorted(codes))} if codes else {}
        rows = self.client.get("Frankfurter", url, query | narrowed, parse)
        # A day without a fixing is answered with earlier rates, under their own dates.
        return rows[rows["as_of"].between(pd.Timestamp(span[0]), pd.Timestamp(span[1]))]

    def known_rates(
        self, provider: Provider, span: calendar.Span, tries: int, codes: Set[str]
    ) -> tuple[pd.DataFrame, set[str]]:
        """The rates in the provider's home, and the codes that the server does not know.

        One such code fails a whole request, so it is made again without. No codes stand for all.
        """
        unknown: set[str] = set()
        while True:
            try:
                rows = self.request(provider, span, tries, codes - unknown)
            except SourceError as error:
                if not (refused := _refused_codes(error) & codes - unknown - {WITNESS}):
                    raise
                unknown |= refused
            else:
                return rows[rows["currency"].isin(codes)] if codes else rows, unknown

    def fetch_selection(
        self, provider: Provider, selection: Selection, days: Collection[date], tries: int
    ) -> Iterator[Reply]:
        """Some currencies of a provider that adds to the ECB's fixings."""
        codes = set() if selection.is_everything else {WITNESS, *selection.named}

        def ask(span: calendar.Span) -> Reply:
            rows, unknown = self.known_rates(provider, span, tries, codes)
            codes.difference_update(unknown)
            asked = sorted(codes) or selection.scope
            return Reply(rows.assign(source=provider.sources[0].name), selection.scope, asked)

        return in_ranges(ask, days, longest_range(provider, len(codes) or ALL_CURRENCIES, tries))


def longest_range(provider: Provider, currencies: int, tries: int) -> timedelta:
    """A later try asks for less, in case that the last one took the server too long."""
    length = timedelta(days=CURRENCY_DAYS // currencies)
    return min(length, FIVE_YEARS) if provider.is_slow or tries else length


def in_ranges(
    ask: Callable[[calendar.Span], Reply], days: Collection[date], length: timedelta
) -> Iterator[Reply]:
    """Ask for the days in as few ranges as the server takes. It says itself when to wait."""
    left = sorted(days)
    while left:
        first, last = left[0], max(day for day in left if day < left[0] + length)
        try:
            reply = ask((first, last))
        except SourceError as error:
            if last - first < FIVE_YEARS or "HTTP 422" not in str(error):
                raise
            length = FIVE_YEARS
        else:
            yield reply
            left = [day for day in left if day > last]


def _refused_codes(error: SourceError) -> set[str]:
    """The server names them only in the text of its reply."""
    refusal = re.search("HTTP 422.*invalid currency(.*)", str(error))
    return set(re.findall("[A-Z]{3}", refusal[1])) if refusal else set()


def parse(body: bytes) -> pd.DataFrame:
    """A reply's rows, with each number kept as the text that was sent."""
    try:
        rows = json.loads(body, parse_float=str, parse_int=str, parse_constant=str)
    except (ValueError, RecursionError):
        kind = "a web page" if body.lstrip().startswith(b"<") else "cut-off or broken JSON"
        raise Fault(f"sent {kind} instead of rates") from None
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise Fault("sent JSON that is not a list of rates", passing=False)
    said = pd.DataFrame(
        [[_text(row.get(key)) for key in ("date", "base", "quote", "rate")] for row in rows],
        columns=["as_of", "base", "currency", "quote"],
    )
    days = pd.to_datetime(said["as_of"], format="%Y-%m-%d", errors="coerce")
    if days.isna().any():
        bad = said["as_of"][days.isna()].iloc[0]
        raise Fault(f"sent a row dated '{plain(bad)}'", passing=False)
    return said.assign(as_of=days, source="frankfurter")


def _text(value: object) -> str:
    return value if isinstance(value, str) and value.isascii() else json.dumps(value)
