"""The `model` commands, for the model's owner."""

import os
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fx_assets.books import export
from fx_assets.cli import arguments, progress, risk, server
from fx_assets.cli.arguments import Base, Json, Port
from fx_assets.cli.loading import require_rates, running
from fx_assets.cli.output import print_json, print_table, say
from fx_assets.errors import FxError, UsageError
from fx_assets.model import uris
from fx_assets.model.registry import registry_of, trainer_of
from fx_assets.rates import healths
from fx_assets.settings import Settings, load_settings_with_model
from fx_assets.sheets import target
from fx_assets.sheets.layout import Layout
from fx_assets.warehouse.published import reading

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer(help="Train, audit and test the risk model.", no_args_is_help=True)

First = Annotated[date, typer.Option("--from", parser=arguments.day, metavar="DAY")]
Last = Annotated[date, typer.Option("--to", parser=arguments.day, metavar="DAY")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Print the scores and the decision, and record nothing.")
]


@app.command()
def train(dry_run: DryRun = False) -> None:
    """Make one attempt now, through the promotion gate."""
    if dry_run:
        return _dry_run(None)
    with running(require_rates(load_settings_with_model())) as runner:
        from fx_assets.defs import commands

        outcome = commands.train(runner)
    return print(outcome)


@app.command()
def challenge(
    uri: Annotated[str, typer.Argument(help="A model's folder, runs:/... or models:/...")],
    trained_until: Annotated[
        date,
        typer.Option(parser=arguments.day, metavar="DAY", help="The last day it was trained on."),
    ],
    dry_run: DryRun = False,
) -> None:
    """Put your own MLflow pyfunc model through the promotion gate. This runs its code."""
    uri = uris.locate(uri)
    if dry_run:
        return _dry_run((uri, trained_until))
    with running(require_rates(load_settings_with_model())) as runner:
        from fx_assets.defs import commands

        outcome = commands.challenge(runner, uri, trained_until)
    return print(outcome)


def _dry_run(brought: tuple[str, date] | None) -> None:
    from fx_assets.home import Home
    from fx_assets.model import challenger, promotion

    home = Home(require_rates(load_settings_with_model()))
    with progress.bar("Judging the challenger"):
        verdict = challenger.dry_run(home, brought)
    if verdict.scores:
        print_table(("score", "value"), promotion.rounded(verdict.scores).items())
    if not brought:
        print(f"The challenger is by the trainer {home.settings.model}.")
    print(f"The challenger would {'be promoted' if verdict.promoted else 'lose'}: {verdict.reason}")
    say("This was a dry run, and nothing has been recorded.")


@app.command()
def rollback() -> None:
    """Move the alias `production` back one promotion."""
    with running(require_rates(load_settings_with_model())) as runner:
        from fx_assets.defs import commands

        outcome = commands.rollback(runner)
    print(outcome)


@app.command()
def history(as_json: Json = False) -> None:
    """List each attempt, with its trigger, scores, decision, versions and trainer."""
    attempts = registry_of(load_settings_with_model()).history()
    if as_json:
        return print_json(
            [{k: v for k, v in vars(a).items() if k != "holdout_png"} for a in attempts]
        )
    if not attempts:
        return say("No attempt has been made yet.")
    return print_table(
        ("as of", "trigger", "decision", "challenger", "trainer", "champion", "reason"),
        (
            (
                a.as_of,
                a.trigger,
                a.decision,
                a.challenger_version or "-",
                a.trainer or "-",
                a.champion_version or "-",
                a.reason,
            )
            for a in attempts
        ),
    )


