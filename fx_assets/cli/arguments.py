"""The arguments that several commands take."""

from collections.abc import Callable
from datetime import date
from typing import Annotated, TypeVar

import typer

from fx_assets.books import currencies, periods
from fx_assets.errors import UsageError
from fx_assets.rates.calendar import FIRST_DAY, parse_day
from fx_assets.settings import currency_code, source_name

T = TypeVar("T")


def _parser(parse: Callable[[str], T], name: str) -> Callable[[str], T]:
    def parser(text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:
            raise UsageError(f"{error}.") from None

    parser.__name__ = name
    return parser


day, code = _parser(parse_day, "day"), _parser(currency_code, "code")
source, month = _parser(source_name, "source"), _parser(periods.parse_month, "month")
# Unlike a code, a unit may be a minor one, such as GBp.
amount, unit = _parser(currencies.parse_amount, "amount"), _parser(currencies.parse, "unit")

First = Annotated[
    date | None, typer.Option("--from", parser=day, metavar="DAY", help="First day, YYYY-MM-DD.")
]
Last = Annotated[
    date | None, typer.Option("--to", parser=day, metavar="DAY", help="Last day, YYYY-MM-DD.")
]
Base = Annotated[
    str | None, typer.Option(parser=code, metavar="CODE", help="Home currency; default FX_BASE.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="Port on 127.0.0.1.")]


def check_range(first: date | None, last: date | None) -> None:
    if first and last and first > last:
        raise UsageError(f"--from {first} is after --to {last}.")
    if last and last < FIRST_DAY:
        raise UsageError(f"--to {last} is before the first fixing, {FIRST_DAY}.")
