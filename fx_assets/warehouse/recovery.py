"""Making a warehouse file: an empty one, or one with everything that fx.duckdb holds."""

from pathlib import Path

import duckdb

from fx_assets.alerts import notices
from fx_assets.rates import rate_tables
from fx_assets.rates.providers import BDI, ECB
from fx_assets.warehouse import copies, files, migrations, publisher
from fx_assets.warehouse.sql import Connection, literal, mark_for_publication, value


def rebuild(path: Path, published: Path, cause: str) -> None:
    """Replace the warehouse, which is `lost`, `damaged` or `outdated`. The old file is kept."""
    # It is made under another name, because a file that was cut short would never open again.
    files.remove(draft := path.with_stem("new"))
    usable = published.exists() and not files.is_damaged(published)
    with duckdb.connect() as con:
        con.execute(f"ATTACH {literal(draft)} AS warehouse; USE warehouse")
        if usable:
            _restore(con, published)
            text = f"The warehouse was {cause}, and has been restored from {published.name}."
        else:
            migrations.create(con)
            text = f"The warehouse was {cause}, and so is {published.name}. Restore a backup."
        if path.exists() or files.log_of(path).exists():
            text += f" The old file is {files.set_aside(path, cause).name}."
        if path.exists() or published.exists():
            notices.add(con, notices.Kind.REPAIRED, text)
            mark_for_publication(con)
        con.execute("CHECKPOINT warehouse")
    draft.replace(path)


def is_outdated(con: Connection, published: Path) -> bool:
    """Whether fx.duckdb is the newer of the two, as when the warehouse comes from a backup."""
    if edition := publisher.edition_of(con, published):
        return bool(edition > value(con, "SELECT edition FROM meta"))
    if migrations.format_of(con) > 1 or not published.exists() or files.is_damaged(published):
        return False
    # Format 1 published no edition, so there the number of rows has to tell.
    rows = "(SELECT count(*) FROM {0}.fx_rates) + (SELECT count(*) FROM {0}.fx_revisions)".format
    con.execute(f"ATTACH {literal(published)} AS probe (READ_ONLY)")
    outdated = value(con, f"SELECT {rows('probe')} > {rows('warehouse')}")
    con.execute("DETACH probe")
    return bool(outdated)


def _restore(con: Connection, published: Path) -> None:
    con.execute(f"ATTACH {literal(published)} AS fx (READ_ONLY)")
    version = value(con, "SELECT format_version FROM fx.fx_meta")
    migrations.refuse_newer(version, published)
    copies.restore_warehouse(con, "fx", version)
    con.execute("UPDATE notices SET sent = true")
    # Nothing is left to tell whether someone has edited the rates, so they are derived again.
    con.execute("UPDATE answers SET loaded = false")
    for provider in (ECB, BDI):
        rate_tables.load_waiting(con, provider)
    # A file with someone's own table in it is not adopted, so that the next publication keeps it.
    if all(
        table.startswith(("main.fx_", "main._fx_", "internal."))
        for table in copies.tables(con, "fx")
    ):
        publisher.adopt(con, published)
