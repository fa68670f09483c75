"""Keeping the tables in Postgres equal to those of fx.duckdb, and checking that they are."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from filelock import FileLock

from fx_assets.errors import DeliveryError, FxError
from fx_assets.rates.delivery import Delivery, Differences, Table
from fx_assets.warehouse import comparison, delivered, published
from fx_assets.warehouse.sql import Connection, value
from fx_assets.workflows.home import Home

if TYPE_CHECKING:
    from fx_assets.postgres import connection, receipts, tables

NO_LIBRARY = (
    "FX_PUBLISH_URL needs the extra `postgres`. In the checkout, run "
    "pip install -c constraints.txt '.[postgres]' with the pip of this environment."
)


class Inspection(NamedTuple):
    # What is wrong with each table that is not as in fx.duckdb.
    problems: dict[str, str]
    # Whether a delivery is due, which explains any difference.
    is_behind: bool

    def __str__(self) -> str:
        return " ".join(f"{table}: {problem}." for table, problem in self.problems.items())


class _Sides(NamedTuple):
    ours: Connection
    theirs: "connection.Connection"
    # Rows pass between the two through this file.
    rows: Path
    contents: str
    last: Delivery


def deliver(home: Home, warn: Callable[[str], None]) -> dict[str, Differences]:
    """Bring every table into line, in one transaction. Returns what had to be put right."""
    with _turn(home):
        with _both_sides(home, writes=True) as sides:
            from fx_assets.postgres import receipts, tables

            schema, sent = home.settings.publish_schema, {}
            given = receipts.Receipts(sides.theirs, schema)
            for table in delivered.TABLES:
                target = tables.PostgresTable(sides.theirs, schema, table)
                sent[table.name] = _deliver_table(sides, table, target, given, warn)
        _record(home, sides.contents, None)
    return sent


def _deliver_table(
    sides: _Sides,
    table: Table,
    target: "tables.PostgresTable",
    given: "receipts.Receipts",
    warn: Callable[[str], None],
) -> Differences:
    from fx_assets.postgres.receipts import Receipt

    target.prepare()
    receipt, seal = given.get(table), target.seal()
    digests, months = comparison.digests(sides.ours, table), None
    # After a fault, which may be a failed check, no receipt is trusted.
    if receipt and receipt.seal == seal and not sides.last.error:
        months = {month for month, _ in digests.items() ^ receipt.digests.items()}
    elif receipt and receipt.seal != seal:
        warn(f"Someone else has written to {table.name} in Postgres, so every row is compared.")
    found = Differences()
    if months is None or months:
        target.read(months, sides.rows)
        found = comparison.compare(sides.ours, table, months, sides.rows)
        _send(sides, table, target, found)
        given.put(table, Receipt(target.seal() if any(found) else seal, digests))
    target.add_key()
    return found


def _send(sides: _Sides, table: Table, target: "tables.PostgresTable", found: Differences) -> None:
    if found.surplus:
        target.delete(comparison.surplus_keys(sides.ours))
    if found.different:
        target.update(comparison.different_rows(sides.ours, table))
    if found.missing:
        comparison.write_missing(sides.ours, table, sides.rows)
        target.insert(sides.rows)


def verify(home: Home) -> Inspection:
    """Compare every value. A difference that no new rate explains makes a delivery due."""
    with _turn(home):
        with _both_sides(home, writes=False) as sides:
            from fx_assets.postgres import tables

            problems = {}
            for table in delivered.TABLES:
                target = tables.PostgresTable(sides.theirs, home.settings.publish_schema, table)
                if not (problem := target.defect()):
                    target.read(None, sides.rows)
                    problem = str(comparison.compare(sides.ours, table, None, sides.rows))
                if problem:
                    problems[table.name] = problem
        inspection = Inspection(problems, sides.contents != sides.last.contents)
        if problems and not inspection.is_behind:
            _record(home, None, f"The tables in Postgres have been changed. {inspection}")
    return inspection


@contextmanager
def _turn(home: Home) -> Iterator[None]:
    """One at a time, so that older rates never follow newer ones. A fault is recorded."""
    home.warehouse.path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(home.warehouse.path.with_name("delivery.lock")):
        try:
            yield
            return
        except DeliveryError as cause:
            text = f"Could not deliver to Postgres at {home.settings.publish_place}: {cause}"
        _record(home, None, text)
    raise DeliveryError(text)


@contextmanager
def _both_sides(home: Home, *, writes: bool) -> Iterator[_Sides]:
    settings = home.settings
    assert settings.publish_url, "Without the setting, nothing asks for a delivery."
    if not find_spec("psycopg"):
        raise DeliveryError(NO_LIBRARY)
    from fx_assets.postgres.connection import transaction

    # Neither an edit of fx.duckdb nor a copy that is behind may reach Postgres.
    if not home.warehouse.is_sound():
        home.warehouse.repair()
        home.warehouse.publish()
    with home.warehouse.reading() as con:
        last = delivered.last(con)
        if not value(con, "SELECT count(*) FROM fx_rates"):
            raise FxError("There are no rates to deliver: run `fx-assets sync`.")
    (folder := home.warehouse.path.with_name("delivery")).mkdir(exist_ok=True)
    url = settings.publish_url.get_secret_value()
    try:
        with (
            transaction(url, settings.timeout_seconds, writes=writes) as theirs,
            published.reading(settings.home) as ours,
        ):
            # Several threads may add up a month in another order each time, and so change a mean.
            ours.execute("SET threads = 1")
            contents = delivered.contents(ours, settings.publish_place)
            yield _Sides(ours, theirs, folder / "rows.csv", contents, last)
    finally:
        shutil.rmtree(folder)


def _record(home: Home, contents: str | None, error: str | None) -> None:
    with home.warehouse.writing() as con:
        is_news = delivered.record(con, contents, error)
    if is_news:
        home.warehouse.publish()
