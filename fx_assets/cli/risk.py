"""The `risk` command, and the part of `model backtest` that tests a book."""

from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fx_assets.books import export
from fx_assets.cli import arguments, progress
from fx_assets.cli.arguments import Json
from fx_assets.cli.output import print_json, print_table, say
from fx_assets.settings import load_settings
from fx_assets.sheets import target
from fx_assets.sheets.layout import Layout

if TYPE_CHECKING:
    import pandas as pd

    from fx_assets.portfolio.measures import Book


def risk(
    file: Annotated[
        Path, typer.Argument(help="Columns currency and amount: units held, negative if owed.")
    ],
    horizon: Annotated[str, typer.Option(metavar="N", help="1 to 63 fixings, or month-end.")] = "1",
    as_json: Json = False,
    out: Annotated[Path | None, typer.Option(help="Also write a page, as .html.")] = None,
    amount: arguments.Column = None,
    currency: arguments.Column = None,
    decimal: arguments.DecimalMark = None,
    negative: arguments.Negative = None,
    sheet: arguments.Worksheet = None,
    encoding: arguments.Encoding = None,
) -> None:
    """Show how much a book of currencies may lose."""
    if out:
        target.check(out, (".html", ".htm"))
    settings = load_settings()
    from fx_assets.portfolio import assessment, exposures, wording

    layout = Layout({"amount": amount, "currency": currency}, decimal, negative, sheet, encoding)
    book = exposures.read(file, layout, say)
    result = assessment.assess(settings, book, int(horizon) if horizon.isdecimal() else horizon)
    for warning in result.warnings:
        say(warning)
    if as_json:
        print_json(asdict(result))
    else:
        print(f"{wording.question(result)}\n{wording.provenance(result)}\n")
        for name, (title, meaning) in wording.MEASURES.items():
            loss = wording.money(getattr(result, name))
            print(f"{title + ':':27}a loss of {loss} {result.base}. {meaning}")
        print(f"\n{wording.shares_note(result)}")
        print_table(*wording.shares_table(result), figures_from=1)
    if out:
        with progress.bar("Testing the book on the past") as show, target.replacing(out) as draft:
            from fx_assets.portfolio import page

            draft.write_text(page.render(settings, result, show), encoding="utf-8")
        say(f"Wrote {out}.")


def backtest_book(
    rates: "pd.DataFrame",
    skipped: set[date],
    book: "Book",
    base: str,
    horizon: int,
    span: tuple[date, date],
    out: Path | None,
) -> None:
    from fx_assets.model.backtest import fixings_between
    from fx_assets.portfolio import assessment, wording
    from fx_assets.portfolio.book_backtest import OURS

    days, foreign = fixings_between(rates, *span), assessment.foreign_part(book, base)
    with progress.bar("Testing the book on the past") as show:
        past, _ = assessment.look_back(rates, foreign, horizon, days, skipped, show)
    for code, count in past.without_forecast.items():
        say(f"{code} has no forecast on {count:,} of the fixings, so those have no figures.")
    print(f"{len(past.scored):,} fixings scored at a horizon of {horizon}. Losses are in {base}.")
    print_table(
        ("method", "pinball loss", "over VaR 95%", "over VaR 99%", "this model's gain", "DM"),
        (
            (
                method,
                wording.money(row["pinball_loss"]),
                f"{row['over_var95_pct']:.2f}%",
                f"{row['over_var99_pct']:.2f}%",
                *(("", "") if method == OURS else (f"{row['gain_pct']:.2f}%", f"{row['dm']:.2f}")),
            )
            for method, row in past.scores().iterrows()
        ),
        figures_from=1,
    )
    if out:
        say(f"Wrote {export.write_book_record(past.figures, out):,} rows to {out}.")
