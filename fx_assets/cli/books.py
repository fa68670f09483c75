"""The commands for keeping books: convert-file and close."""

from datetime import date
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from fx_assets.books.periods import PERIODS
from fx_assets.books.rules import Rule
from fx_assets.cli import arguments, progress
from fx_assets.cli.arguments import Base
from fx_assets.cli.loading import require_rates, running
from fx_assets.cli.output import print_table, say
from fx_assets.errors import UsageError
from fx_assets.rates import health_queries as healths
from fx_assets.settings import load_settings
from fx_assets.sheets import reading as sheets
from fx_assets.sheets import target
from fx_assets.sheets.dates import Order
from fx_assets.sheets.numbers import Mark
from fx_assets.warehouse.published import reading

PROBLEMS_SHOWN = 5


def _column(help: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="COLUMN", help=help)
    return option


def convert_file(
    file: Annotated[Path, typer.Argument(metavar="IN", help="A .csv, .xlsx or .parquet file.")],
    out: Annotated[
        Path, typer.Argument(metavar="OUT", help="Another file, of any of these kinds.")
    ],
    to: Annotated[
        str, typer.Option(parser=arguments.unit, metavar="CODE", help="The currency to convert to.")
    ],
    amount: Annotated[str | None, _column("Default: amount.")] = None,
    currency: Annotated[str | None, _column("Default: currency.")] = None,
    day: Annotated[str | None, _column("Default: day or date.")] = None,
    rule: Annotated[Rule, typer.Option(help="Which rate a line gets.")] = Rule.same_day,
    decimal: Annotated[Mark | None, typer.Option(help="Settles an amount like 1,234.")] = None,
    dates: Annotated[Order | None, typer.Option(help="Settles a date like 01/02/2024.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The worksheet.")] = None,
) -> None:
    """Convert each line of a spreadsheet, and write a copy with the results added."""
    from fx_assets.books import file_conversion
    from fx_assets.sheets import ledger

    if file.exists() and out.exists() and out.samefile(file):
        raise UsageError(f"{out} is the input, which is never overwritten: name another file.")
    target.check(out, sheets.ENDINGS)
    settings = load_settings()
    with progress.bar(f"Reading {file.name}") as show, reading(settings.home) as con:
        columns = {"amount": amount, "currency": currency, "day": day}
        lines = ledger.read(file, columns, decimal, dates, sheet)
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


def close(
    month: Annotated[date, typer.Argument(parser=arguments.month, metavar="YYYY-MM")],
    base: Base = None,
    year_starts: Annotated[
        int | None, typer.Option(metavar="M", help="The fiscal year's first month; default 1.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Also write an .xlsx workbook.")] = None,
    reopen: Annotated[
        bool, typer.Option("--reopen", help="Close a closed month again, on today's rates.")
    ] = False,
    reason: Annotated[str | None, typer.Option(help="Why it is reopened.")] = None,
) -> None:
    """Freeze a month's closing rates, and its means for the month, quarter and year to date."""
    from fx_assets.books import month_end

    settings = load_settings()
    request = month_end.Request(month, base or settings.base, year_starts, reopen, reason)
    if out:
        target.check(out, (".xlsx",))
    with running(require_rates(settings)) as runner:
        say(runner.close(request, out))
        rates = month_end.standing(runner.home, request).rates
    found = {rate[:2]: f"{rate.rate:.8g}" for rate in rates}
    print_table(
        (f"per {request.base}", *PERIODS, "note"),
        (
            (rate.currency, *(found.get((rate.currency, p), "") for p in PERIODS), rate.note or "")
            for rate in rates
            if rate.period == "year"
        ),
    )
