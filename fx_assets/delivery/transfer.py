"""Keeping the tables in Postgres equal to those of fx.duckdb, and checking that they are."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from filelock import FileLock

from fx_assets import calendar, remedies, urls
from fx_assets.delivery import comparison, delivered, losses
from fx_assets.delivery.comparison import Differences
from fx_assets.errors import DeliveryError, FxError
from fx_assets.home import Home
from fx_assets.rates.health import Delivery
from fx_assets.rates.health_queries import last_delivery
from fx_assets.warehouse import published
from fx_assets.warehouse.sql import Connection, value

if TYPE_CHECKING:
    from fx_assets.delivery.money_function import MoneyFunction
    from fx_assets.delivery.postgres_table import PostgresTable

NO_LIBRARY = (
    "FX_PUBLISH_URL needs the extra `postgres`. In the checkout, run "
    "pip install -c constraints.txt '.[postgres]' with the pip of this environment."
)
# Only a delivery finds an edit in Postgres, so one is made this often even if nothing is new.
REDELIVER_AFTER = timedelta(hours=6)


class Inspection(NamedTuple):
    # What is wrong with each table that is not as in fx.duckdb.
    problems: dict[str, str]
    # Whether a delivery is due, which explains any difference.
    is_behind: bool

    def __str__(self) -> str:
        return " ".join(f"{table}: {problem}." for table, problem in self.problems.items())


class _Sides(NamedTuple):
    # One copy of fx.duckdb, which a load meanwhile does not change.
    con: Connection
    targets: list["PostgresTable"]
    money: "MoneyFunction"
    contents: str
    last: Delivery
    # Rows pass between the two databases through this file.
    file: Path

    def compare(self, target: "PostgresTable") -> Differences:
        target.read(self.file)
        return comparison.compare(self.con, target.table, self.file)

    def send(self, target: "PostgresTable", found: Differences) -> None:
        if found.surplus:
            target.delete(comparison.surplus_keys(self.con, target.table))
        if found.different:
            target.update(comparison.different_rows(self.con, target.table))
        if found.missing:
            comparison.write_missing(self.con, target.table, self.file)
            target.insert(self.file)
        target.add_key()


def due(home: Home) -> str | None:
    """A digest of what Postgres should be given, or None if it needs nothing."""
    if not home.settings.publish_url:
        return None
    with home.warehouse.reading() as con:
        if not value(con, "SELECT count(*) FROM fx_rates"):
            return None
        contents, last = delivered.contents(con, home.settings.publish_place), last_delivery(con)
    if not last.at or last.contents != contents:
        return contents
    return None if abs(calendar.utc() - last.at) < REDELIVER_AFTER else contents


def deliver(
    home: Home, warn: Callable[[str], None], *, overwrite: bool = False
) -> dict[str, Differences]:
    """Bring every table into line, in one transaction. Returns what had to be put right."""
    with _turn(home):
        with _both_sides(home, writes=True) as sides:
            for target in sides.targets:
                target.prepare()
            found = {target.table.name: sides.compare(target) for target in sides.targets}
            if lost := losses.describe(sides.con):
                if not overwrite:
                    raise DeliveryError(losses.REFUSAL.format(lost=lost))
                warn(f"As asked, this delivery removes {lost}.")
            for target in sides.targets:
                sides.send(target, found[target.table.name])
            sides.money.prepare()
        _record(home, sides.contents, None)
    if sides.contents == sides.last.contents:
        for name in (name for name in found if any(found[name])):
            warn(f"Someone else has written to {name} in Postgres. The edit is undone.")
    return found


def verify(home: Home) -> Inspection:
    """Compare every value. A difference that no new rate explains makes a delivery due."""
    with _turn(home):
        with _both_sides(home, writes=False) as sides:
            problems = {
                target.table.name: problem
                for target in sides.targets
                if (problem := target.defect() or str(sides.compare(target)))
            }
            if defect := sides.money.defect():
                problems["fx_money"] = defect
        inspection = Inspection(problems, sides.contents != sides.last.contents)
        if problems and not inspection.is_behind:
            _record(home, None, f"The tables in Postgres have been changed. {inspection}")
    return inspection


def destination(home: Home) -> str:
    """Words for Postgres that are safe to show before it has accepted the URL."""
    url = home.settings.publish_url
    return f"Postgres at {urls.shown_host(url.get_secret_value() if url else '', 'FX_PUBLISH_URL')}"


@contextmanager
def _turn(home: Home) -> Iterator[None]:
    """One at a time, so that older rates never follow newer ones. A fault is recorded."""
    home.warehouse.path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(home.warehouse.path.with_name("delivery.lock")):
        try:
            yield
            return
        except DeliveryError as cause:
            text = f"Could not deliver to {destination(home)}: {cause}"
        _record(home, None, text)
    raise DeliveryError(text)


@contextmanager
def _both_sides(home: Home, *, writes: bool) -> Iterator[_Sides]:
    settings, last = home.settings, _ready(home)
    assert settings.publish_url, "Without the setting, nothing asks for a delivery."
    if not find_spec("psycopg"):
        raise DeliveryError(NO_LIBRARY)
    from fx_assets.delivery.connection import transaction
    from fx_assets.delivery.money_function import MoneyFunction
    from fx_assets.delivery.postgres_table import PostgresTable, open_schema

    url, schema = settings.publish_url.get_secret_value(), settings.publish_schema
    folder = home.warehouse.path.with_name("delivery")
    folder.mkdir(exist_ok=True)
    try:
        with (
            published.reading(settings.home) as con,
            transaction(url, settings.timeout_seconds, writes=writes) as postgres,
        ):
            if writes:
                open_schema(postgres, schema)
            targets = [PostgresTable(postgres, schema, table) for table in delivered.TABLES]
            contents = delivered.contents(con, settings.publish_place)
            money = MoneyFunction(postgres, schema, con)
            yield _Sides(con, targets, money, contents, last, folder / "rows.csv")
    finally:
        shutil.rmtree(folder)


def _ready(home: Home) -> Delivery:
    """Neither an edited, outdated nor empty fx.duckdb may reach Postgres. Returns the last try."""
    if not home.warehouse.is_sound():
        home.warehouse.publish()
    with home.warehouse.reading() as con:
        if not value(con, "SELECT count(*) FROM fx_rates"):
            raise FxError(f"There are no rates to deliver: {remedies.SYNC}.")
        return last_delivery(con)


def _record(home: Home, contents: str | None, error: str | None) -> None:
    with home.warehouse.writing() as con:
        is_news = delivered.record(con, contents, error)
    if is_news:
        home.warehouse.publish()
