"""The arguments that several commands take."""

from collections.abc import Callable
from datetime import date
from typing import Annotated, TypeVar

import typer

from fx_assets import currencies
from fx_assets.books import entities, periods
from fx_assets.calendar import FIRST_DAY, parse_day
from fx_assets.errors import UsageError, as_usage_error
from fx_assets.providers import parse_key
from fx_assets.settings import currency_code, source_name
from fx_assets.sheets.dates import Order
from fx_assets.sheets.layout import codec
from fx_assets.sheets.numbers import Mark

T = TypeVar("T")


def _parser(parse: Callable[[str], T], name: str) -> Callable[[str], T]:
    def parser(text: str) -> T:
        with as_usage_error():
            return parse(text)

    parser.__name__ = name
    return parser


day, code = _parser(parse_day, "day"), _parser(currency_code, "code")
source, month = _parser(source_name, "source"), _parser(periods.parse_month, "month")
key, entity = _parser(parse_key, "key"), _parser(entities.parse_name, "name")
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
Provider = Annotated[
    str | None,
    typer.Option(parser=key, metavar="KEY", help="Use only this provider, such as NBP."),
]
Entity = Annotated[
    str | None,
    typer.Option(
        parser=entity,
        metavar="NAME",
        help="The company, with the base, provider and fiscal year of its last close.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="Port on 127.0.0.1.")]

# How to read a user's file. They make up a `Layout`.
Column = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column's name, or its number from 1.")
]
DecimalMark = Annotated[Mark | None, typer.Option(help="Settles an amount like 1,234.")]
Negative = Annotated[
    str | None,
    typer.Option(metavar="VALUE", help="The negative values of --side, with commas; or cr or dr."),
]
SideColumn = Annotated[
    str | None,
    typer.Option(metavar="COLUMN|none", help="A column of marks such as Debit and Credit."),
]
MinusColumn = Annotated[
    str | None, typer.Option(metavar="COLUMN|none", help="A column to subtract from the amount.")
]
DueColumn = Annotated[
    str | None, typer.Option(metavar="COLUMN|none", help="The day on which a line falls due.")
]
DateOrder = Annotated[Order | None, typer.Option(help="Settles a date like 01/02/2024.")]
Worksheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")]
Encoding = Annotated[
    str | None,
    typer.Option(
        parser=_parser(codec, "encoding"), metavar="NAME", help="Of a CSV file; default UTF-8."
    ),
]


def check_range(first: date | None, last: date | None) -> None:
    if first and last and first > last:
        raise UsageError(f"--from {first} is after --to {last}.")
    if last and last < FIRST_DAY:
        raise UsageError(f"--to {last} is before the first fixing, {FIRST_DAY}.")
