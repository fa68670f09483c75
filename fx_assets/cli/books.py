"""The `close` command."""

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
    from fx_assets.books import closes, month_end

    settings = load_settings()
    request = month_end.Request(month, base or settings.base, year_starts, reopen, reason)
    if out:
        target.check(out, (".xlsx",))
    with running(require_rates(settings)) as runner:
        say(runner.close(request, out and out.absolute()))
        header, *rows = closes.summary(month_end.standing(runner.home, request))
    print_table(header, rows)
