"""Choosing between the warehouse and fx.duckdb, and making a new warehouse file.

A file is put in place only if all of it can be read, and it has every record that can be read in
the other. A new file is made under another name, because one that was cut short would never open.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from fx_assets import remedies
from fx_assets.alerts import notices
from fx_assets.errors import NeedsRepair, StorageError
from fx_assets.warehouse import copies, files, inventory, migrations, publisher
from fx_assets.warehouse.inventory import Inventory
from fx_assets.warehouse.sql import Connection, literal, mark_for_publication, value

# Makes the tables of rates again from the stored answers.
Derive = Callable[[Connection], None]


def reconcile(path: Path, published: Path, derive: Derive | None = None) -> None:
    """Leave a warehouse that may replace fx.duckdb, or change nothing and raise.

    Only a repair, which has `derive`, restores the warehouse from fx.duckdb.
    """
    own, other = inventory.take(path), inventory.take(published)
    is_later = other.progress > own.progress and not other.is_of_another_home(own)
    can_keep = own.is_sound and not other.beyond(own)
    can_restore = other.is_sound and not own.beyond(other)
    if not own.exists and not other.exists:
        with _replacing(path) as con:
            migrations.create(con)
    elif can_restore and not own.is_sound:
        _restore(path, published, "damaged" if own.exists else "lost", derive)
    elif can_restore and (is_later or (not can_keep and other.is_of_another_home(own))):
        _restore(path, published, "outdated", derive)
    elif not can_keep:
        raise StorageError(_why_neither({path: own, published: other}))


def _why_neither(found: dict[Path, Inventory]) -> str:
    lines = ["The home cannot be repaired without a loss, so neither of its databases is changed."]
    for (path, own), other in zip(found.items(), reversed(found.values()), strict=True):
        state = "sound" if own.is_sound else "damaged" if own.exists else "missing"
        only_here = f", and it alone has {own.beyond(other)}" if own.beyond(other) else ""
        lines.append(f"{path} is {state}{only_here}.")
    remedy = "To start afresh instead, move what is damaged out of the home."
    if any(file.is_sound for file in found.values()):
        remedy = "To go on with a sound file instead, move the other out of the home."
    lines.append(f"Restore the newest backup of the home. {remedy} Then {remedies.SYNC}.")
    return "\n".join(lines)


@contextmanager
def _replacing(path: Path) -> Iterator[Connection]:
    """An empty database `warehouse` in memory, which then takes the file's place."""
    draft = path.with_stem("new")
    files.remove(draft)
    with duckdb.connect() as con:
        con.execute("ATTACH ':memory:' AS warehouse; USE warehouse")
        yield con
        con.execute(
            f"""ATTACH {literal(draft)} AS draft;
            COPY FROM DATABASE warehouse TO draft; CHECKPOINT draft"""
        )
    if files.log_of(path).exists():
        files.set_aside(path, "lost")
    draft.replace(path)


def upgrade(path: Path) -> None:
    """The file is written anew, so that nothing which a migration removes stays in its bytes."""
    with duckdb.connect() as con:
        con.execute(f"ATTACH {literal(path)} AS old; CHECKPOINT old; USE old")
        if migrations.format_of(con) == migrations.FORMAT_VERSION:
            return
    with _replacing(path) as con:
        copies.upgrade_into_warehouse(con, path)


def _restore(path: Path, published: Path, cause: str, derive: Derive | None) -> None:
    if not derive:
        raise NeedsRepair(f"{path} is {cause}. To restore it, {remedies.SYNC}.")
    with _replacing(path) as con:
        con.execute(f"ATTACH {literal(published)} AS fx (READ_ONLY)")
        version = value(con, "SELECT format_version FROM fx.fx_meta")
        copies.restore_warehouse(con, "fx", version)
        con.execute("UPDATE notices SET sent = true")
        # Nothing is left to tell whether someone has edited the rates, so they are derived again.
        derive(con)
        # A file with someone's own table is not adopted, so that the next publication keeps it.
        prefixes = ("main.fx_", "main._fx_", "internal.")
        if all(table.startswith(prefixes) for table in copies.tables(con, "fx")):
            publisher.adopt(con, published)
        text = f"The warehouse was {cause}, and has been restored from {published.name}."
        if path.exists():
            text += f" The old file is {files.set_aside(path, cause).name}."
        notices.add(con, notices.Kind.REPAIRED, text)
        mark_for_publication(con)
