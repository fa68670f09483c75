"""An entity is a company's name on its closes. Its terms are those of its last closed month."""

import re
import unicodedata
from typing import NamedTuple

from fx_assets.books import close_tables, closes
from fx_assets.books.close_tables import Standing
from fx_assets.errors import FxError, plain, some
from fx_assets.warehouse.sql import Connection

LONGEST_NAME, ENTITIES_NAMED = 60, 10


class Terms(NamedTuple):
    base: str
    # None for the rates that are used where no provider is named.
    provider: str | None = None
    # The fiscal year's first month.
    year_starts: int = 1

    @classmethod
    def of(cls, close: Standing) -> "Terms":
        return cls(close.key.base, close.provider, close.year_start.month)

    def __str__(self) -> str:
        rates = closes.rates_of(self.provider)
        return f"in {self.base} on {rates}, with a fiscal year from month {self.year_starts}"


def parse_name(text: str) -> str:
    """It has no sign that a spreadsheet, Markdown or a terminal would act on."""
    name = " ".join(unicodedata.normalize("NFC", text).split())
    if len(name) > LONGEST_NAME or not re.fullmatch(r"[^\W_][\w .,&'()/+-]*", name):
        raise ValueError(
            f"'{plain(text)}' is not an entity's name, which starts with a letter or a digit, and "
            f"has up to {LONGEST_NAME} of those, spaces and the signs .,&'()/+-_"
        )
    return name


def closes_of(con: Connection, name: str) -> list[Standing]:
    """The oldest month is first. The name may be in any letter case."""
    standing = close_tables.standing(con)
    return [close for close in standing if close.key.entity.casefold() == name.casefold()]


def require(con: Connection, name: str) -> list[Standing]:
    own = closes_of(con, name)
    if not own:
        raise FxError(without_closes(con, name))
    return own


def without_closes(con: Connection, name: str) -> str:
    """A sentence that shows up a misspelt name."""
    known = sorted({close.key.entity for close in close_tables.standing(con)} - {""})
    others = f" These entities have: {some(known, ENTITIES_NAMED)}." if known else ""
    return f"The entity {name} has closed no month.{others}"
