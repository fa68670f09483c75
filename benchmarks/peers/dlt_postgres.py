"""The same tables sent to Postgres by dlt, from rows, which is its default, or from Arrow.

The arguments are the shape and the schema. For each home on stdin it prints the seconds taken. A
home that is named after a day has that day merged, and the one named `history` is loaded whole.
"""

import os
import sys
import time
from pathlib import Path

import dlt
import duckdb

KEYS = {
    "fx_rates": ("as_of", "currency"),
    "fx_rates_daily": ("day", "currency"),
    "fx_rates_monthly": ("month", "currency"),
    "fx_extra_rates": ("as_of", "currency"),
    "fx_closes": ("month", "base", "currency", "period"),
}
NEW_ROWS = {"fx_rates": "as_of", "fx_rates_daily": "as_of", "fx_rates_monthly": "closing_as_of"}


def rows(con, query):
    if shape == "arrow":
        yield con.sql(query).to_arrow_table()
        return
    columns = [column[0] for column in con.execute(query).description]
    yield [dict(zip(columns, row, strict=True)) for row in con.fetchall()]


def resources(con, day):
    if day == "history":
        return [dlt.resource(rows(con.cursor(), f"FROM {name}"), name=name) for name in KEYS]
    return [
        dlt.resource(
            rows(con.cursor(), f"FROM {name} WHERE {column} = '{day}'"),
            name=name,
            write_disposition="merge",
            primary_key=KEYS[name],
        )
        for name, column in NEW_ROWS.items()
    ]


shape, schema = sys.argv[1:]
destination = dlt.destinations.postgres(os.environ["FX_PUBLISH_URL"])
pipeline = dlt.pipeline(schema, "pipelines", destination=destination, dataset_name=schema)
for line in sys.stdin:
    home, start = Path(line.strip()), time.perf_counter()
    with duckdb.connect(home / "fx.duckdb", read_only=True) as con:
        pipeline.run(resources(con, home.name))
    print(time.perf_counter() - start, flush=True)
