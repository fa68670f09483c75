"""A national bank's rates through Frankfurter, with true days and whole digits.

The days are true only if the base is the bank's home currency: with another, an old rate is
repeated under later days. The digits are whole only in the bank's own direction. For most banks
that takes one request for the days, and one for each currency.
"""

from collections.abc import Collection, Iterator, Set
from datetime import date, timedelta

import pandas as pd

from fx_assets.calendar import Span
from fx_assets.providers import WITNESS, Provider
from fx_assets.rates.health import Health
from fx_assets.rates.sources.frankfurter import Frankfurter, Reply, in_ranges, longest_range

# Four weeks show whether a currency is fixed daily.
RECENT = timedelta(days=28)
UNKNOWN = "Frankfurter does not know that code"
WEEKLY = "it is fixed only weekly"
ROUNDED = "Frankfurter gives it only rounded, as its older versions do for a pegged currency"


def fetch(
    server: Frankfurter, health: Health, days: Collection[date], tries: int
) -> Iterator[Reply]:
    provider, selection, due = health.provider, health.selection, health.due
    # Every bank has the witness, so it shows a fixing on a day that has none of the wanted rates.
    codes = {WITNESS, *selection.named}
    lately, unknown = server.known_rates(provider, (due - RECENT, due), tries, codes)
    refused = dict.fromkeys(unknown, UNKNOWN) | dict.fromkeys(_weekly(lately), WEEKLY)
    codes -= refused.keys()

    def ask(span: Span) -> Reply:
        rows = lately[lately["currency"].isin(codes) & (lately["as_of"] >= pd.Timestamp(span[0]))]
        if span[0] < due - RECENT:
            rows, _ = server.known_rates(provider, span, tries, codes)
        rounded: Set[str] = set()
        if provider.prices_in_home and len(rows):
            rows, rounded = _with_whole_digits(server, provider, rows, span, tries)
        refusals = refused | dict.fromkeys(rounded, ROUNDED)
        scope = [code for code in selection.named if code not in refusals]
        return Reply(rows.assign(source=provider.sources[0].name), scope, scope, refusals)

    yield from in_ranges(ask, days, longest_range(provider, len(codes), tries))


def _weekly(rows: pd.DataFrame) -> list[str]:
    """The currencies that have several rates, and never one at two fixings in a row."""
    number = rows["as_of"].rank(method="dense")
    steps = number.sort_values().groupby(rows["currency"]).diff().groupby(rows["currency"]).min()
    return [str(code) for code, step in steps.items() if step > 1 and code != WITNESS]


def _with_whole_digits(
    server: Frankfurter, provider: Provider, dated: pd.DataFrame, span: Span, tries: int
) -> tuple[pd.DataFrame, set[str]]:
    """The rates of the true days in the bank's direction, and the currencies that have none."""
    found = {}
    for code, true_days in dated.groupby("currency")["as_of"]:
        rows = server.request(provider, span, tries, [provider.home], base=str(code))
        if true_days.le(pd.Timestamp(span[1])).any():
            found[str(code)] = rows[rows["as_of"].isin(true_days) & rows["base"].eq(str(code))]
    rounded = {code for code, rows in found.items() if rows.empty}
    return pd.concat([dated.iloc[:0], *found.values()]), rounded
