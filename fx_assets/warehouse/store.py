"""The private warehouse: one lock, one transaction at a time, published after each change."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import duckdb
import pandas as pd
from filelock import FileLock, Timeout

from fx_assets.errors import StorageError
from fx_assets.warehouse import publisher
from fx_assets.warehouse.published import FORMAT_VERSION, Connection, literal, refuse_newer, value

# The longest real transaction, the whole history, takes seconds.
LOCK_SECONDS = 600


class Warehouse:
    def __init__(self, home: Path) -> None:
        self.home = home
        self._folder = home / "warehouse"
        self.path = self._folder / "warehouse.duckdb"

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """All or nothing. The lock is the kernel's, so it ends with the process that holds it."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self._folder / "warehouse.lock", LOCK_SECONDS), self._attached() as con:
                refuse_newer(value(con, "SELECT format_version FROM meta"), self.path)
                con.execute("SET enable_progress_bar = false; BEGIN")
                yield con
                con.commit()
                if publisher.is_behind(con, self.home):
                    publisher.publish(con, self.home, self._folder)
        except Timeout:
            raise StorageError(f"Another process has held {self.path} for too long.") from None
        except (OSError, duckdb.OperationalError, duckdb.FatalException) as error:
            cause = str(error).partition("\n")[0]
            raise StorageError(f"Cannot use the warehouse in {self.home}: {cause}") from None

    def repair(self) -> None:
        """Publish again if fx.duckdb has been written to."""
        with self.transaction() as con:
            if publisher.is_tampered(con, self.home):
                announce(con)

    @contextmanager
    def _attached(self) -> Iterator[Connection]:
        """The file is open only under the lock, since even a reader would shut out a writer."""
        if not self.path.exists():
            self._create()
        engine = _engine(self.path)
        try:
            engine.execute(f"ATTACH {literal(self.path)} AS warehouse")
            with engine.cursor() as con:
                yield con.execute("USE warehouse")
            engine.execute("DETACH warehouse")
        except BaseException:
            _engine.cache_clear()
            engine.close()
            raise

    def _create(self) -> None:
        """Made under another name, as a file that was cut short would never open again."""
        for leftover in self._folder.glob("new.duckdb*"):
            leftover.unlink()
        with duckdb.connect(new := self._folder / "new.duckdb") as con:
            con.execute(f"BEGIN; {Path(__file__).with_name('private.sql').read_text()}")
            con.execute("INSERT INTO meta (format_version) VALUES (?)", [FORMAT_VERSION])
            con.execute("COMMIT; CHECKPOINT")
        new.rename(self.path)


@lru_cache(maxsize=1)
def _engine(_warehouse: Path) -> Connection:
    """Starting DuckDB takes ten times as long as attaching a file, and a run does that often."""
    return duckdb.connect()


def announce(con: Connection) -> None:
    """Have this transaction's changes published."""
    con.execute("UPDATE meta SET edition = edition + 1")


def outdate_drift_report(con: Connection) -> None:
    con.execute("UPDATE meta SET model_inputs = model_inputs + 1")


def frame(con: Connection, query: str, *parameters: object) -> pd.DataFrame:
    """A result with the column types that the schemas declare, even if it is empty."""
    # Through Arrow, which makes one Python string for each code rather than one for each row.
    table = con.sql(query, params=parameters).to_arrow_table()
    rows: pd.DataFrame = table.to_pandas(date_as_object=False, coerce_temporal_nanoseconds=True)
    return rows


def stage(con: Connection, table: str, rows: pd.DataFrame) -> None:
    """Make the rows available as `incoming`, with the table's columns and types."""
    con.register("staged", rows)
    con.execute(f"CREATE OR REPLACE TEMP TABLE incoming AS FROM {table} LIMIT 0")
    con.execute("INSERT INTO incoming BY NAME FROM staged")
