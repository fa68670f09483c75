"""Opening fx.duckdb for reading. It takes no lock of ours, needs no pandas and creates nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from fx_assets import remedies
from fx_assets.errors import FxError
from fx_assets.warehouse import copies, files, migrations
from fx_assets.warehouse.sql import Connection, literal, value

FILE_NAME = "fx.duckdb"


@contextmanager
def reading(home: Path) -> Iterator[Connection]:
    path = home / FILE_NAME
    if not path.exists():
        raise FxError(f"There are no rates in {home}. Check FX_HOME, or {remedies.SYNC}.")
    with duckdb.connect() as con:
        try:
            _attach(con, path)
            yield con
        except duckdb.Error as error:
            if not isinstance(
                error, duckdb.IOException | duckdb.CatalogException
            ) and not files.is_damaged(path):
                raise
            cause = str(error).partition("\n")[0]
            raise FxError(f"Cannot read {path}. To restore it, {remedies.SYNC}. {cause}") from None


def _attach(con: Connection, path: Path) -> None:
    # A direct connection would be handed any older copy that this process still has open.
    con.execute(f"SET enable_progress_bar = false; ATTACH {literal(path)} AS fx (READ_ONLY)")
    version = value(con, "SELECT format_version FROM fx.fx_meta")
    migrations.refuse_newer(version, path)
    if version < migrations.FORMAT_VERSION:
        # Until the next load migrates the home, readers get an upgraded copy in memory.
        con.execute("ATTACH ':memory:' AS warehouse")
        copies.restore_warehouse(con, "fx", version)
        con.execute("DETACH fx; ATTACH ':memory:' AS fx")
        copies.build_published(con)
    con.execute("USE fx; SET search_path = 'fx.main,fx.internal'")
