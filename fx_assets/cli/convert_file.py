"""The `convert-file` command."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from fx_assets.books.rules import Rule
from fx_assets.cli import arguments, progress
from fx_assets.cli.output import say
from fx_assets.errors import UsageError
from fx_assets.rates import health_queries as healths
from fx_assets.settings import load_settings
from fx_assets.sheets import target
from fx_assets.sheets.dates import Order
from fx_assets.sheets.layout import ENDINGS, Layout
from fx_assets.warehouse.published import reading

PROBLEMS_SHOWN = 5


def convert_file(
    file: Annotated[Path, typer.Argument(metavar="IN", help="A .csv, .xlsx or .parquet file.")],
    out: Annotated[
        Path, typer.Argument(metavar="OUT", help="Another file, of any of these kinds.")
    ],
    to: Annotated[
        str, typer.Option(parser=arguments.unit, metavar="CODE", help="The currency to convert to.")
    ],
    amount: arguments.Column = None,
    currency: arguments.Column = None,
    day: arguments.Column = None,
    rule: Annotated[Rule, typer.Option(help="Which rate a line gets.")] = Rule.same_day,
    decimal: arguments.DecimalMark = None,
    negative: arguments.Negative = None,
    dates: Annotated[Order | None, typer.Option(help="Settles a date like 01/02/2024.")] = None,
    sheet: arguments.Worksheet = None,
    encoding: arguments.Encoding = None,
) -> None:
    """Convert each line of a spreadsheet, and write a copy with the results added."""
    from fx_assets.books import file_conversion
    from fx_assets.sheets import ledger

    if file.exists() and out.exists() and out.samefile(file):
        raise UsageError(f"{out} is the input, which is never overwritten: name another file.")
    target.check(out, ENDINGS)
    settings = load_settings()
    with progress.bar(f"Reading {file.name}") as show, reading(settings.home) as con:
        columns = {"amount": amount, "currency": currency, "day": day}
        layout = Layout(columns, decimal, negative, sheet, encoding, dates)
        lines = ledger.read(file, list(columns), layout)
        outcome = file_conversion.convert(
            con, healths.read(con, settings), lines, out, to, rule, show
        )
    total = outcome.converted + len(outcome.problems)
    say(f"Converted {outcome.converted:,} of {total:,} lines to {to}, and wrote {out}.")
    if lines.sheet.title_rows:
        say(f"The header is in line {lines.sheet.title_rows + 1}; what is above it is left out.")
    if renamed := [name for name in outcome.added if name not in file_conversion.ADDED]:
        say(f"The file has such columns already, so the new ones are {', '.join(renamed)}.")
    if outcome.closed_months:
        months = ", ".join(f"{month:%Y-%m}" for month in outcome.closed_months)
        say(f"The rates for {months} are those of the close.")
    for line, problem in islice(outcome.problems.items(), PROBLEMS_SHOWN):
        say(f"Line {line}: {problem}")
    if (more := len(outcome.problems) - PROBLEMS_SHOWN) > 0:
        say(f"See the column {outcome.added[-1]} for {more:,} more.")
    if outcome.problems:
        raise typer.Exit(1)
