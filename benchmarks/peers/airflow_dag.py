"""One day through five Airflow tasks: fetch, validate, transform, load and report."""

import os
from datetime import datetime

from airflow.sdk import dag, task


@dag(start_date=datetime(1999, 1, 4), schedule="@daily")
def fx_rates():
    @task
    def fetch(ds=None):
        import requests

        query = {"providers": "ECB", "base": "EUR", "from": ds, "to": ds}
        return requests.get(os.environ["FX_FRANKFURTER_URL"] + "/v2/rates", query).json()

    @task
    def validate(rows):
        import pandas as pd
        import pandera.pandas as pa

        pa.DataFrameSchema({"rate": pa.Column(float, pa.Check.gt(0))}).validate(pd.DataFrame(rows))
        return rows

    @task
    def transform(rows):
        usd = next(row["rate"] for row in rows if row["quote"] == "USD")
        return [(row["date"], row["quote"], row["rate"] / usd) for row in rows]

    @task
    def load(rows):
        import duckdb

        with duckdb.connect("fx.duckdb") as con:
            con.execute(
                "CREATE TABLE IF NOT EXISTS fx (d DATE, c TEXT, r DOUBLE, PRIMARY KEY (d, c))"
            )
            con.executemany("INSERT OR REPLACE INTO fx VALUES (?, ?, ?)", rows)
        return len(rows)

    @task
    def report(count):
        print(f"Loaded {count} rates")

    report(load(transform(validate(fetch()))))


fx_rates()
