"""What a user may say about a file, where the file does not show it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fx_assets.errors import plain
from fx_assets.sheets.dates import Order
from fx_assets.sheets.numbers import Mark, Side

ENDINGS = (".csv", ".xlsx", ".parquet")


@dataclass(frozen=True)
class Layout:
    # The column's name or number for each role, such as amount, that has an option. None stands
    # for the usual names.
    columns: Mapping[str, str | None] = field(default_factory=dict)
    decimal: Mark | None = None
    negative: Side | None = None
    worksheet: str | None = None
    encoding: str | None = None
    order: Order | None = None
    # The currency of every line.
    currency: str | None = None
    # For messages: the option, if any, that gives a role one value for every line.
    for_every_line: Mapping[str, str] = field(default_factory=dict)


def codec(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"'{plain(name)}' is not an encoding, such as cp1252 or utf-16") from None
    return name
