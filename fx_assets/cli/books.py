"""The commands that write what only people can give: close and import-rates."""

from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from fx_assets.cli import arguments
from fx_assets.cli.arguments import Base
from fx_assets.cli.loading import require_rates, running
from fx_assets.cli.output import print_table, say
from fx_assets.settings import load_settings
from fx_assets.sheets import target

CodeOrColumn = Annotated[
    str | None, typer.Option(metavar="COLUMN|CODE", help="A column of codes, or every row's code.")
]


def close(
    month: Annotated[date, typer.Argument(parser=arguments.month, metavar="YYYY-MM")],
    entity: arguments.Entity = None,
    base: Base = None,
    year_starts: Annotated[
        int | None, typer.Option(metavar="M", help="The fiscal year's first month; default 1.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Also write an .xlsx workbook.")] = None,
    reopen: Annotated[
        bool, typer.Option("--reopen", help="Close a closed month again, on today's rates.")
    ] = False,
    reason: Annotated[
        str | None,
        typer.Option(help="Why it is reopened, or closed on new terms or without a closing rate."),
    ] = None,
    provider: Annotated[
        str | None,
        typer.Option(
            parser=arguments.key,
            metavar="KEY",
            help="Use only this provider, such as NBP. A reopening keeps it, until `default`.",
        ),
    ] = None,
) -> None:
    """Freeze a month's closing rates, and its means for the month, quarter and year to date."""
    from fx_assets.books import closes, month_end

    settings = load_settings()
    request = month_end.Request(month, base, year_starts, reopen, reason, provider, entity)
    if out:
        target.check(out, (".xlsx",))
    with running(require_rates(settings)) as runner:
        say(runner.close(request, out and out.absolute()))
        per_base, in_base = closes.summary(month_end.standing(runner.home, request))
    print_table(per_base[0], per_base[1:])
    print()
    print_table(in_base[0], in_base[1:])


def import_rates(
    file: Annotated[Path, typer.Argument(help="A .csv, .xlsx or .parquet file.")],
    name: Annotated[str, typer.Option(parser=arguments.key, metavar="KEY", help="Such as BUDGET.")],
    reason: Annotated[
        str | None, typer.Option(help="Why unknown codes, or rates far from the ECB's, are right.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Remove the provider's rows that the file lacks.")
    ] = False,
    base: CodeOrColumn = None,
    quote: CodeOrColumn = None,
    rate: arguments.Column = None,
    units: Annotated[
        str | None, typer.Option(metavar="COLUMN|none", help="How many of the base a rate is for.")
    ] = None,
    day: arguments.Column = None,
    until: Annotated[
        str | None,
        typer.Option(metavar="COLUMN|next", help="A row's last day, or until its pair's next row."),
    ] = None,
    month: Annotated[
        str | None,
        typer.Option(metavar="COLUMN|YYYY-MM", help="A column of months, or every row's month."),
    ] = None,
    decimal: arguments.DecimalMark = None,
    dates: arguments.DateOrder = None,
    sheet: arguments.Worksheet = None,
    encoding: arguments.Encoding = None,
) -> None:
    """Store your own rates as a provider. Columns: base, quote, rate, and month or day."""
    config = {"file": str(file.absolute()), "name": name, "reason": reason, "replace": replace}
    layout = {"decimal": decimal and decimal.value, "dates": dates and dates.value}
    layout |= {"base": base, "quote": quote, "rate": rate, "units": units}
    layout |= {"day": day, "until": until, "month": month}
    with running(require_rates(load_settings())) as runner:
        say(runner.report("import_rates", **config, **layout, sheet=sheet, encoding=encoding))
