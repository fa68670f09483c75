"""Keeping the tables in Postgres equal to those of fx.duckdb, and checking that they are."""

import shutil
from collections.abc import Callable, Iterator, Set
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from filelock import FileLock

from fx_assets.delivery import comparison, delivered, digests
from fx_assets.delivery.records import Delivery, Differences
from fx_assets.errors import DeliveryError, FxError
from fx_assets.home import Home
from fx_assets.warehouse import published
from fx_assets.warehouse.sql import Connection, value

if TYPE_CHECKING:
    from fx_assets.delivery import connection
    from fx_assets.delivery.postgres_table import PostgresTable, Seal
    from fx_assets.delivery.receipts import Receipt

NO_LIBRARY = (
    "FX_PUBLISH_URL needs the extra `postgres`. In the checkout, run "
    "pip install -c constraints.txt '.[postgres]' with the pip of this environment."
)
# One thread for all deliveries, because the warehouse keeps a DuckDB engine for each thread.
_BACKGROUND = ThreadPoolExecutor(1)


class Inspection(NamedTuple):
    # What is wrong with each table that is not as in fx.duckdb.
    problems: dict[str, str]
    # Whether a delivery is due, which explains any difference.
    is_behind: bool

    def __str__(self) -> str:
        return " ".join(f"{table}: {problem}." for table, problem in self.problems.items())


class _Ours(NamedTuple):
    """One copy of fx.duckdb, which a load meanwhile does not change."""

    con: Connection
    last: Delivery
    contents: str
    digests: dict[str, dict[str, str]]
    # Rows pass between the two databases through this file.
    file: Path

    def compare(self, target: "PostgresTable", months: Set[str] | None) -> Differences:
        target.read(months, self.file)
        return comparison.compare(self.con, target.table, months, self.file)

    def send(self, target: "PostgresTable", months: Set[str] | None) -> Differences:
        found = self.compare(target, months)
        if found.surplus:
            target.delete(comparison.surplus_keys(self.con))
        if found.different:
            target.update(comparison.different_rows(self.con, target.table))
        if found.missing:
            comparison.write_missing(self.con, target.table, self.file)
            target.insert(self.file)
        return found


def deliver(home: Home, warn: Callable[[str], None]) -> dict[str, Differences]:
    """Bring every table into line, in one transaction. Returns what had to be put right."""
    with _turn(home):
        with _our_side(home) as opening, _their_side(home, writes=True) as con:
            from fx_assets.delivery.receipts import Receipt, Receipts

            receipts, targets = Receipts(con, home.settings.publish_schema), _targets(home, con)
            for target in targets:
                target.prepare()
            seals, ours, sent = [target.seal() for target in targets], opening.result(), {}
            for target, seal in zip(targets, seals, strict=True):
                name, receipt = target.table.name, receipts.get(target.table)
                if receipt and receipt.seal != seal:
                    warn(f"Someone else has written to {name} in Postgres. Any edit is undone.")
                # After a fault, which may be a failed check, no receipt is trusted.
                given = (
                    receipt if receipt and receipt.seal == seal and not ours.last.error else None
                )
                sent[name], seal = _send_changes(ours, target, given)
                target.add_key()
                if (new := Receipt(seal, ours.digests[name])) != receipt:
                    receipts.put(target.table, new)
        _record(home, ours.contents, None)
    return sent


def _send_changes(
    ours: _Ours, target: "PostgresTable", given: "Receipt | None"
) -> tuple[Differences, "Seal"]:
    """With a receipt, only the months that have changed since then are looked at."""
    if not given:
        return ours.send(target, None), target.seal()
    changed = ours.digests[target.table.name].items() ^ given.digests.items()
    if not (months := {month for month, _ in changed}):
        return Differences(), given.seal
    before = target.seal(months)
    return ours.send(target, months), given.seal.replacing(before, target.seal(months))


def verify(home: Home) -> Inspection:
    """Compare every value. A difference that no new rate explains makes a delivery due."""
    with _turn(home):
        with _our_side(home) as opening, _their_side(home, writes=False) as con:
            ours = opening.result()
            problems = {
                target.table.name: problem
                for target in _targets(home, con)
                if (problem := target.defect() or str(ours.compare(target, None)))
            }
        inspection = Inspection(problems, ours.contents != ours.last.contents)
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
def _our_side(home: Home) -> Iterator[Future[_Ours]]:
    """This is opened in the background, while Postgres is busy with its own tables."""

    def open_published() -> _Ours:
        last = _ready(home)
        con = stack.enter_context(published.reading(home.settings.home))
        # Several threads may add up a month in another order each time, and so change a mean.
        con.execute("SET threads = 1")
        found = digests.survey(con, home.settings.publish_place)
        return _Ours(con, last, *found, folder / "rows.csv")

    (folder := home.warehouse.path.with_name("delivery")).mkdir(exist_ok=True)
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder)
        opening = _BACKGROUND.submit(open_published)
        try:
            yield opening
        finally:
            wait([opening])


def _ready(home: Home) -> Delivery:
    """Neither an edited, outdated nor empty fx.duckdb may reach Postgres. Returns the last try."""
    if not home.warehouse.is_sound():
        home.warehouse.repair()
        home.warehouse.publish()
    with home.warehouse.reading() as con:
        if not value(con, "SELECT count(*) FROM fx_rates"):
            raise FxError("There are no rates to deliver: run `fx-assets sync`.")
        return delivered.last(con)


def _their_side(home: Home, *, writes: bool) -> "AbstractContextManager[connection.Connection]":
    url = home.settings.publish_url
    assert url, "Without the setting, nothing asks for a delivery."
    if not find_spec("psycopg"):
        raise DeliveryError(NO_LIBRARY)
    from fx_assets.delivery.connection import transaction

    return transaction(url.get_secret_value(), home.settings.timeout_seconds, writes=writes)


def _targets(home: Home, con: "connection.Connection") -> list["PostgresTable"]:
    from fx_assets.delivery.postgres_table import PostgresTable

    return [PostgresTable(con, home.settings.publish_schema, table) for table in delivered.TABLES]


def _record(home: Home, contents: str | None, error: str | None) -> None:
    with home.warehouse.writing() as con:
        is_news = delivered.record(con, contents, error)
    if is_news:
        home.warehouse.publish()
