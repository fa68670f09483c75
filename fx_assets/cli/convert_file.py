"""The `convert-file` command."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fx_assets.books import lookups, naming
from fx_assets.books.rules import Rule
from fx_assets.cli import arguments, progress
from fx_assets.cli.output import print_table, say
from fx_assets.errors import UsageError
from fx_assets.settings import load_settings
from fx_assets.sheets import target
from fx_assets.sheets.layout import ENDINGS, Layout
from fx_assets.warehouse.published import reading

if TYPE_CHECKING:
    from fx_assets.books.file_conversion import Outcome
    from fx_assets.sheets.ledger import Ledger

PROBLEMS_SHOWN = 5
LATEST = "latest"
_FOR_EVERY_LINE = {"currency": "--from", "day": "--on"}


def convert_file(
    file: Annotated[Path, typer.Argument(metavar="IN", help="A .csv, .xlsx or .parquet file.")],
    out: Annotated[
        Path, typer.Argument(metavar="OUT", help="Another file, of any of these kinds.")
    ],
    to: Annotated[
        str | None,
        typer.Option(
            parser=arguments.unit, metavar="CODE", help="The target; needed without --entity."
        ),
    ] = None,
    entity: arguments.Entity = None,
    origin: Annotated[
        str | None,
        typer.Option(
            "--from", parser=arguments.unit, metavar="CODE", help="Every line's currency."
        ),
    ] = None,
    on: Annotated[str | None, typer.Option(metavar="DAY|latest", help="Every line's day.")] = None,
    rule: Annotated[Rule, typer.Option(help="Which rate a line gets.")] = Rule.same_day,
    revalue_on: Annotated[
        date | None,
        typer.Option(parser=arguments.day, metavar="DAY", help="Also value each line on this day."),
    ] = None,
    provider: arguments.Provider = None,
    amount: arguments.Column = None,
    currency: arguments.Column = None,
    day: arguments.Column = None,
    side: arguments.SideColumn = None,
    minus: arguments.MinusColumn = None,
    booked: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The value in your books, to revalue from."),
    ] = None,
    decimal: arguments.DecimalMark = None,
    negative: arguments.Negative = None,
    dates: arguments.DateOrder = None,
    sheet: arguments.Worksheet = None,
    encoding: arguments.Encoding = None,
) -> None:
    """Convert each line of a spreadsheet, and write a copy with the results added."""
    from fx_assets.books import entity_rates, file_conversion
    from fx_assets.books.line_rates import Finder
    from fx_assets.sheets import ledger, writing

    if not to and not entity:
        raise UsageError("Name the currency to convert to with --to, or the company with --entity.")
    if file.exists() and out.exists() and out.samefile(file):
        raise UsageError(f"{out} is the input, which is never overwritten: name another file.")
    if (origin and currency) or (on is not None and day):
        raise UsageError("--from stands in for --currency, and --on for --day: give only one.")
    if booked and not revalue_on:
        raise UsageError("--booked needs --revalue-on.")
    target.check(out, ENDINGS)
    one_day = None if on in (None, LATEST) else arguments.day(str(on))
    columns = {"amount": amount, "currency": currency, "day": day}
    columns |= {"side": side, "minus": minus, "booked": booked}
    layout = Layout(columns, decimal, negative, sheet, encoding, dates, origin, _FOR_EVERY_LINE)
    settings = load_settings()
    with progress.bar(f"Reading {file.name}") as show:
        with reading(settings.home) as con:
            if entity:
                finder = entity_rates.finder(con, settings, entity, to, provider)
            else:
                finder = Finder(con, settings, str(to), naming.named(con, settings, provider))
            to = finder.target
            lines = ledger.read(file, layout, "day" if on is None else None)
            if on == LATEST:
                codes = filter(None, lines.currencies.values)
                one_day = lookups.newest_day(con, settings, finder.named, [to, *codes], say)
            show(f"Converting {len(lines.amounts):,} lines")
            outcome = file_conversion.convert(finder, lines, rule, one_day, revalue_on)
        names = file_conversion.free_names(lines.sheet.header, outcome.columns)
        added = {names[name]: column for name, column in outcome.columns.items()}
        writing.write(out, lines.sheet, added, lines.mark, show)
    (failed,) = outcome.problems.where().nonzero()
    total = outcome.converted + len(failed)
    say(f"Converted {outcome.converted:,} of {total:,} lines to {to}, and wrote {out}.")
    _say_notices(lines, outcome, names, revalue_on)
    for row in failed[:PROBLEMS_SHOWN]:
        say(f"Line {lines.sheet.lines[row]}: {outcome.problems[row]}")
    if len(failed) > PROBLEMS_SHOWN:
        say(f"See the column {names['problem']} for {len(failed) - PROBLEMS_SHOWN:,} more.")
    if outcome.by_currency:
        header, *rows = outcome.by_currency
        print_table(header, rows, figures_from=1)
    for name, money in outcome.sums.items():
        caveat = " (some lines have none)" if len(failed) else ""
        print(f"Sum of {names[name]}: {money:f} {to}{caveat}")
    if len(failed):
        raise typer.Exit(1)


def _say_notices(
    lines: "Ledger", outcome: "Outcome", names: dict[str, str], revalue_on: date | None
) -> None:
    from fx_assets.sheets import columns

    say(columns.used(lines.sheet))
    for notice in lines.notices("Not converted"):
        say(notice)
    renamed = [name for usual, name in names.items() if name != usual]
    if renamed:
        say(f"The file has such columns already, so the new ones are {', '.join(renamed)}.")
    if outcome.closed_months:
        months = ", ".join(f"{month:%Y-%m}" for month in outcome.closed_months)
        say(f"The rates for {months} are those of the close.")
    for remark in outcome.remarks:
        say(remark)
    if revalue_on:
        later = lines.days.where(lambda day: day and day > revalue_on)
        if later.any():
            say(f"Revalued although their day is after {revalue_on}: {lines.name(later)}.")
