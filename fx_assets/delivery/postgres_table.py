"""One of our tables in Postgres: making it, reading it, and changing its rows in place."""

from pathlib import Path
from typing import NamedTuple

from psycopg import sql

from fx_assets.delivery.connection import Connection
from fx_assets.errors import DeliveryError
from fx_assets.rates.tables import Table

# A table is ours if its comment has this. Unlike a list of names, that ends when it is dropped.
MARK = "Kept by fx-assets, which undoes any edit."
_TYPES = {
    "VARCHAR": "text",
    "DOUBLE": "double precision",
    "DECIMAL(18,6)": "numeric(18,6)",
    "DECIMAL(18,10)": "numeric(18,10)",
    "TIMESTAMP": "timestamp with time zone",
}
_BLOCK_BYTES = 1 << 17


class _Shape(NamedTuple):
    has_key: bool
    types: dict[str, str]


def open_schema(con: Connection, schema: str) -> None:
    """Wait for any other delivery to the schema, and make the schema if it is not there."""
    con.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [f"fx-assets {schema}"])
    # IF NOT EXISTS would need the right to make a schema, even where there is one.
    if not con.execute("SELECT FROM pg_namespace WHERE nspname = %s", [schema]).rowcount:
        con.execute(sql.SQL("CREATE SCHEMA {}").format(sql.Identifier(schema)))
    # Version 0.2.0 kept its own notes in this table.
    receipts = sql.Identifier(schema, "_fx_receipts").as_string()
    query = "SELECT WHERE strpos(obj_description(to_regclass(%s), 'pg_class'), %s) > 0"
    if con.execute(query, [receipts, MARK]).rowcount:
        con.execute(f"DROP TABLE {receipts}")


def require_own(name: str, comment: str | None) -> None:
    if MARK not in (comment or ""):
        raise DeliveryError(
            f"{name} exists, and its comment does not say that fx-assets keeps it. "
            "Rename it, or set FX_PUBLISH_SCHEMA to another schema."
        )


class PostgresTable:
    def __init__(self, con: Connection, schema: str, table: Table) -> None:
        self._con, self._schema, self.table = con, schema, table
        self.name = sql.Identifier(schema, table.name).as_string()
        self._types = {n: _TYPES.get(kind, kind.lower()) for n, (kind, _) in table.columns.items()}
        self._columns = ", ".join(table.columns)
        self._same_key = " AND ".join(f"old.{name} = new.{name}" for name in table.key)
        self._shape = self._read_shape()

    def _read_shape(self) -> _Shape | None:
        """None if there is no such table. It raises if the name is taken by someone else's."""
        found = self._con.execute(
            """SELECT obj_description(attrelid, 'pg_class'),
                EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indisprimary),
                json_object_agg(attname, format_type(atttypid, atttypmod))
            FROM pg_attribute WHERE attrelid = to_regclass(%s) AND NOT attisdropped
            GROUP BY attrelid""",
            [self.name],
        ).fetchone()
        if not found:
            return None
        comment, shape, shown = found[0], _Shape(*found[1:]), f"{self._schema}.{self.table.name}"
        require_own(shown, comment)
        for column, kind in self._types.items():
            if shape.types.get(column, kind) != kind:
                raise DeliveryError(
                    f"{shown}.{column} no longer has the type {kind}. "
                    "Change it back, or drop the column, which is then made again."
                )
        return shape

    def defect(self) -> str | None:
        """What keeps the table from being compared row by row."""
        if not self._shape:
            return "is not there"
        if absent := [column for column in self._types if column not in self._shape.types]:
            return f"lacks {', '.join(absent)}"
        return None if self._shape.has_key else "lacks its primary key"

    def prepare(self) -> None:
        """Make the table or the columns that it lacks, and keep other writers out of it."""
        had = self._shape.types if self._shape else {}
        steps = [f"LOCK TABLE {self.name} IN SHARE ROW EXCLUSIVE MODE"]
        if not self._shape:
            comment = sql.quote(f"{self.table.description} {MARK}")
            steps = [f"CREATE TABLE {self.name} ()", f"COMMENT ON TABLE {self.name} IS {comment}"]
        for column, (_, meaning) in self.table.columns.items():
            if column not in had:
                steps += [
                    f"ALTER TABLE {self.name} ADD {column} {self._types[column]}",
                    f"COMMENT ON COLUMN {self.name}.{column} IS {sql.quote(meaning)}",
                ]
        self._con.execute("; ".join(steps))
        if self.defect():
            self._shape = self._read_shape()

    def add_key(self) -> None:
        """This follows the rows, since building an index is much quicker than growing one."""
        if self._shape and not self._shape.has_key:
            key = ", ".join(self.table.key)
            self._con.execute(f"ALTER TABLE {self.name} ADD PRIMARY KEY ({key})")

    def read(self, path: Path) -> None:
        """Write all rows to a CSV file."""
        statement = f"COPY {self.name} ({self._columns}) TO STDOUT (FORMAT csv)"
        with path.open("wb") as file, self._con.cursor().copy(statement) as copy:
            file.writelines(copy)

    def insert(self, path: Path) -> None:
        statement = f"COPY {self.name} ({self._columns}) FROM STDIN (FORMAT csv)"
        with path.open("rb") as file, self._con.cursor().copy(statement) as copy:
            while block := file.read(_BLOCK_BYTES):
                copy.write(block)

    def update(self, rows: str) -> None:
        """In place, so that a user's foreign key to one of the rows does not see it go."""
        values = ", ".join(f"{c} = new.{c}" for c in self._types if c not in self.table.key)
        self._change(f"UPDATE {self.name} old SET {values} FROM", rows)

    def delete(self, keys: str) -> None:
        self._change(f"DELETE FROM {self.name} old USING", keys)

    def _change(self, statement: str, rows: str) -> None:
        new = f"json_populate_recordset(NULL::{self.name}, %s::json) new"
        self._con.execute(f"{statement} {new} WHERE {self._same_key}", [rows])
