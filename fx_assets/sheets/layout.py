"""What a user may say about a file, where the file does not show it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeVar

from fx_assets.errors import UsageError, as_usage_error, plain
from fx_assets.sheets.dates import Order
from fx_assets.sheets.numbers import Mark, Side

ENDINGS = (".csv", ".xlsx", ".parquet")
# In the place of a column's name, this says that the file has no such column.
NONE = "none"
Choice = TypeVar("Choice", bound=StrEnum)


@dataclass(frozen=True)
class Layout:
    # The column's name or number for each role, such as amount, that has an option. None stands
    # for the usual names.
    columns: Mapping[str, str | None] = field(default_factory=dict)
    decimal: Mark | None = None
    # The values of the side's column, with commas, or the mark beside an amount.
    negative: str | None = None
    worksheet: str | None = None
    encoding: str | None = None
    order: Order | None = None
    # The currency of every line.
    currency: str | None = None
    # For messages: the option, if any, that gives a role one value for every line.
    for_every_line: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.names("side") and not self.negatives:
            raise UsageError("--side needs --negative, with the value that marks a negative line.")
        if self.negative and not self.names("side") and self.negatives not in (["cr"], ["dr"]):
            raise UsageError("--negative is cr or dr, unless --side names the column that has it.")
        if self.names("side") and self.names("minus"):
            raise UsageError("--side and --minus each give a line its sign: name only one column.")

    def names(self, role: str) -> bool:
        """Whether the user has named a column for the role."""
        return bool(self.columns.get(role)) and not self.denies(role)

    def denies(self, role: str) -> bool:
        """Whether the user has said that there is no such column."""
        return (self.columns.get(role) or "").casefold() == NONE

    @property
    def negatives(self) -> list[str]:
        values = (value.strip().casefold() for value in (self.negative or "").split(","))
        return [value for value in values if value]

    @property
    def negative_mark(self) -> Side | None:
        return next((side for side in Side if side in self.negatives), None)


def from_options(options: Mapping[str, object], roles: Sequence[str], *more: str) -> Layout:
    """From a function's keywords or a job's fields, which are named as the command's options."""
    known = [*roles, *more, "decimal", "dates", "sheet", "encoding"]
    for name in options:
        if name not in known:
            raise UsageError(f"There is no option '{plain(name)}', only {', '.join(known)}.")
    texts = {name: str(value) for name, value in options.items() if value not in (None, "")}
    with as_usage_error("encoding"):
        encoding = codec(texts["encoding"]) if "encoding" in texts else None
    return Layout(
        columns={role: texts.get(role) for role in roles},
        decimal=_choice(texts, "decimal", Mark),
        negative=texts.get("negative"),
        worksheet=texts.get("sheet"),
        encoding=encoding,
        order=_choice(texts, "dates", Order),
    )


def _choice(texts: Mapping[str, str], name: str, choices: type[Choice]) -> Choice | None:
    if name not in texts:
        return None
    if texts[name] not in list(choices):
        raise UsageError(f"{name}: '{plain(texts[name])}' is not one of {', '.join(choices)}.")
    return choices(texts[name])


def codec(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"'{plain(name)}' is not an encoding, such as cp1252 or utf-16") from None
    return name
