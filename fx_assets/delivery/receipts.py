"""What each table was last given. This is in Postgres, so that it commits with the rows."""

from typing import NamedTuple

from psycopg import sql
from psycopg.types.json import Jsonb

from fx_assets.delivery.connection import Connection
from fx_assets.delivery.postgres_table import PostgresTable, Seal
from fx_assets.delivery.records import Table

_TABLE = Table(
    "_fx_receipts",
    "What each table was last given, so that only changes are sent.",
    ("name",),
    {
        "name": ("VARCHAR", "The table"),
        "seal": ("JSONB", "Changes if anyone else writes to the table"),
        "digests": ("JSONB", "A digest of each month's rows"),
    },
)


class Receipt(NamedTuple):
    seal: Seal
    digests: dict[str, str]


class Receipts:
    def __init__(self, con: Connection, schema: str) -> None:
        """Waits for any other delivery to the schema, and makes the schema if it is not there."""
        con.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [f"fx-assets {schema}"])
        # IF NOT EXISTS would need the right to make a schema, even where there is one.
        if not con.execute("SELECT FROM pg_namespace WHERE nspname = %s", [schema]).rowcount:
            con.execute(sql.SQL("CREATE SCHEMA {}").format(sql.Identifier(schema)))
        table = PostgresTable(con, schema, _TABLE)
        table.prepare()
        table.add_key()
        self._con, self._name = con, table.name

    def get(self, table: Table) -> Receipt | None:
        query = f"SELECT seal, digests FROM {self._name} WHERE name = %s"
        found = self._con.execute(query, [table.name]).fetchone()
        return Receipt(Seal(*found[0]), found[1]) if found else None

    def put(self, table: Table, receipt: Receipt) -> None:
        self._con.execute(
            f"""INSERT INTO {self._name} (name, seal, digests) VALUES (%s, %s, %s)
            ON CONFLICT (name) DO UPDATE SET seal = excluded.seal, digests = excluded.digests""",
            [table.name, Jsonb(receipt.seal), Jsonb(receipt.digests)],
        )
