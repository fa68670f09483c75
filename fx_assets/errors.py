"""Failures that a user can act on. Each reads as one sentence and carries its exit code."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class FxError(Exception):
    """A gate or a check failed, or there is no such rate or model."""

    exit_code = 1


class HeldError(FxError):
    """A quality rule holds a day."""


class DeliveryError(FxError):
    """Postgres cannot be reached, or does not take the tables."""


class StorageError(FxError):
    """The home cannot be read or written."""


class NeedsRepair(StorageError):
    """The warehouse is lost or damaged. `upkeep.repairs` restores it from fx.duckdb."""


class UsageError(FxError):
    """A wrong argument or setting."""

    exit_code = 2


class SourceError(FxError):
    """The source is unreachable, unusable or late."""

    exit_code = 3


@contextmanager
def as_usage_error(field: str = "") -> Iterator[None]:
    """For parsing what a user has typed, which raises ValueError with the reason."""
    try:
        yield
    except ValueError as error:
        raise UsageError(f"{field}: {error}." if field else f"{error}.") from None


def plain(text: object, most: int = 40) -> str:
    """Outside text for a message: short, with nothing that a terminal, Markdown or a chat obeys."""
    shown = str(text)
    escaped = re.sub(r"[^A-Za-z0-9 .,;/=+-]", lambda found: f"\\x{ord(found[0]):02x}", shown[:most])
    return escaped + "..." * (len(shown) > most)


def some(items: Sequence[object], most: int, between: str = ", ") -> str:
    """The first few for a message, and how many more there are."""
    named = between.join(map(str, items[:most]))
    return f"{named} and {len(items) - most:,} more" if len(items) > most else named
