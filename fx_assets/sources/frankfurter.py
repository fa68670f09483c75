"""Frankfurter's v2 API, which mirrors the ECB's quotes."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from urllib.parse import urlsplit

import pandas as pd

from fx_assets.errors import plain
from fx_assets.rates import calendar
from fx_assets.sources.http import Client, Fault

# About 8,000 rows: far inside the server's five-year limit, and little to lose to a timeout.
CHUNK = timedelta(days=366)


@dataclass(frozen=True)
class Frankfurter:
    root: str = field(repr=False)
    client: Client

    def coverage(self) -> None:
        return None

    def fetch(self, first: date, last: date, tries: int = 0) -> Iterator[pd.DataFrame]:
        root = urlsplit(self.root)
        url = root._replace(path=root.path.rstrip("/") + "/v2/rates").geturl()
        while first <= last:
            end = min(first + CHUNK - calendar.ONE_DAY, last)
            # Its CDN may keep "not yet published" for a day, so each try asks a wider question.
            start = max(first - timedelta(days=tries % 30), calendar.FIRST_DAY)
            # Without the provider the rate is a blend, and in any other base it is rounded.
            query = {"providers": "ECB", "base": "EUR", "from": str(start), "to": str(end)}
            if calendar.open_days(first, end):
                rows = self.client.get("Frankfurter", url, query, parse)
                # A day without a fixing is answered with earlier rates, under their own dates.
                yield rows[rows["as_of"].between(pd.Timestamp(first), pd.Timestamp(end))]
            first = end + calendar.ONE_DAY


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
