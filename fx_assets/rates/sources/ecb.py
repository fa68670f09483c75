"""The ECB's own files: on its website, on disk, or bundled with this package."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from pathlib import Path
from zipfile import ZipFile

import pandas as pd

from fx_assets.calendar import FIRST_DAY, Span
from fx_assets.errors import SourceError
from fx_assets.rates.sources import ecb_reader
from fx_assets.rates.sources.http import Client, Fault

BUNDLED_HISTORY = Path(__file__).parent / "data" / "eurofxref-hist.zip"


@dataclass(frozen=True)
class EcbSite:
    url: str = field(repr=False)
    client: Client

    def coverage(self) -> None:
        return None

    def fetch(self, first: date, last: date, tries: int = 0) -> Iterator[pd.DataFrame]:
        table = self.client.get("The ECB", self.url, {}, _parse_download)
        yield table.between(first, last).assign(source="ecb")


def _parse_download(body: bytes) -> ecb_reader.Table:
    try:
        return ecb_reader.read(body)
    except ecb_reader.Unreadable as error:
        raise Fault(
            f"sent a file that {error}", passing=not isinstance(error, ecb_reader.TooLarge)
        ) from None


@dataclass(frozen=True)
class EcbFile:
    path: Path
    name: str = "file"

    def coverage(self) -> Span:
        days = self._table().days
        return min(days), max(days)

    def fetch(self, first: date, last: date, tries: int = 0) -> Iterator[pd.DataFrame]:
        yield self._table().between(first, last).assign(source=self.name)

    def _table(self) -> ecb_reader.Table:
        try:
            stat = self.path.stat()
            return _read(self.path, stat.st_size, stat.st_mtime_ns)
        except OSError as error:
            raise SourceError(f"Cannot read {self.path}: {error.strerror}.") from None
        except ecb_reader.Unreadable as error:
            raise SourceError(f"The file {self.path} {error}.") from None


@lru_cache(maxsize=1)
def _read(path: Path, size: int, _changed_at: int) -> ecb_reader.Table:
    if size > ecb_reader.SIZE_LIMIT:
        raise ecb_reader.TooLarge(f"is larger than the limit of {ecb_reader.SIZE_LIMIT >> 20} MB")
    return ecb_reader.read(path.read_bytes())


@dataclass(frozen=True)
class Bundled(EcbFile):
    path: Path = BUNDLED_HISTORY
    name: str = "bundled"

    def fetch(self, first: date, last: date, tries: int = 0) -> Iterator[pd.DataFrame]:
        # Each line starts with its day, so a daily load need not parse the whole history.
        header, *lines = _lines(self.path)
        start, end = str(first).encode(), str(last).encode()
        if wanted := [line for line in lines if start <= line[:10] <= end]:
            table = ecb_reader.read(b"\n".join([header, *wanted]))
            yield table.between(first, last).assign(source=self.name)

    def coverage(self) -> Span:
        return FIRST_DAY, date.fromisoformat(_lines(self.path)[1][:10].decode())


@lru_cache(maxsize=1)
def _lines(path: Path) -> list[bytes]:
    """The header, then the days from the newest to the oldest."""
    with ZipFile(path) as archive:
        return archive.read(archive.namelist()[0]).splitlines()
