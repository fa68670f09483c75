"""What a database file holds that cannot be fetched again, as far as the file can be read."""

import shutil
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from fx_assets.errors import some
from fx_assets.warehouse import files, migrations
from fx_assets.warehouse.provider_rates import imported
from fx_assets.warehouse.sql import column, literal

# A close's name. It goes through JSON, because older formats have no column `entity`.
CLOSE_NAME = """concat_ws(
    ' for ', strftime(month, '%Y-%m') || ' in ' || base, to_json(closed) ->> 'entity'
)"""
_IMPORT = "SELECT provider, as_of, least(base, quote), greatest(base, quote) FROM"
# Each row is one record, which its first column names. They run on either file, in any format.
RECORDS = {
    "closes": [
        f"SELECT DISTINCT {CLOSE_NAME}, closed_at FROM {table} closed"
        for table in ("fx_close_history", "fx_closes", "fx_entity_closes")
    ],
    "acceptances": ["SELECT as_of, accepted_at FROM fx_acceptances"],
    "revisions": ["SELECT as_of, currency, revised_at FROM fx_revisions"],
    "days without a fixing": ["SELECT as_of, recorded_at FROM fx_no_fixings"],
    "rates from files": ["SELECT as_of, digest FROM answers WHERE source = 'file'"],
    "imported rates": [
        f"{_IMPORT} {imported()}",
        # A row that was taken out lives on as a revision.
        f"{_IMPORT} {imported('fx_revisions')}",
    ],
    "forecasts": [
        "SELECT DISTINCT as_of, base FROM fx_forecasts",
        # The newest may still be made again, with other figures.
        """SELECT as_of, base, currency, sigma FROM fx_forecasts
        QUALIFY as_of < max(as_of) OVER (PARTITION BY base)""",
    ],
}
RECORDS_NAMED = 3


@dataclass(frozen=True)
class Inventory:
    exists: bool = False
    # Whether all of it can be read, and it is one of our files.
    is_sound: bool = False
    records: Mapping[str, Set[tuple[Any, ...]]] = field(default_factory=dict)
    # When the home got its first answer, which tells it from other homes. Format 1 has none.
    founded: datetime | None = None
    # The edition and the number of rates, which both grow with time.
    progress: tuple[int, int] = (0, 0)

    def beyond(self, other: "Inventory") -> str:
        """The records that only this file has, for a sentence. It is empty if there are none."""
        found = []
        for kind, records in self.records.items():
            names = sorted({str(record[0]) for record in records - other.records.get(kind, set())})
            if names:
                found.append(f"{kind} ({some(names, RECORDS_NAMED)})")
        return ", ".join(found)

    def is_of_another_home(self, other: "Inventory") -> bool:
        return bool(self.founded and other.founded and self.founded != other.founded)


def take(path: Path) -> Inventory:
    """It reads a copy, because a session that has the file open for writing shuts others out."""
    if not path.exists():
        return Inventory()
    with TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        shutil.copyfile(path, copy)
        if files.log_of(path).exists():
            shutil.copyfile(files.log_of(path), files.log_of(copy))
        return _read(copy, path)


def _read(copy: Path, original: Path) -> Inventory:
    records = {
        kind: {row for query in queries for row in _rows(copy, query)}
        for kind, queries in RECORDS.items()
    }
    unsound = Inventory(exists=True, records=records)
    versions = _rows(copy, "FROM fx_meta") or _rows(copy, "SELECT format_version FROM meta")
    if not versions or files.is_damaged(copy):
        return unsound
    ((version,),) = versions
    migrations.refuse_newer(version, original)
    history = (
        "NULL, 0" if version == 1 else "(SELECT min(first_seen) FROM answers), edition FROM meta"
    )
    facts = _rows(copy, f"SELECT (SELECT count(*) FROM fx_rates), {history}")
    if not facts:
        return unsound
    ((rates, founded, edition),) = facts
    return Inventory(True, True, records, founded, (edition, rates))


def _rows(path: Path, query: str) -> list[tuple[Any, ...]]:
    """There are none where the file is damaged or lacks the table. Damage may end a connection."""
    try:
        with duckdb.connect() as con:
            con.execute(f"ATTACH {literal(path)} AS probe (READ_ONLY); USE probe")
            if "internal" in column(con, "SELECT schema_name FROM duckdb_schemas()"):
                con.execute("SET search_path = 'probe.main,probe.internal'")
            return con.execute(query).fetchall()
    except duckdb.Error as error:
        if files.is_damage(error, path):
            return []
        raise
