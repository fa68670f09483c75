"""The commands that only read fx.duckdb: convert, forecast and export."""

from dataclasses import asdict
from datetime import date
from decimal import Decimal
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fx_assets import providers
from fx_assets.books import close_export, lookups, named_export, naming
from fx_assets.books import export as exports
from fx_assets.books.periods import Period
from fx_assets.cli import arguments
from fx_assets.cli.arguments import First, Json, Last
from fx_assets.cli.output import print_json, print_table, say
from fx_assets.errors import UsageError
from fx_assets.settings import load_settings, load_settings_with_model
from fx_assets.sheets import target as out_file
from fx_assets.warehouse.published import reading


class Table(StrEnum):
    rates = "rates"
    extra = "extra"
    daily = "daily"
    monthly = "monthly"
    forecasts = "forecasts"
    revisions = "revisions"
    closes = "closes"


def convert(
    amount: Annotated[Decimal, typer.Argument(parser=arguments.amount, metavar="AMOUNT")],
    origin: Annotated[str, typer.Argument(parser=arguments.unit, metavar="FROM")],
    target: Annotated[str, typer.Argument(parser=arguments.unit, metavar="TO")],
    on: Annotated[
        date | None,
        typer.Option(parser=arguments.day, metavar="DAY", help="Default: the newest fixing."),
    ] = None,
    provider: arguments.Provider = None,
    as_json: Json = False,
) -> None:
    """Convert an amount at the rate in force on a day."""
    settings = load_settings()
    with reading(settings.home) as con:
        named = naming.named(con, settings, provider)
        day = on or lookups.newest_day(con, settings, named, [origin, target], say)
        result = lookups.convert(con, settings, named, amount, origin, target, day)
    if as_json:
        return print_json(asdict(result))
    other = providers.find(result.provider)
    details = [f"rate {result.rate:.10g}"]
    if result.as_of:
        is_legal = result.provider == providers.LEGAL
        details.append(f"{'legal rate since' if is_legal else 'fixing of'} {result.as_of}")
    if result.provider == providers.FILE.name:
        details.append("from a file that was loaded, and from no other source")
    elif other and other is not providers.ECB:
        caveat = "indicative, " if other.is_indicative else ""
        details.append(f"{caveat}from {other.title}, {other.name}")
    elif named and not named.provider:
        details.append(f"imported as {named.key}")
    if result.amount and not result.money:
        details.insert(0, f"{result.amount:.6g} before rounding")
    return print(f"{amount} {origin} = {result.money} {target} ({', '.join(details)})")


def forecast(as_json: Json = False) -> None:
    """Show how far each currency may move at the next fixing."""
    settings = load_settings_with_model()
    from fx_assets.model import status

    with reading(settings.home) as con:
        newest = status.outlook(con, settings)
    for warning in newest.warnings:
        say(warning)
    rows = newest.rows
    if as_json:
        return print_json(rows)
    print(
        "Units per {base} on {target_day}, from {as_of}, by model version {model_version}".format(
            **rows[0]
        )
    )
    bands = ("rate_q01", "rate_q05", "rate_q95", "rate_q99")
    return print_table(
        ("currency", "sigma %", "1%", "5%", "95%", "99%"),
        (
            (row["currency"], f"{row['sigma']:.2f}", *(f"{row[b]:.6g}" for b in bands))
            for row in rows
        ),
    )


def export(
    table: Table,
    file: Annotated[Path, typer.Argument(help="Ends in .csv, .parquet or .xlsx.")],
    base: Annotated[
        str | None,
        typer.Option(
            parser=arguments.code,
            metavar="CODE",
            help="Home currency; default FX_BASE. Of closes: only this base; default all bases.",
        ),
    ] = None,
    first: First = None,
    last: Last = None,
    provider: arguments.Provider = None,
    entity: Annotated[
        str | None,
        typer.Option(
            parser=arguments.entity,
            metavar="NAME",
            help="Of closes: this company's; default those without an entity.",
        ),
    ] = None,
    currency: Annotated[
        str | None, typer.Option(metavar="A,B", help="Of closes: only these currencies.")
    ] = None,
    period: Annotated[
        Period | None, typer.Option(case_sensitive=False, help="Of closes: only this period.")
    ] = None,
    decimals: Annotated[
        int | None, typer.Option(min=0, max=18, metavar="N", help="Of closes: round both rates.")
    ] = None,
) -> None:
    """Write a table to a file, in any home currency."""
    arguments.check_range(first, last)
    out_file.check(file, (".csv", ".parquet", ".xlsx"))
    if table is Table.revisions and base not in (None, "EUR"):
        raise UsageError("Revisions are of the rates as published, so they take no other --base.")
    if table is not Table.closes and (entity, currency, period, decimals) != (None,) * 4:
        raise UsageError("--entity, --currency, --period and --decimals are only for closes.")
    codes = [] if currency is None else list(map(arguments.code, currency.split(",")))
    settings = load_settings()
    with reading(settings.home) as con:
        span = first or date.min, last or date.max
        named = naming.named(con, settings, provider)
        if table is Table.revisions:
            written = exports.export_revisions(con, file, span, named)
        elif table is Table.closes:
            wanted = close_export.Wanted(base, codes, period, decimals, provider, entity)
            written = close_export.export(con, file, span, wanted)
        elif named:
            written = named_export.export(con, named, table, file, base, span)
        else:
            rows = exports.export(con, table, file, base or settings.base, *span)
            shortfalls = exports.shortfalls(con, table, base or settings.base, first, last)
            written = exports.Written(rows, shortfalls)
    say("\n".join([f"Wrote {written.rows:,} rows to {file}.", *written.remarks]))
