"""The command's entry point: it lists the commands, and turns errors into sentences."""

import gc
import os
import signal
import sys
import warnings
from typing import Annotated

import typer

import fx_assets
from fx_assets import interrupts
from fx_assets.cli import books, convert_file, loading, model, reading, risk, status
from fx_assets.cli.output import say
from fx_assets.errors import FxError

app = typer.Typer(
    help="The ECB's reference rates in DuckDB, behind quality gates. State lives in FX_HOME.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(fx_assets.__version__)
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Options that come before a command."""


for command in (loading.dev, loading.sync, loading.check, status.status, loading.accept):
    app.command()(command)
app.command()(loading.no_fixing)
app.command()(loading.retire_check)
# So that a negative amount is not taken for an option.
app.command(context_settings={"ignore_unknown_options": True})(reading.convert)
app.command()(convert_file.convert_file)
app.command()(books.close)
app.command()(books.import_rates)
app.command()(reading.export)
app.command()(reading.forecast)
app.command()(risk.risk)
app.add_typer(model.app, name="model")


def _run() -> None:
    with interrupts.watching():
        try:
            app()
        except Exception:
            if interrupts.happened():
                sys.exit(128 + signal.SIGINT)
            raise


def main() -> None:
    # Imports make objects that live on, so collecting during them, or at exit, is wasted time.
    gc.set_threshold(1_000_000)
    # Importing our assets and MLflow would print these, which no user can act on.
    warnings.filterwarnings("ignore", "Parameter `backfill_policy`")
    os.environ.setdefault("MLFLOW_DISABLE_AGENT_HINT", "true")
    try:
        _run()
    except FxError as error:
        say(str(error))
        sys.exit(error.exit_code)
    except OSError as error:
        say(f"{error.strerror or error}: {error.filename or 'FX_HOME'}")
        sys.exit(1)
    finally:
        gc.freeze()
