"""How to put a thing right, in a terminal and in Dagster's UI.

One message may be read in either, or in an alert, so each of these names both ways.
"""

import shlex
from datetime import date

SYNC = "run `fx-assets sync`, or in the UI leave the sensors on"
IMPORT = "run `fx-assets import-rates`, or in the UI Jobs > import_rates"
TRAIN = "run `fx-assets model train`, or in the UI Jobs > retrain"
ROLL_BACK = "run `fx-assets model rollback`, or in MLflow's UI move the alias `production`"
OVERWRITE_POSTGRES = (
    "fx-assets sync --overwrite-postgres, or in the UI Jobs > deliver_to_postgres > "
    "Materialize all > Open launchpad, with overwrite: true"
)


def load_from(source: str, first: date, last: date) -> str:
    """The launchpad takes one partition, never a range."""
    days = f"the partition {first}" if first == last else f"each partition from {first} to {last}"
    return (
        f"fx-assets sync --from {first} --to {last} --source {source}, or in the UI Jobs > "
        f"load_rates > Materialize all > Open launchpad, for {days} with source: {source}"
    )


def ask_again(job: str, first: date) -> str:
    return (
        f"fx-assets sync --from {first}, or in the UI Jobs > {job} > Materialize all > "
        "Open launchpad, with refetch: true"
    )


def accept(day: date, currency: str = "", provider: str = "") -> str:
    job = "accept_held_rate" if currency or provider else "accept_held_day"
    return _decision(f"accept {day}", job, f"day: '{day}'", currency=currency, provider=provider)


def no_fixing(day: date, provider: str = "") -> str:
    return _decision(f"no-fixing {day}", "record_no_fixing", f"day: '{day}'", provider=provider)


def retire(check: str) -> str:
    return _decision(f"retire-check {check}", "retire_check", f"name: {check}")


def reopen(month: date, base: str, entity: str = "") -> str:
    name, text = ("entity", entity) if entity else ("base", base)
    return (
        f"fx-assets close {month:%Y-%m} --{name} {shlex.quote(text)} --reopen --reason TEXT, "
        f"or in the UI Jobs > close_month > Launchpad, with month: {month:%Y-%m}, "
        f'{name}: "{text}", reopen: true and a reason'
    )


def option(name: str) -> str:
    """A command's option and its job's field have the same name."""
    return f"--{name}, which in the UI is the field {name}"


def with_fields(text: str) -> str:
    """A sentence from code that knows only the command, for a job that has the same options."""
    return f"{text} In the UI, an option is the field of that name." if " --" in text else text


def _decision(command: str, job: str, subject: str, **named: str) -> str:
    """`subject` is the job's field for the command's argument."""
    given = {name: text for name, text in named.items() if text}
    options = "".join(f" --{name} {text}" for name, text in given.items())
    fields = ", ".join([subject, *(f"{name}: {text}" for name, text in given.items())])
    return (
        f"fx-assets {command}{options} --reason TEXT, "
        f"or in the UI Jobs > {job} > Launchpad, with {fields} and a reason"
    )
