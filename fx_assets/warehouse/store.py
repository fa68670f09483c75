"""The private warehouse: many readers or one writer, and publication as a step of its own."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import duckdb

from fx_assets import remedies
from fx_assets.errors import NeedsRepair, StorageError
from fx_assets.warehouse import copies, files, migrations, publisher, recovery
from fx_assets.warehouse.published import FILE_NAME
from fx_assets.warehouse.sql import Connection, literal, mark_for_publication


class Warehouse:
    def __init__(self, home: Path) -> None:
        self.published = home / FILE_NAME
        self.path = home / "warehouse" / "warehouse.duckdb"

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Readers share the lock and change nothing. An older format is upgraded in memory."""
        if not self.path.exists():
            if self.published.exists():
                raise NeedsRepair(f"{self.path} is lost. To restore it, {remedies.SYNC}.")
            with duckdb.connect() as con:
                migrations.create(con)
                yield con
            return
        with self._locked(shared=True), self._attached("(READ_ONLY)") as con:
            if migrations.format_of(con) == migrations.FORMAT_VERSION:
                yield con
                return
            with duckdb.connect() as copy:
                copy.execute("ATTACH ':memory:' AS warehouse")
                copies.upgrade_into_warehouse(copy, self.path)
                yield copy

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction. Readers of fx.duckdb see nothing of it until `publish`."""
        with self._locked(shared=False), self._writable() as con:
            con.begin()
            yield con
            con.commit()

    def publish(self, derive: recovery.Derive | None = None) -> None:
        """Build fx.duckdb again, if it lacks a change that was marked for publication."""
        with self._locked(shared=False), self._writable(derive) as con:
            if not publisher.is_current(con, self.published):
                self._publish(con)

    def is_sound(self) -> bool:
        """Whether both files open, and fx.duckdb is what the warehouse would publish."""
        try:
            with self.reading() as con:
                return publisher.is_current(con, self.published) and not self.is_tampered(con)
        except NeedsRepair:
            return False

    def is_tampered(self, con: Connection) -> bool:
        return publisher.is_tampered(con, self.published)

    def repair(self, derive: recovery.Derive) -> None:
        """Migrate, and restore whichever of the two files is lost, damaged, edited or behind."""
        with self._locked(shared=False):
            if self.path.exists() and files.is_damaged(self.path):
                recovery.reconcile(self.path, self.published, derive)
        self.publish(derive)

    @contextmanager
    def _locked(self, *, shared: bool) -> Iterator[None]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with files.locked(self.path.with_suffix(".lock"), shared=shared):
                yield
        except (OSError, duckdb.Error) as error:
            if self.path.exists() and files.is_damaged(self.path):
                text = f"{self.path} is damaged: {remedies.SYNC}."
                raise NeedsRepair(text) from None
            if not isinstance(error, OSError | duckdb.OperationalError | duckdb.FatalException):
                raise
            cause = str(error).partition("\n")[0]
            raise StorageError(f"Cannot use the warehouse in {self.path.parent}: {cause}") from None

    @contextmanager
    def _writable(self, derive: recovery.Derive | None = None) -> Iterator[Connection]:
        """No write may go to a warehouse that has less than fx.duckdb, or an older format."""
        is_current_format = False
        if self.path.exists():
            with self._attached("(READ_ONLY)") as con:
                is_current_format = migrations.format_of(con) == migrations.FORMAT_VERSION
                is_a_pair = not self.is_tampered(con)
        if not self.path.exists() or not is_a_pair:
            recovery.reconcile(self.path, self.published, derive)
        if not is_current_format:
            recovery.upgrade(self.path)
        with self._attached() as con:
            if self.is_tampered(con):
                mark_for_publication(con)
                self._publish(con)
            yield con

    def _publish(self, con: Connection) -> None:
        publisher.publish(con, self.published, self.path.with_stem("draft"))

    @contextmanager
    def _attached(self, options: str = "") -> Iterator[Connection]:
        """The file is open only under the lock, since even a reader would shut out a writer."""
        engine = _engine(os.getpid(), threading.get_ident())
        try:
            engine.execute(f"ATTACH {literal(self.path)} AS warehouse {options}")
            with engine.cursor() as con:
                con.execute("USE warehouse; SET enable_progress_bar = false")
                migrations.refuse_newer(migrations.format_of(con), self.path)
                yield con
            engine.execute("DETACH warehouse")
        except BaseException:
            _engine.cache_clear()
            engine.close()
            raise


@lru_cache(maxsize=8)
def _engine(_process: int, _thread: int) -> Connection:
    """Starting DuckDB takes ten times as long as attaching a file, and a run does that often."""
    return duckdb.connect()
