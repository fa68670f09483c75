"""What the warehouse and Postgres both know about a delivery."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple


class Table(NamedTuple):
    name: str
    description: str
    # The first column of the key is a date.
    key: tuple[str, ...]
    # Each column's type in DuckDB, and its meaning.
    columns: Mapping[str, tuple[str, str]]


class Delivery(NamedTuple):
    """How the last try went."""

    # A digest of what Postgres has since then. It is None if that is not known.
    contents: str | None = None
    at: datetime | None = None
    error: str | None = None


class Differences(NamedTuple):
    """How many rows of a table in Postgres are not as in fx.duckdb."""

    missing: int = 0
    different: int = 0
    surplus: int = 0

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {kind}" for kind, count in self._asdict().items() if count)