@app.command()
def outcomes(
    fixings: Annotated[
        int | None, typer.Option(min=1, max=100_000, help="How many to look back; default 120.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Say for each version and currency whether its bands have held lately."""
    settings = load_settings_with_model()
    from fx_assets.model import calibration, forecast_tables, status

    with reading(settings.home) as con:
        rows = forecast_tables.recent_outcomes(
            con, settings.base, fixings or calibration.RECENT_FIXINGS
        )
        report = status.last_report(healths.read(con, settings))
    # The champion comes first, even if it has no outcome yet, and then the last to forecast.
    served = rows.sort_values("as_of", ascending=False)["model_version"].tolist()
    versions = dict.fromkeys(filter(None, [report.version if report else None, *served]))
    found = {version: status.made_by(version, rows, report) for version in versions}
    if as_json:
        return print_json(
            [
                vars(record) | {"model_version": version}
                for version, own in found.items()
                for record in calibration.by_currency(own)
            ]
        )
    for version, own in found.items():
        _print_outcomes(version, own)
    if not versions:
        print("No stored forecast has met its fixing yet.")
    if rows.empty:
        say(f"`fx-assets model backtest` scores the trainer {settings.model} on earlier days.")
    return None


def _print_outcomes(version: int, rows: "pd.DataFrame") -> None:
    from fx_assets.model import calibration

    records = calibration.by_currency(rows)
    print(calibration.summarize(records, version))
    if not records:
        return
    print(f"Target days {rows['target_day'].min().date()} to {rows['target_day'].max().date()}:")
    print_table(
        ("currency", "bands", "forecasts", "outside 5-95%", "outside 1-99%", "last outside 1-99%"),
        (["-" if cell is None else cell for cell in vars(record).values()] for record in records),
        figures_from=2,
    )


@app.command()
def backtest(
    first: First,
    last: Last,
    base: Base = None,
    out: Annotated[Path | None, typer.Option(help="Write the forecasts, .csv or .parquet.")] = None,
    exposures: Annotated[Path | None, typer.Option(help="Test this book's risk instead.")] = None,
    horizon: risk.Horizon = None,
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
    """Score walk-forward forecasts of the trainer in FX_MODEL, refitted each January."""
    arguments.check_range(first, last)
    columns = {"amount": amount, "currency": currency, "due": due, "side": side, "minus": minus}
    layout = Layout(columns, decimal, negative, sheet, encoding, dates)
    if not exposures and horizon is not None:
        raise UsageError("--horizon needs --exposures.")
    if not exposures and any((*columns.values(), dates, decimal, negative, sheet, encoding)):
        raise UsageError("The options for reading a file need --exposures.")
    if out:
        target.check(out, (".csv", ".parquet"))
        if exposures and out.exists() and out.samefile(exposures):
            raise UsageError(f"--out would overwrite the exposures in {out}: name another file.")
    settings = load_settings_with_model()
    base = base or settings.base
    if exposures:
        from fx_assets.portfolio.exposures import read

        book = read(exposures, layout, say, say_columns=say)
        return risk.backtest_book(settings, book, base, horizon, (first, last), out)
    from fx_assets.model.backtest import backtest

    rates, skipped = _rates(settings, base)
    with progress.bar("Testing the model on the past") as show:
        result = backtest(rates, first, last, skipped, show, trainer_of(settings))
    print(f"Each year is forecast by a model of the trainer {settings.model}.")
    print_table(("score", "value"), ((name, f"{x:.6g}") for name, x in result.scores.items()))
    if out:
        rows = export.write_forecasts(result.forecasts.assign(base=base), out)
        say(f"Wrote {rows:,} rows to {out}.")
    return None


@app.command()
def replay(
    first: First,
    last: Last,
    out: Annotated[Path | None, typer.Option(help="Draw it, as a .png.")] = None,
) -> None:
    """Run the drift and promotion loop over history. The registry is left alone."""
    arguments.check_range(first, last)
    if out:
        target.check(out, (".png",))
    settings = load_settings_with_model()
    rates, skipped = _rates(settings, settings.base)
    from fx_assets.model import pictures
    from fx_assets.model.replay import replay

    with progress.bar("Replaying") as show:
        result = replay(
            rates, first, last, skipped, show, trainer_of(settings), settings.model_rules
        )
    print(f"Each model is by the trainer {result.trainer}.")
    events = [(alarm.day, "alarm", alarm.signal) for alarm in result.alarms] + [
        (a.as_of, "promoted" if a.promoted else "kept", f"Trigger {a.trigger}. {a.reason}")
        for a in result.attempts
    ]
    print_table(("day", "event", "detail"), sorted(events))
    promotions = sum(attempt.promoted for attempt in result.attempts)
    print(
        f"{len(result.alarms)} alarms, {len(result.attempts)} attempts, {promotions} promotions. "
        f"Gain over never retraining: {result.gain_pct:.2f}%. Skill: {result.skill_pct:.2f}%."
    )
    if out:
        with target.replacing(out) as draft:
            draft.write_bytes(pictures.replayed(result))


@app.command()
def ui(port: Port = 5000) -> None:
    """Serve MLflow's UI on this home."""
    settings = load_settings_with_model()
    registry = registry_of(settings)
    if registry.uri.startswith("http"):
        raise FxError("MLFLOW_TRACKING_URI names a server, which has its own UI: open that.")
    server.require_free(port)
    page = registry.runs_page()
    server.serve(
        ["mlflow", "server", "--workers", "1"],
        port,
        {
            "MLFLOW_BACKEND_STORE_URI": registry.uri,
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "MLFLOW_LOGGING_LEVEL": os.environ.get("MLFLOW_LOGGING_LEVEL", "ERROR"),
            "PYTHONWARNINGS": "ignore:starlette",
        },
        lambda url: say(f"MLflow is serving on {url}{page} (Ctrl-C stops it)"),
        cwd=settings.registry_folder,
    )


def _rates(settings: Settings, base: str) -> tuple["pd.DataFrame", set[date]]:
    from fx_assets.model import forecast_tables
    from fx_assets.warehouse import no_fixings

    with reading(settings.home) as con:
        return forecast_tables.model_rates(con, base), no_fixings.days(con)
