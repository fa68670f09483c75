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
from fx_assets.settings import Settings, load_settings_with_model
from fx_assets.sheets import target
from fx_assets.sheets.layout import Layout
from fx_assets.warehouse.published import reading

if TYPE_CHECKING:
    from fx_assets.portfolio.book import Book

Horizon = Annotated[
    str | None,
    typer.Option(
        metavar="H",
        help="1 to 260 fixings, month-end, quarter-end or a day. Default: the last due day, or 1.",
    ),
]


def risk(
    file: Annotated[
        Path, typer.Argument(help="Columns currency, amount (negative if owed) and maybe due.")
    ],
    horizon: Horizon = None,
    as_json: Json = False,
    out: Annotated[Path | None, typer.Option(help="Also write a page, as .html.")] = None,
    amount: arguments.Column = None,
    currency: arguments.Column = None,
    due: arguments.DueColumn = None,
    side: arguments.SideColumn = None,
    minus: arguments.MinusColumn = None,
    dates: arguments.DateOrder = None,
    decimal: arguments.DecimalMark = None,
    negative: arguments.Negative = None,
    sheet: arguments.Worksheet = None,
    encoding: arguments.Encoding = None,
) -> None:
    """Show how much a book of currencies may lose."""
    if out:
        target.check(out, (".html", ".htm"))
    settings = load_settings_with_model()
    from fx_assets.portfolio import assessment, exposures, wording

    columns = {"amount": amount, "currency": currency, "due": due, "side": side, "minus": minus}
    layout = Layout(columns, decimal, negative, sheet, encoding, dates)
    notices: list[str] = []
    book = exposures.read(file, layout, notices.append, say_columns=say)
    result = assessment.assess(settings, book, horizon, notices)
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
        if result.by_month:
            print(f"\n{wording.MONTHS_NOTE}")
            print_table(*wording.months_table(result), figures_from=1)
    if out:
        with progress.bar("Testing the book on the past") as show, target.replacing(out) as draft:
            from fx_assets.portfolio import page

            draft.write_text(page.render(settings, book, result, show), encoding="utf-8")
        say(f"Wrote {out}.")


def backtest_book(
    settings: Settings,
    book: "Book",
    base: str,
    horizon: str | None,
    span: tuple[date, date],
    out: Path | None,
) -> None:
    from fx_assets.model.backtest import fixings_between
    from fx_assets.model.registry import trainer_of
    from fx_assets.portfolio import assessment, wording
    from fx_assets.portfolio.book import schedule
    from fx_assets.portfolio.book_backtest import OURS

    with reading(settings.home) as con:
        market = assessment.read_market(con, base, book)
    days = fixings_between(market.rates, *span)
    # Each line stays as far from its day as it is from the newest fixing.
    plan = schedule(book, horizon, market.rates.index[-1].date(), market.no_fixings)
    with progress.bar("Testing the book on the past") as show:
        past, _ = assessment.look_back(market, plan, days, show, trainer_of(settings))
    for code, count in past.without_forecast.items():
        say(f"{code} has no forecast on {count:,} of the fixings, so those have no figures.")
    print(
        f"{len(past.scored):,} fixings scored at a horizon of {plan.horizon}. Losses are in {base}."
    )
    print(f"Each year's model is by the trainer {settings.model}.")
    print_table(
        ("method", "pinball loss", "over VaR 95%", "over VaR 99%", "the model's gain", "DM"),
        (
            (
                settings.model if method == OURS else method,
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
